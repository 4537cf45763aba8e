//! `kres why` with nothing named: all that is in trouble, from one list of pods.

use std::mem::take;

use jiff::SignedDuration;

use super::facts::{self, Needs};
use super::node;
use super::workloads::{
    add_failing, needs, note_old_failures, read_creators, read_pods, read_replica_sets,
};
use crate::analysis::outside_pods::Coverage;
use crate::analysis::report::Report;
use crate::analysis::scheduler::{Cluster, Occupancy};
use crate::analysis::why::incidents::NodeTroubles;
use crate::analysis::why::jobs::Memory;
use crate::analysis::why::outage::{NodeFault, Outage};
use crate::analysis::why::pod_groups::{PodGroups, RECENT_RESTART, ReplicaCounts};
use crate::analysis::why::triage::Triage;
use crate::analysis::why::workloads::Workloads;
use crate::analysis::why::{Patience, Symptom, Why, flags, job_troubles, troubles};
use crate::error::{Error, ErrorKind, Result};
use crate::model::owners::PodOwner;
use crate::model::text::count;
use crate::model::units::span;
use crate::model::{Action, Job, Kind, Message, Namespace, Node, Pod, with_workload_type};
use crate::questions::question::Question;
use crate::session::{Reader, Session, scheduling};
use crate::source::Query;

/// Each verdict asks a kubelet, and one that is starved is slow to answer.
const MAX_VERDICTS: usize = 2;

pub struct WhyAll {
    /// `None` is the session's.
    pub namespace: Option<String>,
    pub patience: SignedDuration,
}

impl Default for WhyAll {
    fn default() -> Self {
        Self {
            namespace: None,
            patience: Patience::USUAL,
        }
    }
}

impl Question for WhyAll {
    type Body = Why;

    fn read(&self, session: &Session) -> Result<Report<Why>> {
        let reader = session.reader()?;
        let asked = self.namespace.as_deref().or(session.namespace());
        let usage = asked.is_none().then(|| reader.node_usage(None));
        let server = reader.server_version();
        let nodes = reader.list::<Node>(Query::all()).wait();
        let nodes = reader.unless_withheld(Kind::Node, nodes)?;
        let patience = Patience {
            now: reader.now(),
            span: self.patience,
        };
        let known = nodes.as_deref().unwrap_or_default();
        let outages = Outage::all(known, |node| !patience.covers_node(node));
        let empty = match nodes {
            Some(_) => PodGroups::new(patience).on_nodes(known, &outages),
            None => PodGroups::new(patience),
        };
        let read = |namespace: Option<&str>| {
            let workloads = read_workloads(reader, namespace);
            let (occupancy, pods) = match namespace {
                None => read_all_pods(reader, empty.clone()).map(|(it, pods)| (Some(it), pods))?,
                _ => (None, read_pods(reader, namespace, empty.clone())?),
            };
            Ok((workloads, occupancy, pods))
        };
        let ((workloads, occupancy, mut pods), namespace) = reader.within_reach(asked, read)?;
        let namespace = namespace.as_deref();
        if namespace != asked {
            let note = "this account cannot read every namespace, so this is the context's own.";
            session.account.note(note);
        }
        let has_all_pods = reader.note_pod_coverage(namespace) == Coverage::Whole;
        let mut workloads = workloads();
        let counts = ReplicaCounts::new(&pods, &workloads.controllers.owners);
        forgive(reader, &mut pods, &workloads, &counts);

        // One namespace's pods do not say what room is left, so for that a Pending pod needs them all.
        let has_pending = pods.groups().any(|it| it.symptom == Symptom::Unscheduled);
        let occupancy = occupancy.or_else(|| (!has_pending).then(Occupancy::default));
        let has_nodes = nodes.is_some();
        let cluster = nodes
            .zip(occupancy)
            .map(|(nodes, it)| scheduling::cluster(nodes, it, server));
        let facts = facts::read(
            reader,
            Needs {
                cluster,
                ..needs(&pods, namespace, patience)
            },
        )?;
        add_failing(reader, &facts, &mut workloads.controllers);
        let mut troubles = troubles::find(None, &pods, &workloads, &counts, &facts);
        let whole = has_all_pods.then_some(&counts);
        troubles.extend(job_troubles::find(
            &troubles,
            &workloads.jobs,
            whole,
            Memory::Day,
            &facts,
        ));
        // Where pods were not saved, every workload would seem to lack them.
        if has_all_pods {
            troubles.extend(troubles::unexplained(
                &troubles,
                &workloads.incomplete,
                &counts,
                &facts,
            ));
        }
        job_troubles::fold_runs(&mut troubles, &workloads.jobs);
        troubles::count_replicas(&mut troubles, &counts, &workloads);

        let nodes = with_verdicts(reader, outages);
        let triage = Triage::new(
            troubles,
            &nodes,
            pods.total().active,
            namespace.is_none(),
            &facts,
        );
        if let Some(namespace) = namespace.filter(|_| pods.is_empty() && triage.troubles.is_empty())
        {
            let check = Action::kubectl(&["get", "namespaces"]);
            // A check that pages must not stay green on a mistyped name.
            if self.namespace.is_some() && !exists(reader, namespace) {
                let error =
                    Error::not_found(format!("no namespace {namespace}, and no pod in one"));
                return Err(error.hint(Message::offer("check the name with:", check)));
            }
            let absence = format!("namespace {namespace} has no active pods. Check the name with:");
            session.account.note(Message::offer(absence, check));
        }
        if !has_nodes && namespace.is_none() && triage.troubles.is_empty() {
            session
                .account
                .note("nodes could not be read, so one that is lost or under pressure is missed.");
        }
        if triage
            .troubles
            .iter()
            .any(|it| workloads.wanted(&it.workload).is_none())
        {
            session.account.note("where a workload's own object was not read, it is taken to want the pods that it has.");
        }
        let usage = usage.and_then(|it| reader.unnoted(Kind::NodeMetrics, it.wait_briefly()));
        let all_nodes = facts.sight.cluster().map_or(&[][..], Cluster::nodes);
        let flags = flags::of(
            &triage,
            all_nodes,
            &usage.unwrap_or_default(),
            namespace,
            &facts,
        );
        let notes = troubles::notes(&triage.troubles);
        let why = Why::of_all(namespace, triage, facts.clock.now);
        let findings = flags.into_iter().chain(why.findings()).collect();
        Ok(Report::new(reader.origin(), why).with(findings, notes))
    }
}

