//! What a watch delivers.

use jiff::Timestamp;

use crate::error::Error;
use crate::model::Object;
use crate::source::backend::Sink;
use crate::source::decode::{BadObject, Encoded, decode};
use crate::source::query::Query;

#[derive(Debug)]
pub enum Change<T> {
    /// A list starts, or starts again. It arrives item by item, so that nobody has to hold it.
    Listing,
    Item(T),
    /// The list is whole, so whatever it did not hold is gone. Changes now arrive as they happen.
    Listed,
    /// An object was made or changed.
    Put(T),
    /// Holds the object's last state, which may have come in no `Put`.
    Removed(T),
    /// Nothing after `since` has been seen. Sent again after each failed attempt, until there is a
    /// `Listed` or a `Resumed`. Any change that arrives meanwhile happened at an unknown time.
    Lost {
        since: Timestamp,
        error: Error,
    },
    /// The server has replayed all that was missed.
    Resumed,
}

/// Delivers the objects of a list as changes.
pub struct Items<'a, T> {
    pub query: &'a Query,
    pub deliver: &'a mut dyn FnMut(Change<T>),
}

impl<T: Object> Sink for Items<'_, T> {
    fn accept(&mut self, object: Encoded) -> Result<(), BadObject> {
        let object: T = decode(object)?;
        if self.query.matches(&object) {
            (self.deliver)(Change::Item(object));
        }
        Ok(())
    }

    fn restart(&mut self) {
        (self.deliver)(Change::Listing);
    }
}
