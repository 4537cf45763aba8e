mod rollouts;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::pairing::lives;
use super::sign::EndReason;
use super::*;
use crate::analysis::history::remains::ClusterPast;
use crate::model::{Node, NodeChange, Past, PastQuery, PastSubject, Pod};
use crate::testing::object;

const OLD: &str = "web-55555bbbbb";
const NEW: &str = "web-66666ccccc";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn pod(set: &str, suffix: &str, created: i64) -> Pod {
    object(json!({
        "metadata": {
            "namespace": "shop", "name": format!("{set}-{suffix}"), "uid": suffix,
            "creationTimestamp": at(created), "labels": {"pod-template-hash": &set[4..]},
            "ownerReferences": [{"kind": "ReplicaSet", "name": set, "uid": set, "controller": true}],
        },
        "spec": {"nodeName": "a", "containers": [{"name": "app"}]},
        "status": {"phase": "Running"},
    }))
}

fn with_status(mut pod: Pod, status: Value) -> Pod {
    pod.status = object::<Pod>(json!({"status": status})).status;
    pod
}

fn deleted(mut pod: Pod, second: i64) -> Pod {
    pod.metadata.deletion_timestamp = at(second + 30).into();
    pod.metadata.deletion_grace_period_seconds = Some(30);
    pod
}

fn disrupted(reason: &str, status: &str) -> Pod {
    let condition = json!({"type": "DisruptionTarget", "status": status, "reason": reason, "lastTransitionTime": at(100)});
    let status = json!({"phase": "Running", "conditions": [condition]});
    deleted(with_status(pod(OLD, "x", 0), status), 100)
}

fn evicted(suffix: &str, created: i64, ended: i64) -> Pod {
    let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": at(ended)});
    let status = json!({"phase": "Failed", "reason": "Evicted", "conditions": [unready]});
    with_status(pod(OLD, suffix, created), status)
}

/// Each is `KIND NAME REASON MESSAGE`. Within a second they happen in the order given.
fn events(said: &[(i64, &str)]) -> Vec<Event> {
    let event = |(nanos, (second, words)): (i64, &(i64, &str))| {
        let words: Vec<&str> = words.splitn(4, ' ').collect();
        let name = format!("e.{:x}", at(*second).as_second() * 1_000_000_000 + nanos);
        object(json!({
            "metadata": {"name": name}, "lastTimestamp": at(*second), "firstTimestamp": at(*second),
            "involvedObject": {"kind": words[0], "namespace": "shop", "name": words[1]},
            "reason": words[2], "message": words[3],
        }))
    };
    (0..).zip(said).map(event).collect()
}

fn past(pods: Vec<Pod>, said: &[(i64, &str)]) -> Past {
    let remains = ClusterPast {
        pods: Some(pods),
        events: &events(said),
        now: at(5000),
    };
    remains.past(&PastQuery {
        subject: PastSubject::Everything,
        since: None,
        until: None,
    })
}

fn departure_of(past: &Past, suffix: &str) -> Departure {
    let stay = past
        .stays
        .iter()
        .find(|it| it.pod.metadata.name.ends_with(suffix));
    PastIndex::new(past).departure(stay.unwrap()).unwrap()
}

fn pairs(past: &Past) -> Vec<String> {
    let dossier = PastIndex::new(past);
    let lives = lives(&dossier);
    let pairs = lives.iter().filter_map(|life| {
        Some(format!(
            "{}>{}",
            life.stay.uid(),
            lives[life.successor?].stay.uid()
        ))
    });
    pairs.collect()
}

