//! Manifests as charts render them: custom kinds, blanks and notes.

use serde_json::{Value, json};

use super::admission::{asking, assert_has, fit_on};
use super::fit_file;
use crate::quota::quota;
use crate::support::{Ran, container, merged, node};

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  replicas: 2
  template:
    spec:
      containers:
      - name: app
        resources: {requests: {cpu: 100m}}
";

fn custom(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"namespace": "shop", "name": name}, "spec": spec})
}

fn template(cpu: &str) -> Value {
    json!({"spec": {"containers": [container("app", cpu, "0")]}})
}

pub fn on_one_node(manifest: &[Value], options: &str) -> Ran {
    fit_on([node("a", "4", "8Gi")], manifest, options)
}

/// Each workload's kind, name, replicas and cpu, and then the kinds that were not counted.
fn counted(manifest: &[Value]) -> Value {
    let report = on_one_node(manifest, "-o json").json();
    let several = report["workloads"].as_array().unwrap();
    let all = if several.is_empty() {
        std::slice::from_ref(&report)
    } else {
        several
    };
    let row = |it: &Value| {
        json!([
            it["workload"]["kind"],
            it["workload"]["name"],
            it["wanted"],
            it["requests"]["cpu"]
        ])
    };
    let uncounted = report["uncounted"].as_array().unwrap().iter();
    all.iter()
        .map(row)
        .chain(uncounted.map(|it| it["kind"].clone()))
        .collect()
}

#[test]
fn a_custom_kind_is_counted_where_its_replicas_stand_beside_a_template() {
    let group = |replicas: u32, cpu| json!({"replicas": replicas, "template": template(cpu)});
    let of = |kind, spec| {
        counted(&[
            custom("example.com", kind, "x", spec),
            asking("web", "1m", "0"),
        ])
    };
    let web = json!(["Deployment", "web", 1, 1]);
    assert_eq!(
        of("Fleet", group(3, "1")),
        json!([["Fleet", "x", 3, 1000], web])
    );
    assert_eq!(
        of("Rollout", json!({"template": template("1")})),
        json!([["Rollout", "x", 1, 1000], web])
    );
    let roles = json!({"roles": {"Leader": group(1, "1"), "Worker": group(4, "200m")}});
    assert_eq!(
        of("Run", roles),
        json!([
            ["Run", "x-leader", 1, 1000],
            ["Run", "x-worker", 4, 200],
            web
        ])
    );
    let workers = merged(
        group(1, "1"),
        json!({"groupName": "small", "minReplicas": 2}),
    );
    let with_head = json!({"head": {"template": template("1")}, "workers": [workers]});
    assert_eq!(
        of("Ray", with_head),
        json!([["Ray", "x-small", 2, 1000], web, "Ray"])
    );
    let twins = json!({"a": {"pods": group(1, "1")}, "b": {"pods": group(2, "1")}});
    assert_eq!(
        of("Two", twins),
        json!([
            ["Two", "x-pods", 1, 1000],
            ["Two", "x-pods#2", 2, 1000],
            web
        ])
    );
    let half = json!({"master": {"replicas": 9}, "worker": group(1, "1")});
    assert_eq!(
        of("Half", half),
        json!([["Half", "x-worker", 1, 1000], web, "Half"])
    );
    let spark = custom("sparkoperator.k8s.io", "SparkApplication", "x", json!({}));
    let ingress = custom("networking.k8s.io", "Ingress", "x", json!({}));
    assert_eq!(
        counted(&[spark, ingress, asking("web", "1m", "0")]),
        json!([web, "SparkApplication"])
    );
    for spec in [
        json!({"replicas": 2, "inner": group(3, "1")}),
        json!({"template": template("1")}),
        json!({"replicas": -1, "template": template("1")}),
        group(1, "lots"),
        json!({}),
    ] {
        assert_eq!(of("Odd", spec.clone()), json!([web, "Odd"]), "{spec}");
    }
}

#[test]
fn the_prometheus_operators_kinds_are_counted() {
    let of = |kind, spec| custom("monitoring.coreos.com", kind, "main", spec);
    let spec = json!({"replicas": 2, "shards": 2, "resources": {"requests": {"cpu": "1", "memory": "3Gi"}},
        "containers": [container("proxy", "50m", "0"), {"name": "prometheus", "resources": {"requests": {"cpu": "500m"}}}]});
    let stack = [
        of("Prometheus", spec),
        of("Alertmanager", json!({})),
        of("ServiceMonitor", json!({})),
    ];
    assert_eq!(
        counted(&stack),
        json!([
            ["Prometheus", "main", 4, 550],
            ["Alertmanager", "main", 1, null]
        ])
    );
    assert_has(
        &on_one_node(&stack, "-q"),
        4,
        "no: 1 of 2 workloads does not fit",
    );
    assert_has(&on_one_node(&stack[1..], ""), 0, "asking for 200Mi memory");

    let thanos = json!({"thanos": {"resources": {"requests": {"cpu": "2"}}}, "containers": [{"name": "thanos-sidecar"}]});
    assert_eq!(
        counted(&[of("Prometheus", thanos)]),
        json!([["Prometheus", "main", 1, 2000]])
    );

    let own =
        json!({"matchLabels": {"app.kubernetes.io/name": "prometheus", "prometheus": "main"}});
    let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector": own}]});
    let spread = of(
        "Prometheus",
        json!({"replicas": 3, "affinity": {"podAntiAffinity": apart}}),
    );
    assert_eq!(fit_file(spread, "-o json").json()["room"], 2);
}

