//! Reads what some pods' symptoms call for, and no more.

use std::collections::HashSet;

use crate::analysis::quota::rules::QuotaClock;
use crate::analysis::scheduler::Cluster;
use crate::analysis::why::uncreated::{FAILED_CREATE, SUCCESSFUL_CREATE};
use crate::analysis::why::{Diagnosis, Events, Facts, SchedulerInputs, Symptom};
use crate::error::Result;
use crate::model::owners::known_kind;
use crate::model::{Event, Field, Kind, ObjectKey, Pod, ResourceQuota};
use crate::session::{Reader, scheduling};
use crate::source::{PendingRead, Query};

pub struct Needs<'a> {
    pub pods: Vec<&'a Pod>,
    pub namespace: Option<&'a str>,
    /// Also whatever tells of pods that were never created.
    pub controllers: bool,
    /// The nodes and what they hold, if that has been read already.
    pub cluster: Option<Cluster>,
}

impl<'a> Needs<'a> {
    fn with(&self, test: impl Fn(Symptom) -> bool) -> Vec<&'a Pod> {
        let pods = self.pods.iter().copied();
        pods.filter(|pod| test(Symptom::of(pod))).collect()
    }
}

pub fn read(reader: Reader, needs: Needs) -> Result<Facts> {
    let is_deleting = !needs.with(|it| it == Symptom::Deleting).is_empty();
    let is_troubled = !needs.with(|symptom| symptom != Symptom::Healthy).is_empty();
    let events = (is_troubled || needs.controllers).then(|| read_events(reader, &needs));
    let quotas = (is_deleting || needs.controllers)
        .then(|| reader.list::<ResourceQuota>(Query::all().in_namespace(needs.namespace)));
    let version = is_deleting.then(|| reader.server_version());
    let doubted = needs.with(Symptom::doubts_node);
    let unscheduled = needs.with(|symptom| symptom == Symptom::Unscheduled);
    let nodes = match &needs.cluster {
        Some(cluster) => {
            let names: HashSet<&str> = doubted.iter().filter_map(|pod| pod.node()).collect();
            let nodes = (cluster.nodes().iter()).filter(|node| names.contains(node.name()));
            Some(nodes.map(|it| (it.name().into(), it.clone())).collect())
        }
        // An account with one namespace would otherwise get a note with every healthy pod.
        None if !is_troubled => reader.unnoted(Kind::Node, reader.nodes_of(doubted)),
        None => reader.known_nodes_of(doubted)?,
    };
    let cluster = match needs.cluster {
        None if !unscheduled.is_empty() => read_cluster(reader)?,
        known => known,
    };
    let sight = match cluster {
        Some(mut cluster) => {
            scheduling::complete(reader, &mut cluster, &unscheduled);
            SchedulerInputs::Cluster(Box::new(cluster))
        }
        None => SchedulerInputs::Storage(Box::new(scheduling::read_storage(reader, &unscheduled))),
    };
    let events = events.and_then(|events| {
        reader.best_effort(Kind::Event, events.wait(), |error| {
            format!("events are left out, and a cause may be missed: {error}")
        })
    });
    Ok(Facts {
        clock: QuotaClock {
            server: version.and_then(|version| version.wait_briefly().ok()),
            now: reader.now(),
        },
        events: events.unwrap_or_default(),
        nodes,
        quotas: quotas.and_then(|quotas| reader.unnoted(Kind::ResourceQuota, quotas.wait())),
        sight,
    })
}

fn read_cluster(reader: Reader) -> Result<Option<Cluster>> {
    let read = scheduling::read(reader, (), |(), _| {}).map(|(cluster, ())| cluster);
    if read.is_ok() {
        reader.note_pod_coverage(None);
    }
    reader.optional(Kind::Node, read, |error| {
        format!("room on the nodes is not checked: {error}")
    })
}

fn read_events(reader: Reader, needs: &Needs) -> PendingRead<Events> {
    let pods: HashSet<ObjectKey> = needs.pods.iter().map(|pod| pod.metadata.key()).collect();
    let query = match needs.pods[..] {
        [pod] if !needs.controllers && pod.spec.volumes.is_empty() => {
            Query::all().with(Field::InvolvedName, &pod.metadata.name)
        }
        _ => Query::all(),
    };
    let add = move |events: &mut Events, event: Event| {
        let is_wanted = match known_kind(&event.involved_object.kind) {
            Some(Kind::Pod) => pods.contains(&event.involved_object.key()),
            Some(Kind::PersistentVolumeClaim) => true,
            _ => [FAILED_CREATE, SUCCESSFUL_CREATE].contains(&event.reason.as_str()),
        };
        if is_wanted {
            events.add(event);
        }
    };
    reader.fold(query.in_namespace(needs.namespace), Events::default(), add)
}

/// Makes the reads for [`Diagnosis::with_neighbours`].
pub fn with_neighbours(reader: Reader, diagnosis: Diagnosis) -> Diagnosis {
    let pods_on = |node: &str| {
        let note = |error: &_| format!("the pods on {node} are left out: {error}");
        reader.best_effort(Kind::Pod, reader.active_pods_on(node).wait(), note)
    };
    diagnosis.with_neighbours(pods_on, |pods| {
        let usage = reader.pod_totals(Query::only(pods)).wait_briefly();
        let note = "no usage could be read, so what is idle is unknown.";
        reader.best_effort(Kind::PodMetrics, usage, |_| note.into())
    })
}
