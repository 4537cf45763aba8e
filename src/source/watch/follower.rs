//! The loop of one watch: list, watch from the list's version, and recover.

use std::io::BufRead;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::frames::{self, Frame, Status};
use super::{Change, Items};
use crate::error::{Error, Result};
use crate::model::Object;
use crate::source::Query;
use crate::source::access::redact::quote;
use crate::source::access::resource;
use crate::source::link::{Ask, BodyError, Break, Cause, Link, Verb};
use crate::source::list::{self, Manner};

/// A quiet watch and a dead connection look alike, so the server is asked to end each watch.
const WATCH_LIFE: Duration = Duration::from_secs(30);
/// A server accepts a watch before it checks the version, and does not mark the end of a replay.
/// A short watch that ends well shows both.
const CATCH_UP: Duration = Duration::from_secs(1);
/// A watch that ends sooner did not work, however politely it ended.
const LEAST_LIFE: Duration = Duration::from_millis(500);
/// Longer than this between two signs of life, and kres itself was stopped or its machine asleep.
const LONGEST_QUIET: SignedDuration = SignedDuration::from_secs(45);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A missing right or a missing API is not put right in seconds.
const LONGEST_PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(60);

type Wrap<T> = fn(T) -> Change<T>;

pub struct Follower<'a, T> {
    link: &'a dyn Link,
    query: &'a Query,
    deliver: &'a mut dyn FnMut(Change<T>),
    /// Where the next watch starts. `None` calls for a list.
    version: Option<String>,
    /// Every change up to this time has been delivered.
    current_at: Timestamp,
    /// When the last list, or the last watch that stayed open, began.
    opened_at: Timestamp,
    is_lost: bool,
    /// Whether the server accepted the last watch and kept it open.
    was_open: bool,
}

impl<'a, T: Object> Follower<'a, T> {
    pub fn new(
        link: &'a dyn Link,
        query: &'a Query,
        deliver: &'a mut dyn FnMut(Change<T>),
    ) -> Self {
        Self {
            link,
            query,
            deliver,
            version: None,
            current_at: Timestamp::now(),
            opened_at: Timestamp::now(),
            is_lost: false,
            was_open: false,
        }
    }

    /// `manner` is that of the first list. The watch replays whatever a cache had not yet seen.
    pub fn follow(mut self, mut manner: Manner, stopped: &AtomicBool) {
        let (mut pause, mut has_expired) = (Duration::ZERO, false);
        while !stopped.load(Ordering::Relaxed) {
            let outcome = match self.version.clone() {
                Some(version) => self
                    .watch(version, stopped)
                    .map(|()| (pause, has_expired) = (Duration::ZERO, false)),
                // Later, the cache may be older than what has been delivered already.
                None => self.list(std::mem::replace(&mut manner, Manner::Paged)),
            };
            let Err(Break { cause, error }) = outcome else {
                continue;
            };
            match cause {
                Cause::Expired => {
                    // The server is back, so the first such answer needs no long pause.
                    if !std::mem::replace(&mut has_expired, true) {
                        pause = Duration::ZERO;
                    }
                    // A reader that fell behind is older than the last frame that it read.
                    if !self.is_lost {
                        self.current_at = self.opened_at;
                    }
                    self.version = None;
                }
                Cause::Silent => {}
                // A watch that is cut, unlike a silent one, was good until now.
                _ if self.was_open && !self.is_lost => {
                    (self.current_at, pause) = (Timestamp::now(), Duration::ZERO);
                }
                _ => {}
            }
            let longest = if error.is_withheld() {
                LONGEST_PAUSE_WHEN_REFUSED
            } else {
                LONGEST_PAUSE
            };
            self.is_lost = true;
            let since = self.current_at;
            (self.deliver)(Change::Lost { since, error });
            pause = (pause * 2).clamp(FIRST_PAUSE, longest);
            thread::sleep(pause);
        }
    }

