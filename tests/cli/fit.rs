//! `kres fit` on saved clusters. The control-plane tests check its verdicts against the scheduler.

mod admission;
mod manifests;
mod verdicts;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, container, merged, node, pod};

const CHART: &str = "\
---
# Source: shop/templates/empty.yaml
---
apiVersion: v1
kind: Service
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api # the front end
spec:
  replicas: 3
  template:
    spec:
      containers:
      - name: app
        env: [{name: TOKEN, value: hunter2}]
        resources:
          limits: {cpu: 1.5, memory: 1073741824}
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: data}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  template:
    spec:
      containers:
      - name: agent
        resources:
          requests: {cpu: 600m}
---
apiVersion: example.com/v1
kind: Queue
metadata: {name: orders}
spec: {size: 3}
";

fn deployment(name: &str, spec: Value) -> Value {
    let spec = merged(
        json!({"containers": [container("app", "500m", "256Mi")]}),
        spec,
    );
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": name},
        "spec": {"template": {"metadata": {"labels": {"app": name}}, "spec": spec}},
    })
}

fn cluster() -> Sandbox {
    let zone = |name: &str| json!({"metadata": {"labels": {"zone": name}}});
    let gpus = json!({
        "spec": {"taints": [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"nvidia.com/gpu": "2"}},
    });
    let injected = json!({
        "metadata": {
            "labels": {"app": "web", "pod-template-hash": "5d"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d", "controller": true}],
        },
        "spec": {"containers": [container("app", "500m", "256Mi"), container("proxy", "100m", "0")]},
    });
    let (hard, used) = (
        json!({"requests.cpu": "3"}),
        json!({"requests.cpu": "600m"}),
    );
    Sandbox::with_dump([
        merged(node("a", "2", "4Gi"), zone("east")),
        merged(node("b", "4", "4Gi"), zone("west")),
        merged(node("gpu", "8", "16Gi"), gpus),
        merged(pod("shop/web-5d-x", "b", "", ""), injected),
        deployment("web", json!({})),
        json!({"apiVersion": "v1", "kind": "LimitRangeList", "items": []}),
        json!({
            "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "shop", "name": "compute"},
            "spec": {"hard": hard}, "status": {"hard": hard, "used": used},
        }),
    ])
}

fn fit_file(manifest: impl ToString, options: &str) -> Ran {
    let sandbox = cluster();
    sandbox.write("manifest", manifest.to_string());
    sandbox.kres(&format!("fit --from dump -f manifest {options}"))
}

#[test]
fn answers() {
    let sandbox = cluster();
    sandbox.write("chart.yaml", CHART);
    let questions = [
        "--cpu 1 --mem 2Gi",
        "--cpu 5",
        "--cpu 5 --mem 5Gi",
        "--cpu 1 --replicas 8",
        "--request nvidia.com/gpu=1",
        "--request gpu=1",
        "deploy/web",
        "deploy/web --replicas 5",
        "deploy/web -n other",
        "web-5d-x -o csv",
        "-f chart.yaml",
        "-f chart.yaml --replicas 2",
    ];
    let ask = |it| {
        format!(
            "$ kres fit {it}\n{}",
            sandbox.kres(&format!("fit --from dump {it}"))
        )
    };
    assert_snapshot!(questions.map(ask).join("\n"));
}

#[test]
fn the_advised_size_fits_and_one_millicore_more_does_not() {
    let sandbox = cluster();
    for replicas in [1, 2, 7, 40] {
        let ask = |cpu: u64| {
            sandbox.kres(&format!(
                "fit --from dump --cpu {cpu}m --replicas {replicas} -o json"
            ))
        };
        let advised = ask(9000).json()["nearestMiss"]["requestsThatFit"]["cpu"]
            .as_u64()
            .unwrap();
        assert_eq!(
            [ask(advised).code, ask(advised + 1).code],
            [0, 4],
            "{replicas}"
        );
    }
}

#[test]
fn a_count_is_an_estimate_only_where_order_matters() {
    let own = json!({"matchLabels": {"app": "new"}});
    let term = json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector": own}]});
    let spread = json!([{"topologyKey": "zone", "maxSkew": 1, "labelSelector": own}]);
    for (spec, room, estimate) in [
        (json!({}), 10, false),
        (json!({"topologySpreadConstraints": spread}), 9, false),
        (json!({"affinity": {"podAntiAffinity": term}}), 2, false),
        (json!({"affinity": {"podAffinity": term}}), 6, true),
    ] {
        let report = fit_file(deployment("new", spec), "-o json").json();
        assert_eq!(
            [&report["room"], &report["estimate"]],
            [&json!(room), &json!(estimate)]
        );
    }
}

#[test]
fn what_cannot_be_judged_is_named() {
    let spec = json!({
        "schedulerName": "volcano", "priorityClassName": "urgent", "runtimeClassName": "kata",
        "resourceClaims": [{"name": "fpga"}],
        "volumes": [{"name": "scratch", "ephemeral": {}}, {"name": "d", "persistentVolumeClaim": {"claimName": "logs"}}],
        "containers": [container("app", "1", "512m")],
    });
    let notes = fit_file(deployment("new", spec), "").stderr;
    for named in [
        "volcano", "urgent", "kata", "fpga", "scratch", "logs", "webhooks", "512Mi?",
    ] {
        assert!(notes.contains(named), "{named} is not in:\n{notes}");
    }
}

#[test]
fn slips_are_refused_with_the_fix() {
    for (options, fix) in [
        ("--mem 512m", "did you mean 512Mi?"),
        ("--mem 512", "did you mean 512Mi?"),
        ("--mem 2GB", "did you mean 2Gi?"),
        ("--cpu 500Mi", "did you mean 500m?"),
        ("--cpu -1", "negative"),
        ("--request nvidia.com/gpu=0.5", "whole numbers"),
        ("--cpu 1 --request cpu=2", "twice"),
        ("web.yaml", "after -f"),
        ("", "--cpu 500m"),
    ] {
        let ran = Sandbox::new().kres(&format!("fit --demo {options}"));
        assert!(
            ran.code == 2 && ran.stderr.contains(fix),
            "{options}: {ran}"
        );
    }
    for (manifest, fix) in [
        (String::new(), "no Pod and no workload"),
        (CHART.replace("1.5", "lots"), "limits.cpu"),
        (CHART.replace("replicas: 3", "replicas: -3"), "negative"),
        (
            CHART.replace("replicas: 3", "replicas: {{ .Values.n }}"),
            "helm template",
        ),
        (
            CHART.replace("      containers:", "      container:"),
            "no containers",
        ),
    ] {
        let ran = fit_file(manifest, "");
        assert!(ran.code == 1 && ran.stderr.contains(fix), "{fix}: {ran}");
    }
}

#[test]
fn many_nodes_make_one_screen_and_absurd_room_is_no_hang() {
    let huge = json!({"status": {"allocatable": {"pods": "1e15"}}});
    let nodes = (0..300).map(|at| {
        merged(
            node(&format!("n{at}"), &(at % 3).to_string(), "1Gi"),
            huge.clone(),
        )
    });
    let sandbox = Sandbox::with_dump(nodes.chain([pod("a/b", "n1", "0", "0")]));
    assert_snapshot!(sandbox.kres("fit --from dump --cpu 1").stdout);
    assert_eq!(
        sandbox
            .kres("fit --from dump --cpu 0 --replicas 4000000000")
            .code,
        0
    );
}
