//! `kres history`, and what `why`, `oom` and `which` make of the past.

mod actors;
mod changes;
mod clock_change;
mod evidence;

use serde_json::{Value, json};

use crate::scripted::{Encoding, Scripted};
use crate::support::{Sandbox, merged, node, pod};

const UID: &str = "0a1b2c3d-1111-4222-8333-abcdefabcdef";

fn at(time: &str) -> String {
    format!("2026-03-02T{time}Z")
}

fn replica(suffix: &str, node: &str, created: &str, status: Value) -> Value {
    let owner =
        json!({"kind": "ReplicaSet", "name": "web-5d9c7b8f6", "uid": "set", "controller": true});
    let meta = json!({"uid": suffix, "creationTimestamp": at(created), "ownerReferences": [owner],
        "labels": {"pod-template-hash": "5d9c7b8f6"}});
    let status = merged(json!({"startTime": at(created)}), status);
    let pod = pod(&format!("shop/web-5d9c7b8f6-{suffix}"), node, "250m", "1Gi");
    merged(pod, json!({"metadata": meta, "status": status}))
}

/// As the oldest kubelets leave it: with no time of its end.
fn evicted() -> Value {
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: nodefs."});
    replica("old", "a", "01:00:00", status)
}

fn cluster(pods: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let nodes = [node("a", "4", "8Gi"), node("b", "4", "8Gi")];
    nodes.into_iter().chain(pods).collect()
}

/// One look at each state of the cluster, recorded in the file `db`.
fn recorded(states: impl IntoIterator<Item = Vec<Value>>) -> Sandbox {
    let sandbox = Sandbox::new();
    for pods in states {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": cluster(pods)});
        sandbox.write("dump", list.to_string());
        let ran = sandbox.kres("record --once --from dump --db db");
        assert_eq!(ran.code, 0, "{ran}");
    }
    sandbox
}

#[test]
fn a_move_is_explained_from_a_dump_by_any_of_its_names() {
    let sandbox = Sandbox::with_dump(cluster([
        evicted(),
        replica("new", "b", "03:00:00", json!({})),
    ]));
    for target in [
        "web-5d9c7b8f6-old",
        "web-5d9c7b8f6-new",
        "deploy/web -n shop",
    ] {
        let why = sandbox
            .kres(&format!("why {target} --from dump -o json"))
            .json();
        assert_eq!(why["cause"], "evicted", "{why:#}");
        let summary = why["summary"].as_str().unwrap();
        for words in [
            "had left a by 2026-03-02 03:00:00 UTC",
            "disk space",
            "inference",
            "went to b",
        ] {
            assert!(summary.contains(words), "{summary}");
        }
        assert!(!why["notes"].to_string().contains("kres record"), "{why:#}");
    }
}

#[test]
fn a_replacement_with_no_node_keeps_its_own_cause() {
    let sandbox = Sandbox::with_dump(cluster([
        evicted(),
        replica("new", "", "03:00:00", json!({})),
    ]));
    let why = sandbox
        .kres("why web-5d9c7b8f6-new --from dump -o json")
        .json();
    assert_eq!(why["cause"], "pending");
    assert_eq!(why["predecessor"]["cause"], "evicted");
}

#[test]
fn a_pod_that_vanished_between_two_looks_has_no_cause_and_no_exact_time() {
    let sandbox = recorded([
        vec![replica("old", "a", "01:00:00", json!({}))],
        vec![replica("new", "b", "03:00:00", json!({}))],
    ]);
    let history = sandbox.kres("history deploy/web --db db -o json").json();
    let [old, new] = [0, 1].map(|at| &history["stays"][at]);
    assert_eq!(
        (&old["cause"], &old["toUncertain"]),
        (&json!("unknown"), &json!(true))
    );
    assert_eq!((&new["node"], &new["to"]), (&json!("b"), &Value::Null));
    assert_eq!(
        history["gaps"][0],
        json!({"from": at("01:00:00"), "to": at("03:00:00")})
    );
    let why = sandbox.kres("why web-5d9c7b8f6-new --db db -o json").json();
    assert_eq!(why["cause"], "unknown");
}

