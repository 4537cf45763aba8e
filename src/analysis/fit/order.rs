//! The order in which a manifest's workloads are placed.

use super::Subject;
use crate::analysis::scheduler::{Cluster, companions};

/// That of the text, except that a workload follows those whose pods it must run beside. The
/// scheduler tries such a pod again once they are there.
pub(super) fn of_placement(cluster: &Cluster, subjects: Vec<Subject>) -> Vec<Subject> {
    let pods: Vec<_> = subjects.iter().map(|subject| &subject.pod).collect();
    let awaited = companions(cluster, &pods);
    let mut left: Vec<Option<Subject>> = subjects.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    for at in 0..left.len() {
        take(at, &awaited, &mut left, &mut ordered);
    }
    ordered
}

fn take(
    at: usize,
    awaited: &[Vec<usize>],
    left: &mut [Option<Subject>],
    ordered: &mut Vec<Subject>,
) {
    // Taken before those it waits for, which ends a circle.
    if let Some(subject) = left[at].take() {
        for other in &awaited[at] {
            take(*other, awaited, left, ordered);
        }
        ordered.push(subject);
    }
}
