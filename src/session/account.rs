//! What one question could not read, and the notes that say so.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::analysis::note::{Note, Topic, Unread, UnreadCause};
use crate::error::{Error, ErrorKind};
use crate::model::{Kind, Message};

#[derive(Default)]
pub struct Account(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    notes: Vec<Note>,
    /// Also what has no note, because the analysis says what it could not judge.
    unread: Vec<Unread>,
}

impl Account {
    pub fn note(&self, note: impl Into<Note>) {
        let (note, mut entries) = (note.into(), self.entries());
        if !entries.notes.contains(&note) {
            entries.notes.push(note);
        }
    }

    pub fn notes(&self, notes: impl IntoIterator<Item: Into<Note>>) {
        notes.into_iter().for_each(|note| self.note(note));
    }

    /// Records that the answer does without this kind, because of this error.
    pub fn missed(&self, kind: Kind, error: &Error, notes: impl IntoIterator<Item: Into<Message>>) {
        let cause = match error.kind {
            ErrorKind::Forbidden => UnreadCause::Forbidden,
            ErrorKind::NotFound => UnreadCause::Absent,
            _ => UnreadCause::Failed,
        };
        self.record(Unread { kind, cause }, notes);
    }

    pub(super) fn record(&self, unread: Unread, notes: impl IntoIterator<Item: Into<Message>>) {
        self.entries().unread.push(unread);
        let topic = Topic::Unread(unread);
        self.notes(notes.into_iter().map(|it| Note {
            message: it.into(),
            topic,
        }));
    }

    pub fn is_unread(&self, kind: Kind) -> bool {
        self.entries().unread.iter().any(|it| it.kind == kind)
    }

    /// Returns the notes of a question that is done. What it could not read counts here too.
    pub(super) fn absorb(&self, done: &Self) -> Vec<Note> {
        let Entries { notes, unread } = std::mem::take(&mut *done.entries());
        let mut entries = self.entries();
        for unread in unread {
            // A live view asks for days.
            if !entries.unread.contains(&unread) {
                entries.unread.push(unread);
            }
        }
        notes
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
