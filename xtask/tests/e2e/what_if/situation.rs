//! Random pools of nodes, and what runs on them.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use xtask::lab::mirror::{POOL_LABEL, State, app, name, node_of, owner_kind, text, wanted};
use xtask::lab::objects::{self, With, container, namespaced, object, object_path};
use xtask::lab::pool::{Pool, UNREACHABLE};

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn chance(rng: &mut Rng, percent: u8) -> bool {
    rng.u8(..100) < percent
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn priority_classes() -> Vec<Value> {
    let class = |name, value: i32| {
        object("scheduling.k8s.io/v1", "PriorityClass", name).with(json!({"value": value}))
    };
    vec![
        class("spare", -10),
        class("low", 10),
        class("medium", 20),
        class("high", 30),
        class("patient", 40).with(json!({"preemptionPolicy": "Never"})),
        class("daemon", 1000),
    ]
}

/// Adds nodes of mixed sizes, in two or three zones that no other pool has.
pub fn add_nodes(pool: &Pool, rng: &mut Rng, count: usize) -> Result<Vec<Value>> {
    let zones = rng.usize(2..=3);
    let node = |at: usize| {
        let (cpu, memory) = pick(
            rng,
            &[("2", "4Gi"), ("2", "8Gi"), ("3", "6Gi"), ("4", "8Gi")],
        );
        let zone = format!("{}-z{}", pool.name, at % zones);
        objects::node(&format!("{}-n{at}", pool.name), cpu, memory)
            .with(json!({"metadata": {"labels": {POOL_LABEL: pool.name, ZONE: zone}}}))
    };
    let nodes: Vec<_> = (0..count).map(node).collect();
    pool.add(&nodes)?;
    Ok(nodes)
}

pub fn sized_container(rng: &mut Rng) -> Value {
    let cpu = pick(rng, &[100, 250, 300, 500, 700, 1000, 1500]);
    let memory = pick(rng, &[128, 256, 512, 1024, 1536, 3072]);
    container("app", &format!("{cpu}m"), &format!("{memory}Mi"))
}

/// A short grace period, because a pod on a dead node holds its quota until that has passed.
pub fn pod_spec(pool: &Pool, container: Value) -> Value {
    json!({
        "containers": [container],
        "nodeSelector": {POOL_LABEL: pool.name},
        "terminationGracePeriodSeconds": 1,
    })
}

pub fn anti_affinity(app: &str, key: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
}

pub fn budget(pool: &Pool, name: &str, labels: Value, spec: Value) -> Value {
    namespaced("policy/v1", "PodDisruptionBudget", &pool.name, name)
        .with(json!({"spec": spec.with(json!({"selector": {"matchLabels": labels}}))}))
}

pub fn budgets(pool: &Pool, rng: &mut Rng, workloads: &[Value]) -> Vec<Value> {
    let mut budgets = Vec::new();
    for workload in workloads.iter().filter(|it| it["kind"] != "DaemonSet") {
        if chance(rng, 40) {
            let spec = budget_spec(rng, wanted(workload));
            let app = name(workload);
            budgets.push(budget(pool, app, json!({"app": app}), spec));
        }
    }
    // These overlap with the others at times, which the eviction API refuses.
    let wider = match rng.u8(..100) {
        0..10 => Some((json!({"tier": "0"}), budget_spec(rng, 3))),
        10..14 => Some((json!({}), json!({"minAvailable": rng.u8(1..8)}))),
        14..24 => Some((json!({"app": "bare"}), budget_spec(rng, 1))),
        _ => None,
    };
    budgets.extend(wider.map(|(labels, spec)| budget(pool, "wider", labels, spec)));
    budgets
}

fn budget_spec(rng: &mut Rng, replicas: u64) -> Value {
    let spec = match rng.u8(..100) {
        0..30 => json!({"maxUnavailable": pick(rng, &[1, 1, 1, 1, 2, 0])}),
        30..50 => json!({"maxUnavailable": pick(rng, &["10%", "25%", "50%", "100%", "0%"])}),
        50..75 => json!({"minAvailable": replicas.saturating_sub(pick(rng, &[1, 1, 1, 2, 0]))}),
        75..97 => json!({"minAvailable": pick(rng, &["25%", "50%", "50%", "67%", "100%"])}),
        _ => json!({}),
    };
    let policy = pick(rng, &[None, Some("IfHealthyBudget"), Some("AlwaysAllow")]);
    spec.with(json!({"unhealthyPodEvictionPolicy": policy}))
}

pub fn drain_flags(rng: &mut Rng) -> Vec<&'static str> {
    let flags = ["--force", "--delete-emptydir-data"].into_iter();
    flags.filter(|_| chance(rng, 65)).collect()
}

