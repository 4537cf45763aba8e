//! `kres history` for a whole cluster.

use serde_json::{Value, json};

use super::evidence::{SET, deleted, event};
use super::{at, replica};
use crate::support::{Sandbox, merged, node, pod};

const OLD: &str = "2026-02-01T00:00:00Z";

fn worker(name: &str, patch: Value) -> Value {
    let meta =
        json!({"creationTimestamp": OLD, "labels": {"topology.kubernetes.io/zone": &name[..1]}});
    merged(
        merged(node(name, "4", "8Gi"), json!({"metadata": meta})),
        patch,
    )
}

fn condition(kind: &str, status: &str, time: &str) -> Value {
    json!({"status": {"conditions": [{"type": kind, "status": status, "lastTransitionTime": at(time)}]}})
}

fn evicted_by(reason: &str, pod: Value, time: &str) -> Value {
    let mut status = condition("DisruptionTarget", "True", time);
    status["status"]["conditions"][0]["reason"] = reason.into();
    deleted(merged(pod, status), time)
}

fn oom_killed(name: &str, node: &str, time: &str) -> Value {
    let end = json!({"reason": "OOMKilled", "exitCode": 137, "finishedAt": at(time)});
    let status = json!({"containerStatuses": [{"name": "app", "lastState": {"terminated": end}}]});
    replica(name, node, "00:10:00", status)
}

/// The dump, and its recording, of a cluster whose clock says 04:00.
fn saved(objects: impl IntoIterator<Item = Value>) -> Sandbox {
    let rest = [
        worker("z1", json!({})),
        replica("z", "z1", "00:00:00", json!({})),
        event("04:00:00", "Node z1 Tick tock"),
    ];
    let sandbox = Sandbox::with_dump(objects.into_iter().chain(rest));
    assert_eq!(sandbox.kres("record --once --from dump --db db").code, 0);
    sandbox
}

fn summaries(report: &Value) -> Vec<String> {
    let changes = report["changes"].as_array().unwrap().iter();
    changes
        .map(|it| it["summary"].as_str().unwrap().to_owned())
        .collect()
}

/// A dump and its recording must agree.
#[track_caller]
fn told(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let [dump, recording] = ["--from dump", "--from dump --db db"].map(|it| {
        summaries(
            &sandbox
                .kres(&format!("history {it} {options} -o json"))
                .json(),
        )
    });
    assert_eq!(dump, recording);
    dump
}

fn zone_outage() -> Sandbox {
    let lost = (1..=9).flat_map(|n| {
        let (name, pod) = (
            format!("b{n}"),
            replica(&format!("p{n}"), &format!("b{n}"), "00:10:00", json!({})),
        );
        [
            worker(
                &name,
                condition("Ready", "Unknown", &format!("03:00:{:02}", n * 6)),
            ),
            evicted_by("DeletionByTaintManager", pod, "03:06:00"),
        ]
    });
    saved(lost.chain([worker("a1", condition("Ready", "Unknown", "01:00:00"))]))
}

#[test]
fn a_zone_outage_is_one_entry_with_the_pods_that_it_cost() {
    let sandbox = zone_outage();
    let outage =
        "9 nodes in b went NotReady, and still are; 9 pods of shop/deployment/web were lost";
    assert_eq!(
        told(&sandbox, ""),
        ["a1 went NotReady, and still is", outage]
    );
    assert_eq!(told(&sandbox, "-l topology.kubernetes.io/zone=b"), [outage]);
    assert_eq!(
        told(&sandbox, "-n other")[1],
        "9 nodes in b went NotReady, and still are"
    );
    let alone = sandbox
        .kres("history --db db -l topology.kubernetes.io/zone=b -o json")
        .json();
    assert_eq!(
        summaries(&alone),
        [outage.replace("still are", "still were when last seen")]
    );
    assert_eq!(
        sandbox
            .kres("history --from dump --fail-on node-disrupted")
            .code,
        4
    );
}

#[test]
fn an_outage_that_began_earlier_is_no_quiet_hour() {
    assert_eq!(told(&zone_outage(), "--since 10m").len(), 2);
}

#[test]
fn events_alone_tell_of_what_is_over() {
    let events = [
        ("01:00:00", "a1 NodeNotReady"),
        ("01:02:50", "a1 Rebooted"),
        ("01:03:00", "a1 NodeReady"),
        ("02:00:00", "a1 NodeHasDiskPressure"),
        ("02:05:00", "a1 NodeHasNoDiskPressure"),
        ("03:00:00", "gone NodeNotSchedulable"),
        ("03:04:00", "gone NodeNotReady"),
        ("03:05:00", "gone RemovingNode"),
        ("03:30:00", "spot NodeNotReady"),
        ("03:31:00", "spot RemovingNode"),
    ];
    let events = events.map(|(time, words)| event(time, &format!("Node {words} words")));
    let sandbox = saved(
        events
            .into_iter()
            .chain([worker("a1", condition("Ready", "True", "01:03:00"))]),
    );
    assert_eq!(
        told(&sandbox, ""),
        [
            "a1 went NotReady for 3m, and rebooted",
            "a1 came under DiskPressure for 5m",
            "gone was cordoned, and was removed",
            "spot went NotReady, and was removed",
        ]
    );
}

