//! Fits text from a cluster into a width, as text.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text::printable;
use crate::render::Canvas;

pub const FLAGGED: Style = Style::new().fg(Color::Yellow).add_modifier(Modifier::BOLD);

/// The longest run of these characters that fits.
fn fitting(characters: impl Iterator<Item = char>, mut width: usize) -> impl Iterator<Item = char> {
    characters.take_while(move |character| {
        let left = width.checked_sub(character.width().unwrap_or(0));
        left.inspect(|left| width = *left).is_some()
    })
}

/// Exactly `width` wide. Names differ at their ends, so a long one loses its middle.
pub fn fitted(text: &str, width: usize) -> String {
    let mut text = printable(text).into_owned();
    if text.width() > width {
        let room = width.saturating_sub(1);
        let tail: Vec<char> = fitting(text.chars().rev(), room - room / 2).collect();
        let head = fitting(text.chars(), room / 2).chain((width > 0).then_some('…'));
        text = head.chain(tail.into_iter().rev()).collect();
    }
    let gap = " ".repeat(width.saturating_sub(text.width()));
    text + &gap
}

/// Collects what the text renderer draws.
#[derive(Default)]
pub struct Drawn {
    pub lines: Vec<Line<'static>>,
    current: Line<'static>,
}

impl Canvas for Drawn {
    fn put(&mut self, text: &str, is_flagged: bool) {
        let style = if is_flagged { FLAGGED } else { Style::new() };
        self.current.push_span(Span::styled(text.to_owned(), style));
    }

    fn end_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.current));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!(fitted("gke-prod-pool-7f3a-x9k2", 12), "gke-p…a-x9k2");
        assert_eq!(fitted("a\nb", 6), r"a\nb  ");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn text_is_exactly_as_wide_as_its_place(text in "[ a-c節]{0,60}", width in 4..30usize) {
            prop_assert_eq!(fitted(&text, width).width(), width);

        }
    }
}