/// Fills a pool, and returns the manifests of its workloads as they then run.
pub fn populate(pool: &mut Pool, rng: &mut Rng) -> Result<Vec<Value>> {
    let count = rng.usize(3..=6);
    populate_nodes(pool, rng, count)
}

/// The workloads do not grow with `count`, so more nodes make a looser pool.
pub fn populate_nodes(pool: &mut Pool, rng: &mut Rng, count: usize) -> Result<Vec<Value>> {
    let nodes = add_nodes(pool, rng, count)?;
    let mut workloads = Vec::new();
    if chance(rng, 30) {
        workloads.push(daemon_set(pool));
        pool.add(&workloads)?;
    }
    let has_priorities = chance(rng, 15);
    let mut made = Vec::new();
    for at in 0..rng.usize(2..=4) {
        let mut workload = workload(pool, rng, at);
        if has_priorities {
            workload["spec"]["template"]["spec"]["priorityClassName"] =
                json!(pick(rng, &["low", "medium", "high"]));
        }
        if workload["kind"] == "StatefulSet" && chance(rng, 50) {
            add_volumes(pool, rng, &nodes, &mut workload)?;
        }
        made.push(workload);
    }
    if chance(rng, 20) {
        let spec = pod_spec(pool, sized_container(rng));
        let bare = json!({"metadata": {"labels": {"app": "bare"}}, "spec": spec});
        pool.add(&[namespaced("v1", "Pod", &pool.name, "bare").with(bare)])?;
    }
    pool.catch_up()?;
    pool.add(&made)?;
    workloads.extend(made);
    let state = if chance(rng, 90) {
        drop_pending(pool)?
    } else {
        pool.catch_up()?
    };
    for workload in workloads.iter_mut().filter(|it| it["kind"] != "DaemonSet") {
        let live = state.get(text(&workload["kind"]), name(workload));
        workload["spec"]["replicas"] = json!(live.map(wanted));
    }
    if chance(rng, 25) {
        pool.add(&[quota(pool, rng, &state)])?;
    }
    pool.shutdown = Duration::from_millis(pick(rng, &[0, 300]));
    Ok(workloads)
}

fn controller(pool: &Pool, kind: &str, name: &str, spec: Value) -> Value {
    let labels = json!({"app": name});
    namespaced("apps/v1", kind, &pool.name, name).with(json!({"spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": spec},
    }}))
}

fn daemon_set(pool: &Pool) -> Value {
    let spec = pod_spec(pool, container("app", "200m", "128Mi"));
    let spec = spec.with(json!({"priorityClassName": "daemon"}));
    controller(pool, "DaemonSet", "agent", spec)
}

