//! What Prometheus adds to the tables: peaks, usage where there is no metrics API, and suggestions.

use std::collections::HashMap;

use super::{Context, usage};
use crate::analysis::nodes::NodeUsage;
use crate::analysis::pods::PodUsage;
use crate::analysis::sizing::Measurements;
use crate::error::Result;
use crate::model::sampled::{Peaks, PodUse, Window};
use crate::model::text::{count, join_some};
use crate::model::units::Unit;
use crate::model::{ContainerMetrics, Kind, Node, ObjectKey, PodMetrics, ResourceList, Resources};
use crate::source::{PodChoice, Prometheus, Source};

const FILLED: &str = "the metrics API gave no usage, so it is from Prometheus.";
const HOSTNAME: &str = "kubernetes.io/hostname";

/// Without a Prometheus it adds nothing. With one, it asks only for what a table needs.
pub struct Sampled<'a> {
    prometheus: Option<Prometheus>,
    source: &'a Source,
    window: Option<Window>,
}

impl<'a> Sampled<'a> {
    pub fn open(context: &Context, source: &'a Source, window: Option<Window>) -> Result<Self> {
        Ok(Self {
            prometheus: context.prometheus(Some(source))?,
            source,
            window,
        })
    }

    pub fn node_usage(
        &self,
        read: Result<NodeUsage>,
        nodes: &[Node],
        notes: &mut Vec<String>,
    ) -> Result<NodeUsage> {
        self.or_latest(read, Kind::NodeMetrics, notes, |prometheus| {
            Ok(by_node(&prometheus.node_usage(None)?, nodes))
        })
    }

    pub fn node_peaks(
        &self,
        nodes: &[Node],
        notes: &mut Vec<String>,
    ) -> Result<Option<Peaks<String, Resources>>> {
        let Some((prometheus, window)) = self.prometheus.as_ref().zip(self.window) else {
            return Ok(None);
        };
        let of = by_node(&prometheus.node_usage(Some(window))?, nodes);
        let missing: Vec<&str> = (nodes.iter().map(Node::name))
            .filter(|name| !of.contains_key(*name))
            .collect();
        if !missing.is_empty() {
            let (nodes, names) = (count(missing.len(), "node"), join_some(&missing, 3));
            notes.push(format!(
                "no cAdvisor series names {nodes} under node, instance or kubernetes_io_hostname: {names}."
            ));
        }
        Ok(Some(Peaks { window, of }))
    }

    pub fn pod_usage(
        &self,
        read: Result<PodUsage>,
        choice: PodChoice,
        notes: &mut Vec<String>,
    ) -> Result<PodUsage> {
        self.or_latest(read, Kind::PodMetrics, notes, |prometheus| {
            let pods = prometheus.pod_usage(choice, None, true)?.into_iter();
            Ok(pods.map(|(key, used)| (key, as_sample(used))).collect())
        })
    }

    /// Like [`Self::pod_usage`], without the containers.
    pub fn pod_totals(
        &self,
        read: Result<HashMap<ObjectKey, Resources>>,
        choice: PodChoice,
        notes: &mut Vec<String>,
    ) -> Result<HashMap<ObjectKey, Resources>> {
        self.or_latest(read, Kind::PodMetrics, notes, |prometheus| {
            let pods = prometheus.pod_usage(choice, None, false)?.into_iter();
            Ok(pods.map(|(key, used)| (key, used.whole)).collect())
        })
    }

    pub fn pod_peaks(
        &self,
        choice: PodChoice,
        with_containers: bool,
    ) -> Result<Option<Peaks<ObjectKey, PodUse>>> {
        let Some((prometheus, window)) = self.prometheus.as_ref().zip(self.window) else {
            return Ok(None);
        };
        let of = prometheus.pod_usage(choice, Some(window), with_containers)?;
        Ok(Some(Peaks { window, of }))
    }

    /// What suggested requests are made from.
    pub fn measurements(&self, namespace: Option<&str>) -> Result<Option<Measurements>> {
        let Some((prometheus, window)) = self.prometheus.as_ref().zip(self.window) else {
            return Ok(None);
        };
        Ok(Some(Measurements {
            window,
            uses: prometheus.container_use(namespace, window)?,
            pods: prometheus.owned_pods(namespace, window.0)?,
            oom_killed: prometheus.oom_killed(namespace, window.0)?,
            is_partial: prometheus.is_partial(),
        }))
    }

    pub fn notes(&self) -> Vec<String> {
        self.prometheus
            .iter()
            .flat_map(Prometheus::take_notes)
            .collect()
    }

    fn or_latest<Key, Used>(
        &self,
        read: Result<HashMap<Key, Used>>,
        kind: Kind,
        notes: &mut Vec<String>,
        latest: impl FnOnce(&Prometheus) -> Result<HashMap<Key, Used>>,
    ) -> Result<HashMap<Key, Used>> {
        match (&self.prometheus, read) {
            (Some(prometheus), Err(_)) => {
                let latest = latest(prometheus)?;
                notes.extend(match (self.window, latest.is_empty()) {
                    (Some(_), _) => None,
                    (None, true) => {
                        Some("Prometheus has no usage from the last five minutes.".to_owned())
                    }
                    (None, false) => Some(FILLED.to_owned()),
                });
                Ok(latest)
            }
            (_, read) => Ok(usage::or_note(read, kind, self.source, notes)),
        }
    }
}

/// Leaves out the names that are no node's.
fn by_node(usage: &HashMap<String, Resources>, nodes: &[Node]) -> NodeUsage {
    let of = |node: &Node| {
        let by_hostname = || usage.get(node.metadata.labels.get(HOSTNAME)?);
        Some((
            node.name().to_owned(),
            usage.get(node.name()).or_else(by_hostname)?.clone(),
        ))
    };
    nodes.iter().filter_map(of).collect()
}

fn as_sample(used: PodUse) -> PodMetrics {
    let container = |(name, used): (String, Resources)| {
        let usage = used
            .iter()
            .map(|it| (it.name.clone(), Unit::of(&it.name).quantity(it.value)));
        ContainerMetrics {
            name,
            usage: usage.collect::<ResourceList>(),
        }
    };
    PodMetrics {
        containers: used.containers.into_iter().map(container).collect(),
        ..PodMetrics::default()
    }
}
