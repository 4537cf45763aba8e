//! Gathers the past from every place that has some: the cluster or a dump, the history file, and Prometheus.

use std::collections::{BTreeSet, HashSet};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{Context, history_file, names};
use crate::analysis::departure::Dossier;
use crate::analysis::history::remains::{Remains, is_telling};
use crate::analysis::history::subject;
use crate::error::{ErrorKind, Result};
use crate::model::moment::Clock;
use crate::model::{
    Event, Field, Gap, Namespace, Node, NodeChange, Origin, Past, PastQuery, Pod, Span, Subject,
};
use crate::source::{LiveSettings, Prometheus, Query, Source, SourceSettings};
use crate::store::History;

/// A running recorder notes that it is alive far more often than this.
const STALE: SignedDuration = SignedDuration::from_mins(2);
/// How far from a pod's end the rest of its rollout can be.
const ROLLOUT_REACH: SignedDuration = SignedDuration::from_mins(15);
const MOST_NODES_BY_NAME: usize = 4;

pub struct Places<'a> {
    context: &'a Context,
    source: Option<&'a Source>,
    pub history: Option<History>,
    pub prometheus: Option<Prometheus>,
    /// What Prometheus has been found to cover.
    sampled: Option<Span>,
    pub clock: Clock,
    /// The source's events, with the namespace that they were read from.
    events: Option<(Option<String>, Vec<Event>)>,
    notes: Vec<String>,
}

