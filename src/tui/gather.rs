//! Every read runs on a thread of its own, and reports on the one channel that keys also use.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ratatui::crossterm::event::KeyEvent;

use super::Subject;
use super::held::{Among, HeldPods};
use super::mirror::{Feed, Loss, Mirror, Update};
use crate::analysis::nodes::NodeUsage;
use crate::analysis::pods::PodUsage;

use crate::error::Result;
use crate::model::{Field, Node, ObjectKey, Pod};
use crate::render::Answer;
use crate::source::{Change, Query, Source, Watching};

/// How often metrics-server takes a sample.
pub const USAGE_PERIOD: Duration = Duration::from_secs(15);
/// A full channel holds the watches back, so a key never waits behind more than this.
const MOST_WAITING_EVENTS: usize = 256;

/// Samples, or else none and the reason.
#[derive(Default)]
pub struct Noted<Samples> {
    pub samples: Samples,
    pub notes: Vec<String>,
}

/// An answer of `kres why`.
pub struct Explained {
    pub answer: Answer,
    pub read_at: Timestamp,
}

/// Takes the notes that stand in for samples that are late, and may still come.
pub type IfLate<'a> = &'a dyn Fn(Vec<String>);

/// What no watch delivers. Each call may take long.
pub trait Reads: Send + Sync {
    fn node_usage(&self, if_late: IfLate) -> Noted<NodeUsage>;
    fn pod_usage(&self, query: Query, if_late: IfLate) -> Noted<PodUsage>;
    fn why(&self, pod: &ObjectKey) -> Result<Explained>;
}

pub enum Event {
    Update(Update),
    Key(KeyEvent),
    Resized,
    Stop,
}

pub struct Gatherer {
    events: Receiver<Event>,
    sender: SyncSender<Event>,
    reads: Arc<dyn Reads>,
    is_live: bool,
    /// `None` where no node is shown.
    node_usage: Option<Poll>,
    pod_usage: Option<(Among, Poll)>,
    _watches: Vec<Watching>,
}

/// A read that repeats, and never overlaps itself.
struct Poll {
    started: Instant,
    thread: thread::JoinHandle<()>,
}

impl Gatherer {
    pub fn start(source: &Source, reads: Arc<dyn Reads>, subject: &Subject) -> Self {
        let (sender, events) = mpsc::sync_channel(MOST_WAITING_EVENTS);
        let (nodes, pods) = match subject {
            Subject::Nodes { .. } => (Some(Query::all()), Query::active_pods()),
            Subject::Pods { node, namespace } => {
                let pods = Query::active_pods().in_namespace(namespace.as_deref());
                match node {
                    Some(node) => (Some(Query::named(node)), pods.with(Field::NodeName, node)),
                    None => (None, pods),
                }
            }
        };
        let nodes = nodes.map(|query| watch_nodes(source, query, sender.clone()));
        let pods = watch_pods(source, pods, sender.clone());
        let mut gatherer = Self {
            events,
            sender,
            reads,
            is_live: source.is_live(),
            node_usage: None,
            pod_usage: None,
            _watches: nodes.into_iter().chain([pods]).collect(),
        };
        if matches!(subject, Subject::Nodes { .. }) {
            gatherer.read_node_usage();
        }
        gatherer
    }

    pub fn sender(&self) -> SyncSender<Event> {
        self.sender.clone()
    }

    pub fn next(&self, patience: Duration) -> Option<Event> {
        // A slow answer about the last node must not replace the answer about this one.
        let is_wanted = |event: &Event| match (event, &self.pod_usage) {
            (Event::Update(Update::PodUsage(read, _)), Some((wanted, _))) => read == wanted,
            _ => true,
        };
        self.events.recv_timeout(patience).ok().filter(is_wanted)
    }

