//! A read that runs in the background, so that a command's reads overlap.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::backend::{Backend, Sink};
use super::decode::{BadObject, Encoded, decode};
use super::query::Query;
use crate::error::{Error, Result};
use crate::model::{Kind, Object};

/// How long an optional read may stay silent once all else has arrived.
pub(super) const MAX_SILENCE: Duration = Duration::from_millis(2500);
const POLL: Duration = Duration::from_millis(100);

/// Every answer has one type here, so that the channel and the thread are compiled once.
type ReadResult = Result<Box<dyn Any + Send>>;
/// A job sets the flag whenever data arrives, so that it is not taken for stalled.
type ReadTask = Box<dyn FnOnce(&dyn Backend, &AtomicBool) -> ReadResult + Send>;
type Add<A, T> = Box<dyn FnMut(&mut A, T) + Send>;

#[must_use]
pub struct PendingRead<A> {
    worker: Worker,
    answer: PhantomData<fn() -> A>,
}

impl<A: Clone + Send + 'static> PendingRead<A> {
    pub(super) fn start<T: Object>(
        backend: Arc<dyn Backend>,
        query: Query,
        empty: A,
        mut add: Add<A, T>,
        finish: fn(&mut A, &dyn Backend),
    ) -> Self {
        backend.announce(T::KIND, &query);
        let job: ReadTask = Box::new(move |backend, delivered| {
            let mut fold = Fold {
                query: &query,
                total: empty.clone(),
                empty,
                add: &mut *add,
                delivered,
            };
            backend.read(T::KIND, &query, &mut fold)?;
            finish(&mut fold.total, backend);
            Ok(Box::new(fold.total))
        });
        Self::of(Worker::start(backend, Some(T::KIND), job))
    }

    /// Starts a read of something other than a list of objects.
    pub(super) fn spawn(
        backend: Arc<dyn Backend>,
        read: impl FnOnce(&dyn Backend) -> Result<A> + Send + 'static,
    ) -> Self {
        let job: ReadTask = Box::new(|backend, _| Ok(Box::new(read(backend)?)));
        Self::of(Worker::start(backend, None, job))
    }

    pub fn wait(self) -> Result<A> {
        Self::unpack(self.worker.wait())
    }

    /// `None` if there is no answer by then.
    pub(super) fn wait_until(self, deadline: Instant) -> Option<Result<A>> {
        let time_left = deadline.saturating_duration_since(Instant::now());
        self.worker.wait_for(time_left).map(Self::unpack)
    }

    /// Gives up on a read that stalls. For data that a report can do without.
    pub fn wait_briefly(self) -> Result<A> {
        Self::unpack(self.worker.wait_briefly().unwrap_or_else(|| Err(late())))
    }

    /// Tells `if_late` where [`Self::wait_briefly`] would have given up, and goes on waiting.
    pub fn wait_or_tell(self, if_late: &dyn Fn(Error)) -> Result<A> {
        Self::unpack(self.worker.wait_briefly().unwrap_or_else(|| {
            if_late(late());
            self.worker.wait()
        }))
    }

    fn of(worker: Worker) -> Self {
        let answer = PhantomData;
        Self { worker, answer }
    }

    fn unpack(outcome: ReadResult) -> Result<A> {
        Ok(*outcome?.downcast().expect("each constructor boxes an A"))
    }
}

struct Worker {
    outcome: Receiver<ReadResult>,
    delivered: Arc<AtomicBool>,
    started: Instant,
    backend: Arc<dyn Backend>,
    kind: Option<Kind>,
}

impl Worker {
    fn start(backend: Arc<dyn Backend>, kind: Option<Kind>, job: ReadTask) -> Self {
        let ((sender, outcome), delivered) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let (reader, flag) = (backend.clone(), delivered.clone());
        // Not joined: a read that hangs must not hold up the answer or another read's error.
        // Nobody listens once the command has given up on it.
        thread::spawn(move || drop(sender.send(job(&*reader, &flag))));
        Self {
            outcome,
            delivered,
            started: Instant::now(),
            backend,
            kind,
        }
    }

    fn wait(&self) -> ReadResult {
        self.outcome.recv().unwrap_or_else(|_| Err(died()))
    }

    fn wait_for(&self, time: Duration) -> Option<ReadResult> {
        match self.outcome.recv_timeout(time) {
            Ok(outcome) => Some(outcome),
            Err(RecvTimeoutError::Disconnected) => Some(Err(died())),
            Err(RecvTimeoutError::Timeout) => None,
        }
    }

    fn wait_briefly(&self) -> Option<ReadResult> {
        let mut heard = Instant::now();
        // Asked each time, since the source may fall back to kubectl meanwhile.
        while let Some(first_byte_timeout) = self.backend.first_byte_timeout(self.kind) {
            if let Some(outcome) = self.wait_for(POLL) {
                return Some(outcome);
            } else if self.delivered.swap(false, Ordering::Relaxed) {
                heard = Instant::now();
            } else if heard.elapsed() >= MAX_SILENCE && self.started.elapsed() >= first_byte_timeout
            {
                return None;
            }
        }
        Some(self.wait())
    }
}

fn late() -> Error {
    Error::unreadable("it did not answer in time").timed_out()
}

fn died() -> Error {
    Error::unreadable("a read stopped before it had an answer")
}

struct Fold<'a, T, A> {
    query: &'a Query,
    empty: A,
    total: A,
    add: &'a mut dyn FnMut(&mut A, T),
    delivered: &'a AtomicBool,
}

impl<T: Object, A: Clone> Sink for Fold<'_, T, A> {
    fn accept(&mut self, object: Encoded) -> Result<(), BadObject> {
        self.still_answering();
        let object: T = decode(object)?;
        if self.query.matches(&object) {
            (self.add)(&mut self.total, object);
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.total = self.empty.clone();
    }

    fn still_answering(&mut self) {
        self.delivered.store(true, Ordering::Relaxed);
    }
}
