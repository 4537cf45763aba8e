//! Requests under a HorizontalPodAutoscaler, which wants about usage / (request x target) replicas.
//! Follows `pkg/controller/podautoscaler/replica_calculator.go`.

use super::measured::round_up;
use super::running::Replicas;
use super::suggestion::{Adjustment, Scaling, Size, Suggestion, Unpatched};
use super::{Constraints, SIZED, resized};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::quota::{self, Allowance, rules::ChargeLevel};
use crate::analysis::scheduler::{Arrival, Bounds};
use crate::model::owners::Workload;
use crate::model::{Action, Amount, HorizontalPodAutoscaler, Pod, UtilizationTarget};

/// It lets the usage stray this far from the target, so a smaller cut is only its own slack.
const TOLERANCE_PERCENT: Amount = 10;

/// Raises suggestions until the measured load would not make it add a pod.
pub(super) fn keep_behaviour(autoscaler: &HorizontalPodAutoscaler, all: &mut [Suggestion]) {
    for target in autoscaler
        .utilization_targets()
        .iter()
        .filter(|it| SIZED.contains(&it.resource))
    {
        let is_counted =
            |it: &&mut Suggestion| target.container.is_none_or(|name| name == it.container);
        let mut counted = Vec::from_iter(all.iter_mut().filter(is_counted));
        let sizes = counted.iter().map(|it| it.size(&target.resource));
        let now: Amount = sizes.clone().map(|it| it.requests).sum();
        let needed = sizes
            .map(|it| it.needed)
            .sum::<Option<Amount>>()
            .filter(|it| now > 0 && *it != now);
        let scaling = Scaling {
            name: autoscaler.metadata.name.clone(),
            target: target.percent,
            target_for_needed: needed.map(|it| (target.percent * now + it - 1) / it),
        };
        keep_under(target, &mut counted);
        keep_reachable(target, &mut counted);
        for suggestion in counted {
            suggestion.size_mut(&target.resource).autoscaler = Some(scaling.clone());
        }
    }
}

/// Higher requests move the target, and past the limits the autoscaler would never add a pod again.
fn keep_reachable(target: &UtilizationTarget, counted: &mut [&mut Suggestion]) {
    let sizes = counted.iter().map(|it| it.size(&target.resource));
    let is_reached = |requests: fn(&Size) -> Amount| {
        let limits = sizes.clone().map(|it| Some(it.limits?.max(requests(it))));
        let trigger = sizes.clone().map(requests).sum::<Amount>() * target.percent;
        limits
            .sum::<Option<Amount>>()
            .is_none_or(|it| trigger < it * 100)
    };
    if is_reached(|it| it.requests) && !is_reached(Size::after) {
        for size in counted.iter_mut().map(|it| it.size_mut(&target.resource)) {
            if size.after() > size.requests && size.requests > 0 {
                (size.suggested, size.adjustment) =
                    (Some(size.requests), Some(Adjustment::Autoscaler));
            }
        }
    }
}

fn keep_under(target: &UtilizationTarget, counted: &mut [&mut Suggestion]) {
    let resource = &target.resource;
    let at_target = |used: Amount| (used * 100 + target.percent - 1) / target.percent;
    let sizes = counted.iter().map(|it| it.size(resource));
    let now: Amount = sizes.clone().map(|it| it.requests).sum();
    // A container without a request stops the autoscaler, which the suggestion would start.
    let most = if sizes.clone().all(|it| it.requests > 0) {
        now
    } else {
        Amount::MAX
    };
    let used = sizes
        .map(|it| it.needed.and(it.measured))
        .sum::<Option<Amount>>();
    let least = match used.map(at_target) {
        Some(least) if least * 100 < now * (100 - TOLERANCE_PERCENT) || most > now => least,
        _ => now,
    };
    // What a webhook adds keeps its request under a patch, so its rise cannot be counted on.
    let sure = |it: &Suggestion| match it.unpatched {
        Some(Unpatched::NotInTemplate) => it.size(resource).after().min(it.size(resource).requests),
        _ => it.size(resource).after(),
    };
    // Each container first gets what its own usage asks for, and only then more.
    for is_second_round in [false, true] {
        for at in 0..counted.len() {
            let lacking = least - counted.iter().map(|it| sure(it)).sum::<Amount>();
            let size = counted[at].size_mut(resource);
            let own = round_up(resource, at_target(size.measured.unwrap_or(0)));
            let ceiling = match (size.requests, is_second_round) {
                (0, _) => own,
                (requests, false) => requests.min(own),
                (requests, true) if most > now => requests.max(own),
                (requests, true) => requests,
            };
            if lacking > 0 {
                size.raise_to(
                    round_up(resource, size.after() + lacking).min(ceiling),
                    Adjustment::Autoscaler,
                );
            }
        }
    }
}

/// Flags an autoscaler whose maximum the quota or the nodes cannot hold, now or with the suggestions.
pub(super) fn capped(
    workload: &Workload,
    replicas: &Replicas,
    suggestions: &[Suggestion],
    constraints: &mut Constraints,
) -> Option<Finding> {
    let autoscaler = constraints
        .about(&constraints.horizontal, workload)?
        .first()?;
    let (name, most) = (
        autoscaler.metadata.name.clone(),
        usize::try_from(autoscaler.spec.max_replicas).ok()?,
    );
    let (pod, pods) = (replicas.newest(), replicas.pods());
    let more = most.checked_sub(pods).filter(|it| *it > 0)?;
    let by_quota = |new: &Pod| {
        let own = constraints
            .policies
            .quotas
            .iter()
            .filter(|it| it.metadata.namespace == workload.namespace);
        let mut quotas = Vec::from_iter(own.cloned());
        let variants = replicas.variants.iter().map(|it| (&it.0, it.1));
        for (old, pods) in variants.chain([(pod, replicas.others)]) {
            (0..pods).for_each(|_| quota::release(&mut quotas, old, ChargeLevel::Full, None));
        }
        let allowance = Allowance::of(&quotas, new);
        let refusal = allowance.refusals(most).into_iter().next()?;
        Some((
            allowance.pods()?,
            refusal.to_string(),
            Action::quota(Some(&workload.namespace)),
        ))
    };
    let with_suggestions = || {
        let (holds, why, next) = by_quota(&resized(pod, suggestions, &SIZED))?;
        Some((holds, format!("with the suggested requests, {why}"), next))
    };
    let (by_quota, with_suggestions) = (by_quota(pod), with_suggestions());
    let by_nodes = constraints.cluster.as_mut().and_then(|cluster| {
        let shape = cluster.shape_of(pod);
        let arrivals = [Arrival {
            pod,
            shape: &shape,
            count: more,
            nodes: None,
        }];
        let room = Bounds::new(cluster, &arrivals, false, 0).room_for(0);
        let next = Action::kres(&["fit"]).operand(workload);
        (room < more).then(|| {
            (
                pods + room,
                "the nodes that exist have no more room for it".to_owned(),
                next,
            )
        })
    });
    let (holds, why, next) = by_quota
        .into_iter()
        .chain(by_nodes)
        .min_by_key(|it| it.0)
        .or(with_suggestions)?;
    let sentence = format!(
        "autoscaler {name} may scale {workload} to {most}, but only {holds} would run: {why}"
    );
    Some(Finding::new(FindingKind::AutoscalerCapped, workload, sentence).see(next))
}
