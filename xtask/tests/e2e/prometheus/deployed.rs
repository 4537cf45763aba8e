//! A cluster as kube-prometheus-stack scrapes it: with cgroup v2, sidecars and Karpenter, and with
//! no series for a root cgroup.

use super::story::{NOBODY, STILL, Writer, pod};
use super::*;

pub const CLUSTER: &str = "stack";
const START: i64 = 200;

const fn bare(number: u8, name: &'static str, node: &'static str, life: (i64, i64)) -> Pod {
    pod(number, ("shop", name, node), NOBODY, life)
}

const fn replica(number: u8, name: &'static str, node: &'static str, life: (i64, i64)) -> Pod {
    let (set, _) = name.split_at(name.len() - "-bcdfg".len());
    pod(number, ("shop", name, node), ("ReplicaSet", set), life)
}

/// Only this node's kubelet has cgroup v2's counter.
const MESHED: Pod = bare(11, "meshed", "new", (START, STILL));
const MIGRATING: Pod = bare(12, "migrating", "new", (60, 20));
const UNCOUNTED: Pod = pod(13, ("batch", "uncounted", "old"), NOBODY, (START, STILL));
/// The kubelet stopped these three at minute 100.
const SQUEEZED: Pod = bare(14, "squeezed", "old", (START, 90));
const DISPLACED: Pod = bare(15, "displaced", "old", (START, 90));
const STOPPED: Pod = bare(16, "stopped", "halted", (START, 90));
/// Karpenter's taint shows from minute 150, over a step before this goes. The node is last seen at 135.
const SLOW: Pod = bare(17, "slow", "spare", (START, 143));
const QUICK: Pod = replica(18, "api-5d9f8c7b6-bcdfg", "spare", (START, 151));
const REPLACEMENT: Pod = replica(19, "api-5d9f8c7b6-hjklm", "old", (150, STILL));
const SCALED_DOWN: Pod = replica(20, "jobs-7c4b9d8f5-bcdfg", "spare", (START, 151));
const EARLY: Pod = bare(21, "early", "spare", (START, 160));

