//! Reads what some pods' symptoms call for, and no more.

use std::collections::{HashMap, HashSet};

use crate::analysis::quota::rules::Clock;
use crate::analysis::scheduler::Cluster;
use crate::analysis::why::uncreated::{FAILED_CREATE, SUCCESSFUL_CREATE};
use crate::analysis::why::{Diagnosis, Events, Facts, Sight, Symptom};
use crate::commands::quota::read_nodes_of;
use crate::commands::{Context, scheduling};
use crate::error::Result;
use crate::model::{Event, Field, ObjectKey, Pod, PodMetrics, ResourceQuota};
use crate::source::{Query, Reading, Source};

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
        self.pods
            .iter()
            .copied()
            .filter(|pod| test(Symptom::of(pod)))
            .collect()
    }
}

pub fn read(
    source: &Source,
    _context: &Context,
    needs: Needs,
    notes: &mut Vec<String>,
) -> Result<Facts> {
    let is_deleting = !needs
        .with(|symptom| symptom == Symptom::Deleting)
        .is_empty();
    let is_troubled = !needs.with(|symptom| symptom != Symptom::Healthy).is_empty();
    let events = (is_troubled || needs.controllers).then(|| read_events(source, &needs));
    let quotas = (is_deleting || needs.controllers)
        .then(|| source.list::<ResourceQuota>(Query::all().in_namespace(needs.namespace)));
    let version = is_deleting.then(|| source.server_version());
    let doubted = needs.with(Symptom::doubts_node);
    let unscheduled = needs.with(|symptom| symptom == Symptom::Unscheduled);
    let nodes = match &needs.cluster {
        Some(cluster) => {
            let names: HashSet<&str> = doubted.iter().filter_map(|pod| pod.node()).collect();
            let nodes = cluster
                .nodes()
                .iter()
                .filter(|node| names.contains(node.name()));
            Some(
                nodes
                    .map(|node| (node.name().to_owned(), node.clone()))
                    .collect(),
            )
        }
        // An account with one namespace would otherwise get a note with every healthy pod.
        None if needs.with(|symptom| symptom != Symptom::Healthy).is_empty() => {
            read_nodes_of(source, doubted, &mut Vec::new()).unwrap_or_default()
        }
        None => read_nodes_of(source, doubted, notes)?,
    };
    let cluster = match needs.cluster {
        None if !unscheduled.is_empty() => read_cluster(source, notes)?,
        known => known,
    };
    let sight = match cluster {
        Some(mut cluster) => {
            scheduling::complete(source, &mut cluster, &unscheduled);
            Sight::Cluster(Box::new(cluster))
        }
        None => Sight::Storage(Box::new(scheduling::read_storage(source, &unscheduled))),
    };
    let events = events
        .map(Reading::wait)
        .transpose()
        .unwrap_or_else(|error| {
            notes.push(format!(
                "events are left out, and a cause may be missed: {error}"
            ));
            None
        });
    Ok(Facts {
        clock: Clock {
            server: version.and_then(|version| version.wait_briefly().ok()),
            now: source.now(),
        },
        events: events.unwrap_or_default(),
        nodes,
        quotas: quotas.and_then(|quotas| quotas.wait().ok()),
        sight,
    })
}

fn read_cluster(source: &Source, notes: &mut Vec<String>) -> Result<Option<Cluster>> {
    match scheduling::read(source, (), |(), _| {}) {
        Ok((cluster, ())) => {
            notes.extend(source.missing_pod_notes(None));
            Ok(Some(cluster))
        }
        Err(error) if error.is_withheld() => {
            notes.push(format!("room on the nodes is not checked: {error}"));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn read_events(source: &Source, needs: &Needs) -> Reading<Events> {
    let pods: HashSet<ObjectKey> = needs.pods.iter().map(|pod| pod.metadata.key()).collect();
    let query = match needs.pods[..] {
        [pod] if !needs.controllers && pod.spec.volumes.is_empty() => {
            Query::all().with(Field::InvolvedName, &pod.metadata.name)
        }
        _ => Query::all(),
    };
    let add = move |events: &mut Events, event: Event| {
        let is_wanted = match event.involved_object.kind.as_str() {
            "Pod" => pods.contains(&event.involved_object.key()),
            "PersistentVolumeClaim" => true,
            _ => [FAILED_CREATE, SUCCESSFUL_CREATE].contains(&event.reason.as_str()),
        };
        if is_wanted {
            events.add(event);
        }
    };
    source.fold(query.in_namespace(needs.namespace), Events::default(), add)
}

/// Adds the largest requests on the nearest node, and how much of them is idle.
pub fn add_neighbours(source: &Source, diagnosis: &mut Diagnosis, notes: &mut Vec<String>) {
    let Some(nearest) = diagnosis
        .placement
        .as_mut()
        .and_then(|it| it.nearest.as_mut())
    else {
        return;
    };
    match source
        .list::<Pod>(Query::active_pods().with(Field::NodeName, &nearest.node))
        .wait()
    {
        Ok(pods) => nearest.rank(&pods),
        Err(error) => notes.push(format!(
            "the pods on {} are left out: {error}",
            nearest.node
        )),
    }
    if nearest.largest.is_empty() {
        return;
    }
    let largest = Query::only(nearest.largest.iter().map(|it| it.pod.clone()));
    let usage = source.fold(largest, HashMap::new(), |usage, sample: PodMetrics| {
        usage.insert(sample.metadata.key(), sample.usage());
    });
    match usage.wait_briefly() {
        Ok(usage) => drop(
            diagnosis
                .explanation
                .advice
                .splice(..0, nearest.measure(&usage)),
        ),
        Err(_) => notes.push("no usage could be read, so what is idle is unknown.".into()),
    }
}
