//! What a session reads once, and what it says when it is refused.

use serde_json::{Value, json};

use crate::scripted::{Encoding, Reply, Scripted};
use crate::support::{Ran, merged, pod};

fn pods() -> Vec<Value> {
    let pod = |index| pod(&format!("shop/web-{index}"), "a", "100m", "1Mi");
    (0..20).map(pod).collect()
}

/// A Deployment `shop/web`, and these pods beside it.
fn with_deployment(pods: Vec<Value>) -> Scripted {
    let list = |items| Reply::new(200, "application/json", json!({"items": items}).to_string());
    Scripted::start(Encoding::Json, move |it| match it.path() {
        path if path.ends_with("/deployments") => {
            list(json!([{"metadata": {"name": "web", "namespace": "shop"}}]))
        }
        "/api/v1/namespaces/shop/pods" => list(json!(pods)),
        _ => list(json!([])),
    })
}

#[test]
fn a_workloads_present_and_past_come_from_one_list_of_pods() {
    let server = with_deployment(pods());
    let ran = server.kres("why deployment/web -n shop");
    assert!(ran.stdout.contains("shop/deployment/web"), "{ran}");
    for kind in ["pods", "events"] {
        let lists = server.requests(&format!("/api/v1/namespaces/shop/{kind}"));
        assert_eq!(lists.len(), 1, "{kind}");
    }
}

#[test]
fn a_list_too_large_to_hold_needs_no_temporary_file() {
    let labels = json!({"metadata": {"labels": {"a": "x".repeat(1400 << 10)}}});
    let large = pods().into_iter().map(|pod| merged(pod, labels.clone()));
    let server = with_deployment(large.collect());
    let mut command = server.sandbox.command();
    command.args(["why", "deployment/web", "-n", "shop"]);
    let ran = Ran::from(command.env("TMPDIR", "missing").output().unwrap());
    assert!(ran.stdout.contains("shop/deployment/web"), "{ran}");
    assert!(server.requests("/api/v1/namespaces/shop/pods").len() > 1);
}

#[test]
fn a_refusal_names_the_smallest_right_and_a_hint_that_can_be_followed() {
    let server = Scripted::start(Encoding::Json, |it| it.status(403, "forbidden", ""));
    let config = json!({
        "current-context": "own",
        "contexts": [{"name": "own", "context": {"cluster": "own", "namespace": "shop"}}],
        "clusters": [{"name": "own", "cluster": {"server": server.url}}],
    });
    server.sandbox.write("kubeconfig", config.to_string());
    for (arguments, expected) in [
        ("why web-0", "in namespace shop"),
        ("quota", "name a namespace that this account may read"),
        ("quota -A", "give -n shop in place of -A"),
        ("--by workload", "add -n shop"),
    ] {
        let ran = server.kres(arguments);
        assert!(ran.code == 1 && ran.stderr.contains(expected), "{ran}");
    }
}
