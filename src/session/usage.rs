//! Usage, from the metrics API or else from Prometheus. It is the one input that a table can do without.

use std::collections::HashMap;

use super::objects::node_key;
use super::opened::Reader;
use crate::analysis::outside_pods::{BusyNodes, NodeUsage, Samples};
use crate::analysis::pods::PodUsage;
use crate::analysis::sizing::Measurements;
use crate::error::{Error, ErrorKind, Result, WAIT_LONGER};
use crate::model::money::Prices;
use crate::model::sampled::{Peaks, PodUse, Window};
use crate::model::text::{count, join_some};
use crate::model::units::Unit;
use crate::model::{
    Action, ContainerMetrics, Kind, Message, Node, NodeMetrics, ObjectKey, Pod, PodMetrics,
    PodSample, ResourceList, Resources,
};
use crate::source::{PendingRead, PodChoice, Prometheus, Query};

impl Reader<'_> {
    /// Of one node, or of all.
    pub fn node_usage(self, only: Option<&str>) -> PendingRead<NodeUsage> {
        let query = only.map_or_else(Query::all, |node| Query::only([node_key(node)]));
        self.fold(query, NodeUsage::default(), |usage, sample: NodeMetrics| {
            usage
                .by_name
                .insert(sample.metadata.name, sample.usage.rounded());
        })
    }

    pub fn pod_usage(self, query: Query) -> PendingRead<PodUsage> {
        self.fold(query, PodUsage::new(), |usage, sample: PodMetrics| {
            usage.insert(sample.metadata.key(), sample.into());
        })
    }

    /// Like [`Self::pod_usage`], without the containers.
    pub fn pod_totals(self, query: Query) -> PendingRead<Samples> {
        self.fold(query, Samples::new(), |samples, sample: PodMetrics| {
            samples.insert(sample.metadata.key(), PodSample::from(sample).usage());
        })
    }

    /// Adds their usage to some nodes' pods. A table never fails for want of it.
    pub fn busy_nodes(self, pods: HashMap<String, Vec<Pod>>) -> BusyNodes {
        if pods.is_empty() {
            return BusyNodes::default();
        }
        let keys = pods.values().flatten().map(|pod| pod.metadata.key());
        let samples = self.pod_totals(Query::only(keys)).wait_briefly();
        let samples = self.unnoted(Kind::PodMetrics, samples).unwrap_or_default();
        BusyNodes { pods, samples }
    }

    /// Notes why the usage columns are empty, and how to fill them.
    pub fn note_no_usage(self, kind: Kind, error: &Error) {
        let (objects, is_live) = (kind.plural(), self.session.settings.is_live());
        let is_saved = !is_live && !self.session.settings.is_sample();
        let (cause, next_step): (String, Message) = match error.kind {
            ErrorKind::NotFound if is_saved => {
                let scope = if kind.is_namespaced() { " -A" } else { "" };
                let add = format!(
                    "add the output of kubectl top {objects}{scope} with --from to fill them."
                );
                (format!("no saved usage of {objects}"), add.into())
            }
            ErrorKind::NotFound => (
                "no metrics API".into(),
                "install metrics-server to fill them.".into(),
            ),
            ErrorKind::Forbidden => (
                "the metrics API is forbidden to this account".into(),
                format!(
                    "ask for get and list on {objects}.{} to fill them.",
                    kind.group()
                )
                .into(),
            ),
            _ if is_saved => (
                format!("the saved usage is damaged ({error})"),
                "save it again to fill them.".into(),
            ),
            _ => {
                let logs = Action::kubectl(&["-n", "kube-system", "logs", "deploy/metrics-server"]);
                (
                    format!("the metrics API failed ({error})"),
                    Message::offer("check it with:", logs),
                )
            }
        };
        let patience = error.is_timeout.then(|| WAIT_LONGER.into());
        let notes = [
            format!("{cause}, usage columns are empty.").into(),
            next_step,
        ];
        self.account()
            .missed(kind, error, notes.into_iter().chain(patience));
    }
}

/// Fills in from Prometheus what the metrics API did not give, and reads the peaks that only it has.
pub struct UsageSources<'a> {
    reader: Reader<'a>,
    prometheus: Option<Prometheus>,
    peak: Option<Window>,
}

impl<'a> UsageSources<'a> {
    pub fn open(reader: Reader<'a>, peak: Option<Window>) -> Result<Self> {
        let prometheus = reader.session.prometheus(Some(reader))?;
        Ok(Self {
            reader,
            prometheus,
            peak,
        })
    }

    pub fn node_usage(&self, read: Result<NodeUsage>) -> Result<NodeUsage> {
        if read.as_ref().is_ok_and(|it| it.by_name.is_empty()) {
            (self.reader.account())
                .note("the metrics API has no samples yet, usage columns are empty.");
        }
        let takes_hostnames = read.is_err();
        let read = read.map(|usage| usage.by_name);
        let by_name = self.or_latest(read, Kind::NodeMetrics, |it| it.node_usage(None))?;
        Ok(NodeUsage {
            by_name,
            takes_hostnames,
        })
    }

