//! What limits an answer, beyond what the filters say of themselves.

use super::{FitSubject, NodeFit, Policies, Standing, WEBHOOKS};
use crate::analysis::quota::rules::Measure;
use crate::analysis::scheduler::Cluster;
use crate::model::requests;
use crate::model::text::join_some;
use crate::model::units::{precise, sizes};
use crate::model::{ObjectKey, Pod, Requirements, ResourceName, Resources, Version};

const POD_LEVEL_BY_DEFAULT: Version = Version::new(1, 34, 0);

pub(super) fn of(
    cluster: &Cluster,
    policies: &Policies,
    subject: &FitSubject,
    rows: &[NodeFit],
) -> Vec<String> {
    let pod = &subject.pod;
    let mut notes = requests_in_doubt(pod);
    notes.extend(unlike_its_pods(subject));
    let is_pod_level = pod.spec.resources != Requirements::default();
    if is_pod_level && subject.standing == Standing::New && cluster.version < POD_LEVEL_BY_DEFAULT {
        notes.push(
            "this counts spec.resources, which a server before 1.34 drops by default.".into(),
        );
    }
    notes.extend(storage_in_doubt(cluster, pod));
    notes.extend(quota_beyond_pods(policies, subject));
    let class = &pod.spec.runtime_class_name;
    if !class.is_empty() && policies.runtime_classes.is_none() {
        notes.push(format!(
            "not judged: what RuntimeClass {class} adds, since it could not be read."
        ));
    }
    let nodes = cluster.nodes().iter();
    let mut taints = nodes.clone().flat_map(|node| &node.spec.taints);
    let asked = requests::requests(pod);
    let is_unmet = |key: &String| {
        asked.get(&key.as_str().into()).is_some()
            && !(pod.spec.tolerations.iter()).any(|it| it.key.is_empty() || it.key == *key)
    };
    if let Some(taint) = taints.find(|taint| is_unmet(&taint.key)) {
        notes.push(format!(
            "not judged: some clusters make every pod that asks for {} tolerate its taint.",
            taint.key
        ));
    }
    let unready: Vec<&str> = (nodes.zip(rows))
        .filter(|(node, row)| row.replicas > 0 && node.is_ready() == Some(false))
        .map(|(node, _)| node.name())
        .collect();
    if !unready.is_empty() {
        let names = join_some(&unready, 3);
        notes.push(format!(
            "this counts {names}: not Ready, but no taint keeps the pod away."
        ));
    }
    notes
}

/// A webhook that resizes pods, such as a VerticalPodAutoscaler's, leaves the template as it was.
fn unlike_its_pods(subject: &FitSubject) -> Vec<String> {
    let Some((name, theirs)) = &subject.precedent else {
        return Vec::new();
    };
    let ours = requests::requests(&subject.pod).rounded();
    let differing = |of: &Resources| -> Resources {
        (of.iter()
            .filter(|it| ours.of(&it.name) != theirs.of(&it.name)))
        .map(|it| (it.name.clone(), it.value))
        .collect()
    };
    let [ours, theirs] = [&ours, theirs].map(differing);
    if ours.is_empty() && theirs.is_empty() {
        return Vec::new();
    }
    let [ours, theirs] = [ours, theirs].map(|it| sizes(&it, precise));
    let contrast =
        format!("this counts {ours} from the template, where pod {name} asks for {theirs}.");
    vec![contrast, WEBHOOKS.to_owned()]
}

fn requests_in_doubt(pod: &Pod) -> Vec<String> {
    let mut notes = Vec::new();
    if requests::held(pod)
        .iter()
        .all(|it| it.name == ResourceName::Pods || it.value == 0)
    {
        notes.push("it asks for no cpu or memory, so no node is too full for it.".to_owned());
    }
    let stated = (pod
        .containers()
        .map(|it| (format!("container {}", it.name), &it.resources)))
    .chain([("the pod".to_owned(), &pod.spec.resources)]);
    for (who, resources) in stated {
        for it in resources.requests.iter().filter(|it| it.name.is_bytes()) {
            if let Some(meant) = it.value.meant_size() {
                let bytes = it.value.millis() as f64 / 1000.0;
                let name = &it.name;
                notes.push(format!(
                    "{who} asks for {bytes} bytes of {name}; did you mean {meant}?"
                ));
            }
        }
    }
    notes
}

fn storage_in_doubt(cluster: &Cluster, pod: &Pod) -> Vec<String> {
    let claims = (pod.spec.volumes.iter()).filter_map(|volume| {
        let key = ObjectKey {
            namespace: pod.metadata.namespace.clone(),
            name: volume
                .source
                .persistent_volume_claim
                .as_ref()?
                .claim_name
                .clone(),
        };
        cluster.storage.claim(&key)
    });
    let on_one_node = (claims.clone()).filter(|claim| claim.spec.access_modes == ["ReadWriteOnce"]);
    let mut notes: Vec<String> = on_one_node
        .map(|claim| {
            let name = &claim.metadata.name;
            format!("claim {name} is ReadWriteOnce: only the pods on one node can mount it.")
        })
        .collect();
    if claims.count() > 0 {
        notes.push("not judged: how many more volumes each node can attach.".to_owned());
    }
    notes
}

/// A new workload's manifest can hold objects of any kind, and more replicas need at most claims.
fn quota_beyond_pods(policies: &Policies, subject: &FitSubject) -> Vec<String> {
    let is_manifest = subject.standing == Standing::New && subject.workload.is_some();
    let may_bind = |key: &&ResourceName| {
        let name = key.as_str();
        let is_storage =
            name.ends_with("requests.storage") || name.ends_with("persistentvolumeclaims");
        Measure::of(key).is_none() && (is_manifest || is_storage && subject.makes_claims())
    };
    let own = (policies.quotas.iter())
        .filter(|it| it.metadata.namespace == subject.pod.metadata.namespace);
    own.filter_map(|quota| {
        let keys = quota.hard().iter().map(|it| &it.name).filter(may_bind);
        let keys: Vec<&str> = keys.map(ResourceName::as_str).collect();
        (!keys.is_empty()).then(|| {
            format!(
                "not judged: {} in quota {}.",
                join_some(&keys, 4),
                quota.metadata.name
            )
        })
    })
    .collect()
}
