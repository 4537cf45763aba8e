//! Every answer equals what the story put in, from each server and under each style of labels.

mod changes;
mod deployed;
mod managed;
mod many_pods;
mod misleading;
mod peaks;
mod story;
mod suggestions;

use std::fmt;
use std::process::Command;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use xtask::lab::manual;
use xtask::lab::objects::{With, container, node, running_pod};
use xtask::run::Run;
use xtask::sandbox::Sandbox;

use self::story::{
    CACHE, EVICTED, JAVA, MI, OLD_WEB, OUTAGE, PROMETHEUS, Pod, REPORT, STYLES, VANISHED,
    VICTORIA_METRICS, WEB, second,
};

use crate::support::Via;

#[derive(Clone, Copy, Debug)]
enum Server {
    Prometheus,
    VictoriaMetrics,
    /// Prometheus, behind the limits of Google's and Azure's services.
    Managed,
}

/// A server, and the value of the `cluster` label that chooses one story in it.
#[derive(Clone, Copy)]
struct Setup(Server, &'static str);

const TIDY: Setup = Setup(Server::Prometheus, "tidy");

impl Server {
    const ALL: [Self; 3] = [Self::Prometheus, Self::VictoriaMetrics, Self::Managed];

    fn url(self) -> &'static str {
        match self {
            Self::Prometheus => &PROMETHEUS.url,
            Self::VictoriaMetrics => &VICTORIA_METRICS.url,
            Self::Managed => &managed::URL,
        }
    }
}

impl Setup {
    /// Prometheus with each style, and the other servers with one or two.
    fn all() -> impl Iterator<Item = Self> {
        let others = [
            Self(Server::VictoriaMetrics, "tidy"),
            Self(Server::VictoriaMetrics, "doubled"),
            Self(Server::Managed, "tidy"),
        ];
        let styles = STYLES.map(|style| Self(Server::Prometheus, style));
        styles.into_iter().chain(others)
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}, {}", self.0, self.1)
    }
}

