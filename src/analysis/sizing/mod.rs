//! What each container of a workload should request, by what it and its predecessors used.
//!
//! `measured.rs` gives what a container needs. `autoscalers.rs` and `admission.rs` then make of that
//! a request that is safe to apply, or none.

mod admission;
mod autoscalers;
mod measured;
mod running;
mod suggestion;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::Serialize;

pub use self::measured::Measurements;
use self::running::Replicas;
pub use self::running::RunningPods;
pub use self::suggestion::{Adjustment, Size, Suggestion, Unpatched};
use super::finding::{Finding, FindingKind};
use super::fit::Policies;
use super::scheduler::Cluster;
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::{
    Action, Amount, Container, HorizontalPodAutoscaler, Kind, Pod, PodSet, Resources, Strategy,
    requests,
};

const SIZED: [ResourceName; 2] = [Cpu, Memory];
/// The kinds whose pod template can be changed.
pub const PATCHED_KINDS: [Kind; 6] = [
    Kind::Deployment,
    Kind::StatefulSet,
    Kind::DaemonSet,
    Kind::CronJob,
    Kind::ReplicaSet,
    Kind::ReplicationController,
];

/// What a request has to agree with.
#[derive(Default)]
pub struct Constraints {
    pub policies: Policies,
    pub horizontal: HashMap<Workload, Vec<HorizontalPodAutoscaler>>,
    /// The name of the VerticalPodAutoscaler that manages each.
    pub vertical: HashMap<Workload, String>,
    pub templates: HashMap<Workload, TemplateOutline>,
    /// It has its pods only if some autoscaler can still add replicas.
    pub cluster: Option<Cluster>,
    /// The kinds that could not be read.
    pub unread: Vec<Kind>,
}

#[derive(Clone, Debug)]
pub struct TemplateOutline {
    pub init_containers: Vec<String>,
    pub containers: Vec<String>,
    limits: HashMap<String, Resources>,
    operator: Option<Workload>,
    /// A rollout starts a new pod before it may stop an old one.
    surges_first: bool,
}

impl Constraints {
    /// An autoscaler may name the operator's object in place of the workload that it owns.
    fn about<'a, T>(&self, all: &'a HashMap<Workload, T>, workload: &Workload) -> Option<&'a T> {
        all.get(workload)
            .or_else(|| all.get(self.templates.get(workload)?.operator.as_ref()?))
    }
}