pub fn write(writer: &mut Writer) -> Result<()> {
    let leaving = [SLOW, QUICK, REPLACEMENT, SCALED_DOWN, EARLY];
    let stopped = [SQUEEZED, DISPLACED, STOPPED];
    for pod in [MESHED, MIGRATING, UNCOUNTED]
        .into_iter()
        .chain(leaving)
        .chain(stopped)
    {
        writer.pod(pod)?;
    }
    write_nodes(writer)?;
    let deadline = (second(143) + 30) as f64;
    writer.state(SLOW, "deletion_timestamp", "", (143, 143), deadline)?;
    for pod in stopped {
        writer.state(pod, "status_phase", r#"phase="Failed""#, (100, 90), 1.0)?;
        let own = if pod.name == SQUEEZED.name {
            "Evicted"
        } else {
            "Other"
        };
        for reason in [own, "TerminationByKubelet"] {
            let labels = format!(r#"reason="{reason}""#);
            writer.state(pod, "status_reason", &labels, (100, 90), 1.0)?;
        }
    }
    write_init_containers(writer)?;
    for (pod, container, mebibytes) in [
        (MESHED, "app", 300),
        (MESHED, "proxy", 40),
        (MESHED, "", 345),
    ] {
        writer.usage(
            &writer.cgroup(pod, container),
            pod.life,
            &|_| mebibytes,
            &|_| 0.25,
        )?;
    }
    for pod in [MESHED, UNCOUNTED] {
        let cgroup = writer.cgroup(pod, "app");
        writer.scrape("container_memory_failcnt", &cgroup, pod.life, &|_| 0.0)?;
    }
    // A pod's count includes its containers'.
    for (pod, container, times) in [
        (MESHED, "app", 12),
        (MESHED, "proxy", 0),
        (MESHED, "", 15),
        (MIGRATING, "migrate", 0),
        (MIGRATING, "", 7),
    ] {
        let (cgroup, hits) = (writer.cgroup(pod, container), |ago| {
            f64::from(if ago <= 52 { times } else { 0 })
        });
        writer.scrape(
            "container_memory_events_max_total",
            &cgroup,
            pod.life,
            &hits,
        )?;
    }
    Ok(())
}

fn write_nodes(writer: &mut Writer) -> Result<()> {
    writer.scrape("kube_node_created", r#"node="old""#, (400, STILL), &|_| {
        super::story::second(400) as f64
    })?;
    for (node, status, life) in [
        ("spare", "true", (START, 135)),
        ("old", "true", (START, STILL)),
        ("halted", "true", (START, 101)),
        ("halted", "false", (100, STILL)),
    ] {
        let labels = format!(r#"node="{node}",condition="Ready",status="{status}""#);
        writer.scrape("kube_node_status_condition", &labels, life, &|_| 1.0)?;
    }
    for (key, life) in [
        ("karpenter.sh/disrupted", (150, 135)),
        ("dedicated", (START, 135)),
    ] {
        let labels = format!(r#"node="spare",key="{key}",effect="NoSchedule""#);
        writer.scrape("kube_node_spec_taint", &labels, life, &|_| 1.0)?;
    }
    Ok(())
}

/// The sidecar is killed at minutes 80 and 70, and the init container ends its pod at 50.
fn write_init_containers(writer: &mut Writer) -> Result<()> {
    let proxy = r#"container="proxy""#;
    let limit = format!(r#"{proxy},resource="memory""#);
    let (sidecar, killed) = (
        format!(r#"{proxy},restart_policy="Always""#),
        format!(r#"{proxy},reason="OOMKilled""#),
    );
    let migration = r#"container="migrate",reason="OOMKilled""#;
    for (pod, metric, labels, life, value) in [
        (MESHED, "info", &*sidecar, MESHED.life, 1),
        (MESHED, "resource_limits", &limit, MESHED.life, 64 * MI),
        (MESHED, "status_restarts_total", proxy, (START, 81), 0),
        (MESHED, "status_restarts_total", proxy, (80, 71), 1),
        (MESHED, "status_restarts_total", proxy, (70, STILL), 2),
        (
            MESHED,
            "status_last_terminated_reason",
            &killed,
            (80, STILL),
            1,
        ),
        (
            MIGRATING,
            "status_terminated_reason",
            migration,
            (50, 20),
            1,
        ),
    ] {
        let metric = format!("init_container_{metric}");
        writer.state(pod, &metric, labels, life, value as f64)?;
    }
    writer.state(
        MIGRATING,
        "status_phase",
        r#"phase="Failed""#,
        (50, 20),
        1.0,
    )?;
    let crashed = r#"container="app",reason="Error""#;
    writer.state(
        STOPPED,
        "container_status_terminated_reason",
        crashed,
        (100, 90),
        1.0,
    )
}

fn ask(arguments: &str) -> Result<Vec<(Setup, Value)>> {
    ask_each(&Sandbox::new()?, CLUSTER, arguments)
}

#[test]
fn a_limit_hit_on_cgroup_v2_is_listed_or_said_to_be_unseen() -> Result<()> {
    const UNSEEN: &str = "on 1 node, containers that only hit their limit cannot be seen";
    for (choice, hits, is_complete) in [
        (
            "--node new",
            json!([["app", 12], ["migrate", 7], ["", 3]]),
            true,
        ),
        ("-n batch", json!([]), false),
    ] {
        for (setup, report) in ask(&format!("oom {choice}"))? {
            let found = rows(&report["limitHits"], |it| {
                json!([it["container"], it["times"]])
            });
            assert_eq!(found, hits, "{setup}");
            assert_eq!(report["limitHitsComplete"], is_complete, "{setup}");
            assert_eq!(has_note(&report, UNSEEN), !is_complete, "{setup}: {report}");
        }
    }
    Ok(())
}

#[test]
fn without_the_root_cgroup_a_node_uses_what_its_pods_do() -> Result<()> {
    for (setup, report) in ask(&format!("history new --at {}", second(30)))? {
        let usage = ["cpu", "memory"].map(|it| &report["at"]["usage"][it]);
        assert_eq!(usage, [500, 340 * MI], "{setup}");
        assert!(
            has_note(&report, "only that of its pods"),
            "{setup}: {report}"
        );
    }
    let sandbox = Sandbox::new()?;
    sandbox.write(
        "now.json",
        format!(
            "{}\n{}",
            node("new", "4", "16Gi"),
            running_pod("shop", "p", "new", &[])
        ),
    )?;
    for setup in Server::ALL.map(|server| Setup(server, CLUSTER)) {
        let report = kres(&sandbox, setup, "why node/new --from now.json -o json").json()?;
        assert!(
            has_note(&report, "only that of its pods"),
            "{setup}: {report}"
        );
        assert!(
            report["memory"]["used"].is_null() && report["memory"].is_object(),
            "{setup}: {report}"
        );
    }
    for (setup, report) in ask("history old")? {
        assert_eq!(report["usage"], json!([]), "{setup}");
        assert!(
            has_note(&report, "no cAdvisor series names old"),
            "{setup}: {report}"
        );
    }
    Ok(())
}

#[test]
fn kills_of_sidecars_and_init_containers_count() -> Result<()> {
    let kill = |it: &Value| {
        json!([
            minutes_ago(&it["time"]),
            it["container"],
            it["containerLimitBytes"]
        ])
    };
    let expected = json!([
        [80, "proxy", 64 * MI],
        [70, "proxy", 64 * MI],
        [50, "migrate", null]
    ]);
    for (setup, report) in ask("oom")? {
        assert_eq!(rows(&report["kills"], kill), expected, "{setup}");
    }
    for (setup, why) in ask("why shop/migrating")? {
        assert_eq!(why["cause"], "oom-killed", "{setup}: {why}");
    }
    let without = kres(&Sandbox::new()?, TIDY, "oom -o json").json()?;
    assert!(
        has_note(&without, "sidecars and init containers may be missing"),
        "{without}"
    );
    Ok(())
}

#[test]
fn a_killed_sidecars_suggestion_knows_of_the_kill() -> Result<()> {
    let proxy = container("proxy", "50m", "64Mi").with(json!({"restartPolicy": "Always"}));
    let pod = running_pod(
        "shop",
        MESHED.name,
        MESHED.node,
        &[container("app", "500m", "1Gi")],
    );
    let items = [
        node(MESHED.node, "4", "16Gi"),
        pod.with(json!({"spec": {"initContainers": [proxy]}})),
    ];
    let sandbox = Sandbox::new()?;
    sandbox.write(
        "now.json",
        json!({"kind": "List", "apiVersion": "v1", "items": items}).to_string(),
    )?;
    let arguments = "--from now.json --by workload --peak 2h -o json";
    let report = kres(&sandbox, Setup(Server::Prometheus, CLUSTER), arguments).json()?;
    let killed = rows(&report["suggestions"], |it| {
        json!([it["container"], it["oomKilled"]])
    });
    assert_eq!(killed, json!([["app", false], ["proxy", true]]));
    Ok(())
}

#[test]
fn a_taint_names_who_drained_a_node() -> Result<()> {
    for (setup, report) in ask("history spare")? {
        let causes = rows(&report["stays"], |it| json!([it["pod"], it["cause"]]));
        let expected = json!([
            [EARLY.name, "unknown"],
            [QUICK.name, "drained"],
            [SCALED_DOWN.name, "deleted"],
            [SLOW.name, "drained"],
        ]);
        assert_eq!(causes, expected, "{setup}");
        let change = |it: &Value| json!([minutes_ago(&it["time"]), it["message"]]);
        let expected = json!([
            [150, "tainted karpenter.sh/disrupted:NoSchedule"],
            [134, "deleted"]
        ]);
        assert_eq!(rows(&report["events"], change), expected, "{setup}");
    }
    for (setup, why) in ask("why shop/slow")? {
        assert!(
            why["summary"].to_string().contains("by Karpenter"),
            "{setup}: {why}"
        );
    }
    Ok(())
}

#[test]
fn only_a_pod_marked_evicted_was_evicted() -> Result<()> {
    for (pod, cause) in [
        (SQUEEZED, "evicted"),
        (DISPLACED, "unknown"),
        (STOPPED, "node-shutdown"),
    ] {
        for (setup, why) in ask(&format!("why shop/{}", pod.name))? {
            assert_eq!(why["cause"], cause, "{setup}: {why}");
        }
    }
    Ok(())
}