/// `arguments` is split at spaces.
fn kres(sandbox: &Sandbox, Setup(server, cluster): Setup, arguments: &str) -> Command {
    let mut command = sandbox.kres(&Vec::from_iter(arguments.split(' ')));
    command.env("KRES_PROMETHEUS", server.url());
    command.arg(format!(r#"--prometheus-selector=cluster="{cluster}""#));
    command
}

/// The answer of each server, with that server's name.
fn ask_each(
    sandbox: &Sandbox,
    cluster: &'static str,
    arguments: &str,
) -> Result<Vec<(Setup, Value)>> {
    let arguments = format!("{arguments} -o json");
    let answer = |setup| Ok((setup, kres(sandbox, setup, &arguments).json()?));
    let setups = Server::ALL.map(|server| Setup(server, cluster));
    setups.into_iter().map(answer).collect()
}

fn has_note(report: &Value, words: &str) -> bool {
    report["notes"].to_string().contains(words)
}

/// A sandbox whose `now.json` has the nodes and the pods that are still there.
fn with_present() -> Result<Sandbox> {
    let present = |pod: Pod, kind: &str, owner: &str, containers: &[Value]| {
        running_pod(pod.namespace, pod.name, pod.node, containers).with(json!({"metadata": {
            "uid": pod.uid(),
            "labels": {"pod-template-hash": "7c4b9d8f5"},
            "ownerReferences": [{"kind": kind, "name": owner, "controller": true}],
        }}))
    };
    let app = || container("app", "500m", "1Gi");
    let limit = json!({"resources": {"limits": {"cpu": "60m"}}});
    let items = [
        node("worker-1", "4", "16Gi"),
        node("worker-2", "4", "16Gi"),
        present(
            JAVA,
            "StatefulSet",
            "java",
            &[app(), container("log", "50m", "300Mi").with(limit)],
        ),
        present(CACHE, "StatefulSet", "cache", &[app()]),
        present(WEB, "ReplicaSet", "web-7c4b9d8f5", &[app()]),
    ];
    let sandbox = Sandbox::new()?;
    sandbox.write(
        "now.json",
        json!({"kind": "List", "apiVersion": "v1", "items": items}).to_string(),
    )?;
    Ok(sandbox)
}

/// The nearest minute of the story, for a time that is right to within a step.
fn minutes_ago(time: &Value) -> Value {
    let time = time.as_str().and_then(|it| it.parse::<Timestamp>().ok());
    json!(time.map(|time| (second(0) - time.as_second() + 30).div_euclid(60)))
}

fn rows(list: &Value, row: impl Fn(&Value) -> Value) -> Value {
    list.as_array().into_iter().flatten().map(row).collect()
}

#[test]
fn a_nodes_history_needs_no_cluster() -> Result<()> {
    let sandbox = Sandbox::new()?;
    for setup in Setup::all() {
        // A week at one-minute steps is just under the limit on points.
        let report = kres(&sandbox, setup, "history worker-1 --since 7d -o json").json()?;
        let stay = |it: &Value| {
            json!([
                it["uid"],
                minutes_ago(&it["from"]),
                minutes_ago(&it["to"]),
                it["toUncertain"],
                it["cause"]
            ])
        };
        let expected = json!([
            [OLD_WEB.uid(), 1560, 600, false, "rollout"],
            [JAVA.uid(), 1560, null, false, null],
            [VANISHED.uid(), 400, OUTAGE.1, true, "unknown"],
            [EVICTED.uid(), 180, 120, false, "evicted"],
            [REPORT.uid(), 80, 70, false, "oom-killed"],
        ]);
        assert_eq!(rows(&report["stays"], stay), expected, "{setup}");
        let gap = |it: &Value| json!([minutes_ago(&it["from"]), minutes_ago(&it["to"])]);
        assert_eq!(rows(&report["gaps"], gap), json!([OUTAGE]), "{setup}");
        assert_eq!(report["resolutionSeconds"], 60, "{setup}");

        let at = format!("history worker-1 --at {} -o json", second(150));
        let then = kres(&sandbox, setup, &at).json()?;
        let stay = |it: &Value| json!([it["pod"], minutes_ago(&it["to"])]);
        assert_eq!(
            rows(&then["stays"], stay),
            json!([[JAVA.name, null], [EVICTED.name, 120]]),
            "{setup}"
        );
        assert_eq!(
            then["at"]["requests"],
            json!({"cpu": 1000, "memory": 2048 * MI}),
            "{setup}"
        );
        let usage = &then["at"]["usage"];
        assert_eq!(
            json!([usage["cpu"], usage["memory"]]),
            json!([1000, 4096 * MI]),
            "{setup}"
        );
    }
    kres(&sandbox, TIDY, "history worker-1 --since 90d").succeeds()?;
    let smuggled = kres(&sandbox, TIDY, r#"oom -o json -n x"}or{pod=~".+"#).json()?;
    assert_eq!(smuggled["kills"], json!([]));
    for server in Server::ALL {
        let unknown = kres(&sandbox, Setup(server, "tidy"), "history worker.1")
            .run()?
            .exits(1)?;
        assert!(
            unknown.stderr.contains("Nodes are worker-1 and worker-2"),
            "{unknown}"
        );
    }
    Ok(())
}

#[test]
fn each_kill_is_one_row_and_a_limit_hit_is_none() -> Result<()> {
    let sandbox = Sandbox::new()?;
    for setup in Setup::all() {
        let report = kres(&sandbox, setup, "oom -o json").json()?;
        let kill = |it: &Value| {
            json!([
                minutes_ago(&it["time"]),
                it["podUid"],
                it["container"],
                it["containerId"],
                it["seenIn"]
            ])
        };
        let expected = json!([
            [
                200,
                JAVA.uid(),
                "app",
                JAVA.container_id(0),
                ["kube-state-metrics"]
            ],
            [
                100,
                JAVA.uid(),
                "app",
                JAVA.container_id(1),
                ["kube-state-metrics", "cadvisor"]
            ],
            [
                70,
                REPORT.uid(),
                "app",
                REPORT.container_id(0),
                ["kube-state-metrics"]
            ],
            [30, WEB.uid(), "app", null, ["cadvisor"]],
        ]);
        assert_eq!(rows(&report["kills"], kill), expected, "{setup}");
        assert_eq!(
            report["kills"][0]["containerLimitBytes"],
            1024 * MI,
            "{setup}"
        );
        let hits = rows(&report["limitHits"], |it| json!([it["pod"], it["times"]]));
        assert_eq!(hits, json!([[CACHE.name, 7], [REPORT.name, 4]]), "{setup}");

        // The gauge has stood at 1 since before this window, for an older kill.
        let narrow = kres(&sandbox, setup, "oom --since 90m --node worker-1 -o json").json()?;
        assert_eq!(
            rows(&narrow["kills"], |it| it["pod"].clone()),
            json!([REPORT.name]),
            "{setup}"
        );
    }
    Ok(())
}

#[test]
fn a_pod_that_is_gone_has_a_name_and_a_cause() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let (uid, id) = (REPORT.uid(), REPORT.container_id(0));
    sandbox.write("dmesg", format!(
        "[9.1] oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/kubepods/pod{uid}/{id},task_memcg=/kubepods/pod{uid}/{id},task=java,pid=7,uid=0\n\
         [9.2] Memory cgroup out of memory: Killed process 7 (java) total-vm:9kB, anon-rss:8kB, file-rss:0kB\n"
    ))?;
    for setup in Setup::all() {
        let kill = &kres(&sandbox, setup, "oom dmesg -o json").json()?["kills"][0];
        assert_eq!(
            json!([kill["pod"], kill["container"]]),
            json!([REPORT.name, "app"]),
            "{setup}"
        );
        let found = kres(&sandbox, setup, &format!("which {} -o json", EVICTED.uid())).json()?;
        assert_eq!(found["matches"][0]["pod"], EVICTED.name, "{setup}");
        for (pod, cause) in [(EVICTED, "evicted"), (REPORT, "oom-killed")] {
            let why = kres(
                &sandbox,
                setup,
                &format!("why {} -n batch -o json", pod.name),
            )
            .json()?;
            assert_eq!(why["cause"], cause, "{setup}");
        }
    }
    Ok(())
}

#[test]
fn what_cannot_be_answered_is_named() -> Result<()> {
    Server::ALL
        .into_iter()
        .try_for_each(names_what_it_cannot_answer)
}

fn names_what_it_cannot_answer(server: Server) -> Result<()> {
    let sandbox = with_present()?;
    for (selector, clusters) in [
        (
            "job=job-0",
            "6 clusters: bare, doubled, old, stack, tidy and tricky",
        ),
        ("cluster=~tidy|old", "2 clusters: old and tidy"),
    ] {
        let mut ask = sandbox.kres(&["oom", "--prometheus", server.url()]);
        let mixed = ask
            .args(["--prometheus-selector", selector])
            .run()?
            .exits(1)?;
        assert!(mixed.stderr.contains(clusters), "{mixed}");
    }
    for (cluster, arguments, code, said) in [
        ("bare", "oom", 1, "no container_oom_events_total"),
        ("bare", "--from now.json --peak 1d", 1, "cAdvisor"),
        (
            "bare",
            "history worker-1",
            0,
            "no kube_pod_container_resource_requests",
        ),
        (
            "mistyped",
            "history worker-1",
            1,
            "no kube_pod_info that --prometheus-selector matches",
        ),
    ] {
        let ran = kres(&sandbox, Setup(server, cluster), arguments)
            .run()?
            .exits(code)?;
        assert!(
            ran.stderr.contains(said) && !ran.stdout.contains("no OOM kills"),
            "{ran}"
        );
    }
    Ok(())
}

#[test]
fn more_pods_take_no_more_queries() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let ask = |arguments| -> Result<(usize, usize)> {
        let ran = kres(&sandbox, TIDY, arguments).succeeds()?;
        let stays = ran.json()?["stays"].as_array().context("no stays")?.len();
        Ok((
            stays,
            ran.stderr
                .lines()
                .filter(|line| line.starts_with("+ promql "))
                .count(),
        ))
    };
    let (few, queries) = ask("history worker-1 --since 110m -v -o json")?;
    assert_eq!(
        ask("history worker-1 --since 8h -v -o json")?,
        (few + 2, queries)
    );
    assert!(queries > 0);
    Ok(())
}

/// The API server stands in for a Prometheus behind TLS. It can proxy to no Service on loopback.
#[test]
fn tls_and_the_service_proxy_fail_with_their_cause() -> Result<()> {
    let lab = manual::shared();
    for via in Via::BOTH {
        let missing = via
            .kres(lab, &["oom", "--prometheus", "default/absent:9090"])
            .run()?
            .exits(1)?;
        assert!(
            missing.stderr.contains(r#"services "absent" not found"#),
            "{missing}"
        );
    }
    let (url, authority) = (lab.server(), lab.authority_file());
    let untrusted = lab.kres(&["oom", "--prometheus", &url]).run()?.exits(1)?;
    assert!(
        untrusted.stderr.contains("--prometheus-ca-file"),
        "{untrusted}"
    );
    // The kubeconfig's credentials would have been let in.
    let mut trusting = lab.kres(&["oom", "--prometheus", &url, "--prometheus-ca-file"]);
    let refused = trusting.arg(authority).run()?.exits(1)?;
    assert!(
        refused.stderr.contains("--prometheus-token-file"),
        "{refused}"
    );
    Ok(())
}