    /// Starts the reads of usage that are due. `pods` are those on show.
    pub fn poll(&mut self, mirror: &Mirror, pods: Option<&Among>) {
        if mirror.loss().is_some() {
            return;
        }
        if self.node_usage.as_ref().is_some_and(|it| self.is_due(it)) {
            self.read_node_usage();
        }
        let Some(among) = pods else { return };
        let last = self.pod_usage.as_ref().filter(|(last, _)| last == among);
        if last.is_none_or(|(_, poll)| self.is_due(poll)) {
            let (asked, query) = (among.clone(), mirror.usage_query(among));
            let poll = self.read_usage(
                last.is_none(),
                |reads, if_late| {
                    query.map_or_else(Noted::default, |it| reads.pod_usage(it, if_late))
                },
                move |usage| Update::PodUsage(asked.clone(), usage),
            );
            self.pod_usage = Some((among.clone(), poll));
        }
    }

    /// Never repeated unasked: for a Pending pod it lists the whole cluster.
    pub fn explain(&self, pod: ObjectKey) {
        self.read(move |reads| {
            let answer = reads.why(&pod);
            Update::Why(pod, answer)
        });
    }

    fn read_node_usage(&mut self) {
        let read = |reads: &dyn Reads, if_late: IfLate| reads.node_usage(if_late);
        self.node_usage = Some(self.read_usage(self.node_usage.is_none(), read, Update::NodeUsage));
    }

    /// Only a first read says that it is late. After that, the last samples stay on show.
    fn read_usage<Samples: Default>(
        &self,
        is_first: bool,
        read: impl FnOnce(&dyn Reads, IfLate) -> Noted<Samples> + Send + 'static,
        update: impl Fn(Noted<Samples>) -> Update + Send + 'static,
    ) -> Poll {
        let sender = self.sender();
        self.read(move |reads| {
            update(read(reads, &|notes| {
                if is_first {
                    let samples = Samples::default();
                    send(&sender, update(Noted { samples, notes }));
                }
            }))
        })
    }

    fn is_due(&self, poll: &Poll) -> bool {
        self.is_live && poll.thread.is_finished() && poll.started.elapsed() >= USAGE_PERIOD
    }

    fn read(&self, read: impl FnOnce(&dyn Reads) -> Update + Send + 'static) -> Poll {
        let (reads, sender) = (self.reads.clone(), self.sender());
        Poll {
            started: Instant::now(),
            thread: thread::spawn(move || send(&sender, read(&*reads))),
        }
    }
}

/// Nobody listens once the reader has quit.
fn send(sender: &SyncSender<Event>, update: Update) {
    let _ = sender.send(Event::Update(update));
}

/// A list is handed over only when it is whole, here and for pods, so that no sum is ever short.
fn watch_nodes(source: &Source, query: Query, sender: SyncSender<Event>) -> Watching {
    let mut listed = Vec::new();
    source.watch_from_cache(query, move |change: Change<Node>| {
        let update = match change {
            Change::Listing => return listed.clear(),
            Change::Item(node) => return listed.push(node),
            Change::Listed => Update::Nodes(std::mem::take(&mut listed)),
            Change::Put(node) => Update::Node(Box::new(node)),
            Change::Removed(node) => Update::NodeGone(node.metadata.name),
            Change::Lost { since, error } => Update::Lost(Feed::Nodes, Loss { since, error }),
            Change::Resumed => Update::Resumed(Feed::Nodes),
        };
        send(&sender, update);
    })
}

fn watch_pods(source: &Source, query: Query, sender: SyncSender<Event>) -> Watching {
    let (mut listed, mut position) = (HeldPods::default(), 0);
    let step = usize::from(!source.is_live());
    source.watch_from_cache(query, move |change: Change<Pod>| {
        let update = match change {
            Change::Listing => {
                listed = HeldPods::default();
                return;
            }
            Change::Item(pod) => {
                position += step;
                listed.put(pod, position);
                return;
            }
            Change::Listed => {
                listed.settle();
                Update::Pods(Box::new(std::mem::take(&mut listed)))
            }
            Change::Put(pod) => Update::Pod(Box::new(pod)),
            Change::Removed(pod) => Update::PodGone(Box::new(pod)),
            Change::Lost { since, error } => Update::Lost(Feed::Pods, Loss { since, error }),
            Change::Resumed => Update::Resumed(Feed::Pods),
        };
        send(&sender, update);
    })
}