impl From<&PodSet> for TemplateOutline {
    fn from(set: &PodSet) -> Self {
        let spec = &set.template.spec;
        let all = spec.init_containers.iter().chain(&spec.containers);
        let names = |all: &[Container]| all.iter().map(|it| it.name.clone()).collect();
        Self {
            init_containers: names(&spec.init_containers),
            containers: names(&spec.containers),
            limits: all
                .map(|it| (it.name.clone(), it.resources.limits.rounded()))
                .collect(),
            operator: (set.metadata.controller())
                .map(|it| Workload::new(&set.metadata.namespace, &it.kind, &it.name)),
            surges_first: set.kind == Kind::Deployment
                && matches!(&set.strategy, Strategy::Rolling { surge, unavailable } if unavailable.rounded_down(set.replicas) == 0 && surge.rounded_up(set.replicas) > 0),
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Sizing {
    pub suggestions: Vec<Suggestion>,
    pub suggestion_rule: [String; 2],
    /// Over every workload, by the requests that would fall.
    pub freed: Totals,
    /// By the requests that would rise.
    pub added: Totals,
    /// The kinds of objects that could not be read, so that no suggestion is checked against them.
    pub suggestions_not_judged: Vec<String>,
    #[serde(skip)]
    pub templates: HashMap<Workload, TemplateOutline>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Totals {
    pub cpu: Amount,
    pub memory: Amount,
}

/// The suggestions for all of a workload's containers, over the pods that run now.
pub struct WorkloadSize {
    /// `None` unless every container has a suggestion.
    pub cpu: Option<Amount>,
    pub memory: Option<Amount>,
    /// The shortest time for which one of its containers was measured.
    pub data_seconds: Option<i64>,
    pub oom_killed: bool,
}

pub fn recommend(
    running: RunningPods,
    measured: &Measurements,
    owners: &Owners,
    mut constraints: Constraints,
) -> (Sizing, Vec<Finding>) {
    let mut others = running.others_by_workload(owners);
    let workloads = running.by_workload(owners);
    let samples = measured.by_container(&workloads, owners);
    let (mut sizing, mut findings) = (Sizing::new(), Vec::new());
    for (workload, replicas) in &workloads {
        let replicas = Replicas::unpack(replicas, others.remove(workload).unwrap_or(0));
        let mut own = measured.suggestions(workload, &replicas, &samples);
        let template = constraints.templates.get(workload);
        own.iter_mut()
            .for_each(|it| it.unpatched = Unpatched::of(it, template));
        findings.extend(own.iter().filter_map(Suggestion::throttling));
        (own.iter_mut().zip(template.into_iter().cycle()))
            .for_each(|(it, template)| it.take_limits(template));
        match left_alone(workload, replicas.newest(), &constraints) {
            Some((adjustment, finding)) => {
                for suggestion in &mut own {
                    SIZED
                        .iter()
                        .for_each(|it| suggestion.size_mut(it).withhold(adjustment));
                }
                findings.push(finding);
            }
            None => {
                let scaling = constraints
                    .about(&constraints.horizontal, workload)
                    .into_iter()
                    .flatten();
                scaling.for_each(|it| autoscalers::keep_behaviour(it, &mut own));
                findings.extend(admission::check(
                    workload,
                    &replicas,
                    &mut own,
                    &mut constraints,
                ));
            }
        }
        findings.extend(autoscalers::capped(
            workload,
            &replicas,
            &own,
            &mut constraints,
        ));
        (replicas.variants.iter()).for_each(|(pod, pods)| sizing.count(pod, *pods, &own));
        sizing.suggestions.extend(own);
    }
    sizing.templates = constraints.templates;
    sizing.suggestions_not_judged =
        Vec::from_iter(constraints.unread.iter().map(|it| it.plural().to_owned()));
    findings.sort_by_key(|it| it.kind);
    (sizing, findings)
}

fn left_alone(
    workload: &Workload,
    pod: &Pod,
    constraints: &Constraints,
) -> Option<(Adjustment, Finding)> {
    let finding = |why: &str| {
        Finding::new(
            FindingKind::LeftAlone,
            workload,
            format!("{workload} is left alone: {why}"),
        )
    };
    if let Some(name) = constraints.about(&constraints.vertical, workload) {
        let finding = finding(&format!("VerticalPodAutoscaler {name} sets its requests"));
        let describe = Action::describe("verticalpodautoscaler", &workload.namespace, name);
        return Some((Adjustment::VerticalAutoscaler, finding.see(describe)));
    }
    let why = "its pods have requests as a whole, so its containers' hold nothing";
    (!pod.spec.resources.requests.is_empty()).then(|| (Adjustment::PodLevel, finding(why)))
}

/// The pod with the suggestions for these resources, and with the limits that they make rise.
fn resized(pod: &Pod, suggestions: &[Suggestion], resources: &[ResourceName]) -> Pod {
    let mut pod = pod.clone();
    for container in pod
        .spec
        .init_containers
        .iter_mut()
        .chain(&mut pod.spec.containers)
    {
        let own = suggestions.iter().find(|it| it.container == container.name);
        // What a webhook adds keeps its request, whatever becomes of the template.
        if let Some(own) = own.filter(|it| it.unpatched != Some(Unpatched::NotInTemplate)) {
            resources
                .iter()
                .for_each(|it| own.size(it).apply(it, &mut container.resources));
        }
    }
    pod
}

impl Sizing {
    fn new() -> Self {
        Self {
            suggestions: Vec::new(),
            suggestion_rule: measured::rule(),
            freed: Totals::default(),
            added: Totals::default(),
            suggestions_not_judged: Vec::new(),
            templates: HashMap::new(),
        }
    }

    /// A workload's suggestions lie together.
    pub fn workloads(&self) -> impl Iterator<Item = &[Suggestion]> {
        self.suggestions
            .chunk_by(|one, other| one.workload == other.workload)
    }

    /// Gives a pod as the suggestions would leave it, if there are any for it.
    pub fn resizer(&self) -> impl Fn(&Pod) -> Option<Pod> {
        let all = HashMap::<_, _>::from_iter(self.workloads().map(|it| (&it[0].workload, it)));
        move |pod| {
            let own = PodOwner::of(pod).lineage().find_map(|it| all.get(&it))?;
            Some(resized(pod, own, &SIZED))
        }
    }

    /// By the workload's label.
    pub fn by_workload(&self) -> HashMap<String, WorkloadSize> {
        let size = |all: &[Suggestion]| {
            let total = |resource| {
                all.iter()
                    .map(|it| Some(it.size(resource).suggested? * it.pods as Amount))
                    .sum()
            };
            let size = WorkloadSize {
                cpu: total(&Cpu),
                memory: total(&Memory),
                data_seconds: all.iter().map(|it| it.data_seconds).min(),
                oom_killed: all.iter().any(|it| it.oom_killed),
            };
            (all[0].workload.to_string(), size)
        };
        self.workloads().map(size).collect()
    }

    fn count(&mut self, pod: &Pod, pods: usize, suggestions: &[Suggestion]) {
        let after = resized(pod, suggestions, &SIZED);
        let [cpu, memory] = SIZED.each_ref().map(|resource| {
            let of = |it: &Container| resource.amount(it.resources.requests.of(resource));
            let falls = pod
                .containers()
                .zip(after.containers())
                .map(|(old, new)| of(old) - of(new));
            let (freed, added) =
                falls.fold((0, 0), |sums, it| (sums.0 + it.max(0), sums.1 - it.min(0)));
            // A large init container keeps holding what the others give up.
            let held = |pod| requests::held(pod).of(resource);
            let unreal = freed - added - (held(pod) - held(&after));
            [freed - unreal.max(0), added + unreal.min(0)].map(|it| it * pods as Amount)
        });
        for (at, totals) in [&mut self.freed, &mut self.added].into_iter().enumerate() {
            totals.cpu += cpu[at];
            totals.memory += memory[at];
        }
    }
}
