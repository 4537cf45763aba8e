//! What nodes, pods and containers used, from cAdvisor.

use std::collections::HashMap;

use super::Prometheus;
use super::answer::Series;
use super::grid::{Grid, PromQuery};
use super::scope::{
    CONTAINER, Exporter, Filter, Label, MetricScope, NEXT_SCRAPE, NODE_LABELS, POD, node_names,
};
use crate::error::Result;
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::sampled::{CPU_PERCENTILE, ContainerUse, PodUse, Window};
use crate::model::{Amount, ObjectKey, Resources};

pub(super) const CPU: &str = "container_cpu_usage_seconds_total";
pub(super) const MEMORY: &str = "container_memory_working_set_bytes";
const CFS_PERIODS: [&str; 2] = [
    "container_cpu_cfs_throttled_periods_total",
    "container_cpu_cfs_periods_total",
];
pub(super) const ROOT_CGROUP: &str = r#"id="/""#;
/// kube-prometheus-stack drops every series that has no pod.
pub(super) const ONLY_PODS: &str = r#"Prometheus keeps no cAdvisor series with id="/", so a node's usage is only that of its pods."#;
/// The seconds over which the latest usage is read: long enough for the two scrapes that a rate
/// needs.
const RECENT: i64 = 300;
/// A week in steps of five minutes.
const MAX_STEPS: i64 = 2016;
/// The instants at which a node's containers are added up. VictoriaMetrics allows 30,000.
pub(super) const MAX_INSTANTS: i64 = 25_000;
/// Prometheus refuses a query that holds 50 million samples, and one stage's result feeds the next.
const MAX_SAMPLES: i64 = 12_000_000;

#[derive(Clone, Copy)]
pub enum PodChoice<'a> {
    Namespace(Option<&'a str>),
    These(&'a [ObjectKey]),
}

impl PodChoice<'_> {
    fn filter(self) -> Filter {
        match self {
            Self::Namespace(namespace) => Filter::namespace(namespace),
            Self::These(keys) => Filter::pods(keys.iter()),
        }
    }
}

/// The usage of one choice of cgroups at each step.
pub(super) struct UsageQuery<'a> {
    pub scope: &'a MetricScope<'a>,
    pub filter: Filter,
    /// The labels that tell one cgroup from another.
    pub by: String,
    pub grid: Grid,
    /// Finer steps, for a sum of memory that has to be of one instant.
    pub instants: Grid,
    /// `None` asks for the latest usage.
    pub window: Option<Window>,
}

impl<'a> UsageQuery<'a> {
    /// Takes fewer steps where there are so many series that Prometheus would refuse.
    pub(super) fn new(
        scope: &'a MetricScope,
        filter: Filter,
        by: &str,
        window: Option<Window>,
    ) -> Result<Self> {
        let (prometheus, mut grid, by) = (scope.prometheus, scope.grid, by.to_owned());
        let mut instants = grid;
        if let Some(window) = window {
            let recent = scope.over("count_over_time", MEMORY, &filter, RECENT);
            let count = || format!("count({recent})");
            let [count, at_start] =
                prometheus.query_all([grid.at_now(count()), grid.at_start(RECENT, count())])?;
            if at_start.is_empty() {
                prometheus.note(format!("the samples do not reach back the whole {window}."));
            }
            let series = count.first().and_then(Series::value).unwrap_or(1.0) as i64;
            let points = MAX_SAMPLES / series.max(1);
            [grid, instants] = [MAX_STEPS, MAX_INSTANTS]
                .map(|most| Grid::back(window.0, prometheus.now, most.min(points)));
            if grid.step > RECENT {
                let average = format!("an average over {} minutes", grid.step / 60);
                prometheus.note(format!("over so much data, cpu is {average}."));
            }
        }
        Ok(Self {
            scope,
            filter,
            by,
            grid,
            instants,
            window,
        })
    }

