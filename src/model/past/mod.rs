//! What ran where, and what was said about it. This is evidence only: causes are worked out later.

mod merge;
pub mod query;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{
    Condition, ContainerId, Event, Labels, Node, ObjectKey, Pod, Resources, Taint, Terminated,
};

/// One pod's time on its node. A name that is used again is another stay, with another UID.
#[derive(Clone, Debug, PartialEq)]
pub struct Stay {
    /// As last seen. Its `spec.nodeName` is the node.
    pub pod: Pod,
    pub from: Timestamp,
    /// When it finished or was removed, whichever came first. `None` while it is there.
    pub to: Option<Timestamp>,
    /// No source saw the pod arrive, and its status does not say when it did.
    pub from_uncertain: bool,
    /// The pod left during a gap, at `to` or before.
    pub to_uncertain: bool,
    /// The Pod object was deleted. A finished pod has a `to`, and can exist long after it.
    pub gone: bool,
    /// Every run of a container that was seen, though the pod itself tells only of the last two.
    pub runs: Vec<ContainerRun>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerRun {
    pub container: String,
    pub id: Option<ContainerId>,
    pub ended: Option<Terminated>,
}

/// A time for which a source has no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gap {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// A stretch of time, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// A node's whole state from `time` until its next change.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeChange {
    pub node: String,
    pub time: Timestamp,
    pub conditions: Vec<Condition>,
    pub cordoned: bool,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    pub is_spot: bool,
    /// Metrics have none, and a history file from kres 0.1 has only the spot label.
    pub labels: Arc<Labels>,
    pub created: Option<Timestamp>,
    /// The node was deleted.
    pub gone: bool,
    /// Rebuilt from metrics, which tell of only some of the node's taints and size.
    pub is_sampled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UsageSample {
    pub node: String,
    pub time: Timestamp,
    pub usage: Resources,
}

/// The answer to a [`query::PastQuery`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Past {
    /// The stays that overlap the time asked for.
    pub stays: Vec<Stay>,
    pub gaps: Vec<Gap>,
    /// About these pods, their owners (a ReplicaSet's Deployment too) and their nodes.
    pub events: Vec<Event>,
    /// The changes of these pods' nodes, or of the node asked for. They start with the last one
    /// before the time asked for and have no end, since a stay can end long after that time.
    pub node_changes: Vec<NodeChange>,
    /// For a node, its samples. For the changes, some of every node's, at times that they share.
    pub usage: Vec<UsageSample>,
    /// All the time for which the source has data, whatever was asked for. `None` if it has none.
    pub covered: Option<Span>,
    /// How far off a time can be, where the source took samples.
    pub resolution: Option<SignedDuration>,
}

impl UsageSample {
    /// How many times to sample a whole cluster at, so that the work hardly grows with its nodes.
    pub fn points_for(nodes: usize) -> i64 {
        (30_000 / nodes.max(1)).clamp(24, 288) as i64
    }
}

impl Span {
    pub const ALL_TIME: Self = Self {
        from: Timestamp::UNIX_EPOCH,
        to: Timestamp::MAX,
    };

    /// From the earliest start to the latest end.
    pub fn union(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        spans.into_iter().reduce(|one, other| Self {
            from: one.from.min(other.from),
            to: one.to.max(other.to),
        })
    }

    /// In order, with those that overlap made one.
    pub fn joined(mut spans: Vec<Self>) -> Vec<Self> {
        spans.sort_by_key(|span| span.from);
        spans.dedup_by(|next, kept| {
            let overlaps = next.from <= kept.to;
            if overlaps {
                kept.to = kept.to.max(next.to);
            }
            overlaps
        });
        spans
    }

    pub fn at(time: Timestamp) -> Self {
        Self {
            from: time,
            to: time,
        }
    }

    pub fn widened(self, reach: SignedDuration) -> Self {
        Self {
            from: self.from.checked_sub(reach).unwrap_or(self.from),
            to: self.to.checked_add(reach).unwrap_or(self.to),
        }
    }

    pub fn contains(self, time: Timestamp) -> bool {
        (self.from..=self.to).contains(&time)
    }
}

impl Past {
    /// In order.
    pub fn gaps_within(&self, span: Span) -> Vec<Gap> {
        let mut gaps = self.gaps.clone();
        gaps.retain(|gap| gap.to >= span.from && gap.from <= span.to);
        gaps.sort();
        gaps
    }
}

impl Stay {
    pub fn uid(&self) -> &str {
        &self.pod.metadata.uid
    }

    pub fn key(&self) -> ObjectKey {
        self.pod.metadata.key()
    }

    /// When the pod was created, or else when it reached its node.
    pub fn created(&self) -> Timestamp {
        let created = self.pod.metadata.creation_timestamp.get();
        created.unwrap_or(self.from)
    }

    pub fn node(&self) -> &str {
        &self.pod.spec.node_name
    }

    /// False for a pod that was rebuilt from events, or from metrics that lack its requests.
    pub fn has_spec(&self) -> bool {
        !self.pod.spec.containers.is_empty()
    }

    pub fn overlaps(&self, since: Option<Timestamp>, until: Option<Timestamp>) -> bool {
        until.is_none_or(|until| self.from <= until)
            && since.zip(self.to).is_none_or(|(since, to)| to >= since)
    }

    /// Adds a run, or the end of one that is known already.
    pub fn add_run(&mut self, run: ContainerRun) {
        let is_same = |known: &&mut ContainerRun| {
            known.container == run.container
                && known.id == run.id
                && (run.id.is_some() || known.ended == run.ended)
        };
        match self.runs.iter_mut().find(is_same) {
            Some(known) => known.ended = known.ended.take().or(run.ended),
            None => self.runs.push(run),
        }
    }
}

impl ContainerRun {
    /// Its end, if that was an OOM kill. Exit code 137 alone is any SIGKILL.
    pub fn oom_kill(&self) -> Option<&Terminated> {
        self.ended.as_ref().filter(|end| end.is_oom_kill())
    }

    /// The runs that a pod's status tells of: each container's previous one, then its latest.
    pub fn all_in(pod: &Pod) -> impl Iterator<Item = Self> {
        pod.container_statuses().flat_map(|status| {
            let run = |id: &str, ended: Option<&Terminated>| Self {
                container: status.name.clone(),
                id: ContainerId::parse(ended.map_or("", |ended| &ended.container_id))
                    .or_else(|| ContainerId::parse(id)),
                ended: ended.cloned(),
            };
            [
                run("", status.last_state.terminated.as_deref()),
                run(&status.container_id, status.state.terminated.as_deref()),
            ]
            .into_iter()
            .filter(|run| run.id.is_some() || run.ended.is_some())
        })
    }
}

impl NodeChange {
    pub fn new(node: &Node, time: Timestamp) -> Self {
        Self {
            node: node.name().to_owned(),
            time,
            conditions: node.status.conditions.clone(),
            cordoned: node.spec.unschedulable,
            taints: node.spec.taints.clone(),
            allocatable: node.allocatable(),
            is_spot: node.spot_label().is_some(),
            labels: Arc::new(node.metadata.labels.clone()),
            created: node.metadata.creation_timestamp.get(),
            gone: false,
            is_sampled: false,
        }
    }
}
