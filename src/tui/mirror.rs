//! The cluster as it was last heard of, and the tables' reports on it.

use jiff::Timestamp;

use super::held::{Among, HeldPods};
use super::place::Ask;
use super::subject::Followed;
use crate::analysis::listing::{Listing, SortKey};
use crate::analysis::nodes::groups::{self, NodeGroups};
use crate::analysis::nodes::{self, NodeTableInputs, Nodes};
use crate::analysis::note::Note;
use crate::analysis::outside_pods::{self, BusyNodes, Coverage, NodeUsage};
use crate::analysis::pods::{self, Detail, PodScope, PodTableInputs, PodUsage, Pods};
use crate::analysis::report::Report;
use crate::error::{Error, Result};
use crate::model::{Node, Origin, Packed, Pod, Selector};
use crate::render::Answer;
use crate::session::Reader;
use crate::source::Query;

/// Samples, or else none and the reason.
#[derive(Default)]
pub struct Noted<Samples> {
    pub samples: Samples,
    pub notes: Vec<Note>,
}

pub struct Explained {
    pub answer: Answer,
    pub read_at: Timestamp,
}

pub enum Update {
    Nodes(Vec<Node>),
    Node(Box<Node>),
    NodeGone(String),
    Pods(Box<HeldPods>),
    Pod(Box<Pod>),
    PodGone(Box<Pod>),
    Lost(Feed, Loss),
    Resumed(Feed),
    NodeUsage(Noted<NodeUsage>),
    PodUsage(Among, Noted<PodUsage>),
    BusyNodes(BusyNodes),
    Answer(Ask, Result<Explained>),
}

#[derive(Clone, Copy)]
pub enum Feed {
    Nodes,
    Pods,
}

pub struct Loss {
    pub since: Timestamp,
    pub error: Error,
}

#[derive(Default)]
struct FeedState {
    is_listed: bool,
    loss: Option<Loss>,
}

/// What the account may not do with the node of a pod table, which can do without it.
enum Withheld {
    List(Error),
    Watch,
}

pub struct Mirror {
    pub origin: Origin,
    pub is_live: bool,
    pub nodes: Vec<Node>,
    pub pods: HeldPods,
    pub answer: Option<Result<Explained>>,
    asked: Option<Ask>,
    /// What limits every report.
    notes: Vec<Note>,
    coverage: Coverage,
    /// From `-l`.
    selector: Selector,
    busy: BusyNodes,
    /// Set where only some pods are followed.
    scope: Option<PodScope>,
    /// The newest time in saved files.
    saved_at: Option<Timestamp>,
    feeds: [FeedState; 2],
    withheld: Option<Withheld>,
    node_usage: Option<(Timestamp, Noted<NodeUsage>)>,
    pod_usage: Option<(Timestamp, Among, Noted<PodUsage>)>,
}

impl Mirror {
    pub fn new(subject: &Followed, is_live: bool) -> Self {
        let (scope, selector) = match subject.clone() {
            Followed::Nodes { selector, .. } => (None, selector),
            Followed::Pods { node, namespace } => {
                (Some(PodScope { node, namespace }), Selector::default())
            }
        };
        let mut feeds: [FeedState; 2] = Default::default();
        feeds[Feed::Nodes as usize].is_listed = scope.as_ref().is_some_and(|it| it.node.is_none());
        Self {
            origin: Origin::Saved(String::new()),
            is_live,
            nodes: Vec::new(),
            pods: HeldPods::default(),
            answer: None,
            asked: None,
            notes: Vec::new(),
            coverage: Coverage::Whole,
            selector,
            busy: BusyNodes::default(),
            scope,
            saved_at: None,
            feeds,
            withheld: None,
            node_usage: None,
            pod_usage: None,
        }
    }

    /// Takes what a source knows only once it has been read.
    pub fn describe(&mut self, reader: Reader) {
        self.origin = reader.origin();
        self.saved_at = (!self.is_live).then(|| reader.now());
        (self.coverage, self.notes) = reader.noting(|it| it.note_pod_coverage(self.namespace()));
    }

