//! How many more pods a namespace's quotas admit. Like admission, this trusts the recorded use.
//! Follows `pkg/admission/plugin/resourcequota/controller.go` in `k8s.io/apiserver`.

use std::fmt;

use serde::Serialize;

use super::rules::{self, Charge, ChargeLevel, Measure};
use crate::model::text::join_and;
use crate::model::{Amount, Pod, Quantity, Requirements, ResourceName, ResourceQuota};

/// What the quotas say to copies of one pod.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// The keys that the pod counts against, the first to run out first.
    pub(super) bounds: Vec<Bound>,
    pub(super) unspecified: Vec<Refusal>,
    /// Quotas that cover the pod, but have no recorded use to judge it by.
    pub unjudged: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Bound {
    pub quota: String,
    pub key: ResourceName,
    pub hard: Quantity,
    pub used: Quantity,
    pub each: Quantity,
}

/// What one pod costs of a quota's key, and what is left of that.
pub struct Headroom {
    pub quota: String,
    pub key: ResourceName,
    pub each: Quantity,
    pub left: Amount,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Refusal {
    /// A quota on cpu or memory obliges every container to state that figure.
    MustSpecify {
        quota: String,
        key: ResourceName,
        containers: Vec<String>,
    },
    Exceeded {
        quota: String,
        key: ResourceName,
        hard: Amount,
        used: Amount,
        /// By all the pods that were asked about.
        requested: Amount,
        over: Amount,
    },
}

impl Bound {
    fn pods(&self) -> usize {
        (self.hard - self.used).holds(self.each)
    }

    /// In whole steps of the key's unit.
    fn left(&self) -> usize {
        (self.hard - self.used).holds(rules::unit(&self.key).quantity(1))
    }

    fn refusal(&self, pods: usize) -> Refusal {
        let (amount, requested) = (|it| rules::rounded(&self.key, it), self.each.times(pods));
        Refusal::Exceeded {
            quota: self.quota.clone(),
            key: self.key.clone(),
            hard: amount(self.hard),
            used: amount(self.used),
            requested: amount(requested),
            over: amount(self.used + requested - self.hard),
        }
    }
}

impl Allowance {
    /// `pod` must have its namespace, and the defaults that admission gives it.
    pub fn of(quotas: &[ResourceQuota], pod: &Pod) -> Self {
        let (mut allowance, charge) = (Self::default(), Charge::of(pod));
        for quota in quotas.iter().filter(|quota| rules::covers(quota, pod)) {
            let name = &quota.metadata.name;
            allowance.unspecified.extend(unspecified(quota, pod));
            for cost in &charge.against(quota, ChargeLevel::Full) {
                match quota.status.used.get(&cost.name) {
                    Some(used) => allowance.bounds.push(Bound {
                        quota: name.clone(),
                        key: cost.name.clone(),
                        hard: quota.hard().of(&cost.name),
                        used,
                        each: cost.value,
                    }),
                    None => allowance.unjudged.push(name.clone()),
                }
            }
        }
        allowance.unjudged.dedup();
        (allowance.bounds).sort_by_key(|it| (it.pods(), it.quota.clone(), it.key.clone()));
        allowance
    }

    /// How many are admitted, or `None` when no quota limits them.
    pub fn pods(&self) -> Option<usize> {
        match self.unspecified[..] {
            [] => self.bounds.first().map(Bound::pods),
            _ => Some(0),
        }
    }

    /// For each key, the most that each of this many pods can cost and be admitted.
    pub fn shares(&self, pods: usize) -> impl Iterator<Item = (Measure, Amount)> {
        self.bounds.iter().filter_map(move |bound| {
            let steps = bound.left() / pods.max(1);
            Some((Measure::of(&bound.key)?, steps as Amount))
        })
    }

    pub fn headroom(&self) -> Vec<Headroom> {
        let headroom = |bound: &Bound| Headroom {
            quota: bound.quota.clone(),
            key: bound.key.clone(),
            each: bound.each,
            left: bound.left() as Amount,
        };
        self.bounds.iter().map(headroom).collect()
    }

