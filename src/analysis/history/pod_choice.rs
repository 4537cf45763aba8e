//! Which pods of a list a question about the past has to hold.

use std::collections::HashSet;

use crate::analysis::departure::pod_created_or_deleted;
use crate::model::{ContainerRun, Event, ObjectKey, PastQuery, PastSubject, Pod};

#[derive(Clone)]
pub struct PodChoice {
    query: PastQuery,
    /// A pod that an event names, and that the list lacks, would be taken for gone.
    named: HashSet<ObjectKey>,
    /// The controllers of which a pod that only ran on is held already.
    controllers: HashSet<(String, Option<String>)>,
}

impl PodChoice {
    pub fn of(query: &PastQuery) -> Self {
        Self {
            query: query.clone(),
            named: HashSet::new(),
            controllers: HashSet::new(),
        }
    }

    pub fn keep_named(&mut self, event: &Event) {
        let mut key = event.involved_object.key();
        if let Some(name) = pod_created_or_deleted(event) {
            key.name = name.to_owned();
        }
        self.named.insert(key);
    }

    pub fn takes(&mut self, pod: &Pod) -> bool {
        let (meta, subject) = (&pod.metadata, &self.query.subject);
        if !subject.includes(pod) || !matches!(subject, PastSubject::Changes(_)) {
            return subject.includes(pod);
        }
        let controller = || {
            (
                meta.namespace.clone(),
                meta.controller().map(|it| it.name.clone()),
            )
        };
        pod.is_finished()
            || meta.is_deleting()
            || !pod.status.reason.is_empty()
            || meta.creation_timestamp.get() >= self.query.since
            || self.named.contains(&meta.key())
            || ContainerRun::all_in(pod).any(|run| run.oom_kill().is_some())
            || self.controllers.insert(controller())
    }
}
