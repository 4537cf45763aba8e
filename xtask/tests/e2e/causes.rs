//! Real controllers end pods in every way, and kres names each cause, also once all is deleted.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::lab::objects::{self, With, object_path};
use xtask::lab::{Api, Lab};
use xtask::process::Daemon;
use xtask::run::Run;
use xtask::wait;

const PODS: &str = "/api/v1/namespaces/shop/pods";
const EVENTS: &str = "/api/v1/namespaces/shop/events";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";
const POOLS: [&str; 4] = ["main", "drain", "tight", "edge"];

/// A pod that ended, and the one that its owner made instead.
struct End {
    cause: &'static str,
    old: Value,
    new: Option<Value>,
}

fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}

fn node(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap_or_default()
}

/// Waits for a pod of this app that passes `test`.
fn find(api: &Api, app: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
    wait::until(&format!("a pod of {app}"), || {
        let pods = api.list(&format!("{PODS}?labelSelector=app%3D{app}"))?;
        // A list leaves out the kind of its items.
        Ok(pods
            .into_iter()
            .find(&test)
            .map(|pod| pod.with(json!({"apiVersion": "v1", "kind": "Pod"}))))
    })
}

/// Does a kubelet's part for the next pod of this app that gets a node.
pub fn start_next(api: &Api, app: &str) -> Result<Value> {
    let pod = find(api, app, |pod| {
        !node(pod).is_empty() && pod["status"]["phase"] == "Pending"
    })?;
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": objects::now()});
    let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
    api.strategic_patch(&format!("{}/status", object_path(&pod)), &status)
}

/// Does a kubelet's part for the pod of this app that is told to stop.
pub fn stop_next(api: &Api, app: &str) -> Result<Value> {
    let pod = find(api, app, |pod| {
        pod["metadata"]["deletionTimestamp"].is_string()
    })?;
    api.delete_within(&object_path(&pod), 0)?;
    Ok(pod)
}

fn deploy(api: &Api, app: &str, replicas: u32, cpu: &str, spec: Value) -> Result<Value> {
    let deployment = objects::deployment(
        "shop",
        app,
        replicas,
        &[objects::container("app", cpu, "64Mi")],
    );
    api.create(&deployment.with(json!({"spec": {"template": {"spec": spec}}})))?;
    (1..replicas).try_for_each(|_| start_next(api, app).map(drop))?;
    start_next(api, app)
}

fn pool(name: &str) -> Value {
    json!({"nodeSelector": {"pool": name}})
}

fn change_node(api: &Api, pod: &Value, spec: Value) -> Result<Value> {
    api.patch(
        &format!("/api/v1/nodes/{}", node(pod)),
        &json!({"spec": spec}),
    )
}

/// Both on one Deployment, as fast as the controllers go.
fn roll_out_then_scale_down(api: &Api) -> Result<[End; 2]> {
    deploy(api, "web", 1, "10m", pool("main"))?;
    let change = |spec: Value| api.patch(&format!("{DEPLOYMENTS}/web"), &json!({"spec": spec}));
    change(json!({"template": {"metadata": {"labels": {"version": "2"}}}}))?;
    let new = Some(start_next(api, "web")?);
    let rollout = End {
        cause: "rollout",
        old: stop_next(api, "web")?,
        new,
    };
    change(json!({"replicas": 2}))?;
    start_next(api, "web")?;
    change(json!({"replicas": 1}))?;
    let old = stop_next(api, "web")?;
    let new = rollout.new.filter(|new| name(new) != name(&old));
    Ok([
        End { new, ..rollout },
        End {
            cause: "scaled-down",
            old,
            new: None,
        },
    ])
}

fn drain(api: &Api) -> Result<End> {
    let pod = deploy(api, "cart", 1, "10m", pool("drain"))?;
    change_node(api, &pod, json!({"unschedulable": true}))?;
    let eviction = objects::namespaced("policy/v1", "Eviction", "shop", name(&pod));
    api.post(&format!("{}/eviction", object_path(&pod)), &eviction)?;
    replaced(api, "cart", "drained")
}

fn preempt(api: &Api) -> Result<End> {
    let pod = deploy(api, "batch", 1, "800m", pool("tight"))?;
    let class = objects::object("scheduling.k8s.io/v1", "PriorityClass", "urgent");
    api.create(&class.with(json!({"value": 1000})))?;
    let spec = json!({"priorityClassName": "urgent", "nodeSelector": {"kubernetes.io/hostname": node(&pod)}});
    let urgent = objects::pod("shop", "urgent", &[objects::container("app", "800m", "")])
        .with(json!({"spec": spec}));
    wait::until("the priority class to be known", || {
        Ok(api.create(&urgent).ok())
    })?;
    replaced(api, "batch", "preempted")
}