#[test]
fn a_status_gives_its_cause_in_plain_words() {
    use Cause::*;
    let low = |rest: &str| format!("The node was low on resource: {rest}");
    for (reason, message, cause, words) in [
        ("Evicted", low("nodefs."), Evicted, "low on disk space (nodefs)"),
        ("", low("imagefs. "), Evicted, "disk space for images"),
        ("Evicted", low("nodefsInodes."), Evicted, "low on inodes"),
        ("Evicted", low("pids. "), Evicted, "low on process ids"),
        ("Evicted", low("memory. Threshold quantity: 100Mi, available: 1Ki. \nContainer db was using 2097152Ki, request is 1Gi, has larger consumption of memory. "), Evicted, "low on memory; db used 2.0Gi with a request of 1.0Gi"),
        ("Evicted", low("ephemeral-storage. Container a was using 8Ki, which exceeds its request of 0. Container b was using 9Ki, which exceeds its request of 0."), Evicted, "a used 8Ki with no request; b used 9Ki with no request"),
        ("Evicted", "Pod was rejected: The node had condition: [DiskPressure].".into(), Evicted, "before it started, because its node was low on disk space"),
        ("Evicted", "Usage of EmptyDir volume \"tmp\" exceeds the limit \"1Gi\". ".into(), Evicted, "volume tmp went over the pod's own storage limit of 1.0Gi"),
        ("Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers 1073741824000m.".into(), Evicted, "own storage limit of 1.0Gi"),
        ("Evicted", "Container app exceeded its local ephemeral storage limit \"5Mi\". ".into(), Evicted, "container app went over"),
        ("OutOfcpu", "Pod Node didn't have enough resource: cpu".into(), Rejected, "too little cpu"),
        ("NodeAffinity", String::new(), Rejected, "(NodeAffinity)"),
        ("NodeShutdown", "Pod was rejected as the node is shutting down.".into(), NodeShutdown, "refused"),
        ("Terminated", "Pod was terminated in response to imminent node shutdown.".into(), NodeShutdown, "stopped"),
        ("Preempting", "Preempted in order to admit critical pod".into(), Preempted, "higher priority"),
        ("NodeLost", String::new(), NodeLost, "stopped answering"),
        ("Novel", "something new".into(), Unknown, "does not say why"),
    ] {
        let status = json!({"phase": "Failed", "reason": reason, "message": message});
        let found = departure_of(&past(vec![with_status(pod(OLD, "x", 0), status)], &[]), "x");
        assert_eq!(found.cause, cause, "{message}");
        assert!(found.summary.contains(words), "{}", found.summary);
        assert!(found.evidence[0].message.contains(message.trim()));
    }
}

#[test]
fn a_node_event_is_put_in_plain_words() {
    for (reason, message, words) in [
        (
            "SystemOOM",
            "(combined from similar events): System OOM encountered, victim process: java, pid: 7",
            "the kernel OOM-killed java",
        ),
        (
            "SystemOOM",
            "System OOM encountered",
            "the kernel OOM-killed a process",
        ),
        (
            "OOMKilling",
            "Kill process 7 (sh) score 0 or sacrifice child\nKilled process 8 (tar) total-vm:1kB",
            "the kernel OOM-killed tar",
        ),
        (
            "EvictionThresholdMet",
            "Attempting to reclaim nodefs",
            "the node was low on disk space",
        ),
        ("KernelPanic", "divide error", "the kernel had a fault"),
    ] {
        assert_eq!(
            EndReason::read(reason, message).unwrap().of_node().unwrap(),
            words
        );
    }
}

#[test]
fn a_disruption_counts_unless_it_was_called_off() {
    for (reason, status, cause) in [
        ("PreemptionByScheduler", "True", Cause::Preempted),
        ("EvictionByEvictionAPI", "True", Cause::Drained),
        ("DeletionByPodGC", "True", Cause::NodeLost),
        ("DeletionByTaintManager", "True", Cause::Evicted),
        ("EvictionByEvictionAPI", "False", Cause::Deleted),
    ] {
        let found = departure_of(&past(vec![disrupted(reason, status)], &[]), "x");
        assert_eq!(
            (found.cause, found.time),
            (cause, Some(at(100))),
            "{reason}"
        );
    }
}

#[test]
fn the_node_counts_as_it_was_then_and_not_as_it_is() {
    let node = |spec: Value, second| {
        let node: Node = object(json!({"metadata": {"name": "a"}, "spec": spec}));
        NodeChange::new(&node, at(second))
    };
    let taint = |key: &str| json!({"taints": [{"key": key, "effect": "NoExecute"}]});
    let (tainted, plain) = (
        disrupted("DeletionByTaintManager", "True"),
        deleted(pod(OLD, "x", 0), 100),
    );
    for (pod, spec, since, cause) in [
        (
            &tainted,
            taint("node.kubernetes.io/unreachable"),
            50,
            Cause::NodeLost,
        ),
        (&tainted, taint("maintenance"), 50, Cause::Evicted),
        (&plain, json!({"unschedulable": true}), 50, Cause::Drained),
        (&plain, json!({"unschedulable": true}), 101, Cause::Deleted),
    ] {
        let mut past = past(vec![pod.clone()], &[]);
        past.node_changes = vec![
            node(json!({}), 0),
            node(spec.clone(), since),
            node(json!({}), 200),
        ];
        assert_eq!(
            departure_of(&past, "x").cause,
            cause,
            "{spec} since {since}"
        );
    }
}

