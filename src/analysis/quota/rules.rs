//! What the quota controller charges for a pod. Follows `pkg/quota/v1/evaluator/core/pods.go`.

use jiff::{SignedDuration, Timestamp};

use crate::model::requests::{self, QosClass};
use crate::model::units::Unit;
use crate::model::{
    Amount, Pod, Quantity, ResourceList, ResourceName, ResourceQuota, ServerVersion, Version,
};

/// Before this release, a pod that could not finish terminating was charged for ever.
const RELEASES_OVERDUE_PODS: Version = Version::new(1, 8, 0);

/// What one of a quota's keys adds up, for the keys that come from pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `count/pods`, which finished pods count against too.
    StoredPods,
    Pods,
    Requests(ResourceName),
    Limits(ResourceName),
}

impl Measure {
    pub fn of(key: &ResourceName) -> Option<Self> {
        let (side, resource) = match key.as_str().split_once('.') {
            Some((side @ ("requests" | "limits"), name)) => (side, name.into()),
            _ => ("", key.clone()),
        };
        let is_standard = requests::OVERCOMMITTABLE.contains(&resource);
        match side {
            "" if resource == ResourceName::Pods => Some(Self::Pods),
            "" if resource.as_str() == "count/pods" => Some(Self::StoredPods),
            "limits" => is_standard.then_some(Self::Limits(resource)),
            _ if is_standard || resource.is_hugepages() => Some(Self::Requests(resource)),
            "requests" if resource.is_extended() => Some(Self::Requests(resource)),
            _ => None,
        }
    }
}

pub fn unit(key: &ResourceName) -> Unit {
    match Measure::of(key) {
        Some(Measure::Requests(resource) | Measure::Limits(resource)) => Unit::of(&resource),
        None if key.as_str().ends_with("requests.storage") => Unit::Bytes,
        _ => Unit::Items,
    }
}

pub fn rounded(key: &ResourceName, quantity: Quantity) -> Amount {
    unit(key).count(quantity)
}

pub fn spell(key: &ResourceName, amount: Amount) -> String {
    unit(key).amount(amount)
}

/// How much of its cost a pod is charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChargeLevel {
    Full,
    /// It counts for `count/pods` alone.
    Released,
}

impl ChargeLevel {
    /// [`QuotaClock::charge_level`] also allows for a deletion.
    pub fn of(pod: &Pod) -> Self {
        match pod.is_finished() {
            true => Self::Released,
            false => Self::Full,
        }
    }
}

/// What one pod costs, worked out once for all keys.
pub struct Charge {
    requests: ResourceList,
    limits: ResourceList,
}

impl Charge {
    pub fn of(pod: &Pod) -> Self {
        Self {
            requests: requests::requests(pod),
            limits: requests::limits(pod),
        }
    }

    /// The quota's keys that the pod adds to.
    pub fn against(&self, quota: &ResourceQuota, level: ChargeLevel) -> ResourceList {
        let cost = |key: &ResourceName| match Measure::of(key)? {
            Measure::StoredPods => Some(Quantity::ONE),
            _ if level == ChargeLevel::Released => None,
            Measure::Pods => Some(Quantity::ONE),
            Measure::Requests(resource) => self.requests.get(&resource),
            Measure::Limits(resource) => self.limits.get(&resource),
        };
        (quota.hard().iter())
            .filter_map(|entry| Some((entry.name.clone(), cost(&entry.name)?)))
            .filter(|(_, cost)| *cost > Quantity::ZERO)
            .collect()
    }
}

/// When the controller stops charging for pods that are being deleted.
#[derive(Clone, Copy)]
pub struct QuotaClock {
    pub now: Timestamp,
    /// An unknown server is taken to be a recent one.
    pub server: Option<ServerVersion>,
}

impl QuotaClock {
    pub fn is_before(&self, version: Version) -> bool {
        self.server.is_some_and(|server| server.version < version)
    }

    pub fn never_releases(&self) -> bool {
        self.is_before(RELEASES_OVERDUE_PODS)
    }

    /// The deletion timestamp already includes one grace period, and the controller adds another.
    pub fn release_time(&self, pod: &Pod) -> Option<Timestamp> {
        let grace = SignedDuration::from_secs(pod.metadata.deletion_grace_period_seconds?);
        let time = pod.metadata.deletion_timestamp.get()?.checked_add(grace);
        time.ok().filter(|_| !self.never_releases())
    }

    pub fn charge_level(&self, pod: &Pod) -> ChargeLevel {
        match self.release_time(pod) {
            Some(time) if time < self.now => ChargeLevel::Released,
            _ => ChargeLevel::of(pod),
        }
    }
}

/// Whether the pod is in the quota's namespace and in all of its scopes.
pub fn covers(quota: &ResourceQuota, pod: &Pod) -> bool {
    let mut tests = quota.spec.scope_selector.match_expressions.iter();
    quota.metadata.namespace == pod.metadata.namespace
        && (quota.spec.scopes.iter()).all(|scope| in_scope(pod, scope, "Exists", &[]))
        && tests.all(|test| in_scope(pod, &test.scope_name, &test.operator, &test.values))
}

fn in_scope(pod: &Pod, scope: &str, operator: &str, values: &[String]) -> bool {
    let has_deadline = pod.spec.active_deadline_seconds.is_some_and(|it| it >= 0);
    let class = &pod.spec.priority_class_name;
    let is_listed = !class.is_empty() && values.contains(class);
    match (scope, operator) {
        ("Terminating", _) => has_deadline,
        ("NotTerminating", _) => !has_deadline,
        ("BestEffort", _) => requests::qos_class(pod) == QosClass::BestEffort,
        ("NotBestEffort", _) => requests::qos_class(pod) != QosClass::BestEffort,
        ("PriorityClass", "In") => is_listed,
        ("PriorityClass", "NotIn") => !is_listed,
        ("PriorityClass", "Exists") => !class.is_empty(),
        ("PriorityClass", "DoesNotExist") => class.is_empty(),
        ("CrossNamespacePodAffinity", _) => looks_across_namespaces(pod),
        _ => false,
    }
}

fn looks_across_namespaces(pod: &Pod) -> bool {
    (pod.spec.affinity.iter())
        .flat_map(|affinity| [&affinity.pod_affinity, &affinity.pod_anti_affinity])
        .flat_map(|rules| {
            let preferred = rules.preferred.iter().map(|term| &term.pod_affinity_term);
            rules.required.iter().chain(preferred)
        })
        .any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
}

/// `BestEffort`, `PriorityClass In high,low`.
pub fn scope_names(quota: &ResourceQuota) -> Vec<String> {
    let tests = quota.spec.scope_selector.match_expressions.iter();
    let tests = tests.map(|test| match test.operator.as_str() {
        "Exists" => test.scope_name.clone(),
        operator => format!("{} {operator} {}", test.scope_name, test.values.join(","))
            .trim_end()
            .to_owned(),
    });
    quota.spec.scopes.iter().cloned().chain(tests).collect()
}