fn lose_node(api: &Api) -> Result<End> {
    let taint = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"});
    let toleration = taint
        .clone()
        .with(json!({"operator": "Exists", "tolerationSeconds": 1}));
    let pod = deploy(
        api,
        "cache",
        1,
        "10m",
        pool("edge").with(json!({"tolerations": [toleration]})),
    )?;
    let silent =
        json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": objects::now()});
    api.set_status(
        &objects::object("v1", "Node", node(&pod)),
        &json!({"conditions": [silent]}),
    )?;
    let repel = taint.clone().with(json!({"effect": "NoSchedule"}));
    change_node(
        api,
        &pod,
        json!({"taints": [taint.with(json!({"timeAdded": objects::now()})), repel]}),
    )?;
    replaced(api, "cache", "node-lost")
}

fn delete(api: &Api) -> Result<End> {
    api.delete(&object_path(&deploy(
        api,
        "search",
        1,
        "10m",
        pool("main"),
    )?))?;
    // A pod takes its time to stop, and the last deletion rewrites when the first was asked for.
    std::thread::sleep(std::time::Duration::from_secs(7));
    replaced(api, "search", "deleted")
}

fn replaced(api: &Api, app: &str, cause: &'static str) -> Result<End> {
    let new = Some(start_next(api, app)?);
    Ok(End {
        cause,
        old: stop_next(api, app)?,
        new,
    })
}

/// The statuses that only a kubelet writes.
fn fail(api: &Api, app: &str, cause: &'static str, reason: &str, message: &str) -> Result<End> {
    let old = deploy(api, app, 1, "10m", pool("main"))?;
    api.set_status(
        &old,
        &json!({"phase": "Failed", "reason": reason, "message": message}),
    )?;
    Ok(End {
        cause,
        old,
        new: Some(start_next(api, app)?),
    })
}

fn exit(api: &Api, cause: &'static str, reason: &str, code: i32) -> Result<End> {
    let pod = objects::running_pod(
        "shop",
        cause,
        "main-1",
        &[objects::container("app", "10m", "")],
    );
    let old = api.create(&pod.with(json!({"spec": {"restartPolicy": "Never"}})))?;
    let end = json!({"reason": reason, "exitCode": code, "finishedAt": objects::now()});
    let status = json!({"name": "app", "image": objects::IMAGE, "imageID": "", "ready": false, "restartCount": 0,
        "containerID": format!("containerd://{code:064x}"), "state": {"terminated": end}});
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    api.set_status(
        &old,
        &json!({"phase": phase, "containerStatuses": [status]}),
    )?;
    Ok(End {
        cause,
        old,
        new: None,
    })
}

fn end_pods_in_every_way(api: &Api) -> Result<Vec<End>> {
    let shutdown = "Pod was terminated in response to imminent node shutdown.";
    let mut ends = Vec::from(roll_out_then_scale_down(api)?);
    ends.extend([
        drain(api)?,
        preempt(api)?,
        lose_node(api)?,
        delete(api)?,
        fail(
            api,
            "logs",
            "evicted",
            "Evicted",
            "The node was low on resource: nodefs.",
        )?,
        fail(api, "spot", "node-shutdown", "Terminated", shutdown)?,
        fail(
            api,
            "late",
            "rejected",
            "OutOfcpu",
            "Pod was rejected: Node didn't have enough resource: cpu",
        )?,
        exit(api, "completed", "Completed", 0)?,
        exit(api, "crashed", "Error", 1)?,
        exit(api, "oom-killed", "OOMKilled", 137)?,
    ]);
    Ok(ends)
}

/// `history` and `why` agree with what was done, for the old pod, the new one and the workload.
fn check(lab: &Lab, source: &[&str], End { cause, old, new }: &End) -> Result<()> {
    let ask = |args: &[&str]| lab.kres(&[args, source, &["-o", "json"]].concat()).json();
    let history = ask(&["history", node(old)])?;
    let mut stays = history["stays"].as_array().into_iter().flatten();
    let stay = stays.find(|stay| stay["uid"] == old["metadata"]["uid"]);
    let stay = stay.with_context(|| format!("no {} in {history:#}", name(old)))?;
    ensure!(
        stay["cause"] == *cause && stay["to"].is_string(),
        "expected {cause}: {stay:#}"
    );
    let why = ask(&["why", name(old)])?;
    ensure!(why["cause"] == *cause, "expected {cause}: {why:#}");
    let Some(new) = new else {
        return Ok(());
    };
    let expected = json!(Some(cause).filter(|cause| **cause != "rollout"));
    let why = ask(&["why", name(new)])?;
    ensure!(why["cause"] == expected, "expected {expected}: {why:#}");
    let is_paired =
        why["predecessor"]["pod"] == name(old) && why["replacement"]["node"] == node(new);
    // The scale-up that followed the rollout made a second pod that fits as well.
    ensure!(is_paired || *cause == "rollout", "{why:#}");
    let why = ask(&[
        "why",
        &format!(
            "deploy/{}",
            new["metadata"]["labels"]["app"]
                .as_str()
                .unwrap_or_default()
        ),
    ])?;
    ensure!(why["cause"] == expected, "expected {expected}: {why:#}");
    Ok(())
}