    /// `max` counts a cgroup once, however many scrapes report it. `>= 0` drops NaN.
    pub(super) fn each(&self, resource: &ResourceName) -> String {
        let (scope, step) = (self.scope, self.grid.step);
        let series = match (resource, self.window) {
            (Cpu, _) => {
                let rates = scope.over("rate", CPU, &self.filter, step.max(RECENT));
                format!("sum without (cpu) ({rates})")
            }
            (_, Some(_)) => scope.over("max_over_time", MEMORY, &self.filter, step),
            (_, None) => scope.over("last_over_time", MEMORY, &self.filter, RECENT),
        };
        format!("max by ({}) ({series} >= 0)", self.by)
    }

    /// The share of CFS periods in which each cgroup was throttled. The periods pass only while it
    /// runs, so at least one a second is counted, or a single burst would be all of them.
    fn throttled(&self) -> String {
        let [throttled, all] = CFS_PERIODS.map(|metric| {
            let rates = self
                .scope
                .over("rate", metric, &self.filter, self.grid.step.max(RECENT));
            format!("max by ({}) ({rates} >= 0)", self.by)
        });
        format!("{throttled} / clamp_min({all}, 1)")
    }

    /// Each cgroup's memory `delay` seconds ago. It needs a sample on both sides of that instant,
    /// since cAdvisor's series linger after their container has ended.
    pub(super) fn held(&self, delay: i64) -> String {
        let before = (self.scope).earlier("last_over_time", MEMORY, &self.filter, RECENT, delay);
        let after = (self.scope).over("last_over_time", MEMORY, &self.filter, delay);
        format!("max by ({}) ({before} >= 0 and {after})", self.by)
    }

    fn peak_or_latest(&self, grid: Grid, promql: String) -> PromQuery {
        match self.window {
            Some(_) => grid.at_end(grid.across("max_over_time", &promql)),
            None => grid.at_now(promql),
        }
    }

    /// The peak or the latest usage, of each cgroup or of their sums by these labels.
    fn read(&self, sum_by: Option<&str>) -> Result<Vec<(Series, ResourceName, Amount)>> {
        self.measure([Cpu, Memory].map(|resource| {
            let each = self.each(&resource);
            let promql = sum_by.map_or(each.clone(), |by| format!("sum by ({by}) ({each})"));
            self.peak_or_latest(self.grid, promql)
        }))
    }

    /// Like `read`, but containers that ran one after another do not add up. Their cpu never does,
    /// since it is an average over the same time.
    fn read_at_once(&self, by: &str) -> Result<Vec<(Series, ResourceName, Amount)>> {
        let sum = |each| format!("sum by ({by}) ({each})");
        self.measure([
            self.peak_or_latest(self.grid, sum(self.each(&Cpu))),
            self.peak_or_latest(
                self.instants.later(NEXT_SCRAPE),
                sum(self.held(NEXT_SCRAPE)),
            ),
        ])
    }

    fn measure(&self, queries: [PromQuery; 2]) -> Result<Vec<(Series, ResourceName, Amount)>> {
        let [cpu, memory] = self.scope.prometheus.query_all(queries)?;
        let all =
            (cpu.into_iter().map(|it| (it, Cpu))).chain(memory.into_iter().map(|it| (it, Memory)));
        let measured = all.filter_map(|(series, resource)| {
            let amount = amount(&resource, series.value()?);
            Some((series, resource, amount))
        });
        Ok(measured.collect())
    }
}

pub(super) fn amount(resource: &ResourceName, value: f64) -> Amount {
    let scale = if *resource == Cpu { 1000.0 } else { 1.0 };
    Amount::from((value * scale).round() as i64)
}

impl Prometheus {
    /// Keyed by every name that a node's series give it. With no window, the latest usage.
    pub fn node_usage(&self, window: Option<Window>) -> Result<HashMap<String, Resources>> {
        let scope = self.cadvisor(window)?;
        let nodes = NODE_LABELS.join(",");
        let whole = Filter::default().and(ROOT_CGROUP);
        let mut found = UsageQuery::new(&scope, whole, &nodes, window)?.read(None)?;
        if found.is_empty() {
            let by = format!("{nodes},{}", scope.by(&CONTAINER));
            let containers = Filter::default().containers();
            found = UsageQuery::new(&scope, containers, &by, window)?.read_at_once(&nodes)?;
            if !found.is_empty() {
                self.lacks_root_cgroup.get_or_init(|| ());
                self.note(ONLY_PODS.to_owned());
            }
        }
        let mut usage: HashMap<String, Resources> = HashMap::new();
        for (series, resource, amount) in found {
            for name in node_names(&series) {
                let used = usage.entry(name.to_owned()).or_default();
                used.set(&resource, used.of(&resource).max(amount));
            }
        }
        Ok(usage)
    }

