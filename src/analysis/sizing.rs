//! What each container of a workload should request, by what it and its predecessors used.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::model::ResourceName::{Cpu, Memory};
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::sampled::{CPU_PERCENTILE, ContainerUse, Window};
use crate::model::{Amount, ContainerRun, ObjectKey, Pod, Resources};

const MEMORY_MARGIN_PERCENT: Amount = 15;
const MEMORY_UNIT: Amount = 1 << 20;
const CPU_UNIT: Amount = 10;
const HOUR: i64 = 3600;
/// Less than a day can miss the busy hours. An hour is allowed for the edges of a one-day window.
const MIN_DATA_SECONDS: i64 = 23 * HOUR;

/// What was measured over a window.
pub struct Measurements {
    pub window: Window,
    pub uses: Vec<ContainerUse>,
    /// The pods that ran in the window, each with its owner.
    pub pods: Vec<Pod>,
    /// The pod and the name of each container that was OOM-killed.
    pub oom_killed: Vec<(ObjectKey, String)>,
    /// Prometheus warned that data may be missing, and the missing part could hold the peak.
    pub is_partial: bool,
}

/// The requests and limits of one container that runs now.
#[derive(Clone)]
pub struct ContainerRequests {
    pod_owner: PodOwner,
    pod: ObjectKey,
    container: String,
    requests: Resources,
    limits: Resources,
    was_oom_killed: bool,
}

