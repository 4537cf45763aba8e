//! `kres quota` on saved clusters.

use serde_json::{Value, json};

use crate::support::{Sandbox, merged, node, pod};

const NOW: &str = "2026-01-01T12:00:00Z";

pub fn quota(hard: Value, used: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "shop", "name": "q"},
        "spec": {"hard": hard}, "status": {"hard": hard, "used": used},
    })
}

pub fn lost_node(kubelet: &str) -> Value {
    merged(
        node("lost", "4", "8Gi"),
        json!({"status": {
            "nodeInfo": {"kubeletVersion": kubelet},
            "conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": NOW}],
        }}),
    )
}

fn leaving(name: &str, node: &str, deadline: &str) -> Value {
    let deadline = format!("2026-01-01T{deadline}Z");
    let deletion =
        json!({"metadata": {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": 30}});
    merged(pod(&format!("shop/{name}"), node, "100m", "1Mi"), deletion)
}

fn story(kubelet: &str) -> Sandbox {
    Sandbox::with_dump([
        quota(json!({"pods": "10"}), json!({"pods": "4"})),
        lost_node(kubelet),
        node("fine", "4", "8Gi"),
        leaving("at-the-limit", "lost", "11:59:30"),
        leaving("just-released", "lost", "11:59:29"),
        leaving("orphan", "deleted", "12:00:10"),
        leaving("unstuck", "fine", "12:00:10"),
    ])
}

fn stuck(report: &Value) -> Value {
    let pods = report["quotas"][0]["stuckPods"].as_array().unwrap().iter();
    pods.map(|pod| json!([pod["name"], pod["holdsQuota"], pod["releasedAt"]]))
        .collect()
}

#[test]
fn a_stuck_pod_is_released_one_grace_period_after_its_deadline() {
    let report = story("v1.30.0").kres("quota --from dump -o json").json();
    assert_eq!(
        stuck(&report),
        json!([
            ["at-the-limit", true, NOW],
            ["just-released", false, "2026-01-01T11:59:59Z"],
            ["orphan", true, "2026-01-01T12:00:40Z"],
        ])
    );
    assert_eq!(report["quotas"][0]["resources"]["pods"]["computed"], 3);
}

#[test]
fn a_server_before_1_8_never_releases() {
    let sandbox = story("v1.5.2+43a9be4");
    let report = sandbox.kres("quota --from dump -o json").json();
    assert_eq!(stuck(&report)[1], json!(["just-released", true, null]));
    let text = sandbox.kres("quota --from dump");
    assert!(
        text.stdout.contains("before 1.8") && !text.stdout.contains("out-of-service"),
        "{text}"
    );
    assert!(
        text.stderr
            .contains("inferred from the newest kubelet, v1.5.2"),
        "{text}"
    );
}

#[test]
fn a_saved_version_outranks_the_kubelets_and_survives_a_snapshot() {
    for saved in [
        "Client Version: v1.5.2\nServer Version: v1.8.0\n",
        "{\n  \"serverVersion\": {\n    \"gitVersion\": \"v1.8.0\"\n  }\n}\n",
        "serverVersion:\n  gitVersion: v1.8.0\n",
    ] {
        let sandbox = story("v1.7.0");
        sandbox.write("version", saved);
        let ran = sandbox.kres("snapshot copy --from dump --from version");
        assert_eq!(ran.code, 0, "{saved}{ran}");
        let report = sandbox.kres("quota --from copy -o json").json();
        assert_eq!(
            report["server"],
            json!({"version": "v1.8.0", "inferred": false})
        );
    }
}

#[test]
fn without_pods_nothing_is_computed_and_90_percent_is_exact() {
    let hard = json!({"requests.cpu": "10", "requests.storage": "10Gi"});
    let sandbox = Sandbox::with_dump([quota(
        hard,
        json!({"requests.cpu": "8999m", "requests.storage": "9Gi"}),
    )]);
    let ran = sandbox.kres("quota --from dump -o json --fail-on quota-high");
    let report = ran.json();
    assert_eq!(
        report["quotas"][0]["resources"]["requests.cpu"]["computed"],
        Value::Null
    );
    let flags: Vec<&Value> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["message"])
        .collect();
    assert_eq!(
        flags,
        [
            "shop/q has 90% of its requests.storage taken, 1.0Gi left, see kubectl describe quota -n shop q"
        ]
    );
    assert_eq!(ran.code, 4);
}

#[test]
fn a_stuck_pod_under_no_quota_still_gets_a_way_out_that_stays_text() {
    let mut elsewhere = leaving("--all; rm", "lost", "11:00:00");
    elsewhere["metadata"]["namespace"] = "other".into();
    let sandbox = Sandbox::with_dump([quota(json!({}), json!({})), lost_node(""), elsewhere]);
    let ran = sandbox.kres("quota -A --from dump");
    assert!(
        ran.stdout
            .contains("kubectl delete pod -n other '?--all; rm' --force"),
        "{ran}"
    );
    assert_eq!(sandbox.kres("quota -A -n shop --from dump").code, 2);
}

#[test]
fn pod_deletions_that_are_all_needed_are_one_way_out() {
    let pods = (0..7).map(|at| leaving(&format!("p{at}"), "lost", "11:00:00"));
    let sandbox = Sandbox::with_dump(pods.chain([quota(json!({}), json!({})), lost_node("")]));
    let text = sandbox.kres("quota --from dump").stdout;
    let (_, together) = text.split_once("or all of these together:").unwrap();
    assert_eq!(together.matches("delete pod").count(), 2, "{text}");
    let way = &sandbox.kres("quota --from dump -o json").json()["waysOut"][0];
    let counts =
        ["commands", "nodeCommands", "podCommands"].map(|it| way[it].as_array().unwrap().len());
    assert_eq!(counts, [4, 2, 2]);
}

#[test]
fn a_finalizer_that_outlasts_a_forced_deletion_is_named() {
    let finalizers = json!({"metadata": {"finalizers": ["example.com/backup"]}});
    let held = merged(leaving("held", "deleted", "11:00:00"), finalizers);
    let sandbox = Sandbox::with_dump([quota(json!({}), json!({})), lost_node(""), held]);
    for (command, words) in [
        ("quota", "example.com/backup"),
        ("quota", "kres --from dump why shop/held"),
        ("why held", "finalizer example.com/backup"),
        ("why held", "kubectl patch pod -n shop held"),
        ("why held", "if the machine that was deleted is off"),
    ] {
        let ran = sandbox.kres(&format!("{command} --from dump"));
        assert!(ran.stdout.contains(words), "no {words:?} in {ran}");
    }
}
