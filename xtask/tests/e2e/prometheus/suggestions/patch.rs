//! `-o patch` against the real kubectl: as its header advises, with `apply --server-side`, and with `kustomize`.

use std::collections::BTreeSet;
use std::convert::identity;

use anyhow::ensure;
use xtask::lab::objects::{self, IMAGE, container, object_path, sidecar};
use xtask::run::Run;

use super::*;

/// A namespace for each way to make an object, since each leaves its fields to another kind of manager.
const MAKERS: [(&str, &[&str]); 4] = [
    ("created", &["create"]),
    ("client-side", &["apply"]),
    ("server-side", &["apply", "--server-side"]),
    (EDITED, &["apply"]),
];
/// Created, and then changed by a client-side apply. `kubectl apply --server-side` hands the changed fields
/// to its own field manager, whatever that is called, and then deletes those that its file lacks.
const EDITED: &str = "edited";
const FILE: &str = "patch.yaml";

#[test]
fn the_advised_command_changes_the_resources_and_nothing_else() -> Result<()> {
    let made = Made::start()?;
    let (before, unpatchable) = (made.stored()?, unpatchable_pods(&made.lab)?);
    let pods = made.start_pods()?;
    let patch = made.patch(&[unpatchable, pods.clone()].concat(), |_| 200)?;
    let paths = |objects: &[Value]| Vec::from_iter(sorted(objects).iter().map(object_path));
    let documents = as_json(&made.lab, &patch)?;
    assert_eq!(paths(&documents), paths(&made.manifests), "{patch}");
    let fields = list(&documents);
    ensure!(
        !fields.contains("injected") && !fields.contains("image"),
        "{patch}"
    );
    made.apply_as_advised(&patch)?;
    expect_resized(&before, &made.stored()?, |_| 200)?;

    // The next patch resizes one container of each, and the rest must keep what the first gave them.
    made.remove(&pods)?;
    let later = |container: &str| if container == "web" { 300 } else { 200 };
    let patch = made.patch(&made.start_pods()?, later)?;
    let resized = patch.matches("resources:").count();
    assert_eq!(resized, made.manifests.len(), "{patch}");
    made.apply_as_advised(&patch)?;
    expect_resized(&before, &made.stored()?, later)
}

#[test]
fn server_side_apply_changes_the_resources_and_nothing_else() -> Result<()> {
    let made = Made::start()?;
    let stored = || -> Result<Vec<Value>> {
        let all = made.stored()?.into_iter();
        Ok(all
            .filter(|it| it["metadata"]["namespace"] != EDITED)
            .collect())
    };
    let before = stored()?;
    made.patch(&made.start_pods()?, |_| 200)?;
    let mut apply = made.lab.kubectl(&["apply", "--server-side", "-f", FILE]);
    (apply.args(["--force-conflicts", "--field-manager=resizer"])).succeeds()?;
    expect_resized(&before, &stored()?, |_| 200)
}

#[test]
fn kustomize_changes_the_resources_and_nothing_else() -> Result<()> {
    let made = Made::start()?;
    made.patch(&made.start_pods()?, |_| 200)?;
    let lab = &made.lab;
    lab.write("all.json", list(&made.manifests))?;
    let kustomization = json!({"resources": ["all.json"], "patches": [{"path": FILE}]});
    lab.write("kustomization.yaml", kustomization.to_string())?;
    let built = lab.kubectl(&["kustomize", "."]).succeeds()?.stdout;
    expect_resized(&made.manifests, &as_json(lab, &built)?, |_| 200)
}

/// A cluster with each kind of workload, made in each way.
struct Made {
    lab: Lab,
    manifests: Vec<Value>,
}

impl Made {
    fn start() -> Result<Self> {
        let (lab, mut manifests) = (Lab::builder().start()?, Vec::new());
        lab.api().create(&objects::node(NODE, "64", "256Gi"))?;
        for (namespace, verb) in MAKERS {
            lab.api().create(&objects::namespace(namespace))?;
            let made = workloads(namespace);
            if namespace == EDITED {
                let first = Vec::from_iter(made.iter().cloned().map(without_tolerations));
                lab.api().create_all(&first)?;
            }
            (lab.kubectl(verb).args(["-f", "-"]))
                .run_with_input(list(&made).as_bytes())?
                .exits(0)?;
            manifests.extend(made);
        }
        Ok(Self { lab, manifests })
    }

