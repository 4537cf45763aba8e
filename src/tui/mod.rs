//! `kres --watch`: the tables' reports, kept current.
//!
//! [`gather`] sends all that happens down one channel, [`mirror`] holds the cluster, [`state`]
//! holds where the reader is, [`content`] turns the two into rows, and [`draw`] paints those.

mod content;
mod draw;
mod gather;
mod held;
mod mirror;
mod place;
mod screen;
mod state;
mod status;
mod stream;
mod subject;
mod terminal;
#[cfg(test)]
mod tests;
mod watch;

use std::io::{self, IsTerminal};

use self::subject::WatchOptions;
use self::watch::Watch;
use crate::error::Result;
use crate::questions::tables::TableQuestion;
use crate::render::{Format, Printer};
use crate::session::Session;

/// Fills the terminal if there is one, and otherwise prints the report on each change.
pub fn watch(table: TableQuestion, session: &Session, printer: &Printer) -> Result<()> {
    let options = WatchOptions::new(table, session, printer.format)?;
    let has_screen = printer.format == Format::Table
        && !printer.quiet
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
    // Progress and `-v` would write over the screen.
    let session = match has_screen && io::stderr().is_terminal() {
        true => &Session::new(session.settings.silent()),
        false => session,
    };
    let ended =
        Watch::start(session.reader()?, options, printer).and_then(|watch| match has_screen {
            true => watch.show(printer),
            false => watch.print(printer),
        });
    session.close();
    ended
}
