//! What a question is, and how a command line becomes one.

use crate::analysis::report::Report;
use crate::error::Result;
use crate::render::{Answer, Format, Layout};
use crate::session::Session;

/// It reads, calls the analysis and returns the report. It never prints.
pub trait Question {
    type Body: Layout + Send + 'static;

    /// The report, without the notes on how it was read. Those go to the session's account.
    fn read(&self, session: &Session) -> Result<Report<Self::Body>>;

    fn ask(&self, session: &Session) -> Result<Report<Self::Body>> {
        let (report, notes) = session.noting(|session| self.read(session));
        Ok(report?.after_notes(notes))
    }

    fn answer(&self, session: &Session) -> Result<Answer> {
        Ok(Box::new(self.ask(session)?))
    }
}

/// The arguments of a command, which pick one of its questions.
pub trait Command: clap::Args {
    fn run(self, session: &Session, format: Format) -> Result<Answer>;

    /// Publishes the schema of each of its reports, with [`super::schema::publish`].
    #[cfg(test)]
    fn publish();
}

/// The end of a command's help. `{kres}` stands for the name that kres was started by.
pub fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}", lines.join("\n  "))
}
