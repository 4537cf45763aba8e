//! `kres what-if` on saved clusters. The control-plane tests check its verdicts against what happens.

mod apply;
mod broken;
mod drain;
mod lose;
mod shrink;

use serde_json::{Value, json};

use crate::support::{Sandbox, container, merged, node, pod};

const ZONE: &str = "topology.kubernetes.io/zone";
const KINDS: [&str; 14] = [
    "Deployment",
    "StatefulSet",
    "Node",
    "Pod",
    "ResourceQuota",
    "LimitRange",
    "PriorityClass",
    "PodDisruptionBudget",
    "HorizontalPodAutoscaler",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "StorageClass",
    "CSINode",
    "Namespace",
];

/// A snapshot, so that a kind with no objects is known to have none.
fn cluster(objects: impl IntoIterator<Item = Value>) -> Sandbox {
    snapshot(json!({"kinds": KINDS, "hasEmptyDirs": true}), objects)
}

fn snapshot(header: Value, objects: impl IntoIterator<Item = Value>) -> Sandbox {
    let (sandbox, items) = (Sandbox::new(), Vec::from_iter(objects));
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {"kresSnapshot": header}, "items": items});
    sandbox.write("dump.json", list.to_string());
    sandbox
}

fn ask(sandbox: &Sandbox, question: &str) -> Value {
    let ran = sandbox.kres(&format!("what-if {question} --from dump.json -o json"));
    let report = ran.json();
    assert_eq!(
        ran.code,
        if report["safe"] == true { 0 } else { 4 },
        "{ran}"
    );
    report
}

fn verdict(report: &Value) -> (bool, bool) {
    (report["safe"] == true, report["certain"] == true)
}

/// `before`, `lowest` and `after`.
fn counts(report: &Value, name: &str) -> [u64; 3] {
    let mut workloads = report["workloads"].as_array().unwrap().iter();
    let own = workloads.find(|it| it["name"] == name).unwrap();
    ["before", "lowest", "after"].map(|it| own[it].as_u64().unwrap())
}

/// Its zone is its name's first letter.
fn worker(name: &str, cpu: &str) -> Value {
    let labels = json!({"kubernetes.io/hostname": name, ZONE: name[..1]});
    merged(
        node(name, cpu, "16Gi"),
        json!({"metadata": {"labels": labels}}),
    )
}

/// A workload's pods, one on each of these nodes.
fn replicas(kind: &str, name: &str, cpu: &str, nodes: &[&str], spec: Value) -> Vec<Value> {
    let owner = match kind {
        "Deployment" => {
            json!({"kind": "ReplicaSet", "name": format!("{name}-5d9c7b"), "controller": true})
        }
        _ => json!({"kind": kind, "name": name, "controller": true}),
    };
    let labels = json!({"app": name, "pod-template-hash": "5d9c7b"});
    let more = json!({"metadata": {"labels": labels, "ownerReferences": [owner]}, "spec": spec});
    let one = |(at, node): (usize, &&str)| {
        merged(
            pod(&format!("shop/{name}-{at}"), node, cpu, "64Mi"),
            more.clone(),
        )
    };
    nodes.iter().enumerate().map(one).collect()
}

fn web(cpu: &str, nodes: &[&str]) -> Vec<Value> {
    replicas("Deployment", "web", cpu, nodes, json!({}))
}

fn workload(kind: &str, name: &str, cpu: &str, spec: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container("app", cpu, "64Mi")]}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"namespace": "shop", "name": name},
        "spec": merged(json!({"template": template}), spec)})
}

fn quota(key: &str, used: &str, hard: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "shop", "name": "team"},
        "spec": {"hard": {key: hard}}, "status": {"hard": {key: hard}, "used": {key: used}}})
}

fn budget(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": "shop", "name": name},
        "spec": merged(json!({"selector": {"matchLabels": {"app": "web"}}}), spec)})
}

fn one_to_a_node(app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

#[test]
fn a_question_that_names_nothing_real_is_an_error() {
    let sandbox = cluster([worker("a1", "2"), worker("a2", "2")]);
    for (question, code, says) in [
        ("drain a9", 1, "no node a9. Nodes are a1 and a2"),
        ("drain a1 --add 1:a9", 1, "no node a9"),
        ("lose -l pool=none", 1, "matches none of the 2 nodes"),
        ("lose --each label:rack", 1, "no node has the label rack"),
        (
            "shrink --survive label:rack",
            1,
            "no node has the label rack",
        ),
        ("shrink --by node", 2, "expected a label"),
        ("shrink --peak 7d", 2, "--prometheus"),
        ("shrink --prices none.csv", 1, "none.csv"),
        ("lose", 2, "name the nodes"),
        ("lose --each zone", 2, "expected node, or a label"),
        ("drain a1 --add 0:a1", 2, "from 1 to 5000"),
        ("drain a1 -n shop", 2, "-n does not apply"),
    ] {
        let ran = sandbox.kres(&format!("what-if {question} --from dump.json"));
        assert!(
            ran.code == code && ran.stderr.contains(says),
            "{question}\n{ran}"
        );
    }
}

#[test]
fn an_older_snapshot_is_never_plainly_safe() {
    let objects = [
        vec![worker("a1", "2"), worker("a2", "2")],
        web("1", &["a1"]),
    ]
    .concat();
    let older = snapshot(json!({"kinds": ["Node", "Pod", "ResourceQuota"]}), objects);
    let ran = older.kres("what-if drain a1 --from dump.json -q --fail-on not-judged");
    let lead = Vec::from_iter(ran.stdout.lines().take(3)).join(" ");
    assert!(lead.starts_with("unsure: "), "{ran}");
    assert!(
        lead.contains("poddisruptionbudgets") && lead.contains("emptyDir"),
        "{ran}"
    );
    assert_eq!(ran.code, 4);
}