#[test]
fn a_new_node_joined_and_had_no_outage_unless_it_never_came_up() {
    let new = |name, ready, time| {
        let created = json!({"metadata": {"creationTimestamp": at("03:00:00")}});
        worker(name, merged(condition("Ready", ready, time), created))
    };
    let starting = event("03:00:01", "Node a1 NodeNotReady no network");
    let sandbox = saved([
        new("a1", "True", "03:01:00"),
        new("a2", "False", "03:00:00"),
        starting,
    ]);
    assert_eq!(
        told(&sandbox, ""),
        ["a2 went NotReady, and still is", "a1 and a2 joined"]
    );
}

#[test]
fn a_rollout_that_stalls_is_listed_though_no_pod_has_left() {
    let set =
        json!({"kind": "ReplicaSet", "name": "web-7c6b5d4f8", "uid": "new", "controller": true});
    let meta = json!({"name": "web-7c6b5d4f8-n", "labels": {"pod-template-hash": "7c6b5d4f8"}, "ownerReferences": [set]});
    let new = merged(
        replica("n", "z1", "03:00:00", json!({})),
        json!({"metadata": meta}),
    );
    let scaled_up = replica("more", "z1", "03:30:00", json!({}));
    let stalled = "shop/deployment/web began a rollout, which is not finished";
    assert_eq!(
        told(&saved([new.clone(), scaled_up.clone()]), "--since 2h"),
        [stalled]
    );
    let sandbox = saved([new]);
    assert_eq!(told(&sandbox, "--since 30m"), [stalled]);
    assert_eq!(
        sandbox
            .kres("history --from dump --fail-on rollout-stalls")
            .code,
        4
    );
    assert_eq!(told(&saved([scaled_up]), ""), [""; 0]);
}

#[test]
fn kills_go_with_their_node_only_if_it_ran_out_and_routine_ends_are_counted() {
    let preempted = |name| {
        evicted_by(
            "PreemptionByScheduler",
            replica(name, "z1", "00:10:00", json!({})),
            "03:30:00",
        )
    };
    let end = json!({"name": "app", "state": {"terminated": {"exitCode": 0, "finishedAt": at("03:40:00")}}});
    let done = merged(
        pod("shop/job", "z1", "1", "1Gi"),
        json!({"status": {"phase": "Succeeded", "startTime": at("03:39:00"), "containerStatuses": [end]}}),
    );
    let shortage = event("03:00:01", "Node z1 SystemOOM System OOM encountered");
    let sandbox = saved([
        oom_killed("a", "z1", "01:00:00"),
        oom_killed("b", "z1", "01:20:00"),
        oom_killed("c", "z1", "03:00:00"),
        shortage,
        preempted("d"),
        preempted("e"),
        done,
    ]);
    assert_eq!(
        told(&sandbox, ""),
        [
            "2 pods of shop/deployment/web had 2 OOM kills".to_owned(),
            format!("z1 ran out of memory; the OOM killer hit shop/{SET}-c"),
            "2 pods of shop/deployment/web on z1 were preempted".to_owned(),
        ]
    );
    assert!(
        sandbox
            .kres("history --from dump")
            .stdout
            .contains("other pods that left: 1 completed")
    );
}

#[test]
fn nodes_that_ran_out_of_memory_together_are_one_entry() {
    let short = |node: &str, time: &str| {
        [
            worker(node, json!({})),
            oom_killed(node, node, time),
            event(time, &format!("Node {node} SystemOOM words")),
        ]
    };
    let wave = (1..=9).flat_map(|n| short(&format!("b{n}"), &format!("03:0{n}:00")));
    let again = event("03:10:00", "Node b9 SystemOOM words");
    let sandbox = saved(wave.chain([again]).chain(short("a1", "01:00:00")));
    assert_eq!(
        told(&sandbox, ""),
        [
            format!("a1 ran out of memory; the OOM killer hit shop/{SET}-a1"),
            "9 nodes in b ran out of memory 10 times; the OOM killer hit 9 pods of shop/deployment/web".to_owned(),
        ]
    );
    let report = sandbox.kres("history --from dump -o json").json();
    let wave = &report["changes"][1];
    assert_eq!(
        [&wave["from"], &wave["to"], &wave["zone"]],
        [&json!(at("03:01:00")), &json!(at("03:10:00")), &json!("b")]
    );
}

#[test]
fn what_is_cut_from_a_long_list_is_the_least() {
    let joined = (0..40).map(|n| {
        let created = format!("2026-03-01T{:02}:{}0:00Z", 5 + n / 4, n % 4);
        worker(
            &format!("a{n}"),
            json!({"metadata": {"creationTimestamp": created}}),
        )
    });
    let lost = worker(
        "b1",
        json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": OLD.replace("01T", "20T")}]}}),
    );
    let page = saved(joined.chain([lost]))
        .kres("history --from dump")
        .stdout;
    assert!(
        page.lines().nth(2).unwrap().contains("b1 went NotReady")
            && page.contains("and 11 lesser changes"),
        "{page}"
    );
}

