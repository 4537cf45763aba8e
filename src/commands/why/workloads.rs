//! `kres why` for one workload, and for all.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::facts::{self, Needs};
use super::find;
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::scheduler::Cluster;
use crate::analysis::why::survey::{Census, RECENT_FAILURE, Survey};
use crate::analysis::why::troubles;
use crate::analysis::why::uncreated::{Creator, FAILED_CREATE, set_refusal};
use crate::analysis::why::{Facts, Why};
use crate::commands::{Context, Outcome, scheduling};
use crate::error::{ErrorKind, Result};
use crate::model::Action;
use crate::model::owners::{Owners, Parentage, Workload};
use crate::model::text::{count, join_some};
use crate::model::{
    Field, Job, Kind, Pod, PodSet, ReplicaSet, ReplicationController, Target, units,
    with_workload_type,
};
use crate::source::{Query, Reading, Source};

pub fn all(context: &Context) -> Result<Outcome> {
    let source = context.open()?;
    let (mut namespace, mut notes) = (context.namespace.clone(), Vec::new());
    let mut sets = read_replica_sets(&source, namespace.as_deref());
    let whole = namespace.is_none().then(|| survey_cluster(&source));
    let (cluster, survey) = match whole {
        Some(Ok((cluster, survey))) => (Some(cluster), survey),
        Some(Err(error)) if !error.is_withheld() => return Err(error),
        _ => match survey(&source, namespace.as_deref()) {
            Err(error) if error.kind == ErrorKind::Forbidden && namespace.is_none() => {
                namespace = source.default_namespace();
                notes.push(
                    "this account cannot read every namespace, so this is the context's own."
                        .into(),
                );
                sets = read_replica_sets(&source, namespace.as_deref());
                let own = survey(&source, namespace.as_deref());
                (
                    None,
                    own.map_err(|_| {
                        error.hint("with rights to one namespace, run: kres why -n NAMESPACE")
                    })?,
                )
            }
            survey => (None, survey?),
        },
    };
    let namespace = namespace.as_deref();
    let missing_pods = source.missing_pod_notes(namespace);
    let has_all_pods = missing_pods.is_empty();
    notes.extend(missing_pods);
    let add = |all: &mut Vec<Creator>, it: ReplicationController| all.push(Creator::of(&it.into()));
    let controllers = source.fold(Query::all().in_namespace(namespace), Vec::new(), add);
    let lost_nodes = cluster.as_ref().and_then(lost_nodes);
    let (owners, mut creators) = sets.wait().unwrap_or_default();
    let census = Arc::new(Census::new(&survey, &owners));
    let wanting = read_wanting(&source, namespace, &census);
    let facts = read_facts(&source, context, &survey, (namespace, cluster), &mut notes)?;
    let wanting = gathered(wanting, &mut notes);
    creators.extend(controllers.wait().unwrap_or_default());
    add_complainers(&source, &facts, &mut creators);
    let mut troubles = troubles::find(&survey, &creators, &wanting, &owners, &facts);
    // Where pods were not saved, every workload would seem to lack them.
    if has_all_pods {
        troubles.extend(troubles::unexplained(&troubles, &wanting, &census, &facts));
    }
    if let Some(namespace) = namespace.filter(|_| survey.is_empty() && troubles.is_empty()) {
        notes.push(format!(
            "namespace {namespace} has no active pods. Check the name with: kubectl get namespaces"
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
    let mut report = why.report(source.origin(), limits);
    report.findings.splice(..0, lost_nodes);
    context.answer(report, notes)
}

pub fn one(
    source: &Source,
    target: &Target,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Why> {
    let (id, set) = find::workload(source, target, notes)?;
    let namespace = Some(id.namespace.as_str());
    let sets = read_replica_sets(source, namespace);
    let jobs = (target.kind == Kind::CronJob)
        .then(|| source.list::<Job>(Query::all().in_namespace(namespace)));
    let mut survey = survey(source, namespace)?;
    let (owners, mut creators) = sets.wait().unwrap_or_default();
    let jobs = jobs.map(Reading::wait).transpose()?.unwrap_or_default();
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
    survey.retain(|parentage: &Parentage| {
        own.contains(parentage.controller()) || owners.workload(parentage).0 == id
    });
    notes.extend(source.missing_pod_notes(namespace));

    let facts = read_facts(source, context, &survey, (namespace, None), notes)?;
    add_complainers(source, &facts, &mut creators);
    creators.retain(is_own);
    let troubles = troubles::find(&survey, &creators, set.as_slice(), &owners, &facts);
    let mut diagnosis = troubles::of_workload(&id, set.as_ref(), &troubles, &survey, &facts);
    if target.kind == Kind::Job && troubles.is_empty() {
        let job = find::named::<Job>(source, target).ok().flatten();
        diagnosis = job
            .and_then(|job| troubles::of_failed_job(&job))
            .unwrap_or(diagnosis);
    }
    facts::add_neighbours(source, &mut diagnosis, notes);
    Ok(Why {
        subject: id.to_string(),
        time: facts.clock.now,
        diagnosis,
        troubles,
    })
}

fn survey(source: &Source, namespace: Option<&str>) -> Result<Survey> {
    let query = Query::all()
        .in_namespace(namespace)
        .without(Field::Phase, "Succeeded");
    source
        .fold(query, Survey::new(source.now()), Survey::add)
        .wait()
}

/// Reads each pod once, for its own symptom and for the room that it takes.
fn survey_cluster(source: &Source) -> Result<(Cluster, Survey)> {
    let empty = Survey::new(source.now());
    let failed = source.fold(
        Query::all().with(Field::Phase, "Failed"),
        empty.clone(),
        Survey::add,
    );
    let (cluster, mut survey) = scheduling::read(source, empty, Survey::add)?;
    survey.merge(failed.wait()?);
    Ok((cluster, survey))
}

fn read_facts(
    source: &Source,
    context: &Context,
    survey: &Survey,
    (namespace, cluster): (Option<&str>, Option<Cluster>),
    notes: &mut Vec<String>,
) -> Result<Facts> {
    let old = survey.total().old_failures;
    if old > 0 {
        let (pods, age) = (count(old, "pod"), units::span(RECENT_FAILURE));
        notes.push(format!(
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
    facts::read(source, context, needs, notes)
}

fn read_replica_sets(source: &Source, namespace: Option<&str>) -> Reading<(Owners, Vec<Creator>)> {
    let add = |(owners, creators): &mut (Owners, Vec<Creator>), set: ReplicaSet| {
        owners.add(&set);
        creators.push(Creator::of(&set.into()));
    };
    source.fold(
        Query::all().in_namespace(namespace),
        Default::default(),
        add,
    )
}

/// Keeps only the workloads that lack pods or cannot roll out.
fn read_wanting(
    source: &Source,
    namespace: Option<&str>,
    census: &Arc<Census>,
) -> Vec<Reading<Vec<PodSet>>> {
    let read = |kind| {
        let (census, query) = (census.clone(), Query::all().in_namespace(namespace));
        with_workload_type!(kind, T => source.fold(query, Vec::new(), move |sets, object: T| {
            let set = PodSet::from(object);
            if census.missing(&set).is_some() || set_refusal(&set).is_some() {
                sets.push(set);
            }
        }))
    };
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet]
        .into_iter()
        .filter_map(read)
        .collect()
}

fn gathered(readings: Vec<Reading<Vec<PodSet>>>, notes: &mut Vec<String>) -> Vec<PodSet> {
    let (mut sets, mut failure) = (Vec::new(), None);
    for reading in readings {
        match reading.wait() {
            Ok(read) => sets.extend(read),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    notes
        .extend(failure.map(|error| format!("a workload that has no pods may be missed: {error}")));
    sets
}

/// Adds the other controllers that have reported a failure, unless they have been deleted since.
fn add_complainers(source: &Source, facts: &Facts, creators: &mut Vec<Creator>) {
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
            source.fold(query, Vec::new(), |all, object: T| all.push(Creator::of(&object.into()))).wait()
        }));
        match read {
            Some(Ok(read)) => creators.extend(read),
            _ => creators.extend(ids.into_iter().map(Creator::unread)),
        }
    }
}

fn lost_nodes(cluster: &Cluster) -> Option<Finding> {
    let lost = cluster
        .nodes()
        .iter()
        .filter(|node| node.is_ready() == Some(false));
    let names: Vec<&str> = lost.map(|node| node.name()).collect();
    let first = names.first()?;
    let verb = if names.len() == 1 { "is" } else { "are" };
    let line = format!("{} {verb} NotReady", join_some(&names, 3));
    Some(Finding::new(FindingKind::NodeNotReady, first, line).see(Action::why_node(first)))
}
