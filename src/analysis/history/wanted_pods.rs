//! Which pods of a list a question about the past has to hold.

use std::collections::HashSet;

use crate::analysis::departure::pod_created_or_deleted;
use crate::model::owners::revision;
use crate::model::{ContainerRun, Event, ObjectKey, PastQuery, PastSubject, Pod};

#[derive(Clone)]
pub struct WantedPods {
    query: PastQuery,
    /// A pod that an event names, and that the list lacks, would be taken for gone.
    named: HashSet<ObjectKey>,
    /// The namespace, controller and revision of each pod that is held though it only ran on.
    templates: HashSet<(String, Option<String>, Option<String>)>,
}

impl WantedPods {
    pub fn of(query: &PastQuery) -> Self {
        Self {
            query: query.clone(),
            named: HashSet::new(),
            templates: HashSet::new(),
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
        let template = || {
            let controller = meta.controller().map(|it| it.name.clone());
            (
                meta.namespace.clone(),
                controller,
                revision(pod).map(str::to_owned),
            )
        };
        pod.is_finished()
            || meta.is_deleting()
            || !pod.status.reason.is_empty()
            || meta.creation_timestamp.get() >= self.query.since
            || self.named.contains(&meta.key())
            || ContainerRun::all_in(pod).any(|run| run.oom_kill().is_some())
            || self.templates.insert(template())
    }
}
