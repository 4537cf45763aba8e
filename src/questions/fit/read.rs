//! Reads the cluster, the policies and the workloads that `kres fit` judges.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::analysis::report::Report;
use crate::questions::question::Question;
use crate::session::{Reader, Session, lookup, scheduling};

use crate::analysis::fit::{
    self, Fit, FitSubject, NodeRows, Policies, WEBHOOKS, Wanted, WorkloadPods,
};
use crate::analysis::scheduler::Cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::model::owners::Workload;
use crate::model::text::join_and;
use crate::model::{Action, Message};
use crate::model::{
    Kind, Namespace, Object, ObjectKey, ObjectMeta, PodSet, ResourceList, Target,
    with_workload_type,
};
use crate::source::{Manifest, ManifestWorkload, PendingRead, Query};

pub struct FitQuestion {
    pub proposal: Proposal,
    pub replicas: Option<usize>,
    pub node_rows: NodeRows,
}

/// What should fit.
pub enum Proposal {
    Size(ResourceList),
    Manifests(Vec<PathBuf>),
    MoreOf(Target),
}

impl Question for FitQuestion {
    type Body = Fit;

    fn read(&self, session: &Session) -> Result<Report<Fit>> {
        let manifest = match &self.proposal {
            Proposal::Manifests(paths) => Manifest::read(paths)?,
            _ => Manifest::default(),
        };
        let reader = session.reader()?;
        let namespace = reader.namespace_or_default();
        let home = namespace.clone().or_else(|| reader.default_namespace());
        let home = home.as_deref().unwrap_or("default");
        let (mut cluster, mut subjects) = match &self.proposal {
            Proposal::Size(requests) => {
                let (cluster, ()) = scheduling::read(reader, (), |(), _| {})?;
                (cluster, vec![FitSubject::sized(home, requests.clone())])
            }
            Proposal::Manifests(_) => from_manifest(reader, &manifest, home)?,
            Proposal::MoreOf(target) => from_cluster(reader, target, namespace.as_deref())?,
        };
        set_replicas(&mut subjects, self.replicas)?;

        reader.note_pod_coverage(None);
        session.account.notes(namespace_note(reader, &subjects));
        let mut policies = read_policies(reader, &subjects)?;
        let pods: Vec<_> = subjects.iter().map(|subject| &subject.pod).collect();
        scheduling::complete(reader, &mut cluster, &pods);
        if matches!(self.proposal, Proposal::Manifests(_)) {
            session.account.note(WEBHOOKS);
            let unknown = |object| format!("not judged: {object}, whose kind kres does not know.");
            session.account.notes(manifest.unknown.iter().map(unknown));
            add_planned(manifest, home, &mut cluster, &mut policies);
        }
        fit::report(cluster, policies, subjects, reader.origin(), self.node_rows)
            .ok_or_else(|| Error::unreadable("the manifest's objects only own each other"))
    }
}

fn at_home(meta: &mut ObjectMeta, home: &str) {
    if meta.namespace.is_empty() {
        meta.namespace = home.to_owned();
    }
}

fn from_manifest(
    reader: Reader,
    manifest: &Manifest,
    home: &str,
) -> Result<(Cluster, Vec<FitSubject>)> {
    let planned = (manifest.planned.iter()).filter(|it| !manifest.is_derived(it));
    let names = planned.clone().map(|it| it.meta().name.clone());
    let names = names.filter(|name| !name.is_empty()).collect();
    let (cluster, workload_pods) =
        scheduling::read(reader, WorkloadPods::new(names), WorkloadPods::add)?;
    let subject = |planned: &ManifestWorkload| {
        let mut subject = match planned {
            ManifestWorkload::Pod(pod) => FitSubject::of_pod((**pod).clone()),
            ManifestWorkload::Set(set) => FitSubject::of_set((**set).clone()),
        };
        at_home(&mut subject.pod.metadata, home);
        if let Some(workload) = &mut subject.workload {
            workload.namespace = subject.pod.metadata.namespace.clone();
            if let Some(running) = workload_pods.seen.get(workload) {
                subject.note_overlap(running);
            }
        }
        let scaler = manifest.autoscalers.iter().find(|it| {
            let namespace = if it.namespace.is_empty() {
                home
            } else {
                &it.namespace
            };
            subject.workload == Some(Workload::new(namespace, &it.kind, &it.name))
        });
        subject.scale_to_at_least(scaler.map_or(0, |it| it.least));
        subject
    };
    Ok((cluster, planned.map(subject).collect()))
}

