//! What the API server does to a pod before the scheduler sees it. Defaults and validation follow
//! `pkg/apis/core/v1/defaults.go` and `pkg/apis/core/validation/validation.go`. The plugins follow
//! `admission.go` in `limitranger/`, `defaulttolerationseconds/` and `runtimeclass/` of
//! `plugin/pkg/admission/`.

use super::PriorityClasses;
use crate::model::placement::Toleration;
use crate::model::{
    Action, Container, LimitRange, LimitRangeItem, Pod, Requirements, ResourceList, ResourceName,
    ResourceQuota, RuntimeClass, requests,
};

const RESOURCES_FIELD: &str = "pod.spec.containers.resources";
const LOST_NODE: [&str; 2] = ["not-ready", "unreachable"];

/// What admission consults, for all the namespaces in question.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    pub limit_ranges: Vec<LimitRange>,
    pub quotas: Vec<ResourceQuota>,
    /// `None` when they were not read.
    pub runtime_classes: Option<Vec<RuntimeClass>>,
    pub priority_classes: PriorityClasses,
}

impl Policies {
    /// The items of the namespace's LimitRanges, each with its range's name.
    pub fn ranges(&self, namespace: &str) -> Vec<(&str, &LimitRangeItem)> {
        (self.limit_ranges.iter())
            .filter(|range| range.metadata.namespace == namespace)
            .flat_map(|range| (range.spec.limits.iter()).map(|item| (&*range.metadata.name, item)))
            .collect()
    }

    /// What the LimitRanges have against a pod that has its defaults, each as a clause.
    pub fn range_breaches(&self, pod: &Pod) -> Vec<String> {
        let of = |(name, item)| {
            breaches_of(pod, item)
                .into_iter()
                .map(move |it| format!("LimitRange {name} {it}"))
        };
        self.ranges(&pod.metadata.namespace)
            .into_iter()
            .flat_map(of)
            .collect()
    }
}

/// Why the API server would refuse a pod, in a clause, and the command that shows the rule.
pub(super) struct Rejection(pub String, pub Action);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LimitsFrom {
    Author,
    /// Only a size was given, so the limits are whatever lets that size in.
    Requests,
}

/// Fills in the pod's defaults, and returns why the server would refuse it, quotas apart.
pub(super) fn default_and_validate(
    pod: &mut Pod,
    policies: &Policies,
    limits: LimitsFrom,
) -> Vec<Rejection> {
    let ranges = policies.ranges(&pod.metadata.namespace);
    default_from_own_fields(pod);
    let own_faults = faults(pod);
    for container in containers(pod) {
        let resources = &mut container.resources;
        for (_, item) in ranges.iter().filter(|(_, item)| item.kind == "Container") {
            default_from_range(resources, item);
        }
        if limits == LimitsFrom::Requests {
            resources.limits.raise_to(&resources.requests);
        }
    }
    tolerate(pod, &LOST_NODE, "NoExecute");
    let limit_ranges = Action::kubectl(&["describe", "limitrange"]);
    let limit_ranges = limit_ranges.in_namespace(&pod.metadata.namespace);
    let by_range = |words| Rejection(words, limit_ranges.clone());
    let blame = |fault: String| match ranges.iter().find(|(_, it)| it.kind == "Container") {
        Some((name, _)) if !own_faults.contains(&fault) => {
            by_range(format!("with the defaults of LimitRange {name}, {fault}"))
        }
        _ => Rejection(fault, Action::explain_field(RESOURCES_FIELD)),
    };
    let mut rejections = Vec::from_iter(faults(pod).into_iter().map(blame));
    rejections.extend(policies.range_breaches(pod).into_iter().map(by_range));
    if let Err(conflict) = apply_runtime_class(pod, policies) {
        let classes = Action::kubectl(&["describe", "runtimeclass"]);
        rejections.push(Rejection(conflict, classes));
    }
    if let Err(absence) = policies.priority_classes.apply(&mut pod.spec) {
        let classes = Action::kubectl(&["get", "priorityclasses"]);
        rejections.push(Rejection(absence, classes));
    }
    rejections
}