    /// Why this many are not all admitted, the first refusal first. Empty when they are.
    pub fn refusals(&self, pods: usize) -> Vec<Refusal> {
        let exceeded = self.bounds.iter().filter(|bound| bound.pods() < pods);
        (self.unspecified.iter().filter(|_| pods > 0).cloned())
            .chain(exceeded.map(|bound| bound.refusal(pods)))
            .collect()
    }
}

/// Records copies of a pod as admitted, so that the next workload finds less.
pub fn charge(quotas: &mut [ResourceQuota], pod: &Pod, pods: usize) {
    let charge = Charge::of(pod);
    for quota in quotas.iter_mut().filter(|quota| rules::covers(quota, pod)) {
        for cost in &charge.against(quota, ChargeLevel::Full) {
            if quota.status.used.get(&cost.name).is_some() {
                (quota.status.used).add_one(&cost.name, cost.value.times(pods));
            }
        }
    }
}

/// Lowers what one pod is charged, to another level or to nothing.
pub fn release(
    quotas: &mut [ResourceQuota],
    pod: &Pod,
    from: ChargeLevel,
    to: Option<ChargeLevel>,
) {
    let charge = Charge::of(pod);
    for quota in quotas.iter_mut().filter(|quota| rules::covers(quota, pod)) {
        let kept = to.map(|it| charge.against(quota, it)).unwrap_or_default();
        for cost in &charge.against(quota, from) {
            if let Some(used) = quota.status.used.get(&cost.name) {
                let left = used + kept.of(&cost.name) - cost.value;
                quota.status.used.set(&cost.name, left.max(Quantity::ZERO));
            }
        }
    }
}

fn unspecified(quota: &ResourceQuota, pod: &Pod) -> Vec<Refusal> {
    if pod.spec.resources != Requirements::default() {
        return Vec::new();
    }
    let lacks = |key: &ResourceName, stated: &Requirements| {
        let (list, resource) = match Measure::of(key) {
            Some(Measure::Requests(resource)) => (&stated.requests, resource),
            Some(Measure::Limits(resource)) => (&stated.limits, resource),
            _ => return false,
        };
        matches!(resource, ResourceName::Cpu | ResourceName::Memory)
            && list.get(&resource).is_none()
    };
    let mut keys: Vec<&ResourceName> = quota.hard().iter().map(|entry| &entry.name).collect();
    keys.sort_by_key(|key| key.as_str());
    let refusal = |key: &ResourceName| {
        let containers: Vec<String> = (pod.containers())
            .filter(|container| lacks(key, &container.resources))
            .map(|container| container.name.clone())
            .collect();
        (!containers.is_empty()).then(|| Refusal::MustSpecify {
            quota: quota.metadata.name.clone(),
            key: key.clone(),
            containers,
        })
    };
    keys.into_iter().filter_map(refusal).collect()
}

impl Refusal {
    /// Whether it is by the same key, and by at least as much.
    pub fn is_as_bad_as(&self, other: &Self) -> bool {
        let parts = |it: &'_ Self| match it {
            Self::MustSpecify { quota, key, .. } => ((quota.clone(), key.clone()), None),
            Self::Exceeded {
                quota, key, over, ..
            } => ((quota.clone(), key.clone()), Some(*over)),
        };
        let ((key, over), (other_key, other_over)) = (parts(self), parts(other));
        key == other_key && over >= other_over
    }
}

/// A clause with no capital and no full stop.
impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MustSpecify {
                quota,
                key,
                containers,
            } => {
                let who = match containers.len() {
                    0 => "every container".to_owned(),
                    1 => format!("container {}", containers[0]),
                    _ => format!("containers {}", join_and(containers)),
                };
                write!(out, "quota {quota} says that {who} must specify {key}")
            }
            Self::Exceeded {
                quota,
                key,
                hard,
                used,
                requested,
                over,
            } => {
                let unit = rules::unit(key);
                let (over, wanted) = (unit.need(*over), unit.precise(*requested));
                let left = format!("{} of {} left", unit.room(hard - used), unit.precise(*hard));
                write!(
                    out,
                    "quota {quota} is {over} short of {key} ({wanted} wanted, {left})"
                )
            }
        }
    }
}
