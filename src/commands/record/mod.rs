//! `kres record`.

mod feeds;
mod scribe;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use self::feeds::{Feeds, Message, News};
use self::scribe::Scribe;
use super::{Context, Outcome, history_file};
use crate::analysis::report::Report;
use crate::analysis::saved::Saved;
use crate::error::{Error, ErrorKind, Result};
use crate::render::Format;
use crate::source::{Source, SourceSettings};
use crate::store::{Cluster, Folder, Recorder};

/// How long news waits for its commit, and so about what `kill -9` can lose.
const TICK: Duration = Duration::from_millis(500);
/// Bounds the memory of a batch, and of the queue behind it.
const MOST_NEWS: usize = 1000;
const FORGET_EVERY: Duration = Duration::from_secs(60);
/// How far a cluster's clocks may be ahead of this machine's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

pub struct Options {
    pub keep: SignedDuration,
    pub once: bool,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    context.db.as_deref().map_or(Ok(()), Recorder::check)?;
    let source = Arc::new(context.open()?);
    let outcome = record(options, context, &source);
    // A feed that is waiting for the cluster still holds the source.
    source.close();
    outcome.map_err(|error| match (error.kind, &context.namespace) {
        (ErrorKind::Forbidden, None) => {
            error.hint("with rights to one namespace, add -n NAMESPACE")
        }
        _ => error,
    })
}

fn record(options: &Options, context: &Context, source: &Arc<Source>) -> Result<Outcome> {
    let cluster = history_file::identify(source, context.namespace.as_deref())?;
    let file = context
        .db
        .clone()
        .map_or_else(|| default_file(&cluster), Ok)?;
    let is_saved = !matches!(context.source, SourceSettings::Live(_));
    if is_saved {
        refuse_future(source.now())?;
    }
    let mut recorder = Recorder::open(&file, &cluster)?;
    if is_saved {
        let last = recorder.write(|batch| batch.last_seen())?;
        refuse_older(last, &file, source.now())?;
        if last.is_some() && cluster.uid.is_none() {
            context.printer.note(format!(
                "the saved data lacks the namespace {}, so it is taken on trust to be of the cluster in {}.",
                cluster.namespace.as_deref().unwrap_or(history_file::SYSTEM_NAMESPACE),
                file.display()
            ));
        }
    } else if cluster.uid.is_none() {
        context.printer.note(format!(
            "this account may not get the namespace {}, so the cluster is known only as {}.",
            cluster
                .namespace
                .as_deref()
                .unwrap_or(history_file::SYSTEM_NAMESPACE),
            cluster.name
        ));
    }

    let (sender, queue) = mpsc::sync_channel(MOST_NEWS);
    let feeds = Feeds::new(source.clone(), cluster, sender);
    let _watches = feeds.start(options.once);
    let mut scribe = Scribe::new(source, &file, options.once);
    let mut retention = Retention::new(options.keep);
    while !scribe.is_done() {
        let (news, through) = gather(&queue, source);
        recorder.write(|batch| scribe.write(batch, news, through))?;
        if !options.once {
            scribe
                .take_notes()
                .iter()
                .for_each(|it| context.printer.note(it));
        }
        if retention.is_due() {
            retention.enforce(&mut recorder, source.now())?;
        }
    }
    let mut notes = source.missing_pod_notes(context.namespace.as_deref());
    if !notes.is_empty() {
        notes.push("a pod that this dump may merely lack is not recorded as having left.".into());
    }
    notes.extend(scribe.take_notes());
    let kinds = scribe.finish()?;
    if options.once {
        while retention.enforce(&mut recorder, source.now())? {}
    } else if matches!(context.printer.format, Format::Table | Format::Wide) {
        return Ok(Outcome::Answered);
    }
    let saved = Saved {
        file: file.display().to_string(),
        namespace: context.namespace.clone(),
        kinds,
    };
    context.answer(Report::new(source.origin(), saved), notes)
}

fn default_file(cluster: &Cluster) -> Result<PathBuf> {
    let homeless = || {
        Error::unreadable("this user has no data folder to keep a history in")
            .hint("name a file with --db FILE or KRES_DB")
    };
    Ok(Folder::find().ok_or_else(homeless)?.file_for(cluster))
}

/// It would make all that is recorded look old, and every later dump too.
fn refuse_future(saved_at: Timestamp) -> Result<()> {
    if saved_at.duration_since(Timestamp::now()) <= CLOCK_SKEW {
        return Ok(());
    }
    Err(Error::unreadable(format!(
        "the saved data holds a time that is yet to come, {saved_at:.0}"
    ))
    .hint("check this machine's clock, or take the object with that time out of the files"))
}

/// An older dump would end the stay of every pod that came after it.
fn refuse_older(last_recorded: Option<Timestamp>, file: &Path, saved_at: Timestamp) -> Result<()> {
    match last_recorded {
        Some(last) if saved_at < last => Err(Error::unreadable(format!(
            "the saved data is from {saved_at:.0}, and {} already reaches {last:.0}",
            file.display()
        ))
        .hint("record dumps oldest first, or name another file with --db")),
        _ => Ok(()),
    }
}

/// One batch of news, and the time up to which it is all the news there is.
fn gather(queue: &Receiver<Message>, source: &Source) -> (Vec<Message>, Timestamp) {
    let (deadline, mut news) = (Instant::now() + TICK, Vec::new());
    while let Ok(message) = queue.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        let (at, is_last) = (message.at, matches!(message.news, News::End(_)));
        news.push(message);
        if is_last || news.len() == MOST_NEWS || Instant::now() >= deadline {
            return (news, at);
        }
    }
    (news, source.now())
}

struct Retention {
    keep: SignedDuration,
    due: Instant,
}

impl Retention {
    fn new(keep: SignedDuration) -> Self {
        let due = Instant::now();
        Self { keep, due }
    }

    fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// Forgets a part of what is too old, and returns whether there is more.
    fn enforce(&mut self, recorder: &mut Recorder, now: Timestamp) -> Result<bool> {
        let now = now.min(Timestamp::now());
        let cutoff = now.checked_sub(self.keep).unwrap_or(Timestamp::MIN);
        let has_more = recorder.write(|batch| batch.forget_before(cutoff))?;
        if !has_more {
            self.due = Instant::now() + FORGET_EVERY.min(self.keep.unsigned_abs() / 4);
        }
        Ok(has_more)
    }
}
