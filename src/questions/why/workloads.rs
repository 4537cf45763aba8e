//! `kres why` for one workload, and for all.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::facts::{self, Needs};
use super::find;
use crate::analysis::node_state;
use crate::analysis::outside_pods::Coverage;
use crate::analysis::report::Report;
use crate::questions::question::Question;

use crate::analysis::scheduler::Cluster;
use crate::analysis::why::survey::{Census, RECENT_FAILURE, Survey};
use crate::analysis::why::troubles;
use crate::analysis::why::uncreated::{Creator, FAILED_CREATE, set_refusal};
use crate::analysis::why::{Facts, Why};
use crate::error::{ErrorKind, Result};
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::text::count;
use crate::model::{Action, Message};
use crate::model::{
    Field, Job, Kind, Pod, PodSet, ReplicaSet, ReplicationController, Target, units,
    with_workload_type,
};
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
            let (cluster, survey) = match namespace.is_none().then(|| survey_cluster(reader)) {
                Some(Ok((cluster, survey))) => (Some(cluster), survey),
                Some(Err(error)) if !error.is_withheld() => return Err(error),
                _ => (None, survey(reader, namespace)?),
            };
            Ok((sets, cluster, survey))
        };
        let ((sets, cluster, survey), namespace) =
            reader.within_reach(session.namespace(), read)?;
        let namespace = namespace.as_deref();
        if namespace != session.namespace() {
            session
                .account
                .note("this account cannot read every namespace, so this is the context's own.");
        }
        let has_all_pods = reader.note_pod_coverage(namespace) == Coverage::Whole;
        let add =
            |all: &mut Vec<Creator>, it: ReplicationController| all.push(Creator::of(&it.into()));
        let controllers = reader.fold(Query::all().in_namespace(namespace), Vec::new(), add);
        let lost_nodes = cluster
            .as_ref()
            .and_then(|it| node_state::all_not_ready(it.nodes()));
        let (owners, mut creators) = reader
            .unnoted(Kind::ReplicaSet, sets.wait())
            .unwrap_or_default();
        let census = Arc::new(Census::new(&survey, &owners));
        let wanting = read_wanting(reader, namespace, &census);
        let facts = read_facts(reader, &survey, namespace, cluster)?;
        let wanting = gathered(reader, wanting);
        creators.extend(
            reader
                .unnoted(Kind::ReplicationController, controllers.wait())
                .unwrap_or_default(),
        );
        add_complainers(reader, &facts, &mut creators);
        let mut troubles = troubles::find(&survey, &creators, &wanting, &owners, &facts);
        // Where pods were not saved, every workload would seem to lack them.
        if has_all_pods {
            troubles.extend(troubles::unexplained(&troubles, &wanting, &census, &facts));
        }
        if let Some(namespace) = namespace.filter(|_| survey.is_empty() && troubles.is_empty()) {
            let absence = format!("namespace {namespace} has no active pods. Check the name with:");
            session.account.note(Message::offer(
                absence,
                Action::kubectl(&["get", "namespaces"]),
            ));
        }
        // Each names every node, and `kres why` on the workload has it.
        troubles
            .iter_mut()
            .for_each(|it| it.diagnosis.placement = None);
        let limits = troubles::notes(&troubles);
        let why = Why {
            subject: namespace.map_or("all namespaces".into(), |name| format!("namespace {name}")),
            time: facts.clock.now,
            diagnosis: troubles::overall(&troubles, &survey),
            troubles,
        };
        let findings = lost_nodes.into_iter().chain(why.findings()).collect();
        Ok(Report::new(reader.origin(), why).with(findings, limits))
    }
}

pub fn one(reader: Reader, target: &Target, (id, set): (Workload, Option<PodSet>)) -> Result<Why> {
    let namespace = Some(id.namespace.as_str());
    let sets = read_replica_sets(reader, namespace);
    let jobs = (target.kind == Kind::CronJob)
        .then(|| reader.list::<Job>(Query::all().in_namespace(namespace)));
    let mut survey = survey(reader, namespace)?;
    let (owners, mut creators) = reader
        .unnoted(Kind::ReplicaSet, sets.wait())
        .unwrap_or_default();
    let jobs = jobs.map(PendingRead::wait).transpose()?.unwrap_or_default();
    creators.extend(jobs.into_iter().map(|job| Creator::of(&job.into())));
    if !creators.iter().any(|it| it.id == id) {
        creators.extend(set.as_ref().map(Creator::of));
    }
    let is_own = |it: &Creator| it.id == id || it.workload == id;
    let own: HashSet<&Workload> = creators
        .iter()
        .filter(|it| is_own(it))
        .map(|it| &it.id)
        .collect();
    survey.retain(|pod_owner: &PodOwner| {
        own.contains(pod_owner.controller()) || owners.workload(pod_owner).0 == id
    });
    reader.note_pod_coverage(namespace);

    let facts = read_facts(reader, &survey, namespace, None)?;
    add_complainers(reader, &facts, &mut creators);
    creators.retain(is_own);
    let troubles = troubles::find(&survey, &creators, set.as_slice(), &owners, &facts);
    let mut diagnosis = troubles::of_workload(&id, set.as_ref(), &troubles, &survey, &facts);
    if target.kind == Kind::Job && troubles.is_empty() {
        let job = find::named::<Job>(reader, target).ok().flatten();
        diagnosis = job
            .and_then(|job| troubles::of_failed_job(&job))
            .unwrap_or(diagnosis);
    }
    facts::add_neighbours(reader, &mut diagnosis);
    Ok(Why {
        subject: id.to_string(),
        time: facts.clock.now,
        diagnosis,
        troubles,
    })
}