impl ContainerRequests {
    /// An init container that finishes holds nothing that a smaller request would free.
    pub fn all_in(pod: &Pod) -> impl Iterator<Item = Self> {
        let sidecars = pod.sidecars();
        let running = sidecars
            .chain(&pod.spec.containers)
            .filter(|_| pod.node().is_some());
        running.map(|container| Self {
            pod_owner: PodOwner::of(pod),
            pod: pod.metadata.key(),
            container: container.name.clone(),
            requests: container.resources.requests.rounded(),
            limits: container.resources.limits.rounded(),
            was_oom_killed: ContainerRun::all_in(pod)
                .any(|run| run.container == container.name && run.oom_kill().is_some()),
        })
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Sizing {
    pub suggestions: Vec<Suggestion>,
    pub suggestion_rule: [String; 2],
    /// Over every workload, by the requests that would fall.
    pub freed: Totals,
    /// By the requests that would rise.
    pub added: Totals,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Totals {
    pub cpu: Amount,
    pub memory: Amount,
}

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
    pub cpu: Size,
    pub memory: Size,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Size {
    /// Of one container. Where pods differ, as in a rollout, the largest.
    pub requests: Amount,
    /// The percentile for cpu, and the peak for memory.
    pub measured: Option<Amount>,
    pub suggested: Option<Amount>,
    /// Where pods differ, the smallest.
    pub limits: Option<Amount>,
}

/// The suggestions for all of a workload's containers, over the pods that run now.
pub struct WorkloadSize {
    /// `None` unless every container has a suggestion.
    pub cpu: Option<Amount>,
    pub memory: Option<Amount>,
    /// The shortest time for which one of its containers was measured.
    pub data_seconds: Option<i64>,
    pub oom_killed: bool,
}

impl Size {
    /// The limit, if the suggestion is above it. The API server refuses such a request.
    pub fn limit_passed(self) -> Option<Amount> {
        self.limits.filter(|limit| self.suggested > Some(*limit))
    }
}

#[derive(Default)]
struct ContainerSamples<'a> {
    running: Vec<&'a ContainerRequests>,
    uses: Vec<&'a ContainerUse>,
    oom_killed: bool,
}

pub fn recommend(
    running: &[ContainerRequests],
    measured: &Measurements,
    owners: &Owners,
) -> Sizing {
    let past = measured
        .pods
        .iter()
        .map(|pod| (pod.metadata.key(), PodOwner::of(pod)));
    let present = running
        .iter()
        .map(|current| (current.pod.clone(), current.pod_owner.clone()));
    let workloads: HashMap<ObjectKey, Workload> = (past.chain(present))
        .map(|(pod, pod_owner)| (pod, owners.top_level(&pod_owner).0))
        .collect();
    let name = |pod: &ObjectKey, container: &str| Some((workloads.get(pod)?, container.to_owned()));
    let killed: HashSet<_> = (measured.oom_killed.iter())
        .filter_map(|(pod, container)| name(pod, container))
        .collect();
    let mut samples: BTreeMap<(&Workload, String), ContainerSamples> = BTreeMap::new();
    for (current, name) in running
        .iter()
        .filter_map(|it| Some((it, name(&it.pod, &it.container)?)))
    {
        let was_killed = current.was_oom_killed || killed.contains(&name);
        let found = samples.entry(name).or_default();
        found.oom_killed |= was_killed;
        found.running.push(current);
    }
    for used in &measured.uses {
        if let Some(found) = name(&used.pod, &used.container).and_then(|it| samples.get_mut(&it)) {
            found.uses.push(used);
        }
    }
    let mut sizing = Sizing {
        suggestions: Vec::new(),
        suggestion_rule: [
            format!(
                "cpu is the busiest pod's {CPU_PERCENTILE}th percentile, memory the highest peak plus {MEMORY_MARGIN_PERCENT}%,"
            ),
            "never less memory after an OOM kill, and nothing with under a day of data".to_owned(),
        ],
        freed: Totals::default(),
        added: Totals::default(),
    };
    for ((workload, container), found) in samples {
        let suggestion = found.suggestion(workload.clone(), container, measured);
        for current in &found.running {
            sizing.count(current, &suggestion);
        }
        sizing.suggestions.push(suggestion);
    }
    sizing
}

impl Sizing {
    /// By the workload's label. A workload's suggestions lie together.
    pub fn by_workload(&self) -> HashMap<String, WorkloadSize> {
        let size = |all: &[Suggestion]| {
            let total = |size: fn(&Suggestion) -> Size| {
                all.iter()
                    .map(|it| Some(size(it).suggested? * it.pods as Amount))
                    .sum()
            };
            let size = WorkloadSize {
                cpu: total(|it| it.cpu),
                memory: total(|it| it.memory),
                data_seconds: all.iter().map(|it| it.data_seconds).min(),
                oom_killed: all.iter().any(|it| it.oom_killed),
            };
            (all[0].workload.to_string(), size)
        };
        let workloads = self
            .suggestions
            .chunk_by(|one, other| one.workload == other.workload);
        workloads.map(size).collect()
    }

    fn count(&mut self, current: &ContainerRequests, suggestion: &Suggestion) {
        let fall = |resource, size: Size| {
            size.suggested
                .map_or(0, |it| current.requests.of(resource) - it)
        };
        let (cpu, memory) = (fall(&Cpu, suggestion.cpu), fall(&Memory, suggestion.memory));
        for (totals, sign) in [(&mut self.freed, 1), (&mut self.added, -1)] {
            totals.cpu += (sign * cpu).max(0);
            totals.memory += (sign * memory).max(0);
        }
    }
}

impl ContainerSamples<'_> {
    fn suggestion(
        &self,
        workload: Workload,
        container: String,
        measured: &Measurements,
    ) -> Suggestion {
        let data_seconds = self.data_seconds().min(measured.window.0);
        let is_enough = data_seconds >= MIN_DATA_SECONDS && !measured.is_partial;
        let requests = |resource| {
            self.running
                .iter()
                .map(|it| it.requests.of(resource))
                .max()
                .unwrap_or(0)
        };
        let limits = |resource| {
            let stated = self.running.iter().filter_map(|it| it.limits.get(resource));
            stated.filter(|limit| *limit > 0).min()
        };
        let (cpu, memory) = (self.cpu(), self.uses.iter().map(|it| it.memory_peak).max());
        let floor = if self.oom_killed {
            requests(&Memory)
        } else {
            0
        };
        let with_margin = |peak| round_up(peak * (100 + MEMORY_MARGIN_PERCENT) / 100, MEMORY_UNIT);
        Suggestion {
            workload,
            container,
            pods: self.running.len(),
            pods_measured: self.uses.len(),
            data_seconds,
            oom_killed: self.oom_killed,
            cpu: Size {
                requests: requests(&Cpu),
                limits: limits(&Cpu),
                measured: cpu,
                suggested: cpu.filter(|_| is_enough).map(|cpu| round_up(cpu, CPU_UNIT)),
            },
            memory: Size {
                requests: requests(&Memory),
                limits: limits(&Memory),
                measured: memory,
                suggested: memory
                    .filter(|_| is_enough)
                    .map(|peak| with_margin(peak).max(floor)),
            },
        }
    }

    /// The time in which some pod was measured. A hundred pods for an hour are an hour.
    fn data_seconds(&self) -> i64 {
        let mut spans: Vec<(i64, i64)> = (self.uses.iter())
            .map(|it| (-it.age_seconds, it.seconds.saturating_sub(it.age_seconds)))
            .collect();
        spans.sort_unstable();
        let add = |(total, reached): (i64, i64), (from, to): (i64, i64)| {
            (
                total.saturating_add(to.saturating_sub(from.max(reached)).max(0)),
                reached.max(to),
            )
        };
        spans.into_iter().fold((0, i64::MIN), add).0
    }

    /// Prefers pods that ran for an hour, since a shorter run shows only the cpu of a start.
    fn cpu(&self) -> Option<Amount> {
        let highest = |least: i64| {
            let uses = self.uses.iter().filter(|it| it.seconds >= least);
            uses.filter_map(|it| it.cpu_percentile).max()
        };
        highest(HOUR).or_else(|| highest(0))
    }
}

/// To at least one unit.
fn round_up(amount: Amount, unit: Amount) -> Amount {
    (amount.max(1) + unit - 1) / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_side_by_side_add_no_time() {
        let hours = |spans: &[(i64, i64)]| {
            let used = |&(age, length): &(i64, i64)| ContainerUse {
                pod: Pod::default().metadata.key(),
                container: String::new(),
                memory_peak: 1,
                cpu_percentile: None,
                seconds: length * HOUR,
                age_seconds: age * HOUR,
            };
            let uses: Vec<_> = spans.iter().map(used).collect();
            let found = ContainerSamples {
                uses: uses.iter().collect(),
                ..ContainerSamples::default()
            };
            found.data_seconds() / HOUR
        };
        assert_eq!(hours(&[(2, 2); 50]), 2);
        assert_eq!(hours(&[(40, 10), (35, 10), (5, 5)]), 20);
        assert_eq!(hours(&[]), 0);
    }
}