/// With no namespace at all, as in saved files, the name has to be unique.
fn from_cluster(
    reader: Reader,
    target: &Target,
    namespace: Option<&str>,
) -> Result<(Cluster, Vec<FitSubject>)> {
    let namespace = target.namespace.as_deref().or(namespace);
    let query = Query::named(&target.name).in_namespace(namespace);
    let sets = with_workload_type!(target.kind, T => {
        reader.fold(query, Vec::new(), |sets, owner: T| sets.push(PodSet::from(owner)))
    });
    let workload_pods = WorkloadPods::new(vec![target.name.clone()]);
    let (cluster, workload_pods) = scheduling::read(reader, workload_pods, WorkloadPods::add)?;
    let seen = (workload_pods.seen.iter()).filter(|(it, _)| it.kind == target.kind.name());
    let here = (seen.clone()).filter(|(it, _)| namespace.is_none_or(|name| name == it.namespace));
    let subjects: Vec<FitSubject> = match sets.map(PendingRead::wait) {
        None => here
            .map(|(_, it)| FitSubject::of_live_pod(it.newest.clone()))
            .collect(),
        Some(Ok(sets)) => {
            let more = |set: PodSet| {
                let own = seen
                    .clone()
                    .find(|(it, _)| it.namespace == set.metadata.namespace);
                FitSubject::more_of(set, own.map(|(_, running)| running))
            };
            sets.into_iter().map(more).collect()
        }
        Some(Err(error)) if error.is_withheld() && here.clone().count() > 0 => here
            .map(|(workload, it)| FitSubject::more_like(workload, it))
            .collect(),
        Some(Err(error)) if error.kind == ErrorKind::NotFound => Vec::new(),
        Some(Err(error)) => return Err(error),
    };
    let homes: Vec<&str> = (subjects.iter().map(|it| it.pod.metadata.namespace.as_str())).collect();
    lookup::refuse_ambiguity(target, &homes).map_err(|mut error| {
        error.kind = ErrorKind::Usage;
        error
    })?;
    if !subjects.is_empty() {
        return Ok((cluster, subjects));
    }
    let target = Target {
        namespace: namespace.map(str::to_owned),
        ..target.clone()
    };
    let error = match target.is_workload() {
        true => lookup::no_such_workload(reader, &target),
        false => lookup::no_such_pod(reader, &target),
    };
    let fit = |(workload, _)| Action::kres(&["fit"]).operand(workload);
    let commands = seen.take(10).map(|it| Message::offer("try:", fit(it)));
    Err(commands.fold(error, Error::hint))
}

fn set_replicas(subjects: &mut [FitSubject], replicas: Option<usize>) -> Result<()> {
    match (subjects, replicas) {
        (
            [
                FitSubject {
                    wanted: Wanted::Replicas(wanted),
                    ..
                },
            ],
            _,
        ) => {
            // Of a workload that is scaled to zero, the useful question is whether one fits.
            *wanted = replicas.unwrap_or(*wanted).max(1);
            Ok(())
        }
        (_, None) => Ok(()),
        ([_], Some(_)) => Err(Error::usage(
            "a DaemonSet is one pod to a node, so it takes no --replicas",
        )),
        (several, Some(_)) => Err(Error::usage(format!(
            "--replicas is for one workload, and the manifest has {}",
            several.len()
        ))),
    }
}

