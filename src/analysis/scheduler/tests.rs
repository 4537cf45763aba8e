//! What the real scheduler cannot be asked in the control-plane tests.

use serde_json::{Value, json};

use super::*;
use crate::model::Node;
use crate::testing::object;

fn node(version: &str, spec: Value) -> Node {
    object(json!({"metadata": {"name": "a"}, "spec": spec, "status": {
        "allocatable": {"cpu": "2", "pods": "10"}, "nodeInfo": {"kubeletVersion": version},
    }}))
}

fn pod(name: &str, cpu: &str, priority: i32) -> Pod {
    object(json!({"metadata": {"name": name}, "spec": {
        "priority": priority, "containers": [{"resources": {"requests": {"cpu": cpu}}}],
    }}))
}

fn verdict(node: Node, others: &[&Pod], pod: &Pod) -> String {
    let mut occupancy = Occupancy::default();
    others.iter().for_each(|other| occupancy.add(other));
    let cluster = Cluster::new(vec![node], occupancy);
    let reasons = PodFilter::new(&cluster, pod).verdict(0);
    reasons.iter().map(Reason::to_string).collect()
}

#[test]
fn a_taint_is_worded_as_the_clusters_version_words_it() {
    let tainted = json!({"taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}]});
    for (version, words) in [
        ("v1.23.17", "taint {k: v}, that the pod didn't tolerate"),
        ("v1.34.1-eks-113cf36", "untolerated taint {k: v}"),
        ("v1.34.3+k3s1", "untolerated taint(s)"),
        ("", "untolerated taint(s)"),
    ] {
        let said = verdict(node(version, tainted.clone()), &[], &pod("p", "1", 0));
        assert_eq!(said, format!("node(s) had {words}"));
    }
}

#[test]
fn room_promised_to_a_nominee_is_kept_from_all_but_it_and_its_betters() {
    let mut nominee = pod("nominee", "2", 10);
    nominee.status.nominated_node_name = "a".into();
    let ask = |pod: &Pod| verdict(node("", json!({})), &[&nominee], pod);
    assert_eq!(ask(&pod("equal", "1", 10)), "Insufficient cpu");
    assert_eq!(ask(&pod("better", "1", 11)), "");
    assert_eq!(ask(&nominee), "");
}

#[test]
fn a_pod_that_names_its_node_is_stopped_only_by_no_execute() {
    let mut pinned = pod("p", "1", 0);
    pinned.spec.node_name = "a".into();
    let with = |effect| json!({"unschedulable": true, "taints": [{"key": "k", "effect": effect}]});
    assert_eq!(verdict(node("", with("NoSchedule")), &[], &pinned), "");
    assert!(verdict(node("", with("NoExecute")), &[], &pinned).contains("taint"));
    pinned.spec.node_name = "b".into();
    assert!(verdict(node("", json!({})), &[], &pinned).contains("requested node name"));
}

#[test]
fn tolerations_and_affinity_are_read_from_the_annotations_of_1_5() {
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "Exists"}]}],
    }}});
    let old: Pod = object(json!({"metadata": {"annotations": {
        "scheduler.alpha.kubernetes.io/tolerations": r#"[{"key": "k", "operator": "Exists"}]"#,
        "scheduler.alpha.kubernetes.io/affinity": affinity.to_string(),
    }}}));
    let tainted = node(
        "",
        json!({"taints": [{"key": "k", "effect": "NoSchedule"}]}),
    );
    assert!(verdict(tainted, &[], &old).contains("node affinity"));
}

#[test]
fn a_nominee_counts_for_anti_affinity_and_spread_on_its_own_node_only() {
    let web = json!({"matchLabels": {"app": "web"}});
    let term = json!({"topologyKey": "zone", "labelSelector": web});
    let repelling = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let spreading = json!({"topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "labelSelector": web}]});
    let with = |name: &str, spec: &Value| -> Pod {
        object(json!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec}))
    };
    let nodes = [("a", "east"), ("b", "east"), ("c", "west")].map(|(name, zone)| -> Node {
        object(json!({"metadata": {"name": name, "labels": {"zone": zone}}, "status": {"allocatable": {"pods": "9"}}}))
    });
    for (theirs, ours, words) in [
        (&json!({}), &repelling, "match pod anti-affinity"),
        (&repelling, &json!({}), "existing pods anti-affinity"),
        (&json!({}), &spreading, "topology spread"),
    ] {
        let (mut nominee, mut occupancy) = (with("nominee", theirs), Occupancy::default());
        nominee.status.nominated_node_name = "a".into();
        occupancy.add(&nominee);
        let (cluster, pod) = (Cluster::new(nodes.to_vec(), occupancy), with("p", ours));
        let attempt = PodFilter::new(&cluster, &pod);
        assert!(attempt.verdict(0)[0].to_string().contains(words), "{words}");
        assert_eq!(
            [attempt.verdict(1), attempt.verdict(2)],
            [[], []],
            "{words}"
        );
    }
}
