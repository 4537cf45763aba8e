//! `kres why` for one workload, and for all.

use std::mem::take;
use std::sync::Arc;

use super::facts::{self, Needs};
use super::find;
use crate::analysis::node_state;
use crate::analysis::outside_pods::Coverage;
use crate::analysis::report::Report;
use crate::analysis::scheduler::Cluster;
use crate::analysis::why::pod_groups::{PodGroups, RECENT_FAILURE, ReplicaCounts};
use crate::analysis::why::uncreated::{Controllers, Creator, set_refusal};
use crate::analysis::why::{Facts, Why, troubles};
use crate::error::{ErrorKind, Result};
use crate::model::owners::{Workload, known_kind};
use crate::model::text::count;
use crate::model::{Action, Field, Kind, Message, PodSet, Target, units, with_workload_type};
use crate::questions::question::Question;
use crate::session::{Reader, Session, scheduling};
use crate::source::{PendingRead, Query};

/// About everything that is in trouble.
pub struct WhyAll;

impl Question for WhyAll {
    type Body = Why;

    fn read(&self, session: &Session) -> Result<Report<Why>> {
        let reader = session.reader()?;
        let read = |namespace: Option<&str>| {
            let sets = read_replica_sets(reader, namespace);
            match namespace.is_none().then(|| read_cluster(reader)) {
                Some(Ok((cluster, pods))) => Ok((sets, Some(cluster), pods)),
                Some(Err(error)) if !error.is_withheld() => Err(error),
                _ => Ok((sets, None, read_pods(reader, namespace)?)),
            }
        };
        let ((sets, cluster, pods), namespace) = reader.within_reach(session.namespace(), read)?;
        let namespace = namespace.as_deref();
        if namespace != session.namespace() {
            let note = "this account cannot read every namespace, so this is the context's own.";
            session.account.note(note);
        }
        let has_all_pods = reader.note_pod_coverage(namespace) == Coverage::Whole;
        let kind = Kind::ReplicationController;
        let legacy = read_creators(reader, kind, Query::all().in_namespace(namespace));
        let lost_nodes = (cluster.as_ref()).and_then(|it| node_state::all_not_ready(it.nodes()));
        let sets = reader.unnoted(Kind::ReplicaSet, sets.wait());
        let mut controllers = sets.unwrap_or_default();
        let counts = Arc::new(ReplicaCounts::new(&pods, &controllers.owners));
        let incomplete = read_incomplete(reader, namespace, &counts);
        let facts = read_facts(reader, &pods, namespace, cluster)?;
        let sets = incomplete();
        let legacy = legacy.and_then(|it| reader.unnoted(kind, it.wait()));
        controllers.creators.extend(legacy.unwrap_or_default());
        add_failing(reader, &facts, &mut controllers);
        let mut troubles = troubles::find(None, &pods, &controllers, &sets, &facts);
        // Where pods were not saved, every workload would seem to lack them.
        if has_all_pods {
            troubles.extend(troubles::unexplained(&troubles, &sets, &counts, &facts));
        }
        if let Some(namespace) = namespace.filter(|_| pods.is_empty() && troubles.is_empty()) {
            let absence = format!("namespace {namespace} has no active pods. Check the name with:");
            let check = Action::kubectl(&["get", "namespaces"]);
            session.account.note(Message::offer(absence, check));
        }
        let notes = troubles::notes(&troubles);
        let why = Why::of_all(namespace, troubles, pods.total().active, facts.clock.now);
        let findings = lost_nodes.into_iter().chain(why.findings()).collect();
        Ok(Report::new(reader.origin(), why).with(findings, notes))
    }
}

pub fn one(reader: Reader, target: &Target, (id, set): (Workload, Option<PodSet>)) -> Result<Why> {
    let namespace = Some(id.namespace.as_str());
    let sets = read_replica_sets(reader, namespace);
    let jobs = (target.kind == Kind::CronJob).then(|| Query::all().in_namespace(namespace));
    let jobs = jobs.and_then(|query| read_creators(reader, Kind::Job, query));
    let mut pods = read_pods(reader, namespace)?;
    let sets = reader.unnoted(Kind::ReplicaSet, sets.wait());
    let mut controllers = sets.unwrap_or_default();
    let jobs = jobs.map(PendingRead::wait).transpose()?;
    controllers.creators.extend(jobs.unwrap_or_default());
    controllers.focus(&id, set.as_ref(), &mut pods);
    reader.note_pod_coverage(namespace);

    let facts = read_facts(reader, &pods, namespace, None)?;
    add_failing(reader, &facts, &mut controllers);
    let troubles = troubles::find(Some(&id), &pods, &controllers, set.as_slice(), &facts);
    let job = || reader.unnoted(Kind::Job, find::named(reader, target))?;
    let active = pods.total().active;
    let diagnosis = troubles::of_workload(&id, set.as_ref(), job, &troubles, active, &facts);
    let diagnosis = facts::with_neighbours(reader, diagnosis);
    let found = Target {
        namespace: Some(id.namespace),
        ..target.clone()
    };
    Ok(Why::of_object(found, diagnosis, troubles, facts.clock.now))
}

