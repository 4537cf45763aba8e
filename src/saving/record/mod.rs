//! `kres record`.

mod feeds;
mod writer;

use std::path::{Path, PathBuf};

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use self::feeds::{FeedEvent, Feeds, Received};
use self::writer::HistoryWriter;
use super::saved::Saved;
use crate::analysis::outside_pods::Coverage;
use crate::model::moment;
use crate::questions::examples;
use crate::session::{Reader, Session, history_file};

use crate::analysis::report::Report;

use crate::error::{Error, Result};
use crate::render::{Answer, Printer};
use crate::source::Source;
use crate::store::{DataFolder, RecordedCluster, Recorder};

/// How long news waits for its commit, and so about what `kill -9` can lose.
const TICK: Duration = Duration::from_millis(500);
/// Bounds the memory of a batch, and of the queue behind it.
const MAX_BATCH: usize = 1000;
const FORGET_EVERY: Duration = Duration::from_secs(60);
/// How far a cluster's clocks may be ahead of this machine's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Remember what ran where, for kres history and kres why
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "kres record",
    "kres record --db history.db --keep 7d",
    "kres record -n shop",
    "kres record --once -q",
]))]
pub struct RecordArgs {
    /// Forget what ended longer ago than this
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = retention)]
    keep: SignedDuration,
    /// Take one look and exit
    #[arg(long)]
    once: bool,
}

fn retention(text: &str) -> Result<SignedDuration, &'static str> {
    (moment::duration(text).filter(SignedDuration::is_positive))
        .ok_or("expected a length of time above 0, such as 12h or 30d")
}

impl RecordArgs {
    /// A recording that ran until it was stopped has no report in text.
    pub fn run(mut self, session: &Session, printer: &Printer) -> Result<Option<Answer>> {
        let settings = &session.settings;
        if !settings.is_live() && settings.db.is_none() {
            return Err(Error::usage("saved data has no history file of its own")
                .hint("name one with --db FILE"));
        }
        self.once |= !settings.is_live();
        settings.db.as_deref().map_or(Ok(()), Recorder::check)?;
        let reader = session.reader()?;
        reader.needs(session.namespace(), record(&self, reader, printer))
    }
}

fn record(options: &RecordArgs, source: Reader, printer: &Printer) -> Result<Option<Answer>> {
    let settings = &source.session.settings;
    let cluster = history_file::identify(&source, settings.namespace.as_deref())?;
    let file = settings
        .db
        .clone()
        .map_or_else(|| default_file(&cluster), Ok)?;
    let is_saved = !settings.is_live();
    if is_saved {
        refuse_future(source.now())?;
    }
    let mut recorder = Recorder::open(&file, &cluster)?;
    if is_saved {
        let last = recorder.write(|batch| batch.last_seen())?;
        refuse_older(last, &file, source.now())?;
        if last.is_some() && cluster.uid.is_none() {
            printer.note(format!(
                "the saved data lacks the namespace {}, so it is taken on trust to be of the cluster in {}.",
                cluster.namespace.as_deref().unwrap_or(history_file::SYSTEM_NAMESPACE),
                file.display()
            ));
        }
    } else if cluster.uid.is_none() {
        printer.note(format!(
            "this account may not get the namespace {}, so the cluster is known only as {}.",
            cluster
                .namespace
                .as_deref()
                .unwrap_or(history_file::SYSTEM_NAMESPACE),
            cluster.name
        ));
    }

    let (sender, queue) = mpsc::sync_channel(MAX_BATCH);
    let feeds = Feeds::new(source.to_owned(), cluster, sender);
    let _watches = feeds.start(options.once);
    let mut writer = HistoryWriter::new(source, &file, options.once);
    let mut retention = Retention::new(options.keep);
    while !writer.is_done() {
        let (news, through) = gather(&queue, &source);
        recorder.write(|batch| writer.write(batch, news, through))?;
        if !options.once {
            writer.take_notes().iter().for_each(|it| printer.note(it));
        }
        if retention.is_due() {
            retention.enforce(&mut recorder, source.now())?;
        }
    }
    let (_, notes) = source.noting(|source| {
        if source.note_pod_coverage(settings.namespace.as_deref()) != Coverage::Whole {
            source
                .account()
                .note("a pod that this dump may merely lack is not recorded as having left.");
        }
        source.account().notes(writer.take_notes());
    });
    let kinds = writer.finish()?;
    if options.once {
        while retention.enforce(&mut recorder, source.now())? {}
    } else if printer.format.is_text() {
        return Ok(None);
    }
    let saved = Saved {
        file: file.display().to_string(),
        namespace: settings.namespace.clone(),
        kinds,
    };
    Ok(Some(Box::new(
        Report::new(source.origin(), saved).after_notes(notes),
    )))
}

fn default_file(cluster: &RecordedCluster) -> Result<PathBuf> {
    let homeless = || {
        Error::unreadable("this user has no data folder to keep a history in")
            .hint("name a file with --db FILE or KRES_DB")
    };
    Ok(DataFolder::find().ok_or_else(homeless)?.file_for(cluster))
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
fn gather(queue: &Receiver<Received>, source: &Source) -> (Vec<Received>, Timestamp) {
    let (deadline, mut news) = (Instant::now() + TICK, Vec::new());
    while let Ok(message) = queue.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        let (at, is_last) = (message.at, matches!(message.news, FeedEvent::End(_)));
        news.push(message);
        if is_last || news.len() == MAX_BATCH || Instant::now() >= deadline {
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
        let has_more = recorder.write(|batch| batch.prune_before(cutoff))?;
        if !has_more {
            self.due = Instant::now() + FORGET_EVERY.min(self.keep.unsigned_abs() / 4);
        }
        Ok(has_more)
    }
}
