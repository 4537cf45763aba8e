//! Every question on a dump, and on one of ten times the size.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::triage::{self, DELETED_AT, NOW, PENDING_EVERY, PODS_PER_NODE, ZONES};
use crate::bench::{Bench, race, table};
use crate::lab::objects::{self, With, container};
use crate::lab::production::{self, REPLICAS};
use crate::run::Run;
use crate::sandbox::Sandbox;

pub const GROWTH: usize = 10;
const HASH: &str = "5d8f6b9c47";
const PODS_PER_NAMESPACE: usize = 150;
/// Fewer have no room for the largest manifest.
const MIN_NODES: usize = 42;
const ROLLOUTS: usize = 20;
/// How `shrink` begins a list that is not empty.
const SOME_REMOVABLE: &str = "\"removable\": [\n    \"node-";
/// These read no cluster, or have suites of their own.
const NOT_ASKED: [&str; 4] = ["ps", "record", "report", "completions"];

#[derive(Clone, Copy, PartialEq)]
enum Scene {
    OneNamespace,
    LostZone,
    OomKills,
    HugeDeployment,
}

/// Each question with words from its right answer.
const QUESTIONS: [(Scene, &str, &str); 24] = [
    (Scene::OneNamespace, "", "node-00000"),
    (Scene::OneNamespace, "--pods node-00000", "app-0-"),
    (Scene::OneNamespace, "-n team-0 --top 10", "app-0-"),
    (
        Scene::OneNamespace,
        "--by workload --top 10",
        "deployment/app-",
    ),
    (Scene::OneNamespace, "fit --cpu 1", "yes: room for"),
    (
        Scene::OneNamespace,
        "fit -f 200.json -o json",
        "\"fits\": true",
    ),
    (
        Scene::OneNamespace,
        "fit -f 1000.json -o json",
        "\"fits\": true",
    ),
    (
        Scene::OneNamespace,
        "which 00000000-0000-4000-8000-000000000001",
        "app-0-",
    ),
    (Scene::OneNamespace, "snapshot -", "kresSnapshot"),
    (
        Scene::OneNamespace,
        "what-if drain -l topology.kubernetes.io/zone=zone-0 -o json",
        "\"completes\": true",
    ),
    (
        Scene::OneNamespace,
        "what-if lose -l topology.kubernetes.io/zone=zone-0 -o json",
        "\"safe\": true",
    ),
    (
        Scene::OneNamespace,
        "what-if lose --each node -o json",
        "\"safe\": true",
    ),
    (
        Scene::OneNamespace,
        "what-if apply -f rollout.json -o json",
        "\"completes\": true",
    ),
    (
        Scene::OneNamespace,
        "what-if shrink -o json",
        SOME_REMOVABLE,
    ),
    (Scene::LostZone, "why", "zone-0 is down"),
    (Scene::LostZone, "why node/node-00000", "NotReady"),
    (Scene::LostZone, "quota -A", "node-00000"),
    (Scene::LostZone, "history node-00000", "app-0-"),
    (Scene::LostZone, "history", "went NotReady"),
    (Scene::OomKills, "oom", "java"),
    (Scene::OomKills, "history", "nodes ran out of memory"),
    (Scene::OomKills, "why", "OOM"),
    (
        Scene::HugeDeployment,
        "why deploy/huge -n team-0",
        "evicted",
    ),
    (
        Scene::HugeDeployment,
        "history deploy/huge -n team-0",
        "evicted",
    ),
];

pub fn run(bench: &Bench) -> Result<()> {
    let sandbox = Sandbox::new()?;
    refuse_unasked_commands(bench, &sandbox)?;
    for workloads in [200, 1000] {
        let set = |at| {
            objects::deployment(
                "team-0",
                &format!("new-{at}"),
                3,
                &[container("app", "100m", "64Mi")],
            )
        };
        let manifest = String::from_iter((0..workloads).map(|at| format!("{}\n", set(at))));
        sandbox.write(&format!("{workloads}.json"), manifest)?;
    }
    let changed = |at| {
        let [deployment, _] = triage::owners(&replica("team-0", &format!("app-{at}"), "", 0));
        format!("{deployment}\n")
    };
    sandbox.write(
        "rollout.json",
        String::from_iter((0..ROLLOUTS).map(changed)),
    )?;
    let large = bench
        .options
        .dump_pods
        .get()
        .max(GROWTH * MIN_NODES * PODS_PER_NODE);
    let sizes = [("small.json", large / GROWTH), ("large.json", large)];
    for questions in QUESTIONS.chunk_by(|one, other| one.0 == other.0) {
        let scene = questions[0].0;
        eprintln!("writing the dumps with {}", scene.title());
        for (file, pods) in sizes {
            scene.write(&sandbox.path(file), pods)?;
        }
        let ask = |(_, question, words): &(Scene, &str, &str)| {
            sizes.map(|(file, _)| {
                let args = Vec::from_iter(question.split_whitespace().chain(["--from", file]));
                let label = format!("`{}`", format!("kres {question}").trim_end());
                bench.kres(&label, &args).printing(words)
            })
        };
        let contestants = Vec::from_iter(questions.iter().flat_map(ask));
        let entries = race::run(&sandbox, &contestants, bench.options.rounds.get())?;
        let (small, title) = (sizes[0].1, scene.title());
        println!(
            "\n### {small} and {large} pods, with {title}\n\n{}",
            table::growth(&entries)
        );
    }
    Ok(())
}