/// A wrong namespace has no quota and no LimitRange, and so turns a no into a yes.
fn namespace_note(reader: Reader, subjects: &[FitSubject]) -> Option<String> {
    let asked = reader.session.namespace()?;
    let mut namespaces = subjects.iter().map(|it| &it.pod.metadata.namespace);
    if let Some(other) = namespaces.find(|it| *it != asked) {
        return Some(format!(
            "-n is passed over where a workload names its namespace, here {other}."
        ));
    }
    let found = reader
        .list::<Namespace>(Query::named(asked))
        .wait_briefly()
        .ok()?;
    (found.is_empty()).then(|| {
        format!(
            "there is no namespace {asked}. If that is a typing mistake, its quotas are missed."
        )
    })
}

fn read_policies(reader: Reader, subjects: &[FitSubject]) -> Result<Policies> {
    let namespaces: BTreeSet<&str> = (subjects.iter())
        .map(|subject| subject.pod.metadata.namespace.as_str())
        .collect();
    let queries = (namespaces.iter()).map(|name| Query::all().in_namespace(Some(name)));
    let limit_ranges = queries.clone().map(|query| reader.list(query)).collect();
    let quotas = queries.map(|query| reader.list(query)).collect();
    let has_class = |subject: &FitSubject| !subject.pod.spec.runtime_class_name.is_empty();
    let classes = (subjects.iter().any(has_class)).then(|| reader.list(Query::all()));

    let policies = Policies {
        limit_ranges: gathered(reader, limit_ranges)?,
        quotas: gathered(reader, quotas)?,
        runtime_classes: classes
            .and_then(|classes| reader.unnoted(Kind::RuntimeClass, classes.wait())),
    };
    let kinds = [Kind::LimitRange, Kind::ResourceQuota].into_iter();
    let unread = kinds.filter(|kind| reader.account().is_unread(*kind));
    let (plurals, settings) = (
        Vec::from_iter(unread.map(Kind::plural)),
        &reader.session.settings,
    );
    // A sample is a whole cluster, so what it lacks does not exist.
    if !plurals.is_empty() && !settings.is_sample() {
        let cause = match settings.is_live() {
            true => "this account could not read",
            false => "the saved files do not hold",
        };
        reader.account().note(format!(
            "not judged: {}, which {cause}.",
            join_and(&plurals)
        ));
    }
    Ok(policies)
}

fn gathered<T: Object>(reader: Reader, readings: Vec<PendingRead<Vec<T>>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for reading in readings {
        match reading.wait() {
            Err(error) if !error.is_withheld() => return Err(error),
            read => all.extend(reader.unnoted(T::KIND, read).into_iter().flatten()),
        }
    }
    Ok(all)
}

/// What the manifest would create along with its pods.
fn add_planned(manifest: Manifest, home: &str, cluster: &mut Cluster, policies: &mut Policies) {
    let key = |meta: &mut ObjectMeta| -> ObjectKey {
        at_home(meta, home);
        meta.key()
    };
    for mut claim in manifest.claims {
        let key = key(&mut claim.metadata);
        cluster.storage.planned.insert(key, claim);
    }
    for mut range in manifest.limit_ranges {
        let key = key(&mut range.metadata);
        (policies.limit_ranges).retain(|old| old.metadata.key() != key);
        policies.limit_ranges.push(range);
    }
    for mut quota in manifest.quotas {
        let key = key(&mut quota.metadata);
        // The controller will copy the new limits to the status, and leave the use as it is.
        quota.status.hard.clear();
        match (policies.quotas.iter_mut()).find(|old| old.metadata.key() == key) {
            Some(old) => (old.spec, old.status.hard) = (quota.spec, quota.status.hard),
            None => policies.quotas.push(quota),
        }
    }
    if !manifest.runtime_classes.is_empty() {
        (policies.runtime_classes.get_or_insert_default()).splice(0..0, manifest.runtime_classes);
    }
}
