//! What a yes must not hide.

use serde_json::{Value, json};

use super::admission::{assert_has, fit_on};
use super::manifests::on_one_node;
use super::{cluster, deployment, fit_file};
use crate::quota::quota;
use crate::support::{merged, node, pod};

#[test]
fn a_pod_gets_its_priority_class_or_the_default_one() {
    let class = |name, value: i32, is_default: bool| json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value, "globalDefault": is_default});
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["normal"]});
    let full = merged(
        quota(json!({"pods": "1"}), json!({"pods": "1"})),
        json!({"spec": {"scopeSelector": {"matchExpressions": [scope]}}}),
    );
    let ask = |classes: &[Value], manifest: &[Value]| {
        fit_on(
            [node("a", "4", "8Gi"), full.clone()]
                .into_iter()
                .chain(classes.to_vec()),
            manifest,
            "",
        )
    };
    let of = |name| deployment("web", json!({"priorityClassName": name}));
    let classes = [class("normal", 100, true), class("high", 900, true)];
    assert_has(&ask(&classes, &[of("")]), 4, "quota q is 1 short of pods");
    assert_has(&ask(&classes, &[of("high")]), 0, "yes");
    assert_has(
        &ask(&classes, &[of("hihg")]),
        4,
        "PriorityClass hihg does not exist",
    );
    assert_has(
        &ask(&classes, &[of("new"), class("new", 0, false)]),
        0,
        "yes",
    );
    assert_has(&ask(&classes, &[of("system-node-critical")]), 0, "yes");
    assert_has(
        &ask(&[], &[of("")]),
        0,
        "the default PriorityClass could not be read",
    );
}

#[test]
fn a_tainted_pool_can_be_asked_about_with_no_manifest() {
    let ask =
        |options: &str| cluster().kres(&format!("fit --from dump -n other --cpu 1 {options}"));
    assert_has(
        &ask("-l zone=west"),
        0,
        "yes: room for 3 replicas, on 1 of 1 node",
    );
    assert_has(
        &ask("-l !zone"),
        4,
        "nearest miss is gpu: taint dedicated=ml:NoSchedule",
    );
    for taint in [
        "dedicated",
        "dedicated=ml",
        "dedicated:NoSchedule",
        "x,dedicated=ml:NoSchedule",
    ] {
        assert_has(
            &ask(&format!("-l !zone --tolerate {taint}")),
            0,
            "room for 8 replicas",
        );
    }
    assert_has(&ask("-l !zone --tolerate dedicated=db"), 4, "no: ");
    assert_has(&ask("--tolerate dedicated:Never"), 2, "the effect is");
    assert_has(
        &ask("-l zone=north"),
        1,
        "zone=north matches none of the 3 nodes",
    );
}

#[test]
fn a_charts_total_stands_beside_the_quota_left_and_every_format_has_each_node() {
    let set = |name, replicas: u32| {
        merged(
            deployment(name, json!({})),
            json!({"spec": {"replicas": replicas}}),
        )
    };
    let chart = format!("{}\n{}", set("one", 3), set("two", 2));
    assert_has(
        &fit_file(&chart, ""),
        4,
        "in all, 5 pods asking for 2.5 cpu and 1.3Gi memory QUOTA KEY WANTED LEFT shop/compute requests.cpu 2.5 2.4",
    );
    let report = fit_file(&chart, "-o json").json();
    assert_eq!(
        report["total"]["quotas"],
        json!([{"namespace": "shop", "quota": "compute", "key": "requests.cpu", "wanted": 2500, "left": 2400}])
    );
    assert_eq!(report["workloads"][1]["nodes"], report["nodes"]);
    assert_ne!(report["workloads"][0]["nodes"], report["nodes"]);
    let yaml: Value = serde_saphyr::from_str(&fit_file(&chart, "-o yaml").stdout).unwrap();
    assert_eq!(yaml, report);
    assert_eq!(fit_file(&chart, "-o csv").stdout.lines().count(), 1 + 2 * 3);
}

#[test]
fn devices_gangs_and_added_affinity_give_no_bare_verdict() {
    let on = |version| {
        merged(
            node("a", "4", "8Gi"),
            json!({"status": {"nodeInfo": {"kubeletVersion": version}}}),
        )
    };
    let gpus = |version, more| {
        fit_on(
            [on(version)],
            &[],
            &format!("-q --request example.com/gpu=2 {more}"),
        )
    };
    assert_has(
        &gpus("v1.36.0", ""),
        4,
        "unsure: it fits on 0 of 1 node; not judged: whether device claims can supply example.com/gpu",
    );
    for ran in [gpus("v1.35.9", ""), gpus("v1.36.0", "--cpu 5")] {
        assert!(
            ran.stdout.starts_with("no: it fits on 0 of 1 node\n"),
            "{ran}"
        );
    }
    let gang = deployment("web", json!({"schedulingGroup": {"podGroupName": "g"}}));
    assert_has(
        &on_one_node(&[gang], "-q"),
        0,
        "not judged: its scheduling group",
    );
    let refusal = json!({"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available: 1 node(s) didn't match scheduler-enforced node affinity."});
    let refused = merged(
        pod("shop/p", "", "1", "0"),
        json!({"status": {"conditions": [refusal]}}),
    );
    assert_has(
        &fit_on([on("v1.34.0"), refused], &[], "-q --cpu 1"),
        0,
        "not judged: the scheduler's added node affinity",
    );
}
