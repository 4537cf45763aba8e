//! What `kubectl apply` would make of a manifest. `home` is the namespace for objects with none.

use super::subject::WEBHOOKS;
use super::{FitSubject, Policies, Wanted, WorkloadPods};
use crate::analysis::scheduler::Storage;
use crate::model::manifest::{Manifest, ManifestWorkload};
use crate::model::text::count;
use crate::model::{ObjectKey, ObjectMeta};

/// Collects the pods that the manifest's workloads have already.
pub fn running_pods(manifest: &Manifest) -> WorkloadPods {
    let names = manifest.top_level().map(|it| it.meta().name.clone());
    WorkloadPods::new(names.filter(|name| !name.is_empty()).collect())
}

pub fn subjects(manifest: &Manifest, home: &str, running: &WorkloadPods) -> Vec<FitSubject> {
    let subject = |workload: &ManifestWorkload| {
        let mut subject = match workload.clone() {
            ManifestWorkload::Pod(pod) => FitSubject::of_pod(*pod),
            ManifestWorkload::Set(set) => FitSubject::of_set(*set),
        };
        let namespace = default_namespace(&mut subject.pod.metadata, home).namespace;
        let Some(own) = &mut subject.workload else {
            return subject;
        };
        own.namespace = namespace;
        if let Some(pods) = running.seen.get(own).map(|it| count(it.pods, "pod")) {
            let note = format!("it already has {pods} in the cluster, and this is counted on top.");
            subject.notes.push(note);
        }
        // A chart with an autoscaler leaves `replicas` out. At zero replicas, an autoscaler is off.
        if let Some(min) = manifest.min_replicas(own, home)
            && let Wanted::Replicas(wanted) = &mut subject.wanted
            && (1..min).contains(wanted)
        {
            *wanted = min;
            let note = format!("its HorizontalPodAutoscaler wants at least {min} replicas.");
            subject.notes.push(note);
        }
        subject
    };
    manifest.top_level().map(subject).collect()
}

/// Notes on what no manifest shows, and on the objects whose pods are not counted.
pub fn notes(manifest: &Manifest) -> impl Iterator<Item = String> {
    let unknown = |object| format!("not judged: {object}, whose kind kres does not know.");
    std::iter::once(WEBHOOKS.to_owned()).chain(manifest.unknown.iter().map(unknown))
}

/// Creates or replaces the objects that admission and the scheduler consult.
pub fn apply(manifest: Manifest, home: &str, storage: &mut Storage, policies: &mut Policies) {
    for mut claim in manifest.claims {
        let key = default_namespace(&mut claim.metadata, home);
        storage.planned.insert(key, claim);
    }
    for mut range in manifest.limit_ranges {
        let key = default_namespace(&mut range.metadata, home);
        (policies.limit_ranges).retain(|old| old.metadata.key() != key);
        policies.limit_ranges.push(range);
    }
    for mut quota in manifest.quotas {
        let key = default_namespace(&mut quota.metadata, home);
        // The controller will copy the new limits to the status, and leave the use as it is.
        quota.status.hard.clear();
        match (policies.quotas.iter_mut()).find(|old| old.metadata.key() == key) {
            Some(old) => (old.spec, old.status.hard) = (quota.spec, quota.status.hard),
            None => policies.quotas.push(quota),
        }
    }
    if !manifest.runtime_classes.is_empty() {
        (policies.runtime_classes.get_or_insert_default()).splice(0..0, manifest.runtime_classes);
    }
}

fn default_namespace(meta: &mut ObjectMeta, home: &str) -> ObjectKey {
    if meta.namespace.is_empty() {
        meta.namespace = home.to_owned();
    }
    meta.key()
}
