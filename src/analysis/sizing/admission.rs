//! Whether a pod of the suggested size would be admitted, and would fit on a node.

use super::measured::round_up;
use super::running::Replicas;
use super::suggestion::{Adjustment, QosChange, Suggestion};
use super::{Constraints, SIZED, resized};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::fit::Policies;
use crate::analysis::quota::{self, Allowance, Refusal, rules::ChargeLevel};
use crate::analysis::scheduler::{Cluster, PodFilter};
use crate::model::owners::Workload;
use crate::model::units::{precise, room};
use crate::model::{Action, Kind, Pod, ResourceName, ResourceQuota, requests};

/// Withholds all of a workload's suggestions for a resource if they cannot be applied together.
pub(super) fn check(
    workload: &Workload,
    replicas: &Replicas,
    suggestions: &mut [Suggestion],
    constraints: &mut Constraints,
) -> Vec<Finding> {
    let (mut findings, mut accepted) = (Vec::new(), replicas.newest().clone());
    let surges_first = constraints
        .templates
        .get(workload)
        .is_some_and(|it| it.surges_first);
    for resource in &SIZED {
        (suggestions.iter_mut()).for_each(|it| meet_minimums(it, resource, &constraints.policies));
        let changed = resized(&accepted, suggestions, std::slice::from_ref(resource));
        let namespace = &workload.namespace;
        let by_range = || {
            let before = constraints.policies.range_breaches(&accepted);
            let breach = constraints
                .policies
                .range_breaches(&changed)
                .into_iter()
                .find(|it| !before.contains(it))?;
            Some((
                Adjustment::LimitRange,
                breach,
                Action::kubectl(&["describe", "limitrange"]).in_namespace(namespace),
            ))
        };
        let by_size = || {
            let cluster = constraints.cluster.as_ref()?;
            let why = match workload.is(Kind::DaemonSet) {
                true => too_large_for_one(cluster, replicas, suggestions, resource),
                false => too_large(cluster, &accepted, &changed, resource),
            }?;
            Some((Adjustment::NodeSize, why, Action::kres(&[])))
        };
        let refusal = by_range().or_else(by_size).or_else(|| {
            let refusal = reserve(
                &mut constraints.policies.quotas,
                &accepted,
                &changed,
                replicas.pods() + replicas.others,
                usize::from(surges_first),
            )?;
            Some((
                Adjustment::Quota,
                refusal.to_string(),
                Action::quota(Some(namespace)),
            ))
        });
        let Some((adjustment, why, next)) = refusal else {
            accepted = changed;
            continue;
        };
        suggestions
            .iter_mut()
            .for_each(|it| it.size_mut(resource).withhold(adjustment));
        let wanted = precise(resource, requests::held(&changed).of(resource));
        let sentence = format!(
            "{workload} needs {wanted} {resource} for each pod, which is not suggested: {why}"
        );
        findings.push(
            Finding::new(FindingKind::SuggestionRefused, workload, sentence)
                .about(resource)
                .see(next),
        );
    }
    let [from, to] = [replicas.newest(), &accepted].map(requests::qos_class);
    if from != to {
        suggestions
            .iter_mut()
            .for_each(|it| it.qos_change = Some(QosChange { from, to }));
        let sentence =
            format!("the suggested requests would change {workload} from {from:?} to {to:?}");
        findings.push(Finding::new(FindingKind::QosChanges, workload, sentence));
    }
    findings
}

fn meet_minimums(suggestion: &mut Suggestion, resource: &ResourceName, policies: &Policies) {
    let ranges = policies.ranges(&suggestion.workload.namespace);
    let size = suggestion.size_mut(resource);
    for (_, item) in ranges.into_iter().filter(|(_, it)| it.kind == "Container") {
        size.raise_to(
            resource.amount(item.min.of(resource)),
            Adjustment::LimitRange,
        );
        let ratio = item.max_limit_request_ratio.of(resource).millis();
        if let Some(limit) = size.limits.filter(|_| ratio >= 1000) {
            let least = round_up(resource, (limit * 1000 + ratio - 1) / ratio).min(limit);
            size.raise_to(least, Adjustment::LimitRange);
        }
    }
}

fn too_large(cluster: &Cluster, old: &Pod, new: &Pod, resource: &ResourceName) -> Option<String> {
    let asked = requests::held(new);
    if asked.of(resource) <= requests::held(old).of(resource) {
        return None;
    }
    let filter = PodFilter::new(cluster, new);
    let has_the_rest = |at: &usize| {
        let mut others = asked.iter().filter(|it| it.name != *resource);
        others.all(|it| it.value <= cluster.allocatable(*at).of(&it.name))
    };
    let nodes = (0..cluster.nodes().len())
        .filter(|it| filter.is_eligible(*it))
        .filter(has_the_rest);
    let largest = nodes.map(|it| cluster.allocatable(it).of(resource)).max()?;
    (asked.of(resource) > largest).then(|| {
        format!(
            "the largest node that it may use has {}",
            room(resource, largest)
        )
    })
}

/// Each pod of a DaemonSet is tied to its own node.
fn too_large_for_one(
    cluster: &Cluster,
    replicas: &Replicas,
    suggestions: &[Suggestion],
    resource: &ResourceName,
) -> Option<String> {
    let smallest = (0..cluster.nodes().len())
        .map(|it| cluster.allocatable(it).of(resource))
        .min()?;
    replicas.variants.iter().find_map(|(old, _)| {
        let new = resized(old, suggestions, std::slice::from_ref(resource));
        (requests::held(&new).of(resource) > smallest)
            .then(|| too_large(cluster, old, &new, resource))?
    })
}

/// Charges what rises, so that the next workload finds less. What falls is not counted on, since it may be applied later.
/// `overlap` old pods still run when the last new one is made.
fn reserve(
    quotas: &mut [ResourceQuota],
    old: &Pod,
    new: &Pod,
    pods: usize,
    overlap: usize,
) -> Option<Refusal> {
    let mut own = Vec::from_iter(
        quotas
            .iter_mut()
            .filter(|it| it.metadata.namespace == old.metadata.namespace),
    );
    let mut after = Vec::from_iter(own.iter().map(|it| ResourceQuota::clone(it)));
    if after.is_empty() {
        return None;
    }
    (overlap..pods).for_each(|_| quota::release(&mut after, old, ChargeLevel::Full, None));
    let before = Allowance::of(&after, old).refusals(pods);
    let is_new = |it: &Refusal| !before.iter().any(|known| known.is_as_bad_as(it));
    let refusal = Allowance::of(&after, new)
        .refusals(pods)
        .into_iter()
        .find(is_new);
    if refusal.is_none() {
        (0..overlap).for_each(|_| quota::release(&mut after, old, ChargeLevel::Full, None));
        quota::charge(&mut after, new, pods);
        own.iter_mut()
            .zip(after)
            .for_each(|(own, after)| own.status.used.raise_to(&after.status.used));
    }
    refusal
}