/// `None` when a history file or a Prometheus URL is named and no cluster is, so that none is needed.
pub fn source_unless_recorded(
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Option<Source>> {
    let is_enough =
        context.has_prometheus_url() || (context.db.is_some() && context.prometheus.is_none());
    let is_unnamed = |live: &LiveSettings| live.via.is_none() && live.kubectl_options.is_empty();
    match &context.source {
        SourceSettings::Live(live) if is_enough && is_unnamed(live) => Ok(None),
        _ => source_if_it_answers(context, notes),
    }
}

/// With a history file or a Prometheus URL named, a cluster that is absent, silent or another one is done without.
pub fn source_if_it_answers(context: &Context, notes: &mut Vec<String>) -> Result<Option<Source>> {
    let history = history_file::find(context, None)?;
    let is_optional = history.is_some() || context.has_prometheus_url();
    if !is_optional || !matches!(context.source, SourceSettings::Live(_)) {
        return context.open().map(Some);
    }
    let source = match context.open() {
        Err(error) if error.kind != ErrorKind::Usage => return Ok(None),
        source => source?,
    };
    let (uid, namespace) = history
        .map(|it| it.cluster())
        .transpose()?
        .flatten()
        .map(|it| (it.uid, it.namespace))
        .unwrap_or_default();
    let name = namespace
        .as_deref()
        .unwrap_or(history_file::SYSTEM_NAMESPACE);
    let why_not = match names::wait(source.list::<Namespace>(Query::named(name)), context) {
        Ok(found) if uid.is_none_or(|uid| found.iter().any(|it| it.metadata.uid == uid)) => None,
        Ok(_) => Some(format!("{} is another cluster", source.origin())),
        Err(error) if error.kind == ErrorKind::Forbidden => None,
        Err(error) if error.kind == ErrorKind::KubectlMissing => return Ok(None),
        Err(error) => Some(format!("the cluster could not be read: {error}")),
    };
    notes.extend(
        why_not
            .iter()
            .map(|it| format!("this is from the history alone, because {it}")),
    );
    Ok(why_not.is_none().then_some(source))
}

impl<'a> Places<'a> {
    pub fn open(context: &'a Context, source: Option<&'a Source>) -> Result<Self> {
        let history = history_file::find(context, source)?;
        let prometheus = context.prometheus(source)?;
        // Prometheus goes on after a dump was saved.
        let mut now = source
            .filter(|_| prometheus.is_none())
            .map_or_else(Timestamp::now, Source::now);
        if let Some(history) = &history {
            now = history
                .covered()?
                .map_or(now, |covered| covered.to.max(now));
        }
        Ok(Self {
            context,
            source,
            history,
            prometheus,
            sampled: None,
            clock: Clock {
                now,
                zone: TimeZone::system(),
            },
            events: None,
            notes: Vec::new(),
        })
    }

    pub fn origin(&self) -> Origin {
        let file = || {
            self.context
                .db
                .as_deref()
                .unwrap_or("".as_ref())
                .display()
                .to_string()
        };
        let prometheus = self.prometheus.as_ref().filter(|_| self.history.is_none());
        let without_cluster =
            || prometheus.map_or_else(|| Origin::Saved(file()), Prometheus::origin);
        self.source.map_or_else(without_cluster, Source::origin)
    }

    /// Whether there is more than what the cluster remembers.
    pub fn has_history(&self) -> bool {
        self.history.is_some() || self.prometheus.is_some()
    }

    /// From the history's first look to its last.
    pub fn recorded(&self) -> Result<Option<Span>> {
        let in_file = self.history.as_ref().map_or(Ok(None), History::covered)?;
        Ok(in_file
            .into_iter()
            .chain(self.sampled)
            .reduce(|one, other| Span {
                from: one.from.min(other.from),
                to: one.to.max(other.to),
            }))
    }

    pub fn gather(&mut self, query: &PastQuery) -> Result<Past> {
        let recorded = self.watched(query)?;
        let (mut past, is_whole) = match self.source {
            Some(source) => self.remains(source, query)?,
            None => (Past::default(), false),
        };
        if let Some(mut recorded) = recorded {
            if is_whole && matches!(self.context.source, SourceSettings::Live(_)) {
                self.close_missing(&mut recorded, &past);
            }
            past.merge(recorded);
        }
        Ok(past)
    }

    /// What the history file and Prometheus saw. The file is believed, since it does not sample.
    fn watched(&mut self, query: &PastQuery) -> Result<Option<Past>> {
        let mut recorded = self.history.as_ref().map(|it| it.read(query)).transpose()?;
        if let Some(recorded) = &mut recorded {
            let now = self.clock.now;
            let last = recorded.covered.map(|covered| covered.to);
            let unseen = last.filter(|last| now.duration_since(*last) > STALE);
            recorded
                .gaps
                .extend(unseen.map(|from| Gap { from, to: now }));
        }
        let Some(prometheus) = &self.prometheus else {
            return Ok(recorded);
        };
        let mut sampled = prometheus.past(query, self.context.namespace.as_deref())?;
        sampled
            .stays
            .retain(|stay| subject::includes(&query.subject, &stay.pod));
        self.sampled = sampled.covered.or(self.sampled);
        let Some(mut recorded) = recorded else {
            return Ok(Some(sampled));
        };
        recorded.merge_watched(sampled);
        Ok(Some(recorded))
    }

    /// Adds the pods on other nodes that tell a rollout from a scale-down where no event does.
    pub fn add_siblings(&self, past: &mut Past) -> Result<()> {
        if !self.has_history() {
            return Ok(());
        }
        let dossier = Dossier::new(past);
        let queries = past.stays.iter().filter_map(|stay| {
            stay.pod.metadata.controller()?;
            let time = dossier
                .departure(stay)
                .filter(|it| it.depends_on_siblings())?
                .time?;
            Some(PastQuery {
                subject: subject::family_of(&stay.pod),
                since: time.checked_sub(ROLLOUT_REACH).ok(),
                until: time.checked_add(ROLLOUT_REACH).ok(),
            })
        });
        let (queries, mut siblings) = (Vec::from_iter(queries), Vec::new());
        if let Some(history) = &self.history {
            for query in &queries {
                siblings.extend(history.arrivals(query)?);
            }
        }
        if let Some(prometheus) = &self.prometheus {
            siblings.extend(prometheus.relatives(&queries)?);
        }
        let mut known: HashSet<String> = past.stays.iter().map(|it| it.uid().to_owned()).collect();
        past.stays.extend(
            siblings
                .into_iter()
                .filter(|it| known.insert(it.uid().to_owned())),
        );
        Ok(())
    }

    /// Every node that some place knows of, in order.
    pub fn node_names(&self) -> Vec<String> {
        let recorded = self.history.iter().filter_map(|it| it.node_names().ok());
        let nodes = self
            .source
            .and_then(|it| it.list::<Node>(Query::all()).wait().ok());
        let names = nodes.into_iter().flatten().map(|node| node.metadata.name);
        let sampled = self.prometheus.iter().filter_map(|it| it.node_names().ok());
        let names: BTreeSet<String> = names
            .chain(recorded.flatten())
            .chain(sampled.flatten())
            .collect();
        names.into_iter().collect()
    }

    /// What could not be read.
    pub fn take_notes(&mut self) -> Vec<String> {
        self.notes
            .extend(self.prometheus.iter().flat_map(Prometheus::take_notes));
        self.notes.dedup();
        std::mem::take(&mut self.notes)
    }

    /// How far back the evidence reaches, and with no history, how to start one.
    pub fn reach(&self) -> Vec<String> {
        if let Some(covered) = self.recorded().ok().flatten() {
            let [from, to] = [covered.from, covered.to].map(|it| self.clock.full(it));
            let what = if self.history.is_some() {
                "the history"
            } else {
                "what was read from Prometheus"
            };
            return vec![format!("{what} runs from {from} to {to}.")];
        }
        if self.prometheus.is_some() {
            return vec![
                "Prometheus has nothing from kube-state-metrics for that time.".to_owned(),
            ];
        }
        let events = self.events.iter().flat_map(|(_, events)| events);
        let events = match events.filter_map(Event::last_seen).min() {
            Some(oldest) => format!("events back to {}", self.clock.full(oldest)),
            None => "no events about them".to_owned(),
        };
        vec![
            format!("there is no history, only the pods that are left and {events}."),
            "Kubernetes forgets an event after an hour. To keep what happens from now on, run: kres record".to_owned(),
        ]
    }

    /// Also says whether the pods were read, so that one that is missing is gone.
    fn remains(&mut self, source: &Source, query: &PastQuery) -> Result<(Past, bool)> {
        let namespace = subject::namespace_of(&query.subject).or(self.context.namespace.as_deref());
        let wanted = Query::all().in_namespace(namespace);
        let wanted = match &query.subject {
            Subject::Node(node) => wanted.with(Field::NodeName, node),
            Subject::Pod { name, .. } => wanted.with(Field::Name, name),
            _ => wanted,
        };
        let about = query.subject.clone();
        let pods = source.fold(wanted, Vec::new(), move |pods, pod: Pod| {
            pods.extend(subject::includes(&about, &pod).then_some(pod));
        });
        self.read_events(source, namespace)?;
        let events = self.events.as_ref().map_or(&[][..], |(_, events)| events);
        let pods = match pods.wait() {
            Err(error) if error.kind == ErrorKind::NotFound && !events.is_empty() => {
                self.notes
                    .push(format!("{error}, so only events tell of them."));
                None
            }
            Err(error) if namespace.is_none() => {
                return Err(super::suggest_namespace(error, source));
            }
            pods => Some(pods?),
        };
        let (now, is_whole) = (source.now(), pods.is_some());
        let mut past = Remains { pods, events, now }.past(query);
        let ended = past
            .stays
            .iter()
            .filter(|it| it.to.is_some() || it.pod.metadata.is_deleting());
        let mut names: BTreeSet<&str> = ended.filter_map(|stay| stay.pod.node()).collect();
        if let Subject::Node(node) = &query.subject {
            names.insert(node);
        }
        past.node_changes = nodes(source, &names)
            .iter()
            .map(|it| NodeChange::new(it, now))
            .collect();
        Ok((past, is_whole))
    }

    fn read_events(&mut self, source: &Source, namespace: Option<&str>) -> Result<()> {
        if (self.events.as_ref())
            .is_some_and(|(read, _)| read.is_none() || read.as_deref() == namespace)
        {
            return Ok(());
        }
        let read = |query: Query, keep: fn(&Event) -> bool| {
            source.fold(query, Vec::new(), move |events, event: Event| {
                events.extend(keep(&event).then_some(event));
            })
        };
        let of_pods = read(Query::all().in_namespace(namespace), |it| {
            it.involved_object.kind != "Node" && is_telling(it)
        });
        let of_nodes = read(Query::all().with(Field::InvolvedKind, "Node"), is_telling);
        let mut events = match of_pods.wait() {
            Ok(events) => events,
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            Err(error) if error.kind == ErrorKind::Forbidden => {
                self.notes
                    .push("this account may not read events, which name most causes.".to_owned());
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        // Rights to one namespace do not reach these.
        events.extend(of_nodes.wait().unwrap_or_default());
        self.events = Some((namespace.map(str::to_owned), events));
        Ok(())
    }

    /// Pods that the recorder left running, and that the cluster no longer has.
    fn close_missing(&self, recorded: &mut Past, live: &Past) {
        let known: HashSet<&str> = live
            .stays
            .iter()
            .filter(|it| !it.gone)
            .map(|it| it.uid())
            .collect();
        let namespace = self.context.namespace.as_deref();
        for stay in &mut recorded.stays {
            let was_read = namespace.is_none_or(|it| it == stay.pod.metadata.namespace);
            if was_read && stay.to.is_none() && !known.contains(stay.uid()) {
                (stay.to, stay.to_uncertain, stay.gone) =
                    (Some(self.clock.now.max(stay.from)), true, true);
            }
        }
    }
}

/// A node's state only adds to the evidence, so those that cannot be read are done without.
fn nodes(source: &Source, names: &BTreeSet<&str>) -> Vec<Node> {
    let queries: Vec<Query> = match names.len() {
        ..=MOST_NODES_BY_NAME => names.iter().map(|name| Query::named(name)).collect(),
        _ => vec![Query::all()],
    };
    let readings: Vec<_> = queries
        .into_iter()
        .map(|it| source.list::<Node>(it))
        .collect();
    let nodes = readings
        .into_iter()
        .filter_map(|it| it.wait().ok())
        .flatten();
    nodes.filter(|node| names.contains(node.name())).collect()
}