    fn stored(&self) -> Result<Vec<Value>> {
        let get = |it| self.lab.api().get(&object_path(it));
        self.manifests.iter().map(get).collect()
    }

    fn start_pods(&self) -> Result<Vec<Value>> {
        let start = |it: &Value| start_pod(&self.lab, it, inject);
        self.stored()?.iter().map(start).collect()
    }

    /// Removes pods, with the ReplicaSets and Jobs that were made for them.
    fn remove(&self, pods: &[Value]) -> Result<()> {
        for pod in pods {
            self.lab.api().delete_within(&object_path(pod), 0)?;
            let owner = &pod["metadata"]["ownerReferences"][0];
            let (version, kind) = (text(&owner["apiVersion"]), text(&owner["kind"]));
            if ["ReplicaSet", "Job"].contains(&kind) {
                let namespace = text(&pod["metadata"]["namespace"]);
                let path = object_path(&namespaced(version, kind, namespace, text(&owner["name"])));
                (self.lab.api()).delete(&format!("{path}?propagationPolicy=Background"))?;
            }
        }
        Ok(())
    }

    /// Saves what kres prints as `FILE`, and returns it.
    fn patch(&self, pods: &[Value], millicores: fn(&str) -> u32) -> Result<String> {
        let prometheus = measure(pods, millicores, |_| Ok(()))?;
        self.lab.settle()?;
        let patch = suggest(&self.lab, &prometheus, "patch").succeeds()?.stdout;
        self.lab.write(FILE, &patch)?;
        Ok(patch)
    }

    /// Runs the commands in the patch's comments. They must not even warn.
    fn apply_as_advised(&self, patch: &str) -> Result<()> {
        let comments = patch.lines().filter_map(|line| line.strip_prefix("# "));
        let commands = Vec::from_iter(comments.filter(|it| it.starts_with("kubectl ")));
        ensure!(!commands.is_empty(), "no command is advised in {patch}");
        let script = commands.join("\n").replace("FILE", FILE);
        let mut shell = self.lab.command_with_kubectl("/bin/sh");
        let ran = shell.args(["-ec", &script]).succeeds()?;
        ensure!(ran.stderr.is_empty(), "{ran}");
        Ok(())
    }
}

/// The containers are in no alphabetical order, and sidecars stand between init containers that finish:
/// a merge can reorder them, and their order is the order in which they start.
fn pod_spec() -> Value {
    let web = container("web", "1", "1Gi").with(json!({
        "env": [{"name": "MODE", "value": "live"}],
        "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"ephemeral-storage": "1Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}},
    }));
    let tight = json!({"resources": {"limits": {"cpu": "1", "memory": "210Mi"}}});
    json!({
        "initContainers": [
            container("migrate", "50m", "64Mi"),
            sidecar("proxy", "500m", "512Mi"),
            container("warm", "50m", "64Mi"),
            sidecar("agent", "500m", "512Mi"),
        ],
        "containers": [
            web,
            container("exact", "200m", SUGGESTED_MEMORY),
            container("cache", "100m", "128Mi").with(tight),
            json!({"name": "bare", "image": IMAGE}),
        ],
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    })
}

fn workloads(namespace: &str) -> Vec<Value> {
    let about = json!({"metadata": {"labels": {"team": "shop"}, "annotations": {"note": "kept"}}});
    let workload = |kind, name: &str, more: Value| {
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": pod_spec()});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template}).with(more);
        namespaced("apps/v1", kind, namespace, name).with(json!({"spec": spec}))
    };
    let schedule = json!({"spec": {"schedule": "0 3 * * *", "jobTemplate": job_spec()}});
    let all = [
        workload("Deployment", "web", json!({"replicas": 3})),
        workload("StatefulSet", "db", json!({"replicas": 2})),
        workload("DaemonSet", "logs", json!({"minReadySeconds": 5})),
        namespaced("batch/v1", "CronJob", namespace, "report").with(schedule),
    ];
    all.map(|it| it.with(about.clone())).into()
}

fn job_spec() -> Value {
    json!({"spec": {"template": {"spec": pod_spec().with(json!({"restartPolicy": "Never"}))}}})
}

fn without_tolerations(mut workload: Value) -> Value {
    spec_of(&mut workload)["tolerations"].take();
    workload
}