    pub fn list(&mut self, manner: Manner) -> Result<(), Break> {
        self.was_open = false;
        let (started, query, deliver) = (Timestamp::now(), self.query, &mut *self.deliver);
        let items = &mut Items { query, deliver };
        self.version = Some(list::read(self.link, T::KIND, query, manner, items)?);
        (self.current_at, self.opened_at, self.is_lost) = (started, started, false);
        (self.deliver)(Change::Listed);
        Ok(())
    }

    fn watch(&mut self, version: String, stopped: &AtomicBool) -> Result<(), Break> {
        let life = self.next_life();
        let ask = Ask::new(Verb::Watch(life), T::KIND, self.query.namespace.as_deref())
            .with("fieldSelector", self.query.field_selector())
            .with("watch", Some(true))
            .with("allowWatchBookmarks", Some(true))
            .with("timeoutSeconds", Some(life.as_secs()))
            .with("resourceVersion", Some(version));
        let (started, mut accepted, mut abandoned) = (Instant::now(), false, None);
        // By the wall clock, since the other one stands still while a machine sleeps.
        let opened_at = Timestamp::now();
        let mut heard = opened_at;
        let outcome = self.link.stream(&ask, &mut |body| {
            accepted = true;
            abandoned = self.read_frames(body, &mut heard, stopped)?;
            Ok(())
        });
        let lasted = started.elapsed() >= LEAST_LIFE;
        self.was_open = accepted && lasted;
        if self.was_open {
            self.opened_at = opened_at;
        }
        if let Some(cause) = abandoned {
            return Err(Cause::Expired.of(self.fault(&cause)));
        }
        if (accepted || outcome.is_ok()) && has_slept_since(heard) {
            let cause = "kres was paused, or its machine slept";
            return Err(Cause::Silent.of(self.fault(cause)));
        }
        outcome?;
        if !lasted {
            return Err(Cause::Other.of(self.fault("the watch ended at once")));
        }
        self.current_at = Timestamp::now();
        if std::mem::take(&mut self.is_lost) {
            (self.deliver)(Change::Resumed);
        }
        Ok(())
    }

    /// Returns the reason if the watch cannot go on from this version.
    fn read_frames(
        &mut self,
        body: &mut dyn BufRead,
        heard: &mut Timestamp,
        stopped: &AtomicBool,
    ) -> Result<Option<String>, BodyError> {
        let mut refusal = None;
        let outcome = frames::read_watch(body, |frame| {
            if has_slept_since(*heard) {
                return false;
            }
            *heard = Timestamp::now();
            refusal = self.accept(frame);
            refusal.is_none() && !stopped.load(Ordering::Relaxed)
        });
        match outcome {
            Ok(()) => Ok(refusal.map(|Status { code, message }| {
                format!("the server said {code}: {}", quote(&message, &[""; 0]))
            })),
            Err(error) if error.is_cut() => Err(error),
            // Another watch would only be sent the same frame again.
            Err(error) => Ok(Some(error.to_string())),
        }
    }

    fn next_life(&self) -> Duration {
        let limit = self.link.request_timeout().filter(|limit| !limit.is_zero());
        match limit {
            _ if self.is_lost => CATCH_UP,
            Some(limit) => (limit / 2).clamp(CATCH_UP, WATCH_LIFE),
            None => WATCH_LIFE,
        }
    }

    /// Returns the server's reason if it has ended the watch.
    fn accept(&mut self, frame: Frame<T>) -> Option<Status> {
        let (object, change): (T, Option<Wrap<T>>) = match frame {
            Frame::Refusal(status) => return Some(status),
            Frame::Bookmark(object) => (object, None),
            Frame::Put(object) => (object, Some(Change::Put)),
            Frame::Removed(object) => (object, Some(Change::Removed)),
        };
        self.version = Some(object.meta().resource_version.clone());
        if !self.is_lost {
            self.current_at = Timestamp::now();
        }
        if let Some(change) = change {
            (self.deliver)(change(object));
        }
        None
    }

    fn fault(&self, cause: &str) -> Error {
        Error::unreadable(format!("cannot follow {}: {cause}", resource(T::KIND)))
    }
}

fn has_slept_since(heard: Timestamp) -> bool {
    Timestamp::now().duration_since(heard) > LONGEST_QUIET
}