/// The cluster's timeline has each end under the change that led to it, and counts the routine ones.
fn check_changes(lab: &Lab, db: &str, ends: &[End]) -> Result<()> {
    let report = lab.kres(&["history", "--db", db, "-o", "json"]).json()?;
    for End { cause, old, .. } in ends {
        let pod = json!(format!("shop/{}", name(old)));
        let mut changes = report["changes"].as_array().into_iter().flatten();
        let found = changes.find(|it| it["pods"].as_array().is_some_and(|it| it.contains(&pod)));
        let kind = match *cause {
            "rollout" => Some("rollout"),
            "drained" => Some("nodes-cordoned"),
            "preempted" => Some("preemptions"),
            "node-lost" => Some("nodes-not-ready"),
            "evicted" | "node-shutdown" | "rejected" => Some("evictions"),
            "oom-killed" => Some("oom-kills"),
            _ => None,
        };
        ensure!(
            found.and_then(|it| it["kind"].as_str()) == kind,
            "{cause}: {report:#}"
        );
        ensure!(
            kind.is_some() || report["otherDepartures"][cause].is_u64(),
            "{cause}: {report:#}"
        );
    }
    Ok(())
}

fn start_recorder(lab: &Lab, db: &str) -> Result<Daemon> {
    let kubeconfig = lab.kubeconfig().display().to_string();
    let args = ["record", "--db", db, "--kubeconfig", &kubeconfig];
    let recorder = Daemon::start(Path::new(lab.kres(&[]).get_program()), &args, lab.home())?;
    wait::until("the recorder", || {
        Ok(recorder.log_tail().contains("recording to").then_some(()))
    })?;
    Ok(recorder)
}

#[test]
fn each_cause_is_named_with_the_pods_deleted_and_the_cluster_stopped() -> Result<()> {
    let mut lab = Lab::builder().scheduler().controllers().start()?;
    let api = lab.api().clone();
    api.create(&objects::namespace("shop"))?;
    for (pool, number) in POOLS.iter().flat_map(|pool| [(pool, 1), (pool, 2)]) {
        let node = objects::node(&format!("{pool}-{number}"), "1", "4Gi");
        api.create(&node.with(json!({"metadata": {"labels": {"pool": pool}}})))?;
    }
    let db = lab.path("history.db").display().to_string();
    let recorder = start_recorder(&lab, &db)?;
    let ends = end_pods_in_every_way(&api)?;
    lab.settle()?;
    api.wait_for_cache(EVENTS)?;

    // An eviction or a deletion leaves no event of its own, and no kubelet runs to add one.
    for end in ends
        .iter()
        .filter(|end| !["drained", "deleted"].contains(&end.cause))
    {
        check(&lab, &[], end).context("from the cluster alone")?;
    }
    let drained = ends
        .iter()
        .find(|end| end.cause == "drained")
        .context("no drain")?;
    let unseen = lab
        .kres(&["why", name(&drained.old), "-o", "json"])
        .json()?;
    assert_eq!(unseen["cause"], "unknown");
    assert!(
        unseen["notes"].to_string().contains("events back to"),
        "{unseen:#}"
    );

    wait::until("the recorder to catch up", || {
        let recorded = lab
            .kres(&["history", "pod/oom-killed", "--db", &db, "-o", "json"])
            .run()?;
        Ok(recorded.stdout.contains("OOMKilled").then_some(()))
    })?;
    drop(recorder);
    for collection in [
        DEPLOYMENTS,
        "/apis/apps/v1/namespaces/shop/replicasets",
        PODS,
        EVENTS,
    ] {
        api.delete_within(collection, 0)?;
    }
    lab.stop_api_server();
    for end in &ends {
        check(&lab, &["--db", &db], end).context("from the history alone")?;
    }
    check_changes(&lab, &db, &ends)?;
    let id = format!("containerd://{:064x}", 137);
    let named = lab
        .kres(&["which", &id, "--db", &db, "-o", "json"])
        .json()?;
    assert_eq!(named["matches"][0]["pod"], "oom-killed");
    Ok(())
}
