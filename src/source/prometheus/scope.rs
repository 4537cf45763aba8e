//! One exporter's series, under whichever label names this Prometheus has given them.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Series;
use super::client::Prometheus;
use super::grid::{Grid, PromQuery};
use super::promql::{any_of, literal, quoted};
use crate::error::Result;
use crate::model::ObjectKey;

pub const POD_INFO: &str = "kube_pod_info";
/// The labels under which cAdvisor's series can name their node.
pub const NODE_LABELS: [&str; 3] = ["node", "kubernetes_io_hostname", "instance"];
/// Seconds within which a live series has its next sample.
pub const NEXT_SCRAPE: i64 = 120;

/// The names that a series of cAdvisor gives its node, best first.
pub fn node_names(series: &Series) -> impl Iterator<Item = &str> {
    let values = NODE_LABELS.into_iter().map(|label| series.label(label));
    let names = values.map(|it| it.rsplit_once(':').map_or(it, |(host, _)| host));
    names.filter(|it| !it.is_empty())
}

#[derive(Clone, Copy)]
pub enum Exporter {
    KubeState,
    Cadvisor,
    OpenCost,
}

impl Exporter {
    pub fn name(self) -> &'static str {
        match self {
            Self::KubeState => "kube-state-metrics",
            Self::OpenCost => "OpenCost",
            Self::Cadvisor => "the kubelet's cAdvisor, at /metrics/cadvisor",
        }
    }

    /// The metrics whose labels stand for those of the rest. Nearly every Prometheus keeps the first.
    pub fn typical_metrics(self) -> &'static [&'static str] {
        match self {
            Self::KubeState => &[
                POD_INFO,
                "kube_pod_container_info",
                "kube_pod_container_resource_requests",
                "kube_pod_container_resource_requests_cpu_cores",
                "kube_pod_container_status_last_terminated_reason",
                "kube_pod_container_status_terminated_reason",
            ],
            Self::OpenCost => &["node_total_hourly_cost"],
            Self::Cadvisor => &[
                "container_memory_working_set_bytes",
                "container_cpu_usage_seconds_total",
                "container_oom_events_total",
            ],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Namespace,
    Pod,
    Container,
    Node,
    Uid,
}

pub const POD: [Label; 2] = [Label::Namespace, Label::Pod];
pub const CONTAINER: [Label; 3] = [Label::Namespace, Label::Pod, Label::Container];

impl Label {
    /// The label's possible names, best first. A scrape renames a label to `exported_` when the
    /// exporter's own pod has one of that name.
    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Namespace => &["exported_namespace", "namespace"],
            Self::Pod => &["exported_pod", "pod_name", "pod"],
            Self::Container => &["exported_container", "container_name", "container"],
            Self::Node => &["exported_node", "node"],
            Self::Uid => &["exported_uid", "uid"],
        }
    }

    /// The label into which `label_replace` merges the spellings. Overwriting one of them could make
    /// two series alike.
    fn merged(self) -> &'static str {
        match self {
            Self::Namespace => "kres_namespace",
            Self::Pod => "kres_pod",
            Self::Container => "kres_container",
            Self::Node => "kres_node",
            Self::Uid => "kres_uid",
        }
    }
}

/// Label matchers that choose some series of a metric.
#[derive(Clone, Default)]
pub struct Filter {
    /// Each test is an operator and a quoted value.
    tests: BTreeMap<Label, Vec<String>>,
    plain: Vec<String>,
}

impl Filter {
    pub fn namespace(namespace: Option<&str>) -> Self {
        namespace.map_or_else(Self::default, |it| Self::default().is(Label::Namespace, it))
    }

    /// These pods, and perhaps others.
    pub fn pods<'a>(keys: impl Iterator<Item = &'a ObjectKey>) -> Self {
        Self::default().matches(Label::Pod, &any_of(keys.map(|key| key.name.as_str())))
    }

    pub fn is(self, label: Label, value: &str) -> Self {
        self.test(label, "=", value)
    }

    pub fn matches(self, label: Label, pattern: &str) -> Self {
        self.test(label, "=~", pattern)
    }

    /// Leaves out cAdvisor's series for a whole pod and for its pause container.
    pub fn containers(self) -> Self {
        self.test(Label::Container, "!~", "|POD")
    }

    /// Leaves out cAdvisor's series for the node and its services, to which a scrape can add a
    /// namespace.
    pub fn pods_and_containers(self) -> Self {
        self.test(Label::Container, "!=", "POD")
            .test(Label::Pod, "!=", "")
    }

    /// A filter for each label under which cAdvisor's series can name this node.
    pub fn on_node(&self, node: &str) -> [Self; 3] {
        let pattern = quoted(&format!("{}(:[0-9]+)?", literal(node)));
        NODE_LABELS.map(|label| self.and(&format!("{label}=~{pattern}")))
    }

    /// Adds a matcher on a label that has one spelling.
    pub fn and(&self, matcher: &str) -> Self {
        let mut filter = self.clone();
        filter.plain.push(matcher.to_owned());
        filter
    }

    fn test(mut self, label: Label, operator: &str, value: &str) -> Self {
        let test = format!("{operator}{}", quoted(value));
        self.tests.entry(label).or_default().push(test);
        self
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerKey {
    pub pod: ObjectKey,
    /// The pod's UID, or empty where the series has none.
    pub uid: String,
    pub name: String,
}

/// One exporter's series in a range of time.
#[derive(Clone)]
pub struct MetricScope<'a> {
    pub prometheus: &'a Prometheus,
    pub grid: Grid,
    pub exporter: Exporter,
    labels: BTreeSet<String>,
}