#[test]
fn a_pod_that_only_events_tell_of_has_the_cause_they_give() {
    let placed = (0, "Pod solo Scheduled Successfully assigned shop/solo to a");
    let marked = (
        10,
        "Pod solo TaintManagerEviction Marking for deletion Pod shop/solo",
    );
    let cancelled = (
        11,
        "Pod solo TaintManagerEviction Cancelling deletion of Pod shop/solo",
    );
    for (said, cause) in [
        (vec![placed], Cause::Unknown),
        (vec![placed, cancelled], Cause::Unknown),
        (vec![placed, marked], Cause::Evicted),
        (
            vec![
                placed,
                (5, "Pod solo NodeNotReady Node is not ready"),
                marked,
            ],
            Cause::NodeLost,
        ),
        (
            vec![(9, "Pod solo Preempted Preempted by ops/big on node a")],
            Cause::Preempted,
        ),
        (
            vec![placed, (9, "Pod solo Killing Stopping container app")],
            Cause::Deleted,
        ),
        (
            vec![
                placed,
                (9, "Pod solo Killing Container app failed liveness probe"),
            ],
            Cause::Unknown,
        ),
    ] {
        let past = past(Vec::new(), &said);
        assert_eq!(departure_of(&past, "solo").cause, cause, "{said:?}");
        assert_eq!(past.stays[0].node(), "a");
    }
}

#[test]
fn a_reused_name_is_two_stays_and_each_keeps_its_own_events() {
    let member = |uid: &str, revision: &str, created| {
        let mut pod = pod(OLD, uid, created);
        pod.metadata.name = "db-0".into();
        pod.metadata.labels = [("controller-revision-hash".into(), revision.into())].into();
        let owner = &mut pod.metadata.owner_references[0];
        (owner.kind, owner.name) = ("StatefulSet".into(), "db".into());
        pod
    };
    let pods = vec![
        deleted(member("a", "1", 0), 100),
        deleted(member("b", "2", 100), 200),
        member("c", "2", 230),
    ];
    let past = past(
        pods,
        &[(
            100,
            "StatefulSet db SuccessfulDelete delete Pod db-0 in StatefulSet db successful",
        )],
    );
    let dossier = PastIndex::new(&past);
    let causes: Vec<_> = lives(&dossier)
        .iter()
        .map(|it| it.departure.as_ref().map(|it| it.cause))
        .collect();
    assert_eq!(causes, [Some(Cause::Rollout), Some(Cause::Deleted), None]);
    assert_eq!(pairs(&past), ["a>b", "b>c"]);
}

#[test]
fn only_a_pod_that_nobody_stopped_completes_or_crashes() {
    for (owner, phase, reason, code, asked, cause) in [
        ("Job", "Succeeded", "Completed", 0, 200, Cause::Completed),
        ("Job", "Failed", "Error", 1, 200, Cause::Crashed),
        ("Job", "Failed", "OOMKilled", 137, 200, Cause::OomKilled),
        ("Job", "Failed", "Error", 143, 90, Cause::Deleted),
        (
            "ReplicaSet",
            "Succeeded",
            "Completed",
            0,
            100,
            Cause::Deleted,
        ),
    ] {
        let state =
            json!({"terminated": {"reason": reason, "exitCode": code, "finishedAt": at(100)}});
        let status =
            json!({"phase": phase, "containerStatuses": [{"name": "app", "state": state}]});
        let mut pod = deleted(with_status(pod(OLD, "x", 0), status), asked);
        pod.metadata.owner_references[0].kind = owner.to_owned();
        assert_eq!(
            departure_of(&past(vec![pod], &[]), "x").cause,
            cause,
            "{owner} {reason}"
        );
    }
}

#[test]
fn replacements_are_paired_by_owner_and_time() {
    let undated = |suffix, created| {
        with_status(
            pod(OLD, suffix, created),
            json!({"phase": "Failed", "reason": "Evicted"}),
        )
    };
    let numbered = |pods: Vec<Pod>| {
        let number = |(version, mut pod): (u32, Pod)| {
            pod.metadata.resource_version = version.to_string();
            pod
        };
        (0..).zip(pods).map(number).collect()
    };
    for (pods, expected) in [
        (
            vec![evicted("a", 0, 0), evicted("b", 0, 0), pod(OLD, "c", 0)],
            vec!["a>b", "b>c"],
        ),
        (
            vec![
                evicted("a", 0, 10),
                evicted("b", 0, 11),
                pod(OLD, "c", 10),
                pod(OLD, "d", 11),
            ],
            vec!["a>c", "b>d"],
        ),
        (
            vec![
                undated("a", 0),
                pod(OLD, "twin", 0),
                undated("b", 50),
                pod(OLD, "c", 90),
            ],
            vec!["a>b", "b>c"],
        ),
        (
            vec![
                evicted("a", 0, 2),
                pod(OLD, "twin", 0),
                pod(NEW, "stranger", 2),
            ],
            vec![],
        ),
    ] {
        assert_eq!(pairs(&past(numbered(pods), &[])), expected);
    }
}