/// A new command fails this suite until it has a question here.
fn refuse_unasked_commands(bench: &Bench, sandbox: &Sandbox) -> Result<()> {
    let help = sandbox
        .command(&bench.kres)
        .arg("--help")
        .succeeds()?
        .stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = Vec::from_iter(listed.map_while(|line| line.split_whitespace().next()));
    ensure!(!commands.is_empty(), "kres --help lists no commands");
    for command in commands {
        let is_asked = (QUESTIONS.iter()).any(|it| it.1.split(' ').next() == Some(command));
        ensure!(
            is_asked || NOT_ASKED.contains(&command),
            "add kres {command} to the growth suite"
        );
    }
    Ok(())
}

impl Scene {
    fn title(self) -> &'static str {
        match self {
            Self::OneNamespace => "all in one namespace",
            Self::LostZone => "one zone of three down",
            Self::OomKills => "a third of them OOM-killed",
            Self::HugeDeployment => "a third in one Deployment, half of those evicted",
        }
    }

    fn write(self, file: &Path, pods: usize) -> Result<()> {
        let mut out = BufWriter::new(File::create(file)?);
        let mut write = |object: &Value| writeln!(out, "{object}");
        let nodes = pods / PODS_PER_NODE;
        let is_lost = |node: usize| self == Self::LostZone && node.is_multiple_of(ZONES);
        for index in 0..nodes {
            let node = production::node(index);
            write(&if is_lost(index) {
                triage::lost(node)
            } else {
                node
            })?;
        }
        let first_odd = pods - pods / 3;
        for index in 0..pods {
            let is_huge = self == Self::HugeDeployment && index >= first_odd;
            let team = if is_huge || self == Self::OneNamespace {
                0
            } else {
                index / PODS_PER_NAMESPACE
            };
            let (namespace, node) = (format!("team-{team}"), production::node_name(index % nodes));
            if team * PODS_PER_NAMESPACE == index {
                write(&roomy_quota(&namespace))?;
            }
            let app = if is_huge {
                "huge".to_owned()
            } else {
                format!("app-{}", index / REPLICAS)
            };
            let mut pod = replica(&namespace, &app, &node, index);
            if index == first_odd || !is_huge && index.is_multiple_of(REPLICAS) {
                triage::owners(&pod).iter().try_for_each(&mut write)?;
            }
            let time = format!("2026-01-01T23:{:02}:{:02}Z", index / 60 % 60, index % 60);
            if is_lost(index % nodes) {
                write(&triage::event(
                    &pod,
                    "TaintManagerEviction",
                    "Marking for deletion",
                    NOW,
                ))?;
                pod = pod.with(json!({"metadata": {"deletionTimestamp": DELETED_AT, "deletionGracePeriodSeconds": 30}}));
            } else if self == Self::OomKills && index >= first_odd {
                let victim = format!("System OOM encountered, victim process: java, pid: {index}");
                let about =
                    json!({"involvedObject": {"kind": "Node", "namespace": "", "name": node}});
                write(&triage::event(&pod, "SystemOOM", &victim, &time).with(about))?;
                let end = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": time}});
                pod["status"] = json!({"phase": "Failed", "containerStatuses": [{"name": "app", "state": end}]});
            } else if is_huge && index.is_multiple_of(2) {
                let message = "The node was low on resource: memory.";
                write(&triage::event(&pod, "Evicted", message, &time))?;
                let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", "message": message, "lastTransitionTime": time});
                pod["status"] = json!({"phase": "Failed", "reason": "Evicted", "message": message, "conditions": [condition]});
            } else if !is_huge && index / REPLICAS % PENDING_EVERY == 1 {
                pod = triage::unschedulable(pod, nodes);
            } else if self == Self::OneNamespace {
                let name = pod["metadata"]["name"].as_str().unwrap_or_default();
                write(&objects::pod_metrics(&namespace, name, "90m", "500Mi"))?;
            }
            write(&pod)?;
        }
        Ok(out.flush()?)
    }
}

pub fn roomy_quota(namespace: &str) -> Value {
    let hard = json!({"requests.cpu": "1M", "pods": "1M"});
    let quota = json!({"spec": {"hard": hard}, "status": {"hard": hard, "used": {"requests.cpu": "1", "pods": "1"}}});
    objects::namespaced("v1", "ResourceQuota", namespace, "compute").with(quota)
}

/// It has only the fields that kres reads, so that the time is that of the question.
pub fn replica(namespace: &str, app: &str, node: &str, index: usize) -> Value {
    let (set, started) = (format!("{app}-{HASH}"), "2026-01-01T00:00:00Z");
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": namespace, "name": format!("{set}-{index:05x}"), "creationTimestamp": started,
            "uid": format!("00000000-0000-4000-8000-{index:012}"),
            "labels": {"app.kubernetes.io/name": app, "pod-template-hash": HASH},
            "ownerReferences": [{"kind": "ReplicaSet", "name": set, "controller": true}],
        },
        "spec": {"nodeName": node, "containers": [{
            "name": "app", "resources": {"requests": {"cpu": "200m", "memory": "1Gi"}, "limits": {"memory": "1Gi"}},
        }]},
        "status": {
            "phase": "Running", "startTime": started, "qosClass": "Burstable",
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": started}],
            "containerStatuses": [{
                "name": "app", "ready": true, "containerID": format!("containerd://{index:064x}"),
                "state": {"running": {"startedAt": started}},
            }],
        },
    })
}
