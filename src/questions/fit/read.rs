//! Reads the cluster, the policies and the workloads that `kres fit` judges.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::analysis::fit::{
    self, Fit, FitSubject, Plan, Policies, PriorityClasses, WEBHOOKS, Wanted, WorkloadPods,
    manifest,
};
use crate::analysis::report::Report;
use crate::analysis::scheduler::Cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::model::placement::Toleration;
use crate::model::{
    Action, Kind, Message, Namespace, Object, PodSet, ResourceList, Selector, Target,
    with_workload_type,
};
use crate::questions::question::Question;
use crate::questions::values::{refuse_no_match, refuse_other_namespace};
use crate::session::{Reader, Session, lookup, scheduling};
use crate::source::{PendingRead, Query, read_manifest};

pub struct FitQuestion {
    pub proposal: Proposal,
    pub replicas: Option<usize>,
    pub among: Selector,
    pub tolerations: Vec<Toleration>,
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
        let planned = match &self.proposal {
            Proposal::Manifests(paths) => read_manifest(paths)?,
            _ => Default::default(),
        };
        refuse_other_namespace(&planned, session.namespace())?;
        let reader = session.reader()?;
        let namespace = reader.namespace_or_default();
        let home = namespace.clone().or_else(|| reader.default_namespace());
        let home = home.as_deref().unwrap_or("default");
        let (mut cluster, mut subjects) = match &self.proposal {
            Proposal::Size(requests) => {
                let (cluster, ()) = scheduling::read(reader, (), |(), _| {})?;
                (cluster, vec![FitSubject::sized(home, requests.clone())])
            }
            Proposal::Manifests(_) => {
                let running = manifest::running_pods(&planned);
                let (cluster, running) = scheduling::read(reader, running, WorkloadPods::add)?;
                (cluster, manifest::subjects(&planned, home, &running))
            }
            Proposal::MoreOf(target) => from_cluster(reader, target, namespace.as_deref())?,
        };
        set_replicas(&mut subjects, self.replicas)?;
        refuse_no_match(cluster.nodes(), &self.among)?;
        for subject in &mut subjects {
            (subject.pod.spec.tolerations).extend_from_slice(&self.tolerations);
        }

        reader.note_pod_coverage(None);
        session.account.notes(namespace_note(reader, &subjects));
        let mut policies = read_policies(reader, &subjects)?;
        let pods: Vec<_> = subjects.iter().map(|subject| &subject.pod).collect();
        scheduling::complete(reader, &mut cluster, &pods);
        let uncounted = manifest::uncounted(&planned, home, &subjects);
        if matches!(self.proposal, Proposal::Manifests(_)) {
            session.account.note(WEBHOOKS);
            manifest::apply(planned, home, &mut cluster.storage, &mut policies);
        }
        // Admission has yet to give the pods their priorities.
        let outranks = |subject: &FitSubject| {
            cluster.is_outranked_by(&subject.clone().admitted(None, &policies).0)
        };
        if cluster.budgets.is_none() && subjects.iter().any(outranks) {
            cluster.budgets = scheduling::read_budgets(reader);
        }
        let plan = Plan {
            cluster,
            policies,
            subjects,
            among: self.among.clone(),
        };
        let mut report = fit::report(plan, uncounted, reader.origin())
            .ok_or_else(|| Error::unreadable("the manifest's objects only own each other"))?;
        if let Proposal::Manifests(paths) = &self.proposal {
            let action = Action::what_if_apply(paths);
            report.body.as_rollout = session
                .namespace()
                .into_iter()
                .fold(action, Action::in_namespace);
        }
        Ok(report)
    }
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
    let running = WorkloadPods::new(vec![target.name.clone()]);
    let (cluster, running) = scheduling::read(reader, running, WorkloadPods::add)?;
    let has_pods = running.of_kind(target.kind, namespace).next().is_some();
    // Where the workload's object is withheld, its pods can stand in for it.
    let is_fatal = |it: &Error| it.kind != ErrorKind::NotFound && !(it.is_withheld() && has_pods);
    let sets = match sets.map(PendingRead::wait) {
        Some(Err(error)) if is_fatal(&error) => return Err(error),
        sets => sets.and_then(|sets| reader.unnoted(target.kind, sets)),
    };
    let subjects = running.one_more(target.kind, namespace, sets);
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
    let elsewhere = running.of_kind(target.kind, None);
    let commands = elsewhere.take(10).map(|it| Message::offer("try:", fit(it)));
    Err(commands.fold(error, Error::hint))
}

fn set_replicas(subjects: &mut [FitSubject], replicas: Option<usize>) -> Result<()> {
    if let [only] = subjects
        && let Wanted::Replicas(wanted) = &mut only.wanted
    {
        // Of a workload that is scaled to zero, the useful question is whether one fits.
        *wanted = replicas.unwrap_or(*wanted).max(1);
        return Ok(());
    }
    Err(Error::usage(match subjects.len() {
        _ if replicas.is_none() => return Ok(()),
        1 => "a DaemonSet is one pod to a node, so it takes no --replicas".to_owned(),
        many => format!("--replicas is for one workload, and the manifest has {many}"),
    }))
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
    let found = reader.list::<Namespace>(Query::named(asked)).wait_briefly();
    let is_missing = reader.unnoted(Kind::Namespace, found)?.is_empty();
    let risk = "If that is a typing mistake, its quotas are missed";
    is_missing.then(|| format!("there is no namespace {asked}. {risk}."))
}

fn read_policies(reader: Reader, subjects: &[FitSubject]) -> Result<Policies> {
    let namespaces = BTreeSet::from_iter(subjects.iter().map(|it| &it.pod.metadata.namespace));
    let queries = (namespaces.iter()).map(|name| Query::all().in_namespace(Some(name)));
    let limit_ranges = queries.clone().map(|query| reader.list(query)).collect();
    let quotas = queries.map(|query| reader.list(query)).collect();
    let has_class = |subject: &FitSubject| !subject.pod.spec.runtime_class_name.is_empty();
    let classes = (subjects.iter().any(has_class)).then(|| reader.list(Query::all()));
    let priorities = reader.list(Query::all());

    let policies = Policies {
        priority_classes: PriorityClasses::of_cluster(
            reader.unnoted(Kind::PriorityClass, priorities.wait()),
        ),
        limit_ranges: gathered(reader, limit_ranges)?,
        quotas: gathered(reader, quotas)?,
        runtime_classes: classes
            .and_then(|classes| reader.unnoted(Kind::RuntimeClass, classes.wait())),
    };
    reader.note_not_judged(&[Kind::LimitRange, Kind::ResourceQuota]);
    Ok(policies)
}

fn gathered<T: Object>(reader: Reader, readings: Vec<PendingRead<Vec<T>>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for reading in readings {
        all.extend(
            reader
                .unless_withheld(T::KIND, reading.wait())?
                .into_iter()
                .flatten(),
        );
    }
    Ok(all)
}