#[test]
fn a_kill_keeps_its_name_after_its_pod_has_gone() {
    let id = "ab".repeat(32);
    let end = json!({"reason": "OOMKilled", "exitCode": 137, "finishedAt": at("02:00:00"), "containerID": format!("containerd://{id}")});
    let status = json!({"containerStatuses": [{"name": "app", "lastState": {"terminated": end}}]});
    let killed = merged(
        replica("old", "a", "01:00:00", status),
        json!({"metadata": {"uid": UID}}),
    );
    let sandbox = recorded([
        vec![killed],
        vec![replica("new", "b", "03:00:00", json!({}))],
    ]);
    sandbox.write("log", format!(
        "[9.1] oom-kill:constraint=CONSTRAINT_NONE,global_oom,task_memcg=/kubepods/burstable/pod{UID}/{id},task=java,pid=7,uid=0\n\
         [9.2] Out of memory: Killed process 7 (java) total-vm:9kB, anon-rss:8kB, file-rss:0kB\n"
    ));
    for (command, rows) in [
        ("oom", "kills"),
        ("oom log", "kills"),
        ("which abababababab", "matches"),
    ] {
        let found = &sandbox.kres(&format!("{command} --db db -o json")).json()[rows][0];
        assert_eq!(
            (&found["pod"], &found["container"]),
            (&json!("web-5d9c7b8f6-old"), &json!("app")),
            "{command}"
        );
    }
}

#[test]
fn a_moment_sums_the_pods_that_were_there() {
    let ask = |time: &str| {
        let report = Sandbox::new()
            .kres(&format!(
                "history worker-2 --demo=incident --at {time} -o json"
            ))
            .json();
        (
            report["at"]["requests"]["memory"].as_i64().unwrap(),
            report["at"]["usage"]["memory"].clone(),
        )
    };
    let ((with_export, used), (after, unsampled)) = (ask("03:00"), ask("03:10"));
    assert_eq!(with_export - after, 512 << 20);
    assert_eq!((used, unsampled), (json!(15_100_i64 << 20), Value::Null));
}

#[test]
fn times_are_read_and_shown_in_the_local_zone() {
    let output = (Sandbox::new().command())
        .env("TZ", "EST5")
        .args(["history", "worker-2", "--demo=incident", "--at", "22:00"])
        .output();
    let stdout = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(
        stdout.contains("at 2026-01-11 22:00:00 EST") && stdout.contains("billing/export-"),
        "{stdout}"
    );
}

#[test]
fn a_bad_question_names_its_fault() {
    for (arguments, code, words) in [
        ("worker-2 --since 6", 2, "such as 03:00"),
        ("worker-2 --at 03:00 --since 2h", 2, "cannot be used with"),
        ("worker-2 --since 1h --until 2h", 2, "before --since"),
        ("worker-2 --at 2031-01-01", 2, "yet to come"),
        (
            "shop/web -n portal",
            2,
            "in namespace shop and -n says portal",
        ),
        ("worker-9", 1, "no node worker-9. Nodes are control-1"),
        ("deploy/nothing", 1, "no trace of deployment/nothing"),
        ("worker-2 --db missing", 1, "no history file missing"),
    ] {
        let ran = Sandbox::new().kres(&format!("history {arguments} --demo=incident"));
        assert!(
            ran.code == code && ran.stderr.contains(words),
            "{arguments}: {ran}"
        );
    }
}

#[test]
fn with_the_cluster_down_the_error_names_the_history_that_is_there() {
    let server = Scripted::start(Encoding::Json, |request| request.status(500, "down", ""));
    assert!(!server.kres("history k8s-master").stderr.contains("--db"));
    assert_eq!(
        server
            .kres("record --demo --db .local/share/kres/one.db")
            .code,
        0
    );
    let ran = server.kres("history k8s-master");
    let (_, option) = ran.stderr.rsplit_once("add: ").expect(&ran.stderr);
    assert_eq!(server.kres(&format!("history k8s-master {option}")).code, 0);
}
