//! What a container needs, by its measurements alone.

use std::collections::{BTreeMap, HashMap};

use super::running::{ByWorkload, Replicas};
use super::suggestion::{Adjustment, Size, Suggestion};
use crate::analysis::throttling::{AT_LIMIT_PERCENT, THROTTLED_PERCENT};
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::sampled::{CPU_PERCENTILE, ContainerUse, Window};
use crate::model::{Amount, Container, ObjectKey, Pod};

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

#[derive(Default)]
pub(super) struct ContainerSamples<'a> {
    uses: Vec<&'a ContainerUse>,
    oom_killed: bool,
}

type ByContainer<'a> = HashMap<(Workload, String), ContainerSamples<'a>>;

pub(super) fn rule() -> [String; 2] {
    [
        format!(
            "cpu is the busiest pod's {CPU_PERCENTILE}th percentile, memory the highest peak plus {MEMORY_MARGIN_PERCENT}%,"
        ),
        "never less memory after an OOM kill, and nothing with under a day of data".to_owned(),
    ]
}

impl Measurements {
    pub(super) fn by_container(&self, running: &ByWorkload, owners: &Owners) -> ByContainer<'_> {
        let past = Vec::from_iter(
            self.pods
                .iter()
                .map(|it| (&it.metadata, owners.top_level(&PodOwner::of(it)).0)),
        );
        let mut workloads = HashMap::new();
        workloads.extend(
            past.iter()
                .map(|(meta, workload)| ((&meta.namespace, &meta.name), workload)),
        );
        for (workload, own) in running {
            let names = own.iter().flat_map(|(_, alike)| &alike.names);
            workloads.extend(names.map(|name| ((&workload.namespace, name), workload)));
        }
        let name = |pod: &ObjectKey, container: &str| {
            let workload: &Workload = workloads.get(&(&pod.namespace, &pod.name))?;
            Some((workload.clone(), container.to_owned()))
        };
        let mut all = ByContainer::new();
        for (name, used) in self
            .uses
            .iter()
            .filter_map(|it| Some((name(&it.pod, &it.container)?, it)))
        {
            all.entry(name).or_default().uses.push(used);
        }
        for name in self
            .oom_killed
            .iter()
            .filter_map(|(pod, container)| name(pod, container))
        {
            all.entry(name).or_default().oom_killed = true;
        }
        all
    }

    /// An init container that finishes has none, since it is seldom sampled.
    pub(super) fn suggestions(
        &self,
        workload: &Workload,
        replicas: &Replicas,
        samples: &ByContainer,
    ) -> Vec<Suggestion> {
        let mut containers: BTreeMap<&String, Vec<(&Container, usize)>> = BTreeMap::new();
        for (pod, pods) in &replicas.variants {
            for container in pod.sidecars().chain(&pod.spec.containers) {
                containers
                    .entry(&container.name)
                    .or_default()
                    .push((container, *pods));
            }
        }
        let none = ContainerSamples::default();
        let one = |(name, stated): (&String, Vec<_>)| {
            let own = samples
                .get(&(workload.clone(), name.clone()))
                .unwrap_or(&none);
            let oom_killed = own.oom_killed || replicas.oom_killed.contains(name);
            self.suggestion(workload, &stated, own, oom_killed)
        };
        containers.into_iter().map(one).collect()
    }

    fn suggestion(
        &self,
        workload: &Workload,
        stated: &[(&Container, usize)],
        samples: &ContainerSamples,
        oom_killed: bool,
    ) -> Suggestion {
        let data_seconds = samples.data_seconds().min(self.window.0);
        let is_enough = data_seconds >= MIN_DATA_SECONDS && !self.is_partial;
        let size = |resource: &ResourceName, measured: Option<Amount>, margin_percent: Amount| {
            let all = stated.iter().map(|it| &it.0.resources);
            let requests = all
                .clone()
                .map(|it| resource.amount(it.requests.of(resource)))
                .max()
                .unwrap_or(0);
            let limits = all
                .map(|it| resource.amount(it.limits.of(resource)))
                .filter(|it| *it > 0)
                .min();
            let needed = measured
                .filter(|_| is_enough)
                .map(|it| round_up(resource, it * (100 + margin_percent) / 100));
            Size {
                requests,
                measured,
                needed,
                suggested: needed,
                adjustment: None,
                limits,
                autoscaler: None,
            }
        };
        let mut cpu = size(&Cpu, samples.highest(|it| it.cpu_percentile), 0);
        let peak = samples.uses.iter().map(|it| it.memory_peak).max();
        let mut memory = size(&Memory, peak, MEMORY_MARGIN_PERCENT);
        memory.needed = memory
            .needed
            .map(|it| it.max(if oom_killed { memory.requests } else { 0 }));
        memory.suggested = memory.needed;
        let throttled_percent = samples.highest(|it| it.throttled_percent);
        let is_at_limit = (cpu.measured.zip(cpu.limits))
            .is_some_and(|(used, limit)| used * 100 >= limit * AT_LIMIT_PERCENT);
        // A limit that has since been removed held the measured usage back all the same.
        let throttled = throttled_percent >= Some(THROTTLED_PERCENT)
            || is_at_limit && throttled_percent != Some(0);
        if throttled {
            cpu.raise_to(cpu.requests, Adjustment::Throttling);
        }
        Suggestion {
            workload: workload.clone(),
            container: stated[0].0.name.clone(),
            pods: stated.iter().map(|it| it.1).sum(),
            pods_measured: samples.uses.len(),
            data_seconds,
            oom_killed,
            throttled,
            throttled_percent,
            cpu,
            memory,
            qos_change: None,
            unpatched: None,
        }
    }
}

impl ContainerSamples<'_> {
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
    fn highest(&self, figure: fn(&ContainerUse) -> Option<Amount>) -> Option<Amount> {
        let has_long_runs = self
            .uses
            .iter()
            .any(|it| it.seconds >= HOUR && it.cpu_percentile.is_some());
        let uses = self
            .uses
            .iter()
            .filter(|it| it.seconds >= HOUR || !has_long_runs);
        uses.filter_map(|it| figure(it)).max()
    }
}

/// To at least one unit.
pub(super) fn round_up(resource: &ResourceName, amount: Amount) -> Amount {
    let unit = if *resource == Cpu {
        CPU_UNIT
    } else {
        MEMORY_UNIT
    };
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
                throttled_percent: None,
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
