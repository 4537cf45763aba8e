//! Gathers one [`Past`] from the places that have some.

use std::collections::{BTreeSet, HashSet};

use jiff::SignedDuration;

use super::cluster::EventCache;
use crate::analysis::departure::PastIndex;
use crate::analysis::history::subject;
use crate::error::Result;
use crate::model::moment::Clock;
use crate::model::{Gap, Node, Origin, Past, PastQuery, PastSubject, Span, Stay};
use crate::session::{Reader, Session, history_file};
use crate::source::{Prometheus, Query};
use crate::store::History;

/// A running recorder notes that it is alive far more often than this.
const STALE: SignedDuration = SignedDuration::from_mins(2);

pub struct PastSources<'a> {
    session: &'a Session,
    source: Option<Reader<'a>>,
    pub history: Option<History>,
    pub prometheus: Option<Prometheus>,
    /// What Prometheus has been found to cover.
    sampled: Option<Span>,
    pub clock: Clock,
    events: EventCache,
}

impl<'a> PastSources<'a> {
    pub fn open(session: &'a Session, source: Option<Reader<'a>>) -> Result<Self> {
        let history = history_file::find(session, source)?;
        let prometheus = session.prometheus(source)?;
        let machine = session.clock();
        // Prometheus goes on after a dump was saved.
        let mut now = source
            .filter(|_| prometheus.is_none())
            .map_or(machine.now, |it| it.now());
        if let Some(history) = &history {
            now = history
                .covered()?
                .map_or(now, |covered| covered.to.max(now));
        }
        Ok(Self {
            session,
            source,
            history,
            prometheus,
            sampled: None,
            clock: Clock { now, ..machine },
            events: EventCache::default(),
        })
    }

    pub fn origin(&self) -> Origin {
        let file = || {
            self.session
                .settings
                .db
                .as_deref()
                .unwrap_or("".as_ref())
                .display()
                .to_string()
        };
        let prometheus = self.prometheus.as_ref().filter(|_| self.history.is_none());
        let without_cluster =
            || prometheus.map_or_else(|| Origin::Saved(file()), Prometheus::origin);
        self.source.map_or_else(without_cluster, |it| it.origin())
    }

    /// Whether there is more than what the cluster remembers.
    pub fn has_history(&self) -> bool {
        self.history.is_some() || self.prometheus.is_some()
    }

    /// From the history's first look to its last.
    pub fn recorded(&self) -> Result<Option<Span>> {
        let in_file = self.history.as_ref().map_or(Ok(None), History::covered)?;
        Ok(Span::union(in_file.into_iter().chain(self.sampled)))
    }

    /// The one namespace that the history file holds, if it holds no other.
    pub fn recorded_namespace(&self) -> Option<String> {
        self.history.as_ref()?.cluster().ok()??.namespace
    }

    /// The namespace that all pods come from: the one asked for, or the only one that is known.
    pub fn namespace(&self) -> Option<String> {
        let has_only_the_file = self.source.is_none() && self.prometheus.is_none();
        let of_file = || self.recorded_namespace().filter(|_| has_only_the_file);
        self.session.settings.namespace.clone().or_else(of_file)
    }

    pub fn gather(&mut self, query: &PastQuery) -> Result<Past> {
        let recorded = self.watched(query)?;
        let Some(source) = self.source else {
            return Ok(recorded.unwrap_or_default());
        };
        let namespace = subject::namespace_of(&query.subject).or(self.session.namespace());
        let (mut past, listed) = self.events.read(source, query, namespace)?;
        if let Some(mut recorded) = recorded {
            let is_live = self.session.settings.is_live();
            if let Some(listed) = listed.filter(|_| is_live) {
                let was_read =
                    |stay: &&mut Stay| namespace.is_none_or(|it| it == stay.pod.metadata.namespace);
                let stays = recorded.stays.iter_mut().filter(was_read);
                stays.for_each(|stay| listed.correct(stay, self.clock.now));
            }
            past.merge(recorded);
            self.date_ends(&mut past, query)?;
        }
        Ok(past)
    }

    /// A pod whose end the cluster cannot date seems to have lasted until now. The file may know
    /// that it left before the time asked for, and has then not given it.
    fn date_ends(&self, past: &mut Past, query: &PastQuery) -> Result<()> {
        let is_in_doubt = |stay: &&Stay| stay.to_uncertain && query.since.is_some();
        let doubtful = past.stays.iter().filter(is_in_doubt);
        let pods: Vec<_> = doubtful.filter_map(|it| it.pod.uid_on_node()).collect();
        if let Some(history) = self.history.as_ref().filter(|_| !pods.is_empty()) {
            let containers = Vec::new();
            let known = history.stays(&PastSubject::Ids { pods, containers })?;
            let earlier: HashSet<&str> = (known.iter())
                .filter(|it| !it.overlaps(query.since, None))
                .map(Stay::uid)
                .collect();
            past.stays
                .retain(|it| !(it.to_uncertain && earlier.contains(it.uid())));
        }
        Ok(())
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
        let mut sampled = prometheus.past(query, self.session.namespace())?;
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

    /// The pods that the dossier lacks, and that tell a rollout from a scale-down where no event does.
    pub fn siblings(&self, dossier: &PastIndex) -> Result<Vec<Stay>> {
        if !self.has_history() {
            return Ok(Vec::new());
        }
        let (queries, mut siblings) = (dossier.siblings_wanted(), Vec::new());
        if let Some(history) = &self.history {
            siblings.extend(history.siblings(&queries)?);
        }
        if let Some(prometheus) = &self.prometheus {
            siblings.extend(prometheus.siblings(&queries)?);
        }
        let stays = dossier.past.stays.iter();
        let mut known: HashSet<String> = stays.map(|it| it.uid().to_owned()).collect();
        siblings.retain(|it| known.insert(it.uid().to_owned()));
        Ok(siblings)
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
        let mut notes = std::mem::take(&mut self.events.notes);
        notes.extend(self.prometheus.iter().flat_map(Prometheus::take_notes));
        notes.dedup();
        notes
    }

    /// How far back the evidence reaches, and with no history, how to start one.
    pub fn reach(&self) -> Vec<String> {
        if let Some(covered) = self.recorded().ok().flatten() {
            let [from, to] = [covered.from, covered.to].map(|it| self.clock.full(it));
            let what = match (&self.history, self.recorded_namespace()) {
                (_, Some(namespace)) => {
                    format!("the history, which holds only namespace {namespace},")
                }
                (Some(_), None) => "the history".to_owned(),
                (None, None) => "what was read from Prometheus".to_owned(),
            };
            return vec![format!("{what} runs from {from} to {to}.")];
        }
        if self.prometheus.is_some() {
            return vec![
                "Prometheus has nothing from kube-state-metrics for that time.".to_owned(),
            ];
        }
        let events = match self.events.oldest_event() {
            Some(oldest) => format!("events back to {}", self.clock.full(oldest)),
            None => "no events about them".to_owned(),
        };
        vec![
            format!("there is no history, only the pods that are left and {events}."),
            "events last an hour. For more, add --prometheus, or from now on run: kres record"
                .to_owned(),
        ]
    }
}
