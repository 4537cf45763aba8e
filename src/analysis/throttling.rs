//! Containers that their cpu limit holds back.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::HashMap;

use super::explanation::{Cause, Evidence, Explanation};
use super::finding::{Finding, FindingKind};
use super::pods::PodUsage;
use crate::model::ResourceName::Cpu;
use crate::model::cadvisor::{CfsCounters, Periods};
use crate::model::requests::{self, RequestPart, Role};
use crate::model::units::{Share, amount};
use crate::model::{Amount, ObjectKey, Phase, Pod, PodSample};

/// The share of throttled periods at which kubernetes-mixin's `CPUThrottlingHigh` fires.
pub const THROTTLED_PERCENT: Amount = 25;
/// Ten seconds of work. Nearly every container is throttled while it starts.
const MIN_PERIODS: u64 = 100;
pub const AT_LIMIT_PERCENT: Amount = 90;
/// The counters never forget, so they say nothing about a container that uses less than this now.
const IDLE_PERCENT: Amount = 10;
/// A kubelet's page is megabytes long, so only this many are read.
const MAX_NODES: usize = 3;

#[derive(Clone, Debug)]
pub struct Throttled {
    pub pod: ObjectKey,
    /// `None` where the limit is the whole pod's.
    container: Option<String>,
    limit: Amount,
    used: Option<Amount>,
    /// `None` where throttling is only inferred from usage at the limit.
    periods: Option<Periods>,
}

/// A running container, or a whole pod, that has a cpu limit.
struct Limited<'a> {
    container: Option<&'a str>,
    /// The container's ID, or the pod's UID.
    id: &'a str,
    limit: Amount,
    used: Option<Amount>,
}

/// Whether the pod runs under some cpu limit.
pub fn is_limited(pod: &Pod) -> bool {
    !limited(pod, None).is_empty()
}

/// The nodes whose counters are worth reading, starting with the container closest to its limit.
pub fn nodes_to_ask(pods: impl IntoIterator<Item: Borrow<Pod>>, usage: &PodUsage) -> Vec<String> {
    let mut closest: HashMap<String, Option<Share>> = HashMap::new();
    for pod in pods {
        let pod: &Pod = pod.borrow();
        let sample = usage.get(&pod.metadata.key());
        // Every pod of a lost node is like this, and its kubelet would only be waited for.
        let is_silent = sample.is_none() && pod.condition("Ready").is_some_and(|it| !it.is_true());
        let Some(node) = pod.node().filter(|_| !is_silent) else {
            continue;
        };
        for part in limited(pod, sample).iter().filter(|it| !it.is_idle()) {
            let share = closest.entry(node.to_owned()).or_default();
            *share = part.share().max(*share);
        }
    }
    let mut nodes = Vec::from_iter(closest);
    nodes.sort_by_cached_key(|(name, share)| (Reverse(*share), name.clone()));
    Vec::from_iter(nodes.into_iter().map(|(name, _)| name).take(MAX_NODES))
}

pub fn of_pod(pod: &Pod, usage: &PodUsage, counters: &CfsCounters) -> Vec<Throttled> {
    let key = pod.metadata.key();
    let judge = |part: Limited| {
        let counted = counters.of(&key, part.container, part.id);
        let is_often = |it: &Periods| {
            it.total >= MIN_PERIODS && share(*it).is_some_and(|it| it.reaches(THROTTLED_PERCENT))
        };
        let periods = counted.filter(is_often).filter(|_| !part.is_idle());
        // A long life dilutes the counters, so they overrule usage only by counting none.
        let is_likely = part.share().is_some_and(|it| it.reaches(AT_LIMIT_PERCENT))
            && counted.is_none_or(|it| it.throttled > 0);
        (periods.is_some() || is_likely).then(|| Throttled {
            pod: key.clone(),
            container: part.container.map(str::to_owned),
            limit: part.limit,
            used: part.used,
            periods,
        })
    };
    let parts = limited(pod, usage.get(&key));
    parts.into_iter().filter_map(judge).collect()
}

fn limited<'a>(pod: &'a Pod, sample: Option<&PodSample>) -> Vec<Limited<'a>> {
    if pod.phase() != Phase::Running {
        return Vec::new();
    }
    let of_pod = sample.and_then(|it| it.usage().get(&Cpu));
    let is_alone = pod.spec.containers.len() + pod.sidecars().count() == 1;
    let of_part = |part: RequestPart<'a>| {
        let limit = Some(Cpu.amount(part.limits.of(&Cpu))).filter(|it| *it > 0)?;
        let (id, used) = match part.name {
            None => (pod.metadata.uid.as_str(), of_pod),
            Some(name) => {
                let status = pod.container_statuses().find(|it| it.name == name);
                if part.role == Role::Init || status.is_some_and(|it| it.state.running.is_none()) {
                    return None;
                }
                let id = status.and_then(|it| it.container_id.rsplit('/').next());
                let mut samples = sample.iter().flat_map(|it| &it.containers);
                let own = samples.find(|it| it.name == name);
                let own = own.and_then(|it| Some(Cpu.amount(it.usage.get(&Cpu)?)));
                (id.unwrap_or_default(), own.or(of_pod.filter(|_| is_alone)))
            }
        };
        Some(Limited {
            container: part.name,
            id,
            limit,
            used,
        })
    };
    requests::parts(pod)
        .into_iter()
        .filter_map(of_part)
        .collect()
}

impl Limited<'_> {
    fn share(&self) -> Option<Share> {
        Share::new(self.used?, self.limit)
    }

    fn is_idle(&self) -> bool {
        self.share().is_some_and(|it| !it.reaches(IDLE_PERCENT))
    }
}

fn share(periods: Periods) -> Option<Share> {
    Share::new(periods.throttled.into(), periods.total.into())
}

impl Throttled {
    /// The summary is a clause to follow the pod's name, such as `is throttled at ...`.
    pub fn explanation(&self) -> Explanation {
        let limit = amount(&Cpu, self.limit);
        let counted = self.periods.map(|Periods { total, throttled }| {
            let message = format!("throttled in {throttled} of {total} CFS periods");
            Evidence::new(None, "kubelet cAdvisor", message)
        });
        let sampled = self.used.map(|used| {
            let message = format!("uses {} cpu of a {limit} limit", amount(&Cpu, used));
            Evidence::new(None, "metrics API", message)
        });
        let whose =
            (self.container.as_ref()).map_or("the pod".into(), |it| format!("container {it}"));
        Explanation::new(Cause::Throttled, self.clause())
            .shown_by(counted.into_iter().chain(sampled))
            .advise(format!(
                "if it is too slow, raise or remove the {limit} cpu limit of {whose}"
            ))
    }

    pub fn finding(&self) -> Finding {
        let line = format!("{} {}", self.pod.name, self.clause());
        Finding::new(FindingKind::CpuThrottled, &self.pod, line).about(&Cpu)
    }

    fn clause(&self) -> String {
        let limit = amount(&Cpu, self.limit);
        let limit = match &self.container {
            Some(container) => format!("the {limit} cpu limit of container {container}"),
            None => format!("its {limit} cpu limit"),
        };
        match self.periods.and_then(share).map(Share::percent) {
            Some(percent) => {
                format!("is throttled at {limit}, in {percent}% of CFS periods since it started")
            }
            None => {
                let used = amount(&Cpu, self.used.unwrap_or_default());
                format!("is likely throttled at {limit}, inferred from its use of {used}")
            }
        }
    }
}
