//! Where lines of text go: a stream with ANSI styles, or the live view's screen.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

const FLAGGED: Style = AnsiColor::Yellow.on_default().bold();

/// It is given only text that is safe for a terminal.
pub trait Canvas {
    fn put(&mut self, text: &str, is_flagged: bool);

    fn end_line(&mut self);
}

impl Canvas for String {
    fn put(&mut self, text: &str, is_flagged: bool) {
        let style = if is_flagged { FLAGGED } else { Style::new() };
        let _ = write!(self, "{style}{text}{style:#}");
    }

    fn end_line(&mut self) {
        self.push('\n');
    }
}
