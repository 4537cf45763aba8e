//! Which workload a pod belongs to.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use crate::model::{Kind, ObjectKey, ObjectMeta, Pod, ReplicaSet};

/// A CronJob ends a Job's name with the minutes since 1970, which have this many digits.
pub const SCHEDULE_DIGITS: usize = 8;
/// Deployments make a template's hash from these, so that it spells no word.
const HASH_ALPHABET: &str = "0123456789bcdfghjklmnpqrstvwxz";

/// Any controller can own pods, so the kind is whatever the owner reference says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Workload {
    pub fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            kind: kind.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The object itself, whatever controls it.
    pub fn of(kind: Kind, meta: &ObjectMeta) -> Self {
        Self::new(&meta.namespace, kind.name(), &meta.name)
    }

    /// From the pod alone, for when its ReplicaSet was not read or is long gone.
    pub fn guessed_from(pod: &Pod) -> Self {
        Owners::default().workload(&Parentage::of(pod)).0
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// The object's controller, or else the object itself. A static pod's "owner" is its node.
    pub fn controlling(kind: &str, meta: &ObjectMeta) -> Self {
        match meta.controller().filter(|owner| owner.kind != "Node") {
            Some(owner) => Self::new(&meta.namespace, &owner.kind, &owner.name),
            None => Self::new(&meta.namespace, kind, &meta.name),
        }
    }
}

/// `shop/deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{}/{}/{}",
            self.namespace,
            self.kind.to_lowercase(),
            self.name
        )
    }
}

/// What a pod itself says of its owner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parentage {
    controller: Workload,
    template_hash: Option<String>,
}

impl Parentage {
    pub fn controller(&self) -> &Workload {
        &self.controller
    }

    pub fn of(pod: &Pod) -> Self {
        Self {
            controller: Workload::controlling("Pod", &pod.metadata),
            template_hash: pod.metadata.labels.get("pod-template-hash").cloned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    OwnerReferences,
    /// The ReplicaSet was not read, but has the name that a Deployment would give it.
    ReplicaSetName,
}

/// The owner of each ReplicaSet.
#[derive(Clone, Debug, Default)]
pub struct Owners(HashMap<ObjectKey, Workload>);

impl Owners {
    pub fn add(&mut self, set: &ReplicaSet) {
        self.0.insert(
            set.metadata.key(),
            Workload::controlling("ReplicaSet", &set.metadata),
        );
    }

    pub fn workload(&self, parentage: &Parentage) -> (Workload, Basis) {
        let Workload {
            namespace,
            kind,
            name,
        } = &parentage.controller;
        if kind == "ReplicaSet" {
            if let Some(owner) = self.0.get(&ObjectKey {
                namespace: namespace.clone(),
                name: name.clone(),
            }) {
                return (owner.clone(), Basis::OwnerReferences);
            }
            let hash = parentage.template_hash.as_ref();
            if let Some(deployment) =
                hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'))
            {
                return (
                    Workload::new(namespace, "Deployment", deployment),
                    Basis::ReplicaSetName,
                );
            }
        }
        (parentage.controller.clone(), Basis::OwnerReferences)
    }
}

/// The end of a ReplicaSet's name, if a Deployment could have made it.
pub fn template_hash(replica_set: &str) -> Option<&str> {
    let (_, hash) = replica_set.rsplit_once('-')?;
    let is_hash = (6..=10).contains(&hash.len()) && hash.chars().all(|c| HASH_ALPHABET.contains(c));
    let is_minute = hash.len() == SCHEDULE_DIGITS && cron_job_of(replica_set).is_some();
    (is_hash && !is_minute).then_some(hash)
}

/// The start of a Job's name, if a CronJob could have made it.
pub fn cron_job_of(job: &str) -> Option<&str> {
    let (start, minute) = job.rsplit_once('-')?;
    (minute.len() >= SCHEDULE_DIGITS && minute.bytes().all(|it| it.is_ascii_digit()))
        .then_some(start)
}
