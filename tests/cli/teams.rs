//! Totals by a pod's or a namespace's label, and what the idle requests are worth.

use serde_json::{Value, json};

use crate::support::{Sandbox, merged, node, pod, pod_usage};

fn labelled(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"labels": {key: value}}}))
}

/// A month of node `a` costs 730: 91.25 for a cpu, and 45.625 for a Gi. Node `b` has no price.
fn cluster() -> Sandbox {
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let sandbox = Sandbox::with_dump([
        labelled(
            node("a", "4", "8Gi"),
            "node.kubernetes.io/instance-type",
            "m5.xlarge",
        ),
        node("b", "4", "8Gi"),
        labelled(namespace("shop"), "team", "sales"),
        labelled(namespace("blog"), "team", "sales"),
        namespace("lab"),
        labelled(pod("shop/web", "a", "3", "2Gi"), "team", "red"),
        labelled(pod("blog/web", "a", "1", "5Gi"), "team", "blue"),
        pod("lab/test", "b", "2", "1Gi"),
        pod_usage("shop/web", "1", "2Gi"),
        pod_usage("blog/web", "1", "1Gi"),
        pod_usage("lab/test", "1", "512Mi"),
    ]);
    sandbox.write("prices.csv", "m5.xlarge,1\n");
    sandbox
}

fn rows(options: &str, pointer: &str) -> Value {
    let report = cluster()
        .kres(&format!("--from dump -o json {options}"))
        .json();
    let groups = report["groups"].as_array().unwrap().iter();
    groups
        .map(|it| json!([it["name"], it.pointer(pointer)]))
        .collect()
}

#[test]
fn teams_are_totalled_and_sorted_by_what_is_idle() {
    assert_eq!(
        rows("--by pod-label:team --sort cpu-idle", "/cpu/idle"),
        json!([["red", 2000], ["", 1000], ["blue", 0]])
    );
    assert_eq!(
        rows("--by pod-label:team --sort mem-idle", "/kind"),
        json!([["blue", "Label"], ["", "NoLabel"], ["red", "Label"]])
    );
    assert_eq!(
        rows("--by namespace-label:team --sort cpu", "/cpu/requests"),
        json!([["sales", 4000], ["", 2000]])
    );
    let report = cluster()
        .kres("--from dump --by pod-label:teem -o json")
        .json();
    assert_eq!(
        (&report["by"], &report["label"]),
        (&json!("pod-label"), &json!("teem"))
    );
    assert!(report["notes"].to_string().contains("Check its spelling"));
}

#[test]
fn half_of_a_price_is_for_cpu_and_half_for_memory() {
    assert_eq!(
        rows(
            "--by namespace --sort name --prices prices.csv",
            "/idleWorth/monthly"
        ),
        json!([["blog", 182.5], ["lab", null], ["shop", 182.5]])
    );
    insta::assert_snapshot!(
        cluster().kres("--from dump --by namespace-label:team --prices prices.csv")
    );
}
