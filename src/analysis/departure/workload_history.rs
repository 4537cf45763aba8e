//! The pods of one workload, whose creation times tell a rollout from a scale-down where no event
//! does.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::scalings::Scaling;

use crate::model::Stay;
use crate::model::owners::revision;

/// Both lists are oldest first.
#[derive(Default)]
pub(super) struct WorkloadHistory<'a> {
    pub pods: Vec<WorkloadPod<'a>>,
    pub scalings: Vec<Scaling<'a>>,
}

pub(super) struct WorkloadPod<'a> {
    pub stay: &'a Stay,
    pub created: Timestamp,
    pub revision: Option<&'a str>,
}

impl<'a> WorkloadPod<'a> {
    pub fn new(stay: &'a Stay) -> Self {
        Self {
            stay,
            created: stay.created(),
            revision: revision(&stay.pod),
        }
    }
}

impl<'a> WorkloadHistory<'a> {
    pub const NONE: &'static WorkloadHistory<'static> = &WorkloadHistory {
        pods: Vec::new(),
        scalings: Vec::new(),
    };

    pub fn younger_than(&self, stay: &Stay) -> &[WorkloadPod<'a>] {
        let created = stay.created();
        &self.pods[self.pods.partition_point(|it| it.created <= created)..]
    }

    /// The younger pods that were created in these seconds since 1970.
    pub fn created_in(&self, stay: &Stay, seconds: RangeInclusive<i64>) -> &[WorkloadPod<'a>] {
        let younger = self.younger_than(stay);
        within(younger, seconds, |it| it.created.as_second())
    }
}

/// The part of a list, which is in order of time, that lies in these seconds.
pub(super) fn within<T>(all: &[T], seconds: RangeInclusive<i64>, second: fn(&T) -> i64) -> &[T] {
    let rest = &all[all.partition_point(|it| second(it) < *seconds.start())..];
    &rest[..rest.partition_point(|it| second(it) <= *seconds.end())]
}
