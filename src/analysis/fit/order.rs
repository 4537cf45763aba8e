//! The order in which a manifest's workloads are placed.

use super::FitSubject;
use crate::analysis::scheduler::{Cluster, companions};

/// That of the text, except that a workload waits for one whose pods it must run beside. The
/// scheduler tries such a pod again once they are there.
pub(super) fn of_placement(cluster: &Cluster, subjects: Vec<FitSubject>) -> Vec<FitSubject> {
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