impl<'p> MetricScope<'p> {
    pub fn new(
        prometheus: &'p Prometheus,
        exporter: Exporter,
        grid: Grid,
        labels: BTreeSet<String>,
    ) -> Self {
        Self {
            prometheus,
            grid,
            exporter,
            labels,
        }
    }

    /// The same series, at other steps.
    pub fn with_grid(&self, grid: Grid) -> Self {
        Self {
            grid,
            ..self.clone()
        }
    }

    /// False only if no series has this label.
    pub fn may_have(&self, label: &str) -> bool {
        self.labels.contains(label)
    }

    /// `function(metric{filter}[seconds])`, whose labels [`Self::by`] and [`Self::get`] can name.
    pub fn over(&self, function: &str, metric: &str, filter: &Filter, seconds: i64) -> String {
        self.over_range(function, metric, filter, &format!("[{seconds}s]"))
    }

    /// `over` a range that ends `offset` seconds earlier.
    pub fn earlier(
        &self,
        function: &str,
        metric: &str,
        filter: &Filter,
        seconds: i64,
        offset: i64,
    ) -> String {
        self.over_range(
            function,
            metric,
            filter,
            &format!("[{seconds}s] offset {offset}s"),
        )
    }

    fn over_range(&self, function: &str, metric: &str, filter: &Filter, range: &str) -> String {
        let terms: Vec<String> = (self.selectors(filter).iter())
            .map(|matchers| format!("{function}({metric}{{{}}}{range})", matchers.join(",")))
            .collect();
        let mut promql = match terms.as_slice() {
            [only] => only.clone(),
            _ => format!("({})", terms.join(" or ")),
        };
        let labels = CONTAINER.into_iter().chain([Label::Node, Label::Uid]);
        for label in labels.filter(|it| self.spellings(*it).len() > 1) {
            for spelling in self.spellings(label).into_iter().rev() {
                let to = label.merged();
                promql = format!(r#"label_replace({promql},"{to}","$1","{spelling}","(.+)")"#);
            }
        }
        promql
    }

    /// `over` one step of the grid.
    pub fn per_step(&self, function: &str, metric: &str, filter: &Filter) -> String {
        self.over(function, metric, filter, self.grid.step)
    }

    /// The last value in the grid of each group of series, by these labels.
    pub fn latest(&self, metric: &str, filter: &Filter, by: &str) -> PromQuery {
        let values = self.over("last_over_time", metric, filter, self.grid.length());
        self.grid.at_end(format!("max by ({by}) ({values})"))
    }

    /// The containers for which the metric was above zero at some time in the grid.
    pub fn ever_positive(&self, metric: &str, filter: &Filter) -> Result<Vec<ContainerKey>> {
        let grid = self.grid;
        let highest = self.over("max_over_time", metric, filter, grid.length() + grid.step);
        let promql = format!("max by ({}) ({highest} > 0)", self.by(&CONTAINER));
        let found = self.prometheus.query(grid.at_end(promql))?;
        Ok(found.iter().map(|it| self.container(it)).collect())
    }

    /// One list of matchers for each way in which the filter's labels can be spelled.
    fn selectors(&self, filter: &Filter) -> Vec<Vec<String>> {
        let own = self.prometheus.selector.0.iter().map(ToString::to_string);
        let mut selectors = vec![filter.plain.iter().cloned().chain(own).collect::<Vec<_>>()];
        for (label, tests) in &filter.tests {
            let spellings = self.spellings(*label);
            let mut longer = Vec::new();
            for (at, spelling) in spellings.iter().enumerate() {
                let unset = spellings[..at].iter().map(|it| format!(r#"{it}="""#));
                let tests = tests.iter().map(|test| format!("{spelling}{test}"));
                let added: Vec<String> = unset.chain(tests).collect();
                longer.extend(selectors.iter().map(|it| [&it[..], &added[..]].concat()));
            }
            selectors = longer;
        }
        selectors
    }

    /// The label's spellings that this Prometheus has, or else the plainest.
    fn spellings(&self, label: Label) -> Vec<&'static str> {
        let all = label.spellings().iter().copied();
        let used: Vec<_> = all.clone().filter(|it| self.labels.contains(*it)).collect();
        match used[..] {
            [] => Vec::from_iter(all.last()),
            _ => used,
        }
    }

    fn name(&self, label: Label) -> &'static str {
        match self.spellings(label)[..] {
            [only] => only,
            _ => label.merged(),
        }
    }

    /// The labels as a list for `by` or `on`.
    pub fn by(&self, labels: &[Label]) -> String {
        Vec::from_iter(labels.iter().map(|label| self.name(*label))).join(",")
    }

    pub fn get<'a>(&self, series: &'a Series, label: Label) -> &'a str {
        series.label(self.name(label))
    }

    pub fn container(&self, series: &Series) -> ContainerKey {
        ContainerKey {
            pod: self.key(series),
            uid: self.get(series, Label::Uid).to_owned(),
            name: self.get(series, Label::Container).to_owned(),
        }
    }

    pub fn key(&self, series: &Series) -> ObjectKey {
        ObjectKey {
            namespace: self.get(series, Label::Namespace).to_owned(),
            name: self.get(series, Label::Pod).to_owned(),
        }
    }
}
