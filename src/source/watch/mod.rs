//! Lists a kind of object and then follows its changes, through every fault on the way.

mod follower;
mod frames;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use jiff::Timestamp;

use self::follower::Follower;
use super::backend::Sink;
use super::decode::{BadObject, Encoded, decode};
use super::link::{Ask, Verb};
use super::list::Manner;
use super::{Query, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Object, ObjectKey};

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

/// Ends a watch when dropped.
#[must_use]
pub struct Watching(Arc<AtomicBool>);

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Source {
    /// Whether what it holds can change.
    pub fn is_live(&self) -> bool {
        self.backend.link().is_some()
    }

    /// Calls `deliver` on a thread of its own, and reads no further while it blocks. It never gives
    /// up: the caller decides which `Lost` is the end. Saved files are listed, and never change.
    pub fn watch<T: Object>(
        &self,
        query: Query,
        deliver: impl FnMut(Change<T>) + Send + 'static,
    ) -> Watching {
        self.follow(query, Manner::Paged, deliver)
    }

    /// Like [`Self::watch`], but the first list comes from the server's cache, as a table's does.
    /// That is several times as quick, and may be a moment behind.
    pub fn watch_from_cache<T: Object>(
        &self,
        query: Query,
        deliver: impl FnMut(Change<T>) + Send + 'static,
    ) -> Watching {
        self.follow(query, Manner::Cached, deliver)
    }

    fn follow<T: Object>(
        &self,
        query: Query,
        first_list: Manner,
        mut deliver: impl FnMut(Change<T>) + Send + 'static,
    ) -> Watching {
        let (backend, stopped) = (self.backend.clone(), Arc::new(AtomicBool::new(false)));
        let watching = Watching(stopped.clone());
        thread::spawn(move || match backend.link() {
            Some(link) => Follower::new(link, &query, &mut deliver).follow(first_list, &stopped),
            None => {
                let source = &*backend;
                if let Err(error) = scan_saved(source, &query, &mut deliver) {
                    let since = source.now();
                    deliver(Change::Lost { since, error });
                }
            }
        });
        watching
    }

    /// The list that a watch starts with, and no more. It is never older than the call.
    pub fn scan<T: Object>(&self, query: &Query, mut deliver: impl FnMut(Change<T>)) -> Result<()> {
        match self.backend.link() {
            Some(link) => (Follower::new(link, query, &mut deliver).list(Manner::Paged))
                .map_err(|broken| broken.error),
            None => scan_saved(&*self.backend, query, &mut deliver),
        }
    }

    /// One object, for which an account needs `get` and not `list`.
    pub fn get<T: Object>(&self, key: &ObjectKey) -> Result<T> {
        let Some(link) = self.backend.link() else {
            let mut found = self.list(Query::only([key.clone()])).wait()?;
            let absent = || Error::new(ErrorKind::NotFound, format!("no {} {key}", T::KIND.name()));
            return found.pop().ok_or_else(absent);
        };
        let ask = Ask::new(Verb::Get(&key.name), T::KIND, Some(&key.namespace));
        let mut object = T::default();
        link.stream(&ask, &mut |body| {
            object = frames::read_object(body)?;
            Ok(())
        })
        .map_err(|broken| broken.error)?;
        Ok(object)
    }
}

fn scan_saved<T: Object>(
    source: &dyn super::Backend,
    query: &Query,
    deliver: &mut dyn FnMut(Change<T>),
) -> Result<()> {
    deliver(Change::Listing);
    source.read(T::KIND, query, &mut Items { query, deliver })?;
    deliver(Change::Listed);
    Ok(())
}

struct Items<'a, T> {
    query: &'a Query,
    deliver: &'a mut dyn FnMut(Change<T>),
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