#[test]
fn an_entry_holds_only_the_nodes_of_the_time_asked_for() {
    let joined = (0..12).map(|n| {
        let created = at(&format!("03:{:02}:00", 12 + n * 4));
        worker(
            &format!("a{n}"),
            json!({"metadata": {"creationTimestamp": created}}),
        )
    });
    let undated = worker("b1", json!({"spec": {"unschedulable": true}}));
    let cordon = event("03:55:00", "Node b2 NodeNotSchedulable words");
    let dated = worker("b2", json!({"spec": {"unschedulable": true}}));
    let sandbox = saved(joined.chain([undated, dated, cordon]));
    assert_eq!(
        told(&sandbox, "--since 13m"),
        ["3 nodes in a joined", "b2 was cordoned, and still is"]
    );
}

#[test]
fn a_merged_event_stands_for_all_its_repeats() {
    let repeated = |first, last, words| {
        merged(
            event(last, words),
            json!({"firstTimestamp": at(first), "count": 6}),
        )
    };
    let sandbox = saved([
        worker("a1", condition("Ready", "True", "03:52:00")),
        repeated("03:00:00", "03:50:00", "Node a1 NodeNotReady words"),
        repeated("03:02:00", "03:52:00", "Node a1 NodeReady words"),
        repeated("03:05:00", "03:55:00", "Node a1 SystemOOM words"),
    ]);
    for window in ["", "--since 40m --until 20m"] {
        assert_eq!(
            told(&sandbox, window),
            ["a1 went NotReady 6 times", "a1 ran out of memory 6 times"]
        );
    }
}

#[test]
fn a_reclaim_that_was_announced_is_no_outage() {
    let notice = merged(
        event("03:00:00", "Node spot SpotInterrupted words"),
        json!({"reportingComponent": "karpenter"}),
    );
    let rest = [("03:02:00", "NodeNotReady"), ("03:03:00", "RemovingNode")];
    let rest = rest.map(|(time, reason)| event(time, &format!("Node spot {reason} words")));
    assert_eq!(
        told(&saved(rest.into_iter().chain([notice])), ""),
        ["spot was removed (Karpenter, spot reclaim)"]
    );
}

#[test]
fn a_recreated_pod_of_a_half_updated_stateful_set_starts_no_rollout() {
    let member = |name: &str, revision: &str, created: &str| {
        let owner = json!({"kind": "StatefulSet", "name": "db", "uid": "db", "controller": true});
        let meta = json!({"creationTimestamp": at(created), "ownerReferences": [owner], "labels": {"controller-revision-hash": revision}});
        merged(
            pod(name, "z1", "1m", "1Mi"),
            json!({"metadata": meta, "status": {"startTime": at(created)}}),
        )
    };
    let sandbox = saved([
        member("shop/db-0", "a", "00:00:00"),
        member("shop/db-1", "b", "01:00:00"),
        member("shop/db-2", "b", "03:50:00"),
    ]);
    for source in ["--from dump", "--db db"] {
        let report = sandbox
            .kres(&format!(
                "history {source} --since {} -o json",
                at("03:00:00")
            ))
            .json();
        assert_eq!(report["changes"][0]["from"], at("01:00:00"), "{source}");
    }
}

#[test]
fn pods_that_went_between_two_looks_go_with_their_node_or_their_rollout() {
    let set =
        json!({"kind": "ReplicaSet", "name": "web-7c6b5d4f8", "uid": "new", "controller": true});
    let meta = json!({"name": "web-7c6b5d4f8-n", "labels": {"pod-template-hash": "7c6b5d4f8"}, "ownerReferences": [set]});
    let sandbox = saved([worker("a1", json!({})), pod("shop/solo", "a1", "1", "1Gi")]);
    let later = [
        worker("z1", json!({})),
        merged(
            replica("n", "z1", "04:20:00", json!({})),
            json!({"metadata": meta}),
        ),
        event("05:00:00", "Node z1 Tick tock"),
        // Without its system pods, a dump is taken for a part of the cluster.
        pod("kube-system/dns", "z1", "1m", "1Mi"),
        pod("ops/agent", "z1", "1m", "1Mi"),
    ];
    sandbox.write(
        "dump",
        json!({"apiVersion": "v1", "kind": "List", "items": later}).to_string(),
    );
    assert_eq!(sandbox.kres("record --once --from dump --db db").code, 0);
    assert_eq!(
        summaries(&sandbox.kres("history --db db -o json").json()),
        [
            "shop/deployment/web rolled out, replacing 1 pod",
            "a1 was removed; shop/solo was displaced"
        ]
    );
}

#[test]
fn a_bad_question_names_its_fault() {
    for (arguments, code, words) in [
        ("--at 03:00", 2, "none is named"),
        ("worker-2 -l a=b", 2, "cannot be used with"),
        ("-l pool=none", 1, "matches none of the 5 nodes"),
    ] {
        let ran = Sandbox::new().kres(&format!("history {arguments} --demo=incident"));
        assert!(
            ran.code == code && ran.stderr.contains(words),
            "{arguments}: {ran}"
        );
    }
}
