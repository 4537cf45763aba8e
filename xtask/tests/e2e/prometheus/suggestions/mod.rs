//! Suggestions for the workloads of a real API server, whose pods get a steady day in a real Prometheus.

mod autoscaler;
mod cautions;
mod patch;
mod worth;

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xtask::lab::Lab;
use xtask::lab::mirror::{items, name, node_of, text};
use xtask::lab::objects::{With, namespaced};
use xtask::prometheus::{Backfill, Prometheus};

use super::story::{START, STILL, Writer};

const DAY: (i64, i64) = (START, STILL);
const NODE: &str = "worker";
const HASH: &str = "7c4b9d8f5";
/// What every container uses, and what kres suggests for that.
const USED_MEBIBYTES: i64 = 200;
const SUGGESTED_MEMORY: &str = "230Mi";

/// A Prometheus in which each container of `pods` that keeps running used `millicores` of its name.
/// `more` adds other series.
fn measure(
    pods: &[Value],
    millicores: impl Fn(&str) -> u32,
    more: impl FnOnce(&mut Writer) -> Result<()>,
) -> Result<Prometheus> {
    let mut backfill = Backfill::new()?;
    let mut writer = Writer::tidy(&mut backfill);
    for pod in pods {
        let uid = text(&pod["metadata"]["uid"]);
        let info = format!(r#"{},uid="{uid}""#, pod_labels(pod));
        writer.scrape("kube_pod_info", &info, DAY, &|_| 1.0)?;
        for container in running(&pod["spec"]).map(|it| text(&it["name"])) {
            let labels = cgroup(pod, container);
            let (bytes, cores) = (USED_MEBIBYTES << 20, f64::from(millicores(container)) / 1e3);
            writer.scrape("container_memory_working_set_bytes", &labels, DAY, &|_| {
                bytes as f64
            })?;
            writer.scrape(
                "container_cpu_usage_seconds_total",
                &labels,
                DAY,
                &counter(cores),
            )?;
        }
    }
    more(&mut writer)?;
    backfill.into_prometheus()
}

fn counter(per_second: f64) -> impl Fn(i64) -> f64 {
    move |ago| (START - ago) as f64 * 60.0 * per_second
}

fn pod_labels(pod: &Value) -> String {
    let (node, namespace) = (node_of(pod), text(&pod["metadata"]["namespace"]));
    format!(
        r#"node="{node}",namespace="{namespace}",pod="{}""#,
        name(pod)
    )
}

fn cgroup(pod: &Value, container: &str) -> String {
    let (labels, pod) = (pod_labels(pod), name(pod));
    format!(r#"{labels},container="{container}",id="/kubepods/{pod}/{container}""#)
}

fn running(spec: &Value) -> impl Iterator<Item = &Value> {
    let sidecars = items(&spec["initContainers"]).filter(|it| it["restartPolicy"] == "Always");
    sidecars.chain(items(&spec["containers"]))
}

fn suggest(lab: &Lab, prometheus: &Prometheus, format: &str) -> Command {
    let mut command = lab.kres(&["--by", "workload", "--peak", "2d", "-o", format]);
    command.args(["--prometheus", &prometheus.url]);
    command
}

fn suggestion<'a>(report: &'a Value, workload: &str, container: &str) -> Result<&'a Value> {
    items(&report["suggestions"])
        .find(|it| it["name"] == workload && it["container"] == container)
        .with_context(|| format!("nothing for {container} of {workload} in {report:#}"))
}

/// Where a workload keeps its pods' template.
fn template_path(workload: &Value) -> &'static str {
    match text(&workload["kind"]) {
        "CronJob" => "/spec/jobTemplate/spec/template",
        _ => "/spec/template",
    }
}

fn owned_by(owner: &Value) -> Value {
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner),
        "uid": owner["metadata"]["uid"], "controller": true,
    }]}})
}

/// Does the controllers' part for a stored workload, and gives it one running pod. `change` stands for a webhook.
fn start_pod(lab: &Lab, workload: &Value, change: impl Fn(Value) -> Value) -> Result<Value> {
    let (api, spec) = (lab.api(), &workload["spec"]);
    let child = |version, kind, owner: &Value, suffix| {
        let namespace = text(&owner["metadata"]["namespace"]);
        namespaced(
            version,
            kind,
            namespace,
            &format!("{}-{suffix}", name(owner)),
        )
        .with(owned_by(owner))
    };
    let owner = match text(&workload["kind"]) {
        "Deployment" => {
            let hash = json!({"metadata": {"labels": {"pod-template-hash": HASH}}});
            let template = spec["template"].clone().with(hash);
            let spec = json!({"selector": spec["selector"], "template": template});
            api.create(&child("apps/v1", "ReplicaSet", workload, HASH).with(json!({"spec": spec})))?
        }
        "CronJob" => {
            let spec = &spec["jobTemplate"]["spec"];
            api.create(&child("batch/v1", "Job", workload, "29000000").with(json!({"spec": spec})))?
        }
        _ => workload.clone(),
    };
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let pod = child("v1", "Pod", &owner, "0")
        .with(owner["spec"]["template"].clone())
        .with(json!({"spec": {"nodeName": NODE}, "status": ready}));
    api.create(&change(pod))
}
