//! What limits an answer itself, such as data that could not be read.

use serde::Serialize;

use crate::model::text::join_some;
use crate::model::{Kind, Message};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Note {
    pub message: Message,
    #[serde(skip)]
    pub topic: Topic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Answer,
    /// Some of the many workloads in an answer.
    Workloads,
    Unread(Unread),
}

/// Objects that an answer needed, and did without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unread {
    pub kind: Kind,
    pub cause: UnreadCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnreadCause {
    Forbidden,
    /// The server does not serve the kind, or the saved files do not hold it.
    Absent,
    Failed,
    /// The saved files seem to hold only some.
    Partial,
}

impl<Text: Into<Message>> From<Text> for Note {
    fn from(text: Text) -> Self {
        Self {
            message: text.into(),
            topic: Topic::Answer,
        }
    }
}

impl Note {
    /// Takes pairs of a workload and a note. Each note is said once, after the workloads that share it.
    pub fn by_workloads(notes: impl IntoIterator<Item = (String, String)>) -> Vec<Self> {
        let mut groups: Vec<(String, Vec<String>)> = Vec::new();
        for (workload, note) in notes {
            match groups.iter_mut().find(|(known, _)| *known == note) {
                Some((_, workloads)) => workloads.push(workload),
                None => groups.push((note, vec![workload])),
            }
        }
        let note = |(note, workloads): (String, Vec<String>)| Self {
            message: format!("{}: {note}", join_some(&workloads, 2)).into(),
            topic: Topic::Workloads,
        };
        groups.into_iter().map(note).collect()
    }
}
