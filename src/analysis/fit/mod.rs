//! Will it fit, where, and how many.

mod admission;
mod advice;
mod caveats;
mod findings;
mod order;
mod placement;
mod resize;
mod rows;
mod subject;

use serde::Serialize;

pub use self::admission::Policies;
use self::admission::{Check, Refusal};
use self::advice::Miss;
use self::placement::Scope;
pub use self::rows::{Limit, NodeFit};
pub use self::subject::{FitSubject, Standing, WEBHOOKS, Wanted, WorkloadPods};
use super::note::Note;
use super::quota::{self, Allowance};
use super::report::Report;
use super::scheduler::{Cluster, PodFilter, Reason};
use crate::model::owners::Workload;
use crate::model::{Origin, ResourceName, Resources};

/// For which of several workloads the row of each node is kept. Those rows are most of the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeRows {
    OfDeciding,
    OfEach,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fit {
    /// The workload that decides the answer: the first that does not fit, or else the last.
    #[serde(flatten)]
    pub deciding: FitAnswer,
    /// Every workload in the order of placement, when there are several.
    pub workloads: Vec<FitAnswer>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FitAnswer {
    pub workload: Option<Workload>,
    pub namespace: String,
    /// Of one pod, after admission's defaults.
    pub requests: Resources,
    pub fits: bool,
    pub wanted: usize,
    /// How many would be admitted and find a node.
    pub replicas: usize,
    pub estimate: bool,
    /// How many the nodes have room for, whatever admission says.
    pub room: usize,
    /// How many the namespace's quotas admit, if they set a limit.
    pub quota: Option<usize>,
    pub runs_out_first: Option<Limit>,
    /// Why the API server would refuse the pods.
    pub refusals: Vec<Refusal>,
    /// The largest requests with which every replica fits, of those that have to shrink.
    pub requests_that_fit: Option<Resources>,
    pub nearest_miss: Option<Miss>,
    pub nodes: Vec<NodeFit>,
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub standing: Standing,
    #[serde(skip)]
    pub is_daemon: bool,
    #[serde(skip)]
    blocker: Option<Reason>,
}

/// One subject, as admission leaves it, with all that it is judged against.
struct Case<'a> {
    subject: &'a FitSubject,
    policies: &'a Policies,
    scope: &'a Scope,
    start: &'a PodFilter<'a>,
}

/// Places the subjects one after another, so that each finds what the earlier ones left.
/// `None` when there are none.
pub fn report(
    mut cluster: Cluster,
    mut policies: Policies,
    subjects: Vec<FitSubject>,
    origin: Origin,
    node_rows: NodeRows,
) -> Option<Report<Fit>> {
    let (mut workloads, mut findings, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let (several, mut had_choice) = (subjects.len() > 1, false);
    let mut deciding: Option<FitAnswer> = None;
    let mut subjects = order::of_placement(&cluster, subjects)
        .into_iter()
        .peekable();
    while let Some(mut subject) = subjects.next() {
        let invalid = match subject.standing {
            Standing::Pending => Vec::new(),
            _ => admission::default_and_validate(&mut subject.pod, &policies, subject.limits),
        };
        let start = PodFilter::new(&cluster, &subject.pod);
        let scope = Scope::new(&cluster, &start, &subject.wanted);
        let case = Case {
            subject: &subject,
            policies: &policies,
            scope: &scope,
            start: &start,
        };
        let (mut answer, own_notes) = judge(&cluster, &case, invalid);
        answer.estimate |= had_choice;
        notes.extend(
            own_notes
                .into_iter()
                .map(|note| (answer.label.clone(), note)),
        );
        let prefix = if several {
            format!("{}: ", answer.label)
        } else {
            String::new()
        };
        findings.extend(findings::of(&answer, &prefix));

        if subjects.peek().is_some() {
            let made = answer.wanted.min(answer.replicas);
            let placed = scope.fill(&start, made).attempt.placed().to_vec();
            let choices = answer.nodes.iter().filter(|node| node.fits).count();
            // Replicas that keep each other away can fill all their room and leave nodes unused.
            had_choice |=
                made > 0 && choices > 1 && (made < answer.room || start.replicas_interact());
            for (node, replicas) in placed.into_iter().enumerate() {
                cluster.bind(&subject.pod, node, replicas);
            }
            quota::charge(&mut policies.quotas, &subject.pod, made);
        }
        if deciding.is_none() && (!answer.fits || subjects.peek().is_none()) {
            deciding = Some(answer.clone());
        }
        if node_rows == NodeRows::OfDeciding {
            answer.nodes = Vec::new();
        }
        workloads.extend(several.then_some(answer));
    }
    let mut notes = match several {
        true => Note::by_workloads(notes),
        false => notes.into_iter().map(|(_, note)| note.into()).collect(),
    };
    notes.push("only the nodes that exist now count, not those an autoscaler may add.".into());
    let fit = Fit {
        deciding: deciding?,
        workloads,
    };
    Some(Report::new(origin, fit).with(findings, notes))
}

/// The answer for one subject, and notes on what limits it. `invalid` refuses even one pod.
fn judge(cluster: &Cluster, case: &Case, invalid: Vec<Refusal>) -> (FitAnswer, Vec<String>) {
    let Case {
        subject,
        policies,
        scope,
        start,
    } = *case;
    let (full, wanted) = (scope.fill(start, usize::MAX), scope.wanted);
    let nodes: Vec<NodeFit> = (0..cluster.nodes().len())
        .map(|node| NodeFit::new(cluster, node, start, &full, scope))
        .collect();
    let allowance = Allowance::of(&policies.quotas, &subject.pod);
    let charged = usize::from(subject.standing == Standing::Pending);
    let quota = allowance.pods().map(|pods| pods.saturating_add(charged));
    let (replicas, runs_out_first) = match quota {
        _ if !invalid.is_empty() => (0, None),
        Some(admitted) if admitted < full.replicas => (admitted, Some(Limit::Quota)),
        _ => (full.replicas, Limit::commonest(&nodes)),
    };
    let (fits, estimate) = (replicas >= wanted, full.is_estimate && invalid.is_empty());
    let over_quota = allowance.refusals(wanted.saturating_sub(charged));
    let refusals = (invalid.into_iter().filter(|_| wanted > 0)).chain(
        over_quota
            .iter()
            .map(|it| Check::Quota.refusal(it.to_string())),
    );
    let (requests_that_fit, nearest_miss) = match start.blocker() {
        None if !fits => advice::advise(cluster, case, &full),
        _ => (None, None),
    };

    let mut notes = subject.notes.clone();
    notes.extend(start.doubts().iter().map(ToString::to_string));
    let unjudged = |name| format!("not judged: quota {name}, which has no recorded use yet.");
    notes.extend(allowance.unjudged.iter().map(unjudged));
    notes.extend(caveats::of(cluster, policies, subject, &nodes));

    let mut requests = start.asked().clone();
    requests.retain(|entry| entry.name != ResourceName::Pods);
    let answer = FitAnswer {
        workload: subject.workload.clone(),
        namespace: subject.pod.metadata.namespace.clone(),
        requests,
        fits,
        wanted,
        replicas,
        estimate,
        room: full.replicas,
        quota,
        runs_out_first,
        refusals: refusals.collect(),
        requests_that_fit,
        nearest_miss,
        nodes,
        label: subject.label(),
        standing: subject.standing,
        is_daemon: matches!(subject.wanted, Wanted::EachNode { .. }),
        blocker: start.blocker().cloned(),
    };
    (answer, notes)
}
