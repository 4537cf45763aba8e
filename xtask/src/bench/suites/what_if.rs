//! `kres what-if lose --each` and `shrink` against the node table, on dumps of two sizes.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::growth::{self, GROWTH};
use super::triage::{self, NOW, PENDING_EVERY, PODS_PER_NODE};
use crate::bench::race::Contestant;
use crate::bench::table::{self, Limits};
use crate::bench::{Bench, race};
use crate::lab::objects::{self, With};
use crate::lab::production;
use crate::run::Run;
use crate::sandbox::Sandbox;

pub const FILE: &str = "mixed.json";
const SHRINK: [&str; 4] = ["what-if", "shrink", "--from", FILE];
const ZONE: &str = "topology.kubernetes.io/zone";
const REPLICAS: usize = 10;
/// With fewer, a pod that keeps apart from its kin would have no node left to go to.
const MIN_NODES: usize = 3 * REPLICAS;
const NODES_PER_NAMESPACE: usize = 5;
const MAX_LOSE_RATIO: f64 = 3.0;
const MAX_SHRINK_RATIO: f64 = 5.0;
/// Under half of the cpu and the memory is requested, so about half of the nodes can go.
const MIN_REMOVABLE_PERCENT: usize = 33;

pub fn run(bench: &Bench) -> Result<()> {
    let sandbox = Sandbox::new()?;
    for nodes in sizes(bench) {
        eprintln!("writing a dump of {nodes} nodes");
        write_dump(&sandbox.path(FILE), nodes)?;
        let each = |what: &str| {
            let label = format!("`kres what-if lose --each {what}`");
            bench.kres(&label, &["what-if", "lose", "--each", what, "--from", FILE])
        };
        let race = |title: &str, cpu_ratio, questions: Vec<Contestant>| -> Result<()> {
            let plain = bench.kres("`kres`", &["--from", FILE]);
            let mut contestants = vec![plain.printing(&production::node_name(0))];
            contestants.extend(questions);
            let entries = race::run(&sandbox, &contestants, bench.options.rounds.get())?;
            let limits = Limits {
                cpu_ratio,
                mebibytes: if nodes <= 500 { 200.0 } else { 768.0 },
            };
            println!(
                "\n### {title} in a dump of {nodes} nodes and {} pods\n\n{}",
                nodes * PODS_PER_NODE,
                table::against_limits(&entries, &limits)
            );
            Ok(())
        };
        let losses = vec![
            each("node").printing("yes"),
            // A dead zone still counts toward maxSkew.
            each(&format!("label:{ZONE}")).printing("zone-0").exiting(4),
        ];
        race("Every loss", MAX_LOSE_RATIO, losses)?;
        let title = format!(
            "Finding {} nodes to remove",
            removable(bench, &sandbox, nodes)?
        );
        race(
            &title,
            MAX_SHRINK_RATIO,
            vec![bench.kres("`kres what-if shrink`", &SHRINK)],
        )?;
    }
    Ok(())
}

/// In nodes.
pub fn sizes(bench: &Bench) -> [usize; 2] {
    let large = (bench.options.dump_pods.get() / PODS_PER_NODE).max(GROWTH * MIN_NODES);
    [large / GROWTH, large]
}

/// Fails if few nodes can go, since a search that gives up early would win the race.
fn removable(bench: &Bench, sandbox: &Sandbox, nodes: usize) -> Result<usize> {
    let report = (sandbox
        .command(&bench.kres)
        .args(SHRINK)
        .args(["-o", "json"]))
    .json()?;
    let count = report["removable"].as_array().map_or(0, Vec::len);
    ensure!(
        count * 100 >= nodes * MIN_REMOVABLE_PERCENT,
        "shrink removes only {count} of {nodes} nodes"
    );
    Ok(count)
}

/// Small Deployments, of which some keep apart, some spread over the zones and a few are Pending.
pub fn write_dump(file: &Path, nodes: usize) -> Result<()> {
    let mut out = BufWriter::new(File::create(file)?);
    let mut write = |object: &Value| writeln!(out, "{object}");
    let namespaces =
        Vec::from_iter((0..nodes / NODES_PER_NAMESPACE).map(|it| format!("team-{it}")));
    for index in 0..nodes {
        write(&production::node(index))?;
        let usage = objects::node_metrics(&production::node_name(index), "4", "30Gi");
        write(&usage.with(json!({"timestamp": NOW})))?;
    }
    for namespace in &namespaces {
        write(&objects::namespace(namespace))?;
        write(&growth::roomy_quota(namespace))?;
    }
    for index in 0..nodes * PODS_PER_NODE {
        let workload = index / REPLICAS;
        let (namespace, app) = (
            &namespaces[workload % namespaces.len()],
            format!("app-{workload}"),
        );
        let node = production::node_name(index % nodes);
        let mut pod = growth::replica(namespace, &app, &node, index).with(rules(workload, &app));
        if workload % PENDING_EVERY == 1 {
            pod = triage::unschedulable(pod, nodes);
        } else {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            let usage = objects::pod_metrics(namespace, name, "90m", "500Mi");
            write(&usage.with(json!({"timestamp": NOW})))?;
        }
        if index.is_multiple_of(REPLICAS) {
            for owner in triage::owners(&pod) {
                write(&owner.with(json!({"spec": {"replicas": REPLICAS}})))?;
            }
        }
        write(&pod)?;
    }
    Ok(out.flush()?)
}

/// A third of the workloads have anti-affinity, and a quarter a spread constraint.
fn rules(workload: usize, app: &str) -> Value {
    let (own, mut spec) = (
        json!({"matchLabels": {"app.kubernetes.io/name": app}}),
        json!({}),
    );
    if workload % 3 == 1 {
        let apart = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": own}]);
        spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            apart;
    }
    if workload % 4 == 1 {
        spec["topologySpreadConstraints"] = json!([
            {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own},
        ]);
    }
    json!({"spec": spec})
}
