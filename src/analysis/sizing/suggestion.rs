//! What is suggested for one container.

use serde::Serialize;

use super::{PATCHED_KINDS, SIZED, TemplateOutline};
use crate::analysis::finding::{Finding, FindingKind};
use crate::model::owners::Workload;
use crate::model::requests::QosClass;
use crate::model::units::{Unit, amount};
use crate::model::{Amount, Requirements, ResourceName};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    #[serde(flatten)]
    pub workload: Workload,
    pub container: String,
    /// Those that have this container now.
    pub pods: usize,
    /// Past ones included.
    pub pods_measured: usize,
    pub data_seconds: i64,
    pub oom_killed: bool,
    /// Its cpu limit held it back, so its usage understates its demand.
    pub throttled: bool,
    /// The share of its CFS periods in which it was throttled, when it was busiest.
    pub throttled_percent: Option<Amount>,
    pub cpu: Size,
    pub memory: Size,
    /// Set where the workload's suggestions change its QoS class.
    pub qos_change: Option<QosChange>,
    /// Why `-o patch` leaves it out.
    pub unpatched: Option<Unpatched>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Size {
    /// Of one container. Where pods differ, as in a rollout, the largest.
    pub requests: Amount,
    /// The percentile for cpu, and the peak for memory.
    pub measured: Option<Amount>,
    /// What the measurement alone asks for.
    pub needed: Option<Amount>,
    pub suggested: Option<Amount>,
    /// Why `suggested` is not `needed`.
    pub adjustment: Option<Adjustment>,
    /// The template's, or else the smallest that a pod has.
    pub limits: Option<Amount>,
    /// The HorizontalPodAutoscaler that targets a share of this request.
    pub autoscaler: Option<Scaling>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Scaling {
    pub name: String,
    /// In percent.
    pub target: Amount,
    /// The target under which it would scale as it does now, if the requests were those `needed`.
    pub target_for_needed: Option<Amount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Adjustment {
    Autoscaler,
    Throttling,
    LimitRange,
    Quota,
    NodeSize,
    VerticalAutoscaler,
    PodLevel,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct QosChange {
    pub from: QosClass,
    pub to: QosClass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Unpatched {
    /// kres knows of no template in this kind that can be changed.
    Kind,
    /// Its owner would undo the change.
    Operator,
    /// The template lacks the container, so a webhook adds it, or a rollout is removing it.
    NotInTemplate,
    /// The workload itself could not be read.
    Unread,
}

impl Unpatched {
    pub(super) fn of(suggestion: &Suggestion, template: Option<&TemplateOutline>) -> Option<Self> {
        match template {
            _ if !PATCHED_KINDS.iter().any(|it| suggestion.workload.is(*it)) => Some(Self::Kind),
            Some(it) if it.operator.is_some() => Some(Self::Operator),
            None => Some(Self::Unread),
            Some(it) => {
                let mut names = it.init_containers.iter().chain(&it.containers);
                names
                    .all(|it| *it != suggestion.container)
                    .then_some(Self::NotInTemplate)
            }
        }
    }
}

impl Suggestion {
    pub fn size(&self, resource: &ResourceName) -> &Size {
        match resource {
            ResourceName::Cpu => &self.cpu,
            _ => &self.memory,
        }
    }

    pub(super) fn size_mut(&mut self, resource: &ResourceName) -> &mut Size {
        match resource {
            ResourceName::Cpu => &mut self.cpu,
            _ => &mut self.memory,
        }
    }

    /// A patch changes the template, which an old pod may be behind.
    pub(super) fn take_limits(&mut self, template: &TemplateOutline) {
        for resource in &SIZED {
            let stated = template
                .limits
                .get(&self.container)
                .and_then(|it| it.get(resource));
            let size = self.size_mut(resource);
            size.limits = stated.or(size.limits);
        }
    }

    pub(super) fn throttling(&self) -> Option<Finding> {
        let limit = amount(
            &ResourceName::Cpu,
            self.cpu.limits.filter(|_| self.throttled)?,
        );
        let (workload, container) = (&self.workload, &self.container);
        let how = match self.throttled_percent {
            Some(percent) => format!(
                "is throttled at its {limit} cpu limit, in {percent}% of CFS periods when busy"
            ),
            None => format!("is likely throttled, since it uses nearly its {limit} cpu limit"),
        };
        let sentence =
            format!("container {container} of {workload} {how}, so its cpu is not lowered");
        Some(Finding::new(FindingKind::CpuThrottled, workload, sentence).about(&ResourceName::Cpu))
    }
}

impl Size {
    /// The limit, if the suggestion is above it. The API server refuses such a request.
    pub fn limit_passed(&self) -> Option<Amount> {
        self.limits.filter(|limit| self.suggested > Some(*limit))
    }

    /// What the container would request.
    pub(super) fn after(&self) -> Amount {
        self.suggested.unwrap_or(self.requests)
    }

    pub(super) fn raise_to(&mut self, least: Amount, why: Adjustment) {
        if self.suggested.is_some_and(|it| it < least) {
            (self.suggested, self.adjustment) = (Some(least), Some(why));
        }
    }

    pub(super) fn withhold(&mut self, why: Adjustment) {
        if self.suggested.take().is_some() {
            self.adjustment = Some(why);
        }
    }

    pub(super) fn apply(&self, resource: &ResourceName, stated: &mut Requirements) {
        if let Some(request) = self.suggested.map(|it| Unit::of(resource).quantity(it)) {
            stated.requests.set(resource, request);
            if stated.limits.get(resource).is_some_and(|it| it < request) {
                stated.limits.set(resource, request);
            }
        }
    }
}
