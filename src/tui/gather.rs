//! Every read runs on a thread of its own, and reports on the one channel that keys also use.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ratatui::crossterm::event::KeyEvent;

use super::held::{Among, HeldPods};
use super::mirror::{Explained, Feed, Loss, Mirror, Noted, Update};
use super::place::Ask;
use super::subject::Followed;
use crate::analysis::outside_pods::NodeUsage;
use crate::analysis::pods::PodUsage;
use crate::error::Result;
use crate::model::{Field, Kind, Node, ObjectKey, Pod, Target};
use crate::questions::Question;
use crate::questions::what_if::DrainArgs;
use crate::questions::why::{WhyAll, WhyObject};
use crate::session::usage::UsageSources;
use crate::session::{OwnedReader, Reader};
use crate::source::{Change, ListMode, PendingRead, PodChoice, Query, Source, Watching};

/// How often metrics-server takes a sample.
pub const USAGE_PERIOD: Duration = Duration::from_secs(15);
/// A full channel holds the watches back, so a key never waits behind more than this.
const MAX_WAITING_EVENTS: usize = 256;

pub enum TuiEvent {
    Update(Update),
    Key(KeyEvent),
    Resized,
    Stop,
}

pub struct Gatherer {
    events: Receiver<TuiEvent>,
    sender: SyncSender<TuiEvent>,
    reader: OwnedReader,
    subject: Followed,
    /// `None` where no node is shown whole.
    node_usage: Option<Poll>,
    pod_usage: Option<(Among, Poll)>,
    /// The nodes whose pods' usage was last read, for what they use outside pods.
    busy_usage: Option<(Vec<String>, Poll)>,
    _watches: Vec<Watching>,
}

/// A read that repeats, and never overlaps itself.
struct Poll {
    started: Instant,
    thread: thread::JoinHandle<()>,
}

impl Gatherer {
    pub fn start(reader: Reader, subject: &Followed) -> Self {
        let (sender, events) = mpsc::sync_channel(MAX_WAITING_EVENTS);
        let (nodes, pods) = match subject {
            Followed::Nodes { .. } => (Some(Query::all()), Query::active_pods()),
            Followed::Pods { node, namespace } => {
                let pods = Query::active_pods().in_namespace(namespace.as_deref());
                match node {
                    Some(node) => (Some(Query::named(node)), pods.with(Field::NodeName, node)),
                    None => (None, pods),
                }
            }
        };
        let nodes = nodes.map(|query| watch_nodes(&reader, query, sender.clone()));
        let pods = watch_pods(&reader, pods, sender.clone());
        let mut gatherer = Self {
            events,
            sender,
            reader: reader.to_owned(),
            subject: subject.clone(),
            busy_usage: None,
            node_usage: None,
            pod_usage: None,
            _watches: nodes.into_iter().chain([pods]).collect(),
        };
        if !matches!(
            subject,
            Followed::Pods {
                namespace: Some(_),
                ..
            }
        ) {
            gatherer.read_node_usage();
        }
        gatherer
    }

    pub fn sender(&self) -> SyncSender<TuiEvent> {
        self.sender.clone()
    }

