//! Places workloads one after another, so that each finds what the earlier ones left.

use super::placement::TargetNodes;
use super::resize::FitInputs;
use super::{Fit, FitAnswer, FitSubject, Policies, Standing, admission, caveats, judge};
use crate::analysis::note::Note;
use crate::analysis::quota;
use crate::analysis::report::Report;
use crate::analysis::scheduler::{Cluster, PodFilter, companions};
use crate::model::Origin;

/// For which of several workloads the row of each node is kept. Those rows are most of the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeRows {
    OfDeciding,
    OfEach,
}

/// `None` when there are no subjects.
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
    let mut subjects = in_order(&cluster, subjects).into_iter().peekable();
    while let Some(mut subject) = subjects.next() {
        let invalid = match subject.standing {
            Standing::Pending => Vec::new(),
            _ => admission::default_and_validate(&mut subject.pod, &policies, subject.limits),
        };
        let start = PodFilter::new(&cluster, &subject.pod);
        let targets = TargetNodes::new(&start, &subject.wanted);
        let inputs = FitInputs {
            subject: &subject,
            policies: &policies,
            targets: &targets,
            start: &start,
        };
        let (mut answer, own_findings) = judge::judge(&inputs, invalid, several);
        answer.estimate |= had_choice;
        findings.extend(own_findings);
        let caveats = caveats::of(&inputs, &answer.nodes).into_iter();
        notes.extend(caveats.map(|note| (answer.label(), note)));

        if subjects.peek().is_some() {
            let made = answer.wanted.min(answer.replicas);
            let placed = targets.fill(&start, made).filter.placed().to_vec();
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
    let fit = deciding.map(|deciding| Fit {
        deciding,
        workloads,
    })?;
    Some(Report::new(origin, fit).with(findings, notes))
}

/// The manifest's order, except that a workload waits for the one that its pod affinity needs. The
/// scheduler would try such a pod again once the other is there.
fn in_order(cluster: &Cluster, subjects: Vec<FitSubject>) -> Vec<FitSubject> {
    let pods: Vec<_> = subjects.iter().map(|subject| &subject.pod).collect();
    let awaited = companions(cluster, &pods);
    let mut left: Vec<_> = subjects.into_iter().zip(awaited).enumerate().collect();
    let mut ordered = Vec::with_capacity(left.len());
    while !left.is_empty() {
        // Where all wait for each other, the first is judged, and fails.
        let next = left.iter().position(|(_, (_, awaited))| awaited.is_empty());
        let (placed, (subject, _)) = left.remove(next.unwrap_or(0));
        for (_, (_, awaited)) in &mut left {
            if awaited.binary_search(&placed).is_ok() {
                awaited.clear();
            }
        }
        ordered.push(subject);
    }
    ordered
}