/// Follows `AddOrUpdateDaemonPodTolerations` in `pkg/controller/daemon/util/daemonset_util.go`.
pub(super) fn tolerate_as_daemon(pod: &mut Pod) {
    tolerate(pod, &LOST_NODE, "NoExecute");
    let pressures = ["disk-pressure", "memory-pressure", "pid-pressure"];
    tolerate(pod, &pressures, "NoSchedule");
    tolerate(pod, &["unschedulable"], "NoSchedule");
    if pod.spec.host_network {
        tolerate(pod, &["network-unavailable"], "NoSchedule");
    }
}

fn tolerate(pod: &mut Pod, keys: &[&str], effect: &str) {
    let toleration = |key| Toleration {
        key: format!("node.kubernetes.io/{key}"),
        operator: "Exists".into(),
        effect: effect.into(),
        ..Toleration::default()
    };
    pod.spec.tolerations.extend(keys.iter().map(toleration));
}

pub(super) fn containers(pod: &mut Pod) -> impl Iterator<Item = &mut Container> {
    (pod.spec.init_containers.iter_mut()).chain(&mut pod.spec.containers)
}

fn fill_gaps(list: &mut ResourceList, defaults: &ResourceList) {
    for entry in defaults {
        if list.get(&entry.name).is_none() {
            list.set(&entry.name, entry.value);
        }
    }
}

fn default_from_own_fields(pod: &mut Pod) {
    let on_host_network = pod.spec.host_network;
    for container in containers(pod) {
        let Requirements { limits, requests } = &mut container.resources;
        fill_gaps(requests, limits);
        for port in (container.ports.iter_mut()).filter(|it| on_host_network && it.host_port == 0) {
            port.host_port = port.container_port;
        }
    }
    if !pod.spec.resources.limits.is_empty() {
        let mut parts = of_containers(pod);
        parts.retain(|it| matches!(it.name, ResourceName::Cpu | ResourceName::Memory));
        let whole = &mut pod.spec.resources;
        fill_gaps(&mut whole.requests, &parts);
        fill_gaps(&mut whole.requests, &whole.limits);
    }
}

/// What the containers request together, whatever `spec.resources` says.
fn of_containers(pod: &Pod) -> ResourceList {
    let mut parts = pod.clone();
    parts.spec.resources = Requirements::default();
    own_totals(&parts).requests
}

/// The pod's requests and limits without its overhead.
fn own_totals(pod: &Pod) -> Requirements {
    let mut bare = pod.clone();
    bare.spec.overhead.clear();
    Requirements {
        requests: requests::requests(&bare),
        limits: requests::limits(&bare),
    }
}

/// A range that comes from a manifest has not had its own defaults yet, hence the fallbacks.
fn default_from_range(resources: &mut Requirements, item: &LimitRangeItem) {
    let mut limits = item.default_limit.clone();
    fill_gaps(&mut limits, &item.max);
    fill_gaps(&mut resources.limits, &limits);
    for defaults in [&item.default_request, &limits, &item.min] {
        fill_gaps(&mut resources.requests, defaults);
    }
}

fn faults(pod: &Pod) -> Vec<String> {
    (pod.containers())
        .flat_map(|it| invalid(&format!("container {}", it.name), &it.resources))
        .chain(invalid_as_a_whole(pod))
        .collect()
}

fn invalid(who: &str, Requirements { limits, requests }: &Requirements) -> Vec<String> {
    let faults = requests.iter().filter_map(|it| {
        let (name, request) = (&it.name, it.value);
        let must_be_equal = name.is_hugepages() || name.is_extended();
        let fault = match limits.get(name) {
            Some(limit) if request > limit => &format!("above its limit of {limit}"),
            limit if must_be_equal && limit != Some(request) => {
                "and needs a limit of the same amount"
            }
            _ => return None,
        };
        Some(format!("{who} asks for {request} {name}, {fault}"))
    });
    faults.collect()
}