    /// Whether the usage of nodes that was read leaves out all that runs outside pods.
    pub fn sees_only_pods(&self) -> bool {
        (self.prometheus.as_ref()).is_some_and(|it| it.lacks_root_cgroup.get().is_some())
    }

    pub fn pod_usage(&self, read: Result<PodUsage>, choice: PodChoice) -> Result<PodUsage> {
        self.or_latest(read, Kind::PodMetrics, |prometheus| {
            let pods = prometheus.pod_usage(choice, None, true)?.into_iter();
            Ok(pods.map(|(key, used)| (key, as_sample(used))).collect())
        })
    }

    pub fn pod_totals(&self, read: Result<Samples>, choice: PodChoice) -> Result<Samples> {
        self.or_latest(read, Kind::PodMetrics, |prometheus| {
            let pods = prometheus.pod_usage(choice, None, false)?.into_iter();
            Ok(pods.map(|(key, used)| (key, used.whole)).collect())
        })
    }

    pub fn node_peaks(&self, nodes: &[Node]) -> Result<Option<Peaks<String, Resources>>> {
        self.over_window(|prometheus, window| {
            let peaks = NodeUsage { by_name: prometheus.node_usage(Some(window))?, takes_hostnames: true };
            let of_node = |node: &Node| Some((node.name().to_owned(), peaks.of(node)?.clone()));
            let missing = nodes.iter().filter(|node| peaks.of(node).is_none());
            let missing: Vec<&str> = missing.map(Node::name).collect();
            if !missing.is_empty() {
                let (nodes, names) = (count(missing.len(), "node"), join_some(&missing, 3));
                self.reader.account().note(format!(
                    "no cAdvisor series names {nodes} under node, instance or kubernetes_io_hostname: {names}."
                ));
            }
            let of = nodes.iter().filter_map(of_node).collect();
            Ok(Peaks { window, of })
        })
    }

    pub fn pod_peaks(
        &self,
        choice: PodChoice,
        with_containers: bool,
    ) -> Result<Option<Peaks<ObjectKey, PodUse>>> {
        self.over_window(|prometheus, window| {
            let of = prometheus.pod_usage(choice, Some(window), with_containers)?;
            Ok(Peaks { window, of })
        })
    }

    pub fn node_prices(&self) -> Result<Option<Prices>> {
        self.prometheus
            .as_ref()
            .map_or(Ok(None), Prometheus::node_prices)
    }

    /// What suggested requests are made from.
    pub(super) fn measurements(&self, namespace: Option<&str>) -> Result<Option<Measurements>> {
        self.over_window(|prometheus, window| {
            Ok(Measurements {
                window,
                uses: prometheus.container_use(namespace, window)?,
                pods: prometheus.owned_pods(namespace, window.0)?,
                oom_killed: prometheus.oom_killed(namespace, window.0)?,
                is_partial: prometheus.is_partial(),
            })
        })
    }

    fn over_window<T>(
        &self,
        read: impl FnOnce(&Prometheus, Window) -> Result<T>,
    ) -> Result<Option<T>> {
        let asked = self.prometheus.as_ref().zip(self.peak);
        asked.map(|(it, window)| read(it, window)).transpose()
    }

    fn or_latest<Key, Used>(
        &self,
        read: Result<HashMap<Key, Used>>,
        kind: Kind,
        latest: impl FnOnce(&Prometheus) -> Result<HashMap<Key, Used>>,
    ) -> Result<HashMap<Key, Used>> {
        match (read, &self.prometheus) {
            (Ok(samples), _) => Ok(samples),
            (Err(error), None) => {
                self.reader.note_no_usage(kind, &error);
                Ok(HashMap::new())
            }
            (Err(_), Some(prometheus)) => {
                let latest = latest(prometheus)?;
                let note = match latest.is_empty() {
                    true => "Prometheus has no usage from the last five minutes.",
                    false => "the metrics API gave no usage, so it is from Prometheus.",
                };
                self.reader
                    .account()
                    .notes(self.peak.is_none().then_some(note));
                Ok(latest)
            }
        }
    }
}

/// What Prometheus warned of reaches the report however the question ends its reads.
impl Drop for UsageSources<'_> {
    fn drop(&mut self) {
        let warnings = self.prometheus.iter().flat_map(Prometheus::take_notes);
        self.reader.account().notes(warnings);
    }
}

fn as_sample(used: PodUse) -> PodSample {
    let container = |(name, used): (String, Resources)| {
        let usage = used
            .iter()
            .map(|it| (it.name.clone(), Unit::of(&it.name).quantity(it.value)));
        ContainerMetrics {
            name,
            usage: usage.collect::<ResourceList>(),
        }
    };
    PodSample {
        containers: used.containers.into_iter().map(container).collect(),
    }
}