fn survey(reader: Reader, namespace: Option<&str>) -> Result<Survey> {
    let query = Query::all()
        .in_namespace(namespace)
        .without(Field::Phase, "Succeeded");
    reader
        .fold(query, Survey::new(reader.now()), Survey::add)
        .wait()
}

/// Reads each pod once, for its own symptom and for the room that it takes.
fn survey_cluster(reader: Reader) -> Result<(Cluster, Survey)> {
    let empty = Survey::new(reader.now());
    let failed = reader.fold(
        Query::all().with(Field::Phase, "Failed"),
        empty.clone(),
        Survey::add,
    );
    let (cluster, mut survey) = scheduling::read(reader, empty, Survey::add)?;
    survey.merge(failed.wait()?);
    Ok((cluster, survey))
}

fn read_facts(
    reader: Reader,
    survey: &Survey,
    namespace: Option<&str>,
    cluster: Option<Cluster>,
) -> Result<Facts> {
    let old = survey.total().old_failures;
    if old > 0 {
        let (pods, age) = (count(old, "pod"), units::span(RECENT_FAILURE));
        reader.account().note(format!(
            "this leaves out {pods} that failed more than {age} ago."
        ));
    }
    let pods: Vec<&Pod> = survey.groups().map(|group| &group.example).collect();
    let needs = Needs {
        pods,
        namespace,
        controllers: true,
        cluster,
    };
    facts::read(reader, needs)
}

fn read_replica_sets(
    reader: Reader,
    namespace: Option<&str>,
) -> PendingRead<(Owners, Vec<Creator>)> {
    let add = |(owners, creators): &mut (Owners, Vec<Creator>), set: ReplicaSet| {
        owners.add(&set);
        creators.push(Creator::of(&set.into()));
    };
    reader.fold(
        Query::all().in_namespace(namespace),
        Default::default(),
        add,
    )
}

/// Keeps only the workloads that lack pods or cannot roll out.
fn read_wanting(
    reader: Reader,
    namespace: Option<&str>,
    census: &Arc<Census>,
) -> Vec<(Kind, PendingRead<Vec<PodSet>>)> {
    let read = |kind| {
        let (census, query) = (census.clone(), Query::all().in_namespace(namespace));
        with_workload_type!(kind, T => reader.fold(query, Vec::new(), move |sets, object: T| {
            let set = PodSet::from(object);
            if census.missing(&set).is_some() || set_refusal(&set).is_some() {
                sets.push(set);
            }
        }))
    };
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet]
        .into_iter()
        .filter_map(|kind| Some((kind, read(kind)?)))
        .collect()
}

fn gathered(reader: Reader, readings: Vec<(Kind, PendingRead<Vec<PodSet>>)>) -> Vec<PodSet> {
    let (mut sets, mut is_first) = (Vec::new(), true);
    for (kind, reading) in readings {
        match reading.wait() {
            Ok(read) => sets.extend(read),
            Err(error) => {
                let is_news = error.kind != ErrorKind::NotFound && std::mem::take(&mut is_first);
                let note = format!("a workload that has no pods may be missed: {error}");
                reader
                    .account()
                    .missed(kind, &error, is_news.then_some(note));
            }
        }
    }
    sets
}

/// Adds the other controllers that have reported a failure, unless they have been deleted since.
fn add_complainers(reader: Reader, facts: &Facts, creators: &mut Vec<Creator>) {
    let known: HashSet<&Workload> = creators.iter().map(|it| &it.id).collect();
    let others: BTreeSet<&Workload> = (facts.events.subjects(FAILED_CREATE))
        .filter(|id| !known.contains(id))
        .collect();
    let kinds: BTreeSet<&str> = others.iter().map(|id| id.kind.as_str()).collect();
    for name in kinds {
        let ids: Vec<&Workload> = others
            .iter()
            .copied()
            .filter(|id| id.kind == name)
            .collect();
        let only = ids
            .iter()
            .all(|id| id.namespace == ids[0].namespace)
            .then_some(&*ids[0].namespace);
        let query = Query::only(ids.iter().map(|id| id.key())).in_namespace(only);
        let kind = Kind::ALL.iter().find(|kind| kind.name() == name);
        let read = kind.and_then(|kind| with_workload_type!(*kind, T => {
            reader.fold(query, Vec::new(), |all, object: T| all.push(Creator::of(&object.into()))).wait()
        }));
        match read {
            Some(Ok(read)) => creators.extend(read),
            _ => creators.extend(ids.into_iter().map(Creator::unread)),
        }
    }
}