/// The faults of `spec.resources`.
fn invalid_as_a_whole(pod: &Pod) -> Vec<String> {
    let (whole, parts) = (&pod.spec.resources, of_containers(pod));
    let mut faults = invalid("the pod", whole);
    for it in &whole.requests {
        let (name, own, sum) = (&it.name, it.value, parts.of(&it.name));
        if !matches!(name, ResourceName::Cpu | ResourceName::Memory) && !name.is_hugepages() {
            let fault = format!("only a container can ask for {name}, not the pod as a whole");
            faults.push(fault);
        } else if own < sum {
            let fault = format!("the pod asks for {own} {name}, less than its containers' {sum}");
            faults.push(fault);
        }
    }
    for container in &pod.spec.containers {
        for it in &container.resources.limits {
            if let Some(max) = whole.limits.get(&it.name).filter(|max| it.value > *max) {
                let own = format!("container {} is limited to {}", container.name, it.value);
                faults.push(format!("{own} {}, above the pod's limit of {max}", it.name));
            }
        }
    }
    faults
}

fn breaches_of(pod: &Pod, item: &LimitRangeItem) -> Vec<String> {
    match item.kind.as_str() {
        "Container" => (pod.containers())
            .flat_map(|it| breaches(&format!("container {}", it.name), &it.resources, item))
            .collect(),
        "Pod" => breaches("the pod", &own_totals(pod), item),
        _ => Vec::new(),
    }
}

fn breaches(who: &str, has: &Requirements, item: &LimitRangeItem) -> Vec<String> {
    let stated = |name| (has.requests.get(name), has.limits.get(name));
    let mut wants = Vec::new();
    for min in &item.min {
        let (request, limit) = stated(&min.name);
        if request.is_none_or(|it| it < min.value) || limit.is_some_and(|it| it < min.value) {
            wants.push(format!("to ask for at least {} {}", min.value, min.name));
        }
    }
    for max in &item.max {
        let (request, limit) = stated(&max.name);
        if limit.is_none() || request.max(limit) > Some(max.value) {
            wants.push(format!("limited to at most {} {}", max.value, max.name));
        }
    }
    for it in &item.max_limit_request_ratio {
        let (name, ratio) = (&it.name, it.value);
        let [request, limit] = [&has.requests, &has.limits].map(|it| it.of(name).millis());
        if request == 0 || limit == 0 || limit * 1000 > request.saturating_mul(ratio.millis()) {
            let limit = format!("limited to at most {ratio} times its {name} request");
            wants.push(limit);
        }
    }
    Vec::from_iter(wants.iter().map(|what| format!("wants {who} {what}")))
}

fn apply_runtime_class(pod: &mut Pod, policies: &Policies) -> Result<(), String> {
    let spec = &mut pod.spec;
    let name = &spec.runtime_class_name;
    let Some(classes) = (policies.runtime_classes.as_ref()).filter(|_| !name.is_empty()) else {
        return Ok(());
    };
    let class = (classes.iter().find(|class| class.metadata.name == *name))
        .ok_or_else(|| format!("RuntimeClass {name} does not exist"))?;
    spec.overhead = class.overhead.pod_fixed.clone();
    (spec.tolerations).extend(class.scheduling.tolerations.iter().cloned());
    for (key, value) in &class.scheduling.node_selector {
        let own = spec.node_selector.entry(key.clone());
        let own = own.or_insert(value.clone());
        if own != value {
            let conflict = format!("selects {key}={value}, and the pod {key}={own}");
            return Err(format!("RuntimeClass {name} {conflict}"));
        }
    }
    Ok(())
}
