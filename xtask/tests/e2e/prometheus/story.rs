//! One day of a small cluster, written into one Prometheus in three styles of labels.
//! Times are minutes before [`NOW`].

use std::sync::LazyLock;

use anyhow::Result;
use jiff::Timestamp;
use xtask::prometheus::{Backfill, Prometheus};

use super::{deployed, misleading};

pub const MI: i64 = 1 << 20;
/// The values of the `cluster` label. `bare` has `kube_pod_info` and nothing else.
pub const STYLES: [&str; 3] = ["tidy", "old", "doubled"];
/// Nothing was scraped between these.
pub const OUTAGE: (i64, i64) = (300, 270);
pub const START: i64 = 1560;
/// Samples run on into the future, so that they are still recent when a slow test asks.
pub const STILL: i64 = -30;

pub static NOW: LazyLock<i64> = LazyLock::new(|| Timestamp::now().as_second() / 60 * 60);
pub static PROMETHEUS: LazyLock<Prometheus> = LazyLock::new(|| {
    (write().and_then(Backfill::into_prometheus)).expect("Prometheus should start")
});
pub static VICTORIA_METRICS: LazyLock<Prometheus> = LazyLock::new(|| {
    (write().and_then(Backfill::into_victoria_metrics)).expect("VictoriaMetrics should start")
});

pub fn second(minutes_ago: i64) -> i64 {
    *NOW - minutes_ago * 60 - 20
}

#[derive(Clone, Copy)]
pub struct Pod {
    pub namespace: &'static str,
    pub name: &'static str,
    pub node: &'static str,
    owner: (&'static str, &'static str),
    number: u8,
    pub life: (i64, i64),
}

pub const fn pod(
    number: u8,
    (namespace, name, node): (&'static str, &'static str, &'static str),
    owner: (&'static str, &'static str),
    life: (i64, i64),
) -> Pod {
    Pod {
        namespace,
        name,
        node,
        owner,
        number,
        life,
    }
}

pub const NOBODY: (&str, &str) = ("<none>", "<none>");
pub const OLD_WEB: Pod = pod(
    1,
    ("shop", "web-5d9f8c7b6-bcdfg", "worker-1"),
    ("ReplicaSet", "web-5d9f8c7b6"),
    (START, 600),
);
pub const WEB: Pod = pod(
    2,
    ("shop", "web-7c4b9d8f5-hjklm", "worker-2"),
    ("ReplicaSet", "web-7c4b9d8f5"),
    (601, STILL),
);
pub const JAVA: Pod = pod(
    3,
    ("billing", "java-0", "worker-1"),
    ("StatefulSet", "java"),
    (START, STILL),
);
pub const VANISHED: Pod = pod(4, ("batch", "vanished", "worker-1"), NOBODY, (400, 285));
pub const EVICTED: Pod = pod(5, ("batch", "evicted", "worker-1"), NOBODY, (180, 90));
pub const REPORT: Pod = pod(
    6,
    ("batch", "report-x2x4z", "worker-1"),
    ("Job", "report"),
    (80, 60),
);
pub const CACHE: Pod = pod(
    7,
    ("shop", "cache-0", "worker-2"),
    ("StatefulSet", "cache"),
    (120, STILL),
);
const UNPLACED: Pod = pod(8, ("batch", "unplaced", ""), NOBODY, (200, STILL));

impl Pod {
    pub fn uid(&self) -> String {
        format!("{0:08}-0000-4000-8000-{0:012}", self.number)
    }

    pub fn container_id(&self, restarts: u8) -> String {
        format!("{}{restarts}", self.number).repeat(32)
    }
}

pub struct Writer<'a> {
    backfill: &'a mut Backfill,
    style: &'static str,
}

impl<'a> Writer<'a> {
    pub fn tidy(backfill: &'a mut Backfill) -> Self {
        Self {
            backfill,
            style: "tidy",
        }
    }

