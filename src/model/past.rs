//! What ran where, and what was said about it. This is evidence only: causes are worked out later.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::{
    Condition, ContainerId, Event, Kind, Node, ObjectKey, Pod, PodUid, Resources, Taint, Terminated,
};

/// A source that is still watching last looked at most this long ago.
const JUST_NOW: SignedDuration = SignedDuration::from_mins(5);

/// One pod's time on its node. A name that is used again is another stay, with another UID.
#[derive(Clone, Debug, PartialEq)]
pub struct Stay {
    /// As last seen. Its `spec.nodeName` is the node.
    pub pod: Pod,
    pub from: Timestamp,
    /// When it finished or was removed, whichever came first. `None` while it is there.
    pub to: Option<Timestamp>,
    /// Nobody saw it arrive, and it does not say when it did.
    pub from_uncertain: bool,
    /// It went while nobody was looking, at `to` or before.
    pub to_uncertain: bool,
    /// The object has left the cluster, where a finished pod can linger.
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

/// Time in which nobody was looking.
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
    /// The node was deleted.
    pub gone: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UsageSample {
    pub node: String,
    pub time: Timestamp,
    pub usage: Resources,
}

/// The answer to a [`PastQuery`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Past {
    /// Those that overlap the time asked for.
    pub stays: Vec<Stay>,
    pub gaps: Vec<Gap>,
    /// About these pods, their owners (a ReplicaSet's Deployment too) and their nodes.
    pub events: Vec<Event>,
    /// Of these pods' nodes or the node asked for, from the last change before the time asked for.
    pub node_changes: Vec<NodeChange>,
    /// Only when the subject is a node.
    pub usage: Vec<UsageSample>,
    /// From the first look to the last, whatever was asked for. `None` if nobody ever looked.
    pub covered: Option<Span>,
    /// How far off a time can be, where the source took samples.
    pub resolution: Option<SignedDuration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PastQuery {
    pub subject: Subject,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// Whose stays are wanted. No namespace means any.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Everything,
    Node(String),
    Pod {
        namespace: Option<String>,
        name: String,
    },
    /// The pods that it controls, itself or through its ReplicaSets or Jobs.
    Workload {
        namespace: Option<String>,
        kind: Kind,
        name: String,
    },
    /// The pods whose controller has this UID.
    Owner(String),
    /// The pods in which a container was OOM-killed. Every node's OOM events come with them.
    OomKilled,
    /// The pods with any of these. A UID can be a config hash, and an id can be shortened.
    Ids {
        pods: Vec<PodUid>,
        containers: Vec<ContainerId>,
    },
}

impl Stay {
    pub fn uid(&self) -> &str {
        &self.pod.metadata.uid
    }

    pub fn key(&self) -> ObjectKey {
        self.pod.metadata.key()
    }

    pub fn node(&self) -> &str {
        &self.pod.spec.node_name
    }

    /// Only events tell of it, so its requests are not known, and its node may not be.
    pub fn is_hearsay(&self) -> bool {
        self.pod.spec.containers.is_empty()
    }

    pub fn overlaps(&self, since: Option<Timestamp>, until: Option<Timestamp>) -> bool {
        until.is_none_or(|until| self.from <= until)
            && since.zip(self.to).is_none_or(|(since, to)| to >= since)
    }

    /// Fills in what another source knows of the same pod.
    fn absorb(&mut self, mut other: Self) {
        if self.is_hearsay() && !other.is_hearsay() {
            std::mem::swap(self, &mut other);
        }
        if self.from_uncertain && !other.from_uncertain {
            (self.from, self.from_uncertain) = (other.from, false);
        }
        if self.to_uncertain && other.to.is_some() && (!other.to_uncertain || other.to < self.to) {
            (self.to, self.to_uncertain) = (other.to, other.to_uncertain);
        }
        if self.to.is_none() && other.to.is_some() {
            (self.to, self.to_uncertain) = (other.to, other.to_uncertain);
            if !other.is_hearsay() {
                self.pod = other.pod;
            }
        }
        self.gone |= other.gone;
        other.runs.into_iter().for_each(|run| self.add_run(run));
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
            gone: false,
        }
    }
}

impl PastQuery {
    /// With no limit of time.
    pub fn about(subject: Subject) -> Self {
        Self {
            subject,
            since: None,
            until: None,
        }
    }
}

impl Past {
    /// Like [`Self::merge`], for two sources that both watched. A gap stays where neither saw.
    pub fn merge_watched(&mut self, mut other: Self) {
        let (own, others) = (self.gaps_despite(&other), other.gaps_despite(self));
        (self.gaps, other.gaps) = (own, others);
        self.merge(other);
        self.gaps.sort();
        self.gaps.dedup();
    }

    /// The parts of this one's gaps in which the other was not looking either.
    fn gaps_despite(&self, other: &Self) -> Vec<Gap> {
        let (start, end) = other
            .covered
            .map_or((Timestamp::MAX, Timestamp::MAX), |it| (it.from, it.to));
        let end = other
            .gaps
            .iter()
            .map(|gap| gap.to)
            .fold(end, Timestamp::max);
        let outside = [
            (Timestamp::MIN, start),
            (end.checked_add(JUST_NOW).unwrap_or(end), Timestamp::MAX),
        ];
        let blind = || {
            other
                .gaps
                .iter()
                .map(|gap| (gap.from, gap.to))
                .chain(outside)
        };
        let shared = |gap: &Gap, (from, to)| Gap {
            from: gap.from.max(from),
            to: gap.to.min(to),
        };
        let gaps = self
            .gaps
            .iter()
            .flat_map(|gap| blind().map(move |span| shared(gap, span)));
        gaps.filter(|gap| gap.from < gap.to).collect()
    }

    /// Adds what another source knows. Where both know a pod or an event, this one is believed.
    pub fn merge(&mut self, other: Self) {
        let known = self.stays.iter().map(|stay| stay.uid().to_owned());
        let places: HashMap<String, usize> = known.zip(0..).collect();
        for stay in other.stays {
            match places.get(stay.uid()).filter(|_| !stay.uid().is_empty()) {
                Some(&place) => self.stays[place].absorb(stay),
                None => self.stays.push(stay),
            }
        }
        let identity = |event: &Event| (event.metadata.key(), event.metadata.uid.clone());
        let known: HashSet<_> = self.events.iter().map(identity).collect();
        let events = other.events.into_iter();
        self.events
            .extend(events.filter(|event| !known.contains(&identity(event))));
        self.gaps.extend(other.gaps);
        self.node_changes.extend(other.node_changes);
        self.usage.extend(other.usage);
        self.covered = match (self.covered, other.covered) {
            (Some(one), Some(other)) => Some(Span {
                from: one.from.min(other.from),
                to: one.to.max(other.to),
            }),
            (one, other) => one.or(other),
        };
        self.resolution = self.resolution.max(other.resolution);
    }
}
