//! What the API server does to a pod before the scheduler sees it.

use serde::Serialize;

use super::subject::LimitsFrom;
use crate::model::placement::Toleration;
use crate::model::requests;
use crate::model::{
    Container, LimitRange, LimitRangeItem, Pod, Quantity, Requirements, ResourceList, ResourceName,
    ResourceQuota, RuntimeClass,
};

const LOST_NODE: [&str; 2] = ["not-ready", "unreachable"];

/// What admission consults, for all the namespaces in question.
#[derive(Clone, Debug, Default)]
pub struct Policies {
    pub limit_ranges: Vec<LimitRange>,
    pub quotas: Vec<ResourceQuota>,
    /// `None` when they were not read.
    pub runtime_classes: Option<Vec<RuntimeClass>>,
}

impl Policies {
    /// The items of the namespace's LimitRanges, each with its range's name.
    pub(super) fn ranges(&self, namespace: &str) -> Vec<(&str, &LimitRangeItem)> {
        (self.limit_ranges.iter())
            .filter(|range| range.metadata.namespace == namespace)
            .flat_map(|range| (range.spec.limits.iter()).map(|item| (&*range.metadata.name, item)))
            .collect()
    }
}

/// Why the API server would refuse a pod, in a clause.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(transparent)]
pub struct Refusal {
    pub words: String,
    #[serde(skip)]
    pub by: Check,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Check {
    #[default]
    Validation,
    LimitRange,
    RuntimeClass,
    Quota,
}

impl Check {
    pub(super) fn refusal(self, words: String) -> Refusal {
        Refusal { words, by: self }
    }
}

/// Fills in the pod's defaults, and returns why the server would refuse it, quotas apart.
pub(super) fn default_and_validate(
    pod: &mut Pod,
    policies: &Policies,
    limits: LimitsFrom,
) -> Vec<Refusal> {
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
    for key in LOST_NODE {
        tolerate(pod, key, "NoExecute");
    }
    let blame = |fault: String| match ranges.iter().find(|(_, it)| it.kind == "Container") {
        Some((name, _)) if !own_faults.contains(&fault) => {
            Check::LimitRange.refusal(format!("with the defaults of LimitRange {name}, {fault}"))
        }
        _ => Check::Validation.refusal(fault),
    };
    let mut refusals: Vec<Refusal> = faults(pod).into_iter().map(blame).collect();
    for (name, item) in ranges {
        let refusal = |breach| Check::LimitRange.refusal(format!("LimitRange {name} {breach}"));
        refusals.extend(breaches_of(pod, item).into_iter().map(refusal));
    }
    let conflict = apply_runtime_class(pod, policies).err();
    refusals.extend(conflict.map(|it| Check::RuntimeClass.refusal(it)));
    refusals
}

/// The DaemonSet controller adds these, so that its pods run on nodes in trouble.
pub(super) fn tolerate_as_daemon(pod: &mut Pod) {
    for key in LOST_NODE {
        tolerate(pod, key, "NoExecute");
    }
    let troubles = [
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
        "unschedulable",
    ];
    let network = pod.spec.host_network.then_some("network-unavailable");
    for key in troubles.into_iter().chain(network) {
        tolerate(pod, key, "NoSchedule");
    }
}

fn tolerate(pod: &mut Pod, key: &str, effect: &str) {
    pod.spec.tolerations.push(Toleration {
        key: format!("node.kubernetes.io/{key}"),
        operator: "Exists".into(),
        effect: effect.into(),
        ..Toleration::default()
    });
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

/// Without the overhead.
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
    for defaults in [&item.default_limit, &item.max] {
        fill_gaps(&mut resources.limits, defaults);
    }
    for defaults in [
        &item.default_request,
        &item.default_limit,
        &item.max,
        &item.min,
    ] {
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
    let fault = |resource: &ResourceName, request: Quantity| {
        let must_be_equal = resource.is_hugepages() || resource.is_extended();
        match limits.get(resource) {
            Some(limit) if request > limit => Some(format!("above its limit of {limit}")),
            limit if must_be_equal && limit != Some(request) => {
                Some("and needs a limit of the same amount".to_owned())
            }
            _ => None,
        }
    };
    let faults = requests.iter().filter_map(|it| {
        let fault = fault(&it.name, it.value)?;
        Some(format!("{who} asks for {} {}, {fault}", it.value, it.name))
    });
    faults.collect()
}

/// The faults of `spec.resources`.
fn invalid_as_a_whole(pod: &Pod) -> Vec<String> {
    let (whole, parts) = (&pod.spec.resources, of_containers(pod));
    let mut faults = invalid("the pod", whole);
    for it in &whole.requests {
        let (name, sum) = (&it.name, parts.of(&it.name));
        if !matches!(name, ResourceName::Cpu | ResourceName::Memory) && !name.is_hugepages() {
            faults.push(format!(
                "only a container can ask for {name}, not the pod as a whole"
            ));
        } else if it.value < sum {
            let own = it.value;
            faults.push(format!(
                "the pod asks for {own} {name}, less than its containers' {sum}"
            ));
        }
    }
    for container in &pod.spec.containers {
        for it in &container.resources.limits {
            if let Some(most) = whole.limits.get(&it.name).filter(|most| it.value > *most) {
                faults.push(format!(
                    "container {} is limited to {} {}, above the pod's limit of {most}",
                    container.name, it.value, it.name
                ));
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
    let both = |name| {
        has.requests
            .get(name)
            .into_iter()
            .chain(has.limits.get(name))
    };
    let low = (item.min.iter())
        .filter(|min| {
            has.requests.get(&min.name).is_none() || both(&min.name).any(|it| it < min.value)
        })
        .map(|min| format!("wants {who} to ask for at least {} {}", min.value, min.name));
    let high = (item.max.iter())
        .filter(|max| {
            has.limits.get(&max.name).is_none() || both(&max.name).any(|it| it > max.value)
        })
        .map(|max| format!("wants {who} limited to at most {} {}", max.value, max.name));
    let wide = (item.max_limit_request_ratio.iter())
        .filter(|ratio| {
            let [request, limit] =
                [&has.requests, &has.limits].map(|it| it.of(&ratio.name).millis());
            request == 0
                || limit == 0
                || limit * 1000 > request.saturating_mul(ratio.value.millis())
        })
        .map(|it| {
            format!(
                "wants {who} limited to at most {} times its {} request",
                it.value, it.name
            )
        });
    low.chain(high).chain(wide).collect()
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
        let own = spec
            .node_selector
            .entry(key.clone())
            .or_insert(value.clone());
        if own != value {
            return Err(format!(
                "RuntimeClass {name} selects {key}={value}, and the pod {key}={own}"
            ));
        }
    }
    Ok(())
}