    /// A sample each minute. `doubled` has two replicas of each exporter, ten seconds apart.
    pub fn scrape(
        &mut self,
        metric: &str,
        labels: &str,
        (from, to): (i64, i64),
        value: &dyn Fn(i64) -> f64,
    ) -> Result<()> {
        for replica in 0..if self.style == "doubled" { 2 } else { 1 } {
            let mut labels = format!(r#"cluster="{}",job="job-{replica}",{labels}"#, self.style);
            if self.style == "doubled" && metric.starts_with("kube_") {
                for label in ["namespace", "pod", "container", "node"] {
                    labels = labels.replace(&format!(",{label}="), &format!(",exported_{label}="));
                }
                labels += &format!(
                    r#",namespace="monitoring",pod="exporter-{replica}",container="main",node="worker-1",instance="10.0.0.{replica}:8080""#
                );
            }
            let minutes = (to..=from)
                .rev()
                .filter(|ago| *ago >= OUTAGE.0 || *ago <= OUTAGE.1);
            self.backfill.add(
                metric,
                &labels,
                minutes.map(|ago| (second(ago) + 10 * replica, value(ago))),
            )?;
        }
        Ok(())
    }

    pub fn state(
        &mut self,
        pod: Pod,
        metric: &str,
        labels: &str,
        life: (i64, i64),
        value: f64,
    ) -> Result<()> {
        let (namespace, name, uid) = (pod.namespace, pod.name, pod.uid());
        let labels = format!(r#"namespace="{namespace}",pod="{name}",uid="{uid}",{labels}"#);
        self.scrape(
            &format!("kube_pod_{metric}"),
            labels.trim_end_matches(','),
            life,
            &|_| value,
        )
    }

    fn node_label(&self, node: &str) -> String {
        match self.style {
            "old" => format!(r#"instance="{node}:10250""#),
            "doubled" => format!(r#"kubernetes_io_hostname="{node}",instance="10.1.0.1:10250""#),
            _ => format!(r#"node="{node}""#),
        }
    }

    pub fn cgroup(&self, pod: Pod, container: &str) -> String {
        let suffix = if self.style == "old" { "_name" } else { "" };
        let (namespace, name, node) = (pod.namespace, pod.name, self.node_label(pod.node));
        format!(
            r#"{node},namespace="{namespace}",pod{suffix}="{name}",container{suffix}="{container}",id="/kubepods/{name}/{container}""#
        )
    }

    /// `mebibytes` and `cores` give the usage at each minute. The cpu counter starts again once.
    pub fn usage(
        &mut self,
        labels: &str,
        life: (i64, i64),
        mebibytes: &dyn Fn(i64) -> i64,
        cores: &dyn Fn(i64) -> f64,
    ) -> Result<()> {
        let memory = |ago| {
            if ago == 700 {
                f64::NAN
            } else {
                (mebibytes(ago) * MI) as f64
            }
        };
        self.scrape("container_memory_working_set_bytes", labels, life, &memory)?;
        let seconds = |ago: i64| {
            (ago..if ago < 100 { 100 } else { life.0 })
                .map(|at| 60.0 * cores(at))
                .sum::<f64>()
        };
        let cpus: &[&str] = if self.style == "old" {
            &["cpu00", "cpu01"]
        } else {
            &["total"]
        };
        for cpu in cpus {
            let labels = format!(r#"{labels},cpu="{cpu}""#);
            self.scrape("container_cpu_usage_seconds_total", &labels, life, &|ago| {
                seconds(ago) / cpus.len() as f64
            })?;
        }
        Ok(())
    }

    /// Its container `app` asks for 500m and 1Gi, and is limited to 1Gi.
    pub fn pod(&mut self, pod: Pod) -> Result<()> {
        let (node, (kind, owner), life) = (pod.node, pod.owner, pod.life);
        let info = format!(r#"node="{node}",created_by_kind="{kind}",created_by_name="{owner}""#);
        self.state(pod, "info", &info, life, 1.0)?;
        if self.style == "bare" {
            return Ok(());
        }
        self.state(pod, "start_time", "", life, second(life.0) as f64)?;
        for (what, resource, unit, amount) in [
            ("requests", "cpu", "cores", 0.5),
            ("requests", "memory", "bytes", (1024 * MI) as f64),
            ("limits", "memory", "bytes", (1024 * MI) as f64),
        ] {
            let (metric, labels) = match self.style {
                "old" => (
                    format!("container_resource_{what}_{resource}_{unit}"),
                    String::new(),
                ),
                _ => (
                    format!("container_resource_{what}"),
                    format!(r#"resource="{resource}""#),
                ),
            };
            self.state(
                pod,
                &metric,
                &format!(r#"container="app",{labels}"#),
                life,
                amount,
            )?;
        }
        Ok(())
    }

    fn run(&mut self, pod: Pod, restarts: u8, life: (i64, i64)) -> Result<()> {
        let id = format!(
            r#"container="app",container_id="containerd://{}""#,
            pod.container_id(restarts)
        );
        self.state(pod, "container_info", &id, life, 1.0)?;
        self.state(
            pod,
            "container_status_restarts_total",
            r#"container="app""#,
            life,
            restarts.into(),
        )
    }

    fn ends(&mut self) -> Result<()> {
        const OOM: &str = r#"container="app",reason="OOMKilled""#;
        // Killed at 200 and kept in a back-off, killed at 100, and at 50 it only crashed.
        for (restarts, life) in (0..).zip([(START, 197), (196, 101), (100, 51), (50, STILL)]) {
            self.run(JAVA, restarts, life)?;
        }
        for (life, waiting) in [((START, 201), 0.0), ((200, 197), 1.0), ((196, STILL), 0.0)] {
            self.state(
                JAVA,
                "container_status_waiting",
                r#"container="app""#,
                life,
                waiting,
            )?;
        }
        let last = "container_status_last_terminated_reason";
        self.state(JAVA, last, OOM, (200, 51), 1.0)?;
        self.state(
            JAVA,
            last,
            r#"container="app",reason="Error""#,
            (50, STILL),
            1.0,
        )?;
        let events = |ago| if ago <= 100 { 3.0 } else { 0.0 };
        self.scrape(
            "container_oom_events_total",
            &self.cgroup(JAVA, "app"),
            JAVA.life,
            &events,
        )?;
        let events = |ago| f64::from(ago <= 30);
        self.scrape(
            "container_oom_events_total",
            &self.cgroup(WEB, "app"),
            WEB.life,
            &events,
        )?;
        let hits = |ago: i64| {
            [(30, 2.0), (40, 5.0)]
                .iter()
                .find(|it| ago <= it.0)
                .map_or(0.0, |it| it.1)
        };
        self.scrape(
            "container_memory_failcnt",
            &self.cgroup(CACHE, "app"),
            CACHE.life,
            &hits,
        )?;

        // The first was there when scraping began. The second reached its limit in its first minute.
        for (pod, hits) in [(JAVA, 9.0), (REPORT, 4.0)] {
            let cgroup = self.cgroup(pod, "app");
            self.scrape("container_memory_failcnt", &cgroup, pod.life, &|_| hits)?;
        }

        self.run(REPORT, 0, REPORT.life)?;
        self.state(
            REPORT,
            "container_status_terminated_reason",
            OOM,
            (70, 60),
            1.0,
        )?;
        self.state(REPORT, "status_phase", r#"phase="Failed""#, (70, 60), 1.0)?;
        self.state(EVICTED, "status_phase", r#"phase="Failed""#, (120, 90), 1.0)?;
        self.state(
            EVICTED,
            "status_reason",
            r#"reason="Evicted""#,
            (120, 90),
            1.0,
        )?;
        self.state(
            EVICTED,
            "status_reason",
            r#"reason="NodeLost""#,
            EVICTED.life,
            0.0,
        )?;
        self.state(
            OLD_WEB,
            "deletion_timestamp",
            "",
            (600, 600),
            (second(600) + 30) as f64,
        )
    }

    fn usages(&mut self) -> Result<()> {
        let spike = |at: i64, high: i64, low: i64| move |ago| if ago == at { high } else { low };
        let busy = |ago: i64| if (480..=500).contains(&ago) { 3.0 } else { 1.0 };
        for (node, high) in [("worker-1", 16_000), ("worker-2", 5000)] {
            let root = format!(r#"{},id="/""#, self.node_label(node));
            self.usage(&root, JAVA.life, &spike(500, high, 4096), &busy)?;
        }
        for (pod, container, at, high, low) in [
            (OLD_WEB, "app", 900, 400, 200),
            (WEB, "app", 0, 200, 200),
            (JAVA, "app", 500, 800, 500),
            (JAVA, "log", 400, 150, 50),
            (JAVA, "", 0, 550, 550),
            (JAVA, "POD", 0, 1, 1),
            (CACHE, "app", 0, 64, 64),
        ] {
            self.usage(
                &self.cgroup(pod, container),
                pod.life,
                &spike(at, high, low),
                &|_| 0.1,
            )?;
        }
        Ok(())
    }
}

fn write() -> Result<Backfill> {
    let mut backfill = Backfill::new()?;
    for style in STYLES.into_iter().chain(["bare"]) {
        let mut writer = Writer {
            backfill: &mut backfill,
            style,
        };
        for pod in [OLD_WEB, WEB, JAVA, VANISHED, EVICTED, REPORT, CACHE] {
            writer.pod(pod)?;
        }
        writer.state(UNPLACED, "info", "", UNPLACED.life, 1.0)?;
        if style != "bare" {
            writer.ends()?;
            writer.usages()?;
        }
    }
    deployed::write(&mut Writer {
        backfill: &mut backfill,
        style: deployed::CLUSTER,
    })?;
    misleading::write(&mut Writer {
        backfill: &mut backfill,
        style: misleading::CLUSTER,
    })?;
    Ok(backfill)
}