fn spec_of(workload: &mut Value) -> &mut Value {
    let path = format!("{}/spec", template_path(workload));
    let spec = workload.pointer_mut(&path);
    spec.expect("a workload has a template")
}

fn inject(mut pod: Value) -> Value {
    if let Some(containers) = pod["spec"]["containers"].as_array_mut() {
        containers.push(container("injected", "1", "1Gi"));
    }
    pod
}

/// A Job's template cannot change, a bare pod has none, and an operator would put its own figures back.
fn unpatchable_pods(lab: &Lab) -> Result<Vec<Value>> {
    let (api, app) = (lab.api(), [container("app", "1", "1Gi")]);
    let operator = objects::object("example.com/v1", "Database", "orders")
        .with(json!({"metadata": {"uid": "00000000-0000-4000-8000-000000000001"}}));
    let job = namespaced("batch/v1", "Job", "default", "once").with(job_spec());
    let operated = objects::deployment("default", "operated", 1, &app).with(owned_by(&operator));
    Ok(vec![
        start_pod(lab, &api.create(&job)?, identity)?,
        start_pod(lab, &api.create(&operated)?, identity)?,
        api.create(&objects::running_pod("default", "alone", NODE, &app))?,
    ])
}

/// What `workload` should be once it is patched.
fn resized(mut workload: Value, millicores: fn(&str) -> u32) -> Value {
    let spec = spec_of(&mut workload);
    for list in ["initContainers", "containers"] {
        for container in spec[list].as_array_mut().into_iter().flatten() {
            if list == "containers" || container["restartPolicy"] == "Always" {
                let cpu = format!("{}m", millicores(text(&container["name"])));
                container["resources"]["requests"]["cpu"] = json!(cpu);
                container["resources"]["requests"]["memory"] = json!(SUGGESTED_MEMORY);
            }
            if container["name"] == "cache" {
                container["resources"]["limits"]["memory"] = json!(SUGGESTED_MEMORY);
            }
        }
    }
    workload
}

/// An object without what the server changes on any write.
fn content(mut object: Value) -> Value {
    for field in ["managedFields", "resourceVersion", "generation"] {
        object["metadata"][field] = Value::Null;
    }
    object["metadata"]["annotations"]["deprecated.daemonset.template.generation"] = Value::Null;
    object
}

fn expect_resized(before: &[Value], after: &[Value], millicores: fn(&str) -> u32) -> Result<()> {
    assert_eq!(before.len(), after.len());
    let mut faults = Vec::new();
    for (before, after) in sorted(before).into_iter().zip(sorted(after)) {
        let (path, expected) = (object_path(&before), resized(before, millicores));
        faults.extend(differences(&path, &content(expected), &content(after)));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The fields that differ. A list with other members, or in another order, is told by their names.
fn differences(path: &str, expected: &Value, real: &Value) -> Vec<String> {
    let names = |list| Value::from_iter(items(list).map(|it| it["name"].clone()));
    match (expected, real) {
        _ if expected == real => Vec::new(),
        (Value::Object(one), Value::Object(other)) => {
            let keys = BTreeSet::from_iter(one.keys().chain(other.keys())).into_iter();
            keys.flat_map(|key| differences(&format!("{path}.{key}"), &expected[key], &real[key]))
                .collect()
        }
        (Value::Array(one), Value::Array(_)) if names(expected) == names(real) => (0..one.len())
            .flat_map(|at| differences(&format!("{path}[{at}]"), &expected[at], &real[at]))
            .collect(),
        (Value::Array(_), Value::Array(_)) => vec![format!(
            "{path}: expected {}, got {}",
            names(expected),
            names(real)
        )],
        _ => vec![format!("{path}: expected {expected}, got {real}")],
    }
}

fn sorted(objects: &[Value]) -> Vec<Value> {
    let mut objects = objects.to_vec();
    objects.sort_by_key(object_path);
    objects
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// kubectl reads the YAML, so that the test needs no parser of its own.
fn as_json(lab: &Lab, yaml: &str) -> Result<Vec<Value>> {
    let mut convert = lab.kubectl(&["create", "--dry-run=client", "-o", "json", "-f", "-"]);
    let printed = convert.run_with_input(yaml.as_bytes())?.exits(0)?.stdout;
    let objects = serde_json::Deserializer::from_str(&printed).into_iter();
    Ok(objects.collect::<Result<_, _>>()?)
}