    /// A pod's peak is the highest sum of its containers, which is not the sum of their peaks.
    pub fn pod_usage(
        &self,
        choice: PodChoice,
        window: Option<Window>,
        with_containers: bool,
    ) -> Result<HashMap<ObjectKey, PodUse>> {
        let scope = self.cadvisor(window)?;
        let filter = choice.filter().containers();
        let query = UsageQuery::new(&scope, filter, &scope.by(&CONTAINER), window)?;
        let mut usage: HashMap<ObjectKey, PodUse> = HashMap::new();
        for (series, resource, amount) in query.read(Some(&scope.by(&POD)))? {
            let pod = usage.entry(scope.key(&series)).or_default();
            pod.whole.set(&resource, amount);
        }
        if with_containers {
            for (series, resource, amount) in query.read(None)? {
                let pod = usage.entry(scope.key(&series)).or_default();
                let name = scope.get(&series, Label::Container).to_owned();
                let used = pod.containers.entry(name).or_default();
                used.set(&resource, amount);
            }
        }
        Ok(usage)
    }

    /// The usage of every container that ran in the window, whether or not its pod is still there.
    pub fn container_use(
        &self,
        namespace: Option<&str>,
        window: Window,
    ) -> Result<Vec<ContainerUse>> {
        let scope = self.cadvisor(Some(window))?;
        let filter = Filter::namespace(namespace).containers();
        let query = UsageQuery::new(&scope, filter, &scope.by(&CONTAINER), Some(window))?;
        let (grid, cpu, memory) = (query.grid, query.each(&Cpu), query.each(&Memory));
        let (quantile, length, step) = (CPU_PERCENTILE as f64 / 100.0, grid.length(), grid.step);
        let percentile = |of| {
            grid.at_end(format!(
                "quantile_over_time({quantile}, ({of})[{length}s:{step}s])"
            ))
        };
        let [peaks, percentiles, steps, firsts, throttled] = self.query_all([
            grid.at_end(grid.across("max_over_time", &memory)),
            percentile(cpu.clone()),
            grid.at_end(grid.across("count_over_time", &cpu)),
            grid.first(&memory),
            percentile(query.throttled()),
        ])?;
        if throttled.is_empty() {
            scope.note_missing(
                &scope.missing(&CFS_PERIODS[..1])?,
                "throttling is only inferred from usage at the limit",
            );
        }
        let name = |series: &Series| scope.container(series);
        let [percentiles, steps, firsts, throttled] =
            [percentiles, steps, firsts, throttled].map(|answer| {
                let values = answer.iter().filter_map(|it| Some((name(it), it.value()?)));
                values.collect::<HashMap<_, _>>()
            });
        let used = peaks.iter().filter_map(|series| {
            let name = name(series);
            let value = |values: &HashMap<_, f64>| values.get(&name).copied();
            Some(ContainerUse {
                memory_peak: amount(&Memory, series.value()?),
                cpu_percentile: value(&percentiles).map(|it| amount(&Cpu, it)),
                throttled_percent: value(&throttled)
                    .map(|it| Amount::from((it * 100.0).round() as i64)),
                seconds: (value(&steps).unwrap_or(0.0) as i64).saturating_mul(step),
                age_seconds: grid.end.saturating_sub(value(&firsts)? as i64),
                pod: name.pod,
                container: name.name,
            })
        });
        Ok(used.collect())
    }

    fn cadvisor(&self, window: Option<Window>) -> Result<MetricScope<'_>> {
        let seconds = window.map_or(RECENT, |window| window.0);
        let scope = self.scope(Exporter::Cadvisor, Grid::back(seconds, self.now, MAX_STEPS))?;
        let missing = scope.missing(&[CPU, MEMORY])?;
        if missing == [CPU, MEMORY] {
            scope.require(&missing)?;
        }
        scope.note_missing(&missing, "that column is empty");
        Ok(scope)
    }
}
