//! The largest requests with which all the replicas would be admitted and find a node.

use super::admission::{self, LimitsFrom};
use super::placement::TargetNodes;
use super::{FitSubject, Policies, Standing};
use crate::analysis::quota::Allowance;
use crate::analysis::quota::rules::Measure;
use crate::analysis::scheduler::{Miss, PodFilter};
use crate::model::units::Unit;
use crate::model::{Amount, Pod, Requirements, ResourceName, Resources};

const WHOLE: Amount = 1000;

/// One subject, as admission leaves it, with all that it is judged against.
pub(super) struct FitInputs<'a> {
    pub subject: &'a FitSubject,
    pub policies: &'a Policies,
    pub targets: &'a TargetNodes,
    pub start: &'a PodFilter<'a>,
}

impl FitInputs<'_> {
    /// Only the requests that have to shrink, without the overhead. A single replica is sized for
    /// the `nearest` miss, so that the advice and the node that it names agree.
    pub fn largest_fitting(&self, nearest: Option<&Miss>) -> Option<Resources> {
        let (asked, overhead) = (self.start.asked(), self.subject.pod.spec.overhead.rounded());
        let mut size = self.ceiling(&overhead);
        if let Some(miss) = nearest.filter(|_| self.targets.wanted == 1) {
            for it in miss.smaller.as_ref()? {
                lower(&mut size, &it.name, it.value + overhead.of(&it.name));
            }
        }
        let is_shrunk = |name: &ResourceName, value| value < asked.of(name);
        let mut shrunk = size.iter().filter(|it| is_shrunk(&it.name, it.value));
        if shrunk.any(|it| it.value <= overhead.of(&it.name)) {
            return None;
        }
        let size = self.on_nodes(&size, &overhead)?;
        let own: Resources = (size.iter().filter(|it| is_shrunk(&it.name, it.value)))
            .map(|it| (it.name.clone(), it.value - overhead.of(&it.name)))
            .collect();
        (!own.is_empty() && self.is_admitted(&own, &overhead)).then_some(own)
    }

    /// What is asked, cut to each replica's share of the quotas and to the LimitRanges' maxima.
    fn ceiling(&self, overhead: &Resources) -> Resources {
        let (pod, mut size) = (&self.subject.pod, self.start.asked().clone());
        for (measure, share) in self.allowance(pod).shares(self.targets.wanted) {
            match (measure, self.subject.limits) {
                (Measure::Requests(name), _) | (Measure::Limits(name), LimitsFrom::Requests) => {
                    lower(&mut size, &name, share);
                }
                _ => {}
            }
        }
        for (_, item) in self.policies.ranges(&pod.metadata.namespace) {
            if item.kind == "Pod" || item.kind == "Container" && pod.containers().count() == 1 {
                for max in &item.max.rounded() {
                    lower(&mut size, &max.name, max.value + overhead.of(&max.name));
                }
            }
        }
        size
    }

    /// A Pending pod has been charged already, and a smaller one would take its place.
    fn allowance(&self, pod: &Pod) -> Allowance {
        match self.subject.standing {
            Standing::Pending => Allowance::default(),
            _ => Allowance::of(&self.policies.quotas, pod),
        }
    }

    /// Shrinks all requests in step until the replicas fit, then gives back to each what it can have.
    fn on_nodes(&self, most: &Resources, overhead: &Resources) -> Option<Resources> {
        let wanted = self.targets.wanted;
        let fits = |size: &Resources| {
            let smaller = self.start.asking(size.clone());
            self.targets.fill(&smaller, wanted).replicas == wanted
        };
        let scaled = |share: Amount| -> Resources {
            let mut size = most.clone();
            for it in size.iter_mut() {
                let floor = overhead.of(&it.name) + 1;
                it.value = (it.value * share / WHOLE).max(floor).min(it.value);
            }
            size
        };
        if !fits(&scaled(0)) {
            return None;
        }
        let mut size = scaled(largest(0, WHOLE, |share| fits(&scaled(share))));
        for entry in most {
            let value = largest(size.of(&entry.name), entry.value, |value| {
                let mut tried = size.clone();
                tried.set(&entry.name, value);
                fits(&tried)
            });
            size.set(&entry.name, value);
        }
        Some(size)
    }

    /// Shrinking can break a LimitRange's minimum or ratio, and does nothing for a quota on pods.
    fn is_admitted(&self, own: &Resources, overhead: &Resources) -> bool {
        let (mut pod, limits) = (self.subject.pod.clone(), self.subject.limits);
        let shrink = |stated: &mut Requirements| {
            for it in own {
                let (name, unit) = (&it.name, Unit::of(&it.name));
                let Some(old) = stated.requests.get(name) else {
                    continue;
                };
                let whole = self.start.asked().of(name) - overhead.of(name);
                let new = unit.quantity(unit.count(old).saturating_mul(it.value) / whole);
                stated.requests.set(name, new);
                if limits == LimitsFrom::Requests {
                    stated.limits.retain(|limit| limit.name != *name);
                } else if name.is_extended() || name.is_hugepages() {
                    stated.limits.set(name, new);
                }
            }
        };
        shrink(&mut pod.spec.resources);
        admission::containers(&mut pod).for_each(|it| shrink(&mut it.resources));
        admission::default_and_validate(&mut pod, self.policies, limits).is_empty()
            && self
                .allowance(&pod)
                .refusals(self.targets.wanted)
                .is_empty()
    }
}

fn lower(size: &mut Resources, name: &ResourceName, most: Amount) {
    if size.get(name).is_some_and(|value| value > most) {
        size.set(name, most);
    }
}

/// The largest value in the range that passes, given that `low` does.
fn largest(mut low: Amount, mut high: Amount, passes: impl Fn(Amount) -> bool) -> Amount {
    if passes(high) {
        return high;
    }
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        *(if passes(middle) { &mut low } else { &mut high }) = middle;
    }
    low
}