    /// Returns whether anything on show may have changed.
    pub fn apply(&mut self, update: Update) -> bool {
        match update {
            Update::Nodes(nodes) => {
                self.nodes = nodes.into_iter().map(unversioned).collect();
                if self.is_live {
                    self.nodes.sort_by(|a, b| a.name().cmp(b.name()));
                }
                self.withheld = None;
                self.listed(Feed::Nodes);
            }
            Update::Node(node) => return self.put_node(unversioned(*node)),
            Update::NodeGone(name) => self.nodes.retain(|node| node.name() != name),
            Update::Pods(pods) => {
                self.pods = *pods;
                self.listed(Feed::Pods);
            }
            Update::Pod(pod) => return self.pods.put(*pod, 0),
            Update::PodGone(pod) => self.pods.remove(&pod),
            Update::Lost(Feed::Nodes, loss) if self.scope.is_some() && loss.error.is_withheld() => {
                let was_read =
                    self.feeds[Feed::Nodes as usize].is_listed && self.node_refusal().is_none();
                self.withheld = Some(if was_read {
                    Withheld::Watch
                } else {
                    Withheld::List(loss.error)
                });
                self.listed(Feed::Nodes);
            }
            Update::Lost(feed, loss) => self.feeds[feed as usize].loss = Some(loss),
            Update::Resumed(feed) => {
                self.feeds[feed as usize].loss = None;
                self.withheld.take_if(|_| matches!(feed, Feed::Nodes));
            }
            // It failed for the same reason, and the last samples belong with the last pods.
            Update::NodeUsage(usage)
                if self.loss().is_some() && usage.samples.by_name.is_empty() => {}
            Update::PodUsage(_, usage) if self.loss().is_some() && usage.samples.is_empty() => {}
            Update::NodeUsage(usage) => self.node_usage = Some((Timestamp::now(), usage)),
            Update::PodUsage(among, usage) => {
                self.pod_usage = Some((Timestamp::now(), among, usage));
            }
            Update::BusyNodes(busy) => self.busy = busy,
            // An answer that comes after the reader has asked something else is dropped.
            Update::Answer(ask, answer) if self.asked.as_ref() == Some(&ask) => {
                self.answer = Some(answer)
            }
            Update::Answer(..) => return false,
        }
        true
    }

    pub fn await_answer(&mut self, ask: Ask) {
        (self.asked, self.answer) = (Some(ask), None);
    }

    fn listed(&mut self, feed: Feed) {
        self.feeds[feed as usize] = FeedState {
            is_listed: true,
            loss: None,
        };
    }

    fn put_node(&mut self, node: Node) -> bool {
        match (self.nodes).binary_search_by(|held| held.name().cmp(node.name())) {
            Ok(at) if self.nodes[at] == node => return false,
            Ok(at) => self.nodes[at] = node,
            Err(at) => self.nodes.insert(at, node),
        }
        true
    }

