//! The one error type: a kind that picks the exit code, a cause, and what to do next.

use crate::model::Message;

pub const WAIT_LONGER: &str = "to wait longer, pass --request-timeout 2m";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// No such object, or the cluster does not serve that kind of object.
    NotFound,
    /// The account lacks a permission.
    Forbidden,
    /// A cluster or a file could not be read whole.
    Unreadable,
    Usage,
    KubectlMissing,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// Next steps, a line each.
    pub hints: Vec<Message>,
    /// Whether a longer wait might have got an answer.
    pub is_timeout: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hints: Vec::new(),
            is_timeout: false,
        }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn unreadable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unreadable, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn cannot_write(cause: impl std::fmt::Display) -> Self {
        Self::unreadable(format!("cannot write the output: {cause}"))
    }

    /// The source will not give this data, as opposed to having failed to.
    pub fn is_withheld(&self) -> bool {
        matches!(self.kind, ErrorKind::Forbidden | ErrorKind::NotFound)
    }

    pub fn timed_out(self) -> Self {
        Self {
            is_timeout: true,
            ..self.hint(WAIT_LONGER)
        }
    }

    /// The cause, then the hints.
    pub fn lines(&self) -> impl Iterator<Item = Message> {
        [Message::from(&self.message)]
            .into_iter()
            .chain(self.hints.clone())
    }

    pub fn hint(mut self, hint: impl Into<Message>) -> Self {
        self.hints.push(hint.into());
        self
    }
}