fn read_pods(reader: Reader, namespace: Option<&str>) -> Result<PodGroups> {
    let query = Query::all().without(Field::Phase, "Succeeded");
    let (query, empty) = (query.in_namespace(namespace), PodGroups::new(reader.now()));
    reader.fold(query, empty, PodGroups::add).wait()
}

/// Reads each pod once, for its own symptom and for the room that it takes.
fn read_cluster(reader: Reader) -> Result<(Cluster, PodGroups)> {
    let empty = PodGroups::new(reader.now());
    let failed = Query::all().with(Field::Phase, "Failed");
    let failed = reader.fold(failed, empty.clone(), PodGroups::add);
    let (cluster, mut pods) = scheduling::read(reader, empty, PodGroups::add)?;
    pods.merge(failed.wait()?);
    Ok((cluster, pods))
}

fn read_facts(
    reader: Reader,
    pods: &PodGroups,
    namespace: Option<&str>,
    cluster: Option<Cluster>,
) -> Result<Facts> {
    let old = pods.total().old_failures;
    if old > 0 {
        let (pods, age) = (count(old, "pod"), units::span(RECENT_FAILURE));
        let note = format!("this leaves out {pods} that failed more than {age} ago.");
        reader.account().note(note);
    }
    let needs = Needs {
        pods: pods.groups().map(|group| &group.example).collect(),
        namespace,
        controllers: true,
        cluster,
    };
    facts::read(reader, needs)
}

fn read_replica_sets(reader: Reader, namespace: Option<&str>) -> PendingRead<Controllers> {
    let query = Query::all().in_namespace(namespace);
    reader.fold(query, Controllers::default(), Controllers::add_replica_set)
}

/// `None` for a kind that makes no pods.
fn read_creators(reader: Reader, kind: Kind, query: Query) -> Option<PendingRead<Vec<Creator>>> {
    with_workload_type!(kind, T => {
        reader.fold(query, Vec::new(), |all, object: T| all.push(Creator::of(&object.into())))
    })
}

/// Returns the wait for the workloads that lack pods or cannot roll out.
fn read_incomplete(
    reader: Reader,
    namespace: Option<&str>,
    counts: &Arc<ReplicaCounts>,
) -> impl FnOnce() -> Vec<PodSet> {
    let reads = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].map(|kind| {
        let (counts, query) = (counts.clone(), Query::all().in_namespace(namespace));
        with_workload_type!(kind, T => (kind, reader.fold(query, Vec::new(), move |sets, object: T| {
            let set = PodSet::from(object);
            if counts.missing(&set).is_some() || set_refusal(&set).is_some() {
                sets.push(set);
            }
        })))
    });
    move || {
        let (mut sets, mut is_first) = (Vec::new(), true);
        for (kind, read) in reads.into_iter().flatten() {
            match read.wait() {
                Ok(read) => sets.extend(read),
                Err(error) => {
                    let is_news = error.kind != ErrorKind::NotFound && take(&mut is_first);
                    let note = format!("a workload that has no pods may be missed: {error}");
                    (reader.account()).missed(kind, &error, is_news.then_some(note));
                }
            }
        }
        sets
    }
}

/// Reads the other controllers that have reported a failure, which leaves out the deleted ones.
fn add_failing(reader: Reader, facts: &Facts, controllers: &mut Controllers) {
    for (kind, ids) in controllers.unread_failing(facts) {
        let only = Some(&*ids[0].namespace).filter(|it| ids.iter().all(|id| id.namespace == *it));
        let query = Query::only(ids.iter().map(|id| id.key())).in_namespace(only);
        let read = |kind| reader.unnoted(kind, read_creators(reader, kind, query)?.wait());
        let unread = || ids.into_iter().map(Creator::unread).collect();
        let creators = known_kind(kind).and_then(read).unwrap_or_else(unread);
        controllers.creators.extend(creators);
    }
}
