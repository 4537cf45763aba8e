//! The usage of nodes at each step of a stretch of time.

use std::collections::{HashMap, HashSet};

use super::Prometheus;
use super::grid::Grid;
use super::scope::{
    CONTAINER, Exporter, Filter, MetricScope, NEXT_SCRAPE, NODE_LABELS, node_names,
};
use super::usage::{CPU, MAX_INSTANTS, MEMORY, ONLY_PODS, ROOT_CGROUP, UsageQuery, amount};
use crate::error::Result;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::sampled::Window;
use crate::model::{Resources, UsageSample};

impl Prometheus {
    /// One node's usage at each step: its root cgroup's, or else the sum of its containers.
    pub(super) fn usage_samples(&self, node: &str, grid: Grid) -> Result<Vec<UsageSample>> {
        let scope = self.scope(Exporter::Cadvisor, grid)?;
        let mut samples = node_samples(&scope, node, NodeCgroups::Root)?;
        if samples.is_empty() {
            samples = node_samples(&scope, node, NodeCgroups::Containers)?;
            if !samples.is_empty() {
                self.note(ONLY_PODS.to_owned());
            }
        }
        let has = |resource| samples.iter().any(|it| it.usage.get(resource).is_some());
        if !has(&Cpu) || !has(&Memory) {
            let missing = scope.missing(&[CPU, MEMORY])?;
            scope.note_missing(&missing, "the node's usage is not known");
            if missing.is_empty() && samples.is_empty() {
                self.note(format!(
                    "no cAdvisor series names {node} under node, instance or kubernetes_io_hostname, so its usage is not known."
                ));
            }
        }
        Ok(samples)
    }

    /// Every node's usage at a few steps. A timeline can do without it, so a failure is a note.
    pub(super) fn cluster_samples(&self, nodes: HashSet<&str>, grid: Grid) -> Vec<UsageSample> {
        let read = || -> Result<_> {
            let scope = self.scope(Exporter::Cadvisor, grid)?;
            let scope = scope.with_grid(grid.with_points(UsageSample::points_for(nodes.len())));
            let mut samples = samples_by_node(&scope, &nodes, NodeCgroups::Root)?;
            if samples.is_empty() {
                samples = samples_by_node(&scope, &nodes, NodeCgroups::Containers)?;
                if !samples.is_empty() {
                    self.note(ONLY_PODS.to_owned());
                }
            }
            Ok(samples)
        };
        read().unwrap_or_else(|error| {
            self.note(format!("the nodes' usage is not known: {error}"));
            Vec::new()
        })
    }
}

#[derive(Clone, Copy)]
enum NodeCgroups {
    Root,
    Containers,
}

impl NodeCgroups {
    /// Their series, and the labels that tell one from another on a node.
    fn choice(self, scope: &MetricScope) -> (Filter, String) {
        match self {
            Self::Root => (Filter::default().and(ROOT_CGROUP), "id".to_owned()),
            Self::Containers => (Filter::default().containers(), scope.by(&CONTAINER)),
        }
    }
}

/// The usage of these cgroups together in each step. That of memory is the step's highest.
fn node_samples(scope: &MetricScope, node: &str, cgroups: NodeCgroups) -> Result<Vec<UsageSample>> {
    let (filter, by) = cgroups.choice(scope);
    let (grid, instants) = (scope.grid, scope.grid.with_points(MAX_INSTANTS));
    let of_node = filter.on_node(node).map(|filter| UsageQuery {
        scope,
        filter,
        by: by.clone(),
        grid,
        instants,
        window: Some(Window(grid.length())),
    });
    let sum = |term: &dyn Fn(&UsageQuery) -> String| {
        format!("sum({})", of_node.each_ref().map(term).join(" or "))
    };
    let (memory, delay) = match cgroups {
        NodeCgroups::Root => (sum(&|it| it.each(&Memory)), 0),
        NodeCgroups::Containers => {
            let delay = grid.whole_steps(NEXT_SCRAPE);
            let (held, step, fine) = (sum(&|it| it.held(delay)), grid.step, instants.step);
            (format!("max_over_time({held}[{step}s:{fine}s])"), delay)
        }
    };
    let mut samples: HashMap<i64, Resources> = HashMap::new();
    let answers = scope.prometheus.query_all([
        grid.each_step(sum(&|it| it.each(&Cpu))),
        grid.later(delay).each_step(memory),
    ])?;
    for (answer, (resource, delay)) in answers.iter().zip([(Cpu, 0), (Memory, delay)]) {
        for &(second, value) in answer.iter().flat_map(|series| &series.points) {
            let used = samples.entry(second.saturating_sub(delay)).or_default();
            used.set(&resource, amount(&resource, value));
        }
    }
    // The newest instant may have no later sample yet, and its cpu alone would hide the step before.
    samples.retain(|&second, used| second < grid.end || used.get(&Memory).is_some());
    let sample = |(second, usage)| UsageSample {
        node: node.to_owned(),
        time: grid.time(second),
        usage,
    };
    Ok(samples.into_iter().map(sample).collect())
}

fn samples_by_node(
    scope: &MetricScope,
    nodes: &HashSet<&str>,
    cgroups: NodeCgroups,
) -> Result<Vec<UsageSample>> {
    let (labels, grid, (filter, by)) = (NODE_LABELS.join(","), scope.grid, cgroups.choice(scope));
    let query = UsageQuery::new(scope, filter, &format!("{labels},{by}"), None)?;
    let sum = |resource| grid.each_step(format!("sum by ({labels}) ({})", query.each(resource)));
    let answers = scope.prometheus.query_all([sum(&Cpu), sum(&Memory)])?;
    let mut samples: HashMap<(&str, i64), Resources> = HashMap::new();
    for (answer, resource) in answers.iter().zip([Cpu, Memory]) {
        for series in answer {
            let Some(node) = node_names(series).find(|it| nodes.contains(it)) else {
                continue;
            };
            for &(second, value) in &series.points {
                let used = samples.entry((node, second)).or_default();
                used.set(&resource, used.of(&resource).max(amount(&resource, value)));
            }
        }
    }
    let sample = |((node, second), usage): ((&str, _), _)| UsageSample {
        node: node.to_owned(),
        time: grid.time(second),
        usage,
    };
    Ok(samples.into_iter().map(sample).collect())
}