/// An account that may not look has the benefit of the doubt.
fn exists(reader: Reader, namespace: &str) -> bool {
    let found = reader
        .list::<Namespace>(Query::named(namespace))
        .wait_briefly();
    found.map_or_else(
        |error| error.kind != ErrorKind::NotFound,
        |it| !it.is_empty(),
    )
}

/// Reads each pod once, for its own symptom and for the room that it takes.
fn read_all_pods(reader: Reader, empty: PodGroups) -> Result<(Occupancy, PodGroups)> {
    let add = |(occupancy, groups): &mut (Occupancy, PodGroups), pod: Pod| {
        if !pod.is_finished() {
            occupancy.add(&pod);
        }
        groups.add(pod);
    };
    reader
        .fold(Query::all(), (Occupancy::default(), empty), add)
        .wait()
}

/// Starts the reads of all that own pods, and returns the wait for them.
fn read_workloads<'a>(
    reader: Reader<'a>,
    namespace: Option<&str>,
) -> impl FnOnce() -> Workloads + use<'a> {
    let query = || Query::all().in_namespace(namespace);
    let replica_sets = read_replica_sets(reader, namespace);
    let legacy = read_creators(reader, Kind::ReplicationController, query());
    let jobs = reader.fold(query(), Workloads::default(), |all, job: Job| {
        all.add_job(job)
    });
    let sets = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].map(|kind| {
        with_workload_type!(kind, T => {
            (kind, reader.fold(query(), Workloads::default(), |all, object: T| all.add(object.into())))
        })
    });
    move || {
        let mut is_first = true;
        let mut noted = |kind, read: Result<Workloads>| {
            read.unwrap_or_else(|error| {
                let is_news = error.kind != ErrorKind::NotFound && take(&mut is_first);
                let note = format!("a workload that has no pods may be missed: {error}");
                (reader.account()).missed(kind, &error, is_news.then_some(note));
                Workloads::default()
            })
        };
        let sets = Vec::from_iter(
            sets.into_iter()
                .flatten()
                .map(|(kind, read)| noted(kind, read.wait())),
        );
        let mut all = noted(Kind::Job, jobs.wait());
        sets.into_iter().for_each(|more| all.extend(more));
        all.controllers = reader
            .unnoted(Kind::ReplicaSet, replica_sets.wait())
            .unwrap_or_default();
        let legacy = legacy.and_then(|it| reader.unnoted(Kind::ReplicationController, it.wait()));
        all.controllers.creators.extend(legacy.unwrap_or_default());
        all.infer_wanted();
        all
    }
}

/// Leaves out the failed pods that their owners have made up for, and says how many are too old.
fn forgive(reader: Reader, pods: &mut PodGroups, workloads: &Workloads, counts: &ReplicaCounts) {
    let (jobs, now) = (&workloads.jobs, reader.now());
    pods.forgive(|owner, _| jobs.is_complete(owner.controller()));
    let is_made_up = |owner: &PodOwner, is_fresh: bool| {
        let (id, _) = workloads.controllers.owners.workload(owner);
        match jobs.has_failed(&id) {
            true => jobs.is_old_failure(&id, Memory::Day, now),
            false => {
                !is_fresh
                    && workloads
                        .wanted(&id)
                        .is_some_and(|it| counts.of(&id).ready >= it)
            }
        }
    };
    if let replaced @ 1.. = pods.forgive(is_made_up) {
        let (pods, age) = (count(replaced, "failed pod"), span(RECENT_RESTART));
        reader.account().note(format!(
            "this leaves out {pods} from more than {age} ago, since made up for."
        ));
    }
    note_old_failures(reader, pods);
}

fn with_verdicts(reader: Reader, outages: Vec<Outage>) -> NodeTroubles {
    let pressed = outages.iter().filter(|it| it.fault != NodeFault::NotReady);
    let verdict = |it: &Outage| {
        Some((
            it.nodes[0].clone(),
            node::pressure_verdict(reader, &it.nodes[0])?,
        ))
    };
    let verdicts = pressed.take(MAX_VERDICTS).filter_map(verdict).collect();
    NodeTroubles { outages, verdicts }
}