#[test]
fn replicas_can_be_set_by_another_object() {
    let web = |replicas: u32| {
        merged(
            asking("web", "1", "0"),
            json!({"spec": {"replicas": replicas}}),
        )
    };
    let rollout = custom(
        "argoproj.io",
        "Rollout",
        "r",
        json!({"replicas": 3, "workloadRef": {"kind": "Deployment", "name": "web"}}),
    );
    assert_eq!(
        counted(&[rollout.clone(), web(0)]),
        json!([["Rollout", "r", 3, 1000]])
    );
    assert_eq!(
        counted(&[web(2), rollout.clone()]),
        json!([["Deployment", "web", 2, 1000], ["Rollout", "r", 3, 1000]])
    );
    let homeless = merged(web(0), json!({"metadata": {"namespace": null}}));
    assert_eq!(
        counted(&[rollout.clone(), homeless]),
        json!([["Rollout", "r", 3, 1000]])
    );
    let scaled = custom(
        "keda.sh",
        "ScaledObject",
        "s",
        json!({"minReplicaCount": 5, "scaleTargetRef": {"name": "web"}}),
    );
    assert_eq!(
        counted(&[web(0), scaled.clone()]),
        json!([["Deployment", "web", 5, 1000]])
    );
    let quoted = merged(scaled.clone(), json!({"spec": {"minReplicaCount": "5"}}));
    assert_eq!(
        counted(&[web(1), quoted]),
        json!([["Deployment", "web", 1, 1000], "ScaledObject"])
    );
    let other = asking("other", "1", "0");
    assert_eq!(
        counted(&[other, rollout, scaled]),
        json!([["Deployment", "other", 1, 1000], "Rollout", "ScaledObject"])
    );
}

#[test]
fn what_is_not_counted_is_in_the_first_line() {
    let manifest = [
        asking("web", "1", "0"),
        custom("example.com", "Queue", "orders", json!({})),
        custom("cert-manager.io", "Certificate", "tls", json!({})),
    ];
    let ran = on_one_node(&manifest, "-q");
    assert!(
        on_one_node(&manifest, "-q -o csv")
            .stdout
            .ends_with(",Queue/orders\n")
    );
    let first = ran.stdout.lines().next().unwrap();
    assert!(
        first.starts_with("unsure: ") && first.ends_with("; not counted: Queue/orders"),
        "{ran}"
    );
    assert_eq!(
        [
            ran.code,
            on_one_node(&manifest, "--fail-on fit-unjudged").code
        ],
        [0, 4]
    );
}

#[test]
fn a_namespace_that_disagrees_with_the_manifest_is_bad_usage() {
    let elsewhere = |it| merged(it, json!({"metadata": {"namespace": "other"}}));
    let limit = quota(json!({"pods": "0"}), json!({}));
    for manifest in [
        vec![elsewhere(asking("web", "1", "0"))],
        vec![asking("web", "1", "0"), elsewhere(limit)],
    ] {
        assert_has(&on_one_node(&manifest, "-q"), 2, "is in namespace other");
    }
}

#[test]
fn a_manifest_is_read_as_kubectl_reads_it() {
    let notes = "NOTES:\nFor example:\n  apiVersion: v1\n  kind: Pod\n  spec: {\n---\nsee: a: [b\n";
    let second = WEB.replace("site", "more");
    for (manifest, pods, cpu) in [
        (
            WEB.replace(
                "  name: site\n",
                "  name: site\n  labels:\n    version:\n  annotations: {a: }\n",
            ),
            2,
            200,
        ),
        (
            format!("{WEB}      tolerations:\n      -\n      nodeSelector:\n"),
            2,
            200,
        ),
        (
            format!("{WEB}        resources: {{requests: {{cpu: 300m}}}}\n"),
            2,
            600,
        ),
        (
            WEB.replace(
                "spec:\n  replicas",
                "spec: {replicas: 9}\nmetadata: {name: b}\nspec:\n  replicas",
            ),
            2,
            200,
        ),
        (format!("kind: Deployment\n{WEB}"), 2, 200),
        (format!("{WEB}{second}"), 4, 400),
        (format!("{WEB}{notes}---\n{second}"), 4, 400),
        (format!("{WEB}{notes}{second}"), 4, 400),
        (
            format!(
                "NAME: x\nMANIFEST:\n---\n{WEB}\n{notes}NAME: y\n---\n# Source: y.yaml\n{second}"
            ),
            4,
            400,
        ),
    ] {
        let total = &fit_file(&manifest, "-o json").json()["total"];
        assert_eq!(
            [&total["pods"], &total["requests"]["cpu"]],
            [pods, cpu],
            "{manifest}"
        );
    }
    let blank = format!("{WEB}      nodeSelector:\n        pool:\n");
    assert_has(&fit_file(blank, ""), 4, "does not match pool=");
}