    pub fn next(&self, patience: Duration) -> Option<TuiEvent> {
        // A slow answer about the last node must not replace the answer about this one.
        let is_wanted = |event: &TuiEvent| match (event, &self.pod_usage) {
            (TuiEvent::Update(Update::PodUsage(read, _)), Some((wanted, _))) => read == wanted,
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
        self.poll_busy_nodes(mirror);
        let Some(among) = pods else { return };
        let last = self.pod_usage.as_ref().filter(|(last, _)| last == among);
        if last.is_none_or(|(_, poll)| self.is_due(poll)) {
            let poll =
                self.read_pod_usage(among.clone(), mirror.usage_query(among), last.is_none());
            self.pod_usage = Some((among.clone(), poll));
        }
    }

    fn poll_busy_nodes(&mut self, mirror: &Mirror) {
        let busy = mirror.busy_nodes();
        let is_current = |(read, poll): &(Vec<String>, Poll)| {
            !poll.thread.is_finished() || (*read == busy && !self.is_due(poll))
        };
        if !busy.is_empty() && !self.busy_usage.as_ref().is_some_and(is_current) {
            let pods = busy
                .iter()
                .map(|node| (node.clone(), mirror.pods_on(node)))
                .collect();
            let poll = self.read(|reader| Update::BusyNodes(reader.busy_nodes(pods)));
            self.busy_usage = Some((busy, poll));
        }
    }

    /// Never repeated unasked, since most of these list the whole cluster.
    pub fn explain(&self, ask: Ask) {
        self.read(move |reader| {
            let answer = match ask.clone() {
                Ask::Why(ObjectKey { namespace, name }) => {
                    let (kind, namespace) = (Kind::Pod, Some(namespace));
                    WhyObject::from(Target {
                        kind,
                        namespace,
                        name,
                    })
                    .answer(reader.session)
                }
                Ask::Troubles => WhyAll::default().answer(reader.session),
                Ask::Drain(node) => DrainArgs::of(node).answer(reader.session),
            };
            let read_at = Timestamp::now();
            Update::Answer(ask, answer.map(|answer| Explained { answer, read_at }))
        });
    }

    fn read_node_usage(&mut self) {
        let only = match &self.subject {
            Followed::Pods { node, .. } => node.clone(),
            Followed::Nodes { .. } => None,
        };
        self.node_usage = Some(self.read_usage(
            Kind::NodeMetrics,
            self.node_usage.is_none(),
            move |reader| Some(reader.node_usage(only.as_deref())),
            |sources: &UsageSources, read: Result<NodeUsage>| sources.node_usage(read),
            Update::NodeUsage,
        ));
    }

    fn read_pod_usage(&self, among: Among, query: Option<Query>, is_first: bool) -> Poll {
        let keys = query
            .as_ref()
            .and_then(|it| it.only.clone())
            .map(Vec::from_iter);
        let namespace = query.as_ref().and_then(|it| it.namespace.clone());
        let fill = move |sources: &UsageSources, read: Result<PodUsage>| {
            let all = PodChoice::Namespace(namespace.as_deref());
            sources.pod_usage(read, keys.as_deref().map_or(all, PodChoice::These))
        };
        let start = |reader: Reader| Some(reader.pod_usage(query?));
        self.read_usage(Kind::PodMetrics, is_first, start, fill, move |usage| {
            Update::PodUsage(among.clone(), usage)
        })
    }

    /// Only a first read says that it is late. After that, the last samples stay on show.
    fn read_usage<Samples: Clone + Default + Send + 'static>(
        &self,
        kind: Kind,
        is_first: bool,
        start: impl FnOnce(Reader) -> Option<PendingRead<Samples>> + Send + 'static,
        fill: impl Fn(&UsageSources, Result<Samples>) -> Result<Samples> + Send + 'static,
        update: impl Fn(Noted<Samples>) -> Update + Send + 'static,
    ) -> Poll {
        let sender = self.sender();
        self.read(move |reader| {
            let noted = |read| {
                let (samples, notes) = reader.noting(|reader| {
                    let filled = UsageSources::open(reader, None).and_then(|it| fill(&it, read));
                    reader
                        .best_effort(kind, filled, ToString::to_string)
                        .unwrap_or_default()
                });
                update(Noted { samples, notes })
            };
            let if_late = |late| {
                if is_first {
                    send(&sender, noted(Err(late)))
                }
            };
            noted(
                start(reader)
                    .map_or_else(|| Ok(Samples::default()), |it| it.wait_or_tell(&if_late)),
            )
        })
    }

    fn is_due(&self, poll: &Poll) -> bool {
        self.reader.reader().is_live()
            && poll.thread.is_finished()
            && poll.started.elapsed() >= USAGE_PERIOD
    }

    fn read(&self, read: impl FnOnce(Reader) -> Update + Send + 'static) -> Poll {
        let (reader, sender) = (self.reader.clone(), self.sender());
        Poll {
            started: Instant::now(),
            thread: thread::spawn(move || send(&sender, read(reader.reader()))),
        }
    }
}

/// Nobody listens once the reader has quit.
fn send(sender: &SyncSender<TuiEvent>, update: Update) {
    let _ = sender.send(TuiEvent::Update(update));
}

/// A list is handed over only when it is whole, here and for pods, so that no sum is ever short.
fn watch_nodes(source: &Source, query: Query, sender: SyncSender<TuiEvent>) -> Watching {
    let mut listed = Vec::new();
    source.watch(query, ListMode::Cached, move |change: Change<Node>| {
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

fn watch_pods(source: &Source, query: Query, sender: SyncSender<TuiEvent>) -> Watching {
    let (mut listed, mut position) = (HeldPods::default(), 0);
    let step = usize::from(!source.is_live());
    source.watch(query, ListMode::Cached, move |change: Change<Pod>| {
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