/// The first two workloads share the label `tier`, for a budget that covers both.
fn workload(pool: &Pool, rng: &mut Rng, at: usize) -> Value {
    let (kind, prefix) = if chance(rng, 30) {
        ("StatefulSet", "db")
    } else {
        ("Deployment", "web")
    };
    let name = format!("{prefix}{at}");
    let spread = |key, policy| {
        json!({"topologySpreadConstraints": [{
            "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": policy, "labelSelector": {"matchLabels": {"app": name}},
        }]})
    };
    let forever = json!({"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"});
    let rule = match rng.u8(..100) {
        0..15 => anti_affinity(&name, HOST),
        15..20 => anti_affinity(&name, ZONE),
        20..30 => spread(ZONE, "Ignore"),
        30..34 => spread(HOST, "Ignore"),
        34..39 => spread(ZONE, "Honor"),
        39..42 if kind == "Deployment" => json!({"tolerations": [forever]}),
        _ => json!({}),
    };
    let mut spec = pod_spec(pool, sized_container(rng)).with(rule);
    if chance(rng, 10) {
        spec["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    }
    let mut workload = controller(pool, kind, &name, spec);
    workload["spec"]["replicas"] = json!(rng.u8(1..=4));
    workload["spec"]["template"]["metadata"]["labels"]["tier"] = json!((at / 2).to_string());
    if kind == "StatefulSet" {
        workload["spec"]["podManagementPolicy"] = json!(pick(rng, &["OrderedReady", "Parallel"]));
    }
    workload
}

/// Gives each replica a bound volume, in one zone or on one node.
fn add_volumes(pool: &Pool, rng: &mut Rng, nodes: &[Value], set: &mut Value) -> Result<()> {
    let size = json!({"storage": "1Gi"});
    let access = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
    let request = access
        .clone()
        .with(json!({"resources": {"requests": size}}));
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": request}]);
    let (key, first) = (
        pick(rng, &[ZONE, ZONE, ZONE, HOST]),
        rng.usize(..nodes.len()),
    );
    let mut objects = Vec::new();
    for (ordinal, node) in (0..wanted(set)).zip(nodes.iter().cycle().skip(first)) {
        let claim = format!("data-{}-{ordinal}", name(set));
        let volume = format!("{}-{claim}", pool.name);
        let place =
            json!({"key": key, "operator": "In", "values": [node["metadata"]["labels"][key]]});
        objects.push(object("v1", "PersistentVolume", &volume).with(json!({
            "metadata": {"labels": {POOL_LABEL: pool.name}},
            "spec": access.clone().with(json!({
                "capacity": size,
                "csi": {"driver": "disk.example.com", "volumeHandle": volume},
                "claimRef": {"namespace": pool.name, "name": claim},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [place]}]}},
            })),
        })));
        let spec = request.clone().with(json!({"volumeName": volume}));
        objects.push(
            namespaced("v1", "PersistentVolumeClaim", &pool.name, &claim)
                .with(json!({"spec": spec})),
        );
    }
    pool.add(&objects)
}

/// Scales down what does not fit. That leaves pools that are full and healthy.
fn drop_pending(pool: &Pool) -> Result<State> {
    loop {
        let state = pool.catch_up()?;
        let Some(pod) = state.all("Pod").find(|pod| node_of(pod).is_empty()) else {
            return Ok(state);
        };
        let workload = state.workloads().find(|it| name(it) == app(pod));
        match workload {
            // A DaemonSet's pod is about to preempt.
            _ if owner_kind(pod) == Some("DaemonSet") => return Ok(state),
            Some(workload) => {
                let fewer = json!({"spec": {"replicas": wanted(workload).saturating_sub(1)}});
                pool.lab.api().patch(&object_path(workload), &fewer)?;
            }
            None => pool.force_delete(pod)?,
        }
        pool.run_until("a scale-down", |now| Ok(now.changed != state.changed))?;
    }
}

/// A quota with little or nothing to spare. It always counts pods, which tells the pool when it is up to date.
fn quota(pool: &Pool, rng: &mut Rng, state: &State) -> Value {
    let cpu = state.all("Pod").map(millicores).sum::<u64>() + pick(rng, &[0, 300, 1000]);
    let pods = state.all("Pod").count() + rng.usize(0..=1);
    let hard = if rng.bool() {
        json!({"pods": "100", "requests.cpu": format!("{cpu}m")})
    } else {
        json!({"pods": pods.to_string()})
    };
    namespaced("v1", "ResourceQuota", &pool.name, "tight").with(json!({"spec": {"hard": hard}}))
}

/// The cpu request of a pod or a template, as these tests and the server spell it.
pub fn millicores(pod: &Value) -> u64 {
    let cpu = text(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
    let (digits, unit) = cpu.strip_suffix('m').map_or((cpu, 1000), |it| (it, 1));
    digits.parse().map_or(0, |amount: u64| amount * unit)
}