    /// Fails if a first list has: there is then nothing to show while kres tries again.
    pub fn is_whole(&self) -> Result<bool> {
        let unlisted = || self.feeds.iter().filter(|feed| !feed.is_listed);
        match unlisted().find_map(|feed| feed.loss.as_ref()) {
            Some(loss) => Err(loss.error.clone()),
            None => Ok(unlisted().next().is_none()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.pods.is_empty()
    }

    pub fn node_refusal(&self) -> Option<&Error> {
        match &self.withheld {
            Some(Withheld::List(error)) => Some(error),
            _ => None,
        }
    }

    /// The oldest break that has not healed.
    pub fn loss(&self) -> Option<&Loss> {
        let losses = self.feeds.iter().filter_map(|feed| feed.loss.as_ref());
        losses.min_by_key(|loss| loss.since)
    }

    pub fn now(&self) -> Timestamp {
        self.saved_at.unwrap_or_else(Timestamp::now)
    }

    /// When the usage of these pods, or else of the nodes, was read.
    pub fn usage_read_at(&self, pods: Option<&Among>) -> Option<Timestamp> {
        match pods {
            Some(among) => self.usage_of(among).map(|(time, _)| time),
            None => self.node_usage.as_ref().map(|(time, _)| *time),
        }
    }

    /// Whether the table of these pods, or else of the nodes, has all the usage that it will get.
    pub fn has_usage(&self, pods: Option<&Among>) -> bool {
        let is_whole_node = matches!(pods, Some(Among::Node(_))) && self.namespace().is_none();
        self.usage_read_at(pods).is_some()
            && (!is_whole_node || self.node_usage.is_some())
            && self
                .busy_nodes()
                .iter()
                .all(|node| self.busy.pods.contains_key(node))
    }

    /// The nodes that the node table looks into, for what they use outside pods.
    pub fn busy_nodes(&self) -> Vec<String> {
        let usage = self.node_usage.as_ref().filter(|_| self.scope.is_none());
        let busiest =
            usage.map(|(_, it)| outside_pods::busiest(&self.nodes, &it.samples, &self.selector).0);
        busiest
            .into_iter()
            .flatten()
            .map(|node| node.name().to_owned())
            .collect()
    }

    pub fn pods_on(&self, node: &str) -> Vec<Pod> {
        self.pods
            .among(&Among::Node(node.to_owned()))
            .into_iter()
            .cloned()
            .collect()
    }

    /// `None` where there is nothing to measure.
    pub fn usage_query(&self, among: &Among) -> Option<Query> {
        let query = match among {
            Among::Pending => return None,
            Among::All => Query::all(),
            Among::Node(_) => {
                let pods = Some(self.pods.among(among)).filter(|pods| !pods.is_empty())?;
                Query::only(pods.iter().map(|pod| pod.metadata.key()))
            }
        };
        Some(query.in_namespace(self.namespace()))
    }

    fn usage_of(&self, among: &Among) -> Option<(Timestamp, &Noted<PodUsage>)> {
        let (time, sampled, usage) = self.pod_usage.as_ref()?;
        (sampled == among).then_some((*time, usage))
    }

    fn namespace(&self) -> Option<&str> {
        self.scope.as_ref()?.namespace.as_deref()
    }

    pub fn node_report(&self, selector: &Selector, sort: Option<SortKey>) -> Report<Nodes> {
        self.of_cluster(|cluster| nodes::report(cluster, selector, &listing(sort)))
    }

    pub fn group_report(
        &self,
        label: &str,
        selector: &Selector,
        sort: Option<SortKey>,
    ) -> Report<NodeGroups> {
        self.of_cluster(|cluster| groups::report(cluster, label, selector, &listing(sort)))
    }

    fn of_cluster<Body>(
        &self,
        report: impl FnOnce(&NodeTableInputs) -> Report<Body>,
    ) -> Report<Body> {
        let unread = Noted::default();
        let usage = self.node_usage.as_ref().map_or(&unread, |(_, it)| it);
        let cluster = NodeTableInputs {
            origin: self.origin.clone(),
            nodes: &self.nodes,
            tally: self.pods.tally(),
            peaks: None,
            usage: &usage.samples,
            busy: &self.busy,
            coverage: self.coverage,
        };
        self.noted(report(&cluster), &usage.notes)
    }

    pub fn pod_report(&self, among: &Among, sort: Option<SortKey>, now: Timestamp) -> Report<Pods> {
        let unread = Noted::default();
        let usage = self.usage_of(among).map_or(&unread, |(_, usage)| usage);
        let name = match among {
            Among::Node(name) => Some(name),
            Among::All | Among::Pending => None,
        };
        let node = name.and_then(|name| self.nodes.iter().find(|node| node.name() == name));
        let pods = Vec::from_iter(self.pods.among(among).into_iter().map(Packed::of));
        let set = PodTableInputs {
            origin: self.origin.clone(),
            now,
            scope: PodScope {
                node: name.cloned(),
                namespace: self.namespace().map(str::to_owned),
            },
            node,
            node_usage: node.and_then(|node| self.node_usage.as_ref()?.1.samples.of(node)),
            coverage: self.coverage,
            pods: &pods,
            peaks: None,
            usage: &usage.samples,
            counters: &Default::default(),
        };
        let absence = match (name, node, &self.withheld) {
            (None, ..) => None,
            (Some(name), _, Some(Withheld::List(_))) => Some(pods::node_is_unread(name)),
            (Some(name), None, _) if pods.is_empty() => Some(format!("node {name} is gone.")),
            (Some(name), None, _) => Some(pods::node_is_gone(name)),
            (Some(name), _, Some(Withheld::Watch)) => Some(format!(
                "node {name} is shown as it was last read, ask for watch on nodes to follow it."
            )),
            (Some(_), Some(_), None) => None,
        };
        let notes: Vec<_> = absence
            .into_iter()
            .map(Note::from)
            .chain(usage.notes.clone())
            .collect();
        self.noted(pods::report(&set, &listing(sort), Detail::Pods), &notes)
    }

    fn noted<Body>(&self, report: Report<Body>, own: &[Note]) -> Report<Body> {
        report.after_notes([&self.notes, own].concat())
    }
}

fn listing(sort: Option<SortKey>) -> Listing {
    Listing {
        sort,
        ..Listing::default()
    }
}

/// A heartbeat changes a node's version, and nothing else that kres reads.
fn unversioned(mut node: Node) -> Node {
    node.metadata.resource_version.clear();
    node
}
