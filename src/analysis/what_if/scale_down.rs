//! Why an autoscaler leaves a node that could be emptied. Follows `simulator/drainability/rules` of
//! cluster-autoscaler 1.34, and `pkg/controllers/disruption` of Karpenter 1.8.

use std::fmt;

use jiff::SignedDuration;
use serde::Serialize;

use super::census::Role;
use super::drain::evicted_from;
use super::run::Run;
use super::world::World;
use crate::analysis::scheduler::PodId;
use crate::model::units::Share;
use crate::model::{Amount, Annotation, Node, Pod, ResourceName, Time, Version};

/// `--scale-down-utilization-threshold`.
pub const THRESHOLD_PERCENT: Amount = 50;
/// `--expendable-pods-priority-cutoff`.
const EXPENDABLE_BELOW: i32 = -10;
/// `--blocking-system-pod-distruption-timeout`, which came with this release.
const SYSTEM_POD_TIMEOUT: (SignedDuration, Version) =
    (SignedDuration::from_hours(1), Version::new(1, 33, 0));
const KARPENTER_LABELS: [&str; 2] = ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NodeAutoscaler {
    ClusterAutoscaler,
    Karpenter,
}

/// What an autoscaler reads off a pod.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    safe_to_evict: Option<bool>,
    do_not_disrupt: bool,
    has_local_storage: bool,
    created: Time,
}

/// A reason for an autoscaler to leave a node.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hold {
    pub node: String,
    pub autoscaler: NodeAutoscaler,
    pub kind: HoldKind,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub why: String,
    /// It rests on a default setting, since kres does not read the autoscaler's own.
    pub assumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum HoldKind {
    ScaleDownDisabled,
    Threshold,
    NotReplicated,
    SystemPod,
    SafeToEvict,
    LocalStorage,
    DoNotDisrupt,
    /// No rule that kres can check keeps the node.
    Unknown,
}

impl fmt::Display for NodeAutoscaler {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::ClusterAutoscaler => "the cluster autoscaler",
            Self::Karpenter => "Karpenter",
        })
    }
}

impl NodeAutoscaler {
    pub(super) fn of_cluster(world: &World) -> Option<Self> {
        match world.cluster.nodes().iter().any(is_karpenters) {
            true => Some(Self::Karpenter),
            false => has_cluster_autoscaler(world).then_some(Self::ClusterAutoscaler),
        }
    }
}

fn is_karpenters(node: &Node) -> bool {
    KARPENTER_LABELS
        .iter()
        .any(|it| node.metadata.labels.contains_key(*it))
}

/// A managed cluster hides its pod, so the marks that only it reads or writes count too.
pub(super) fn has_cluster_autoscaler(world: &World) -> bool {
    let is_marked = |node: &Node| {
        node.spec
            .taints
            .iter()
            .any(|it| it.key.ends_with("ClusterAutoscaler"))
            || node
                .metadata
                .annotation(Annotation::ScaleDownDisabled)
                .is_some()
    };
    let mut teams = world.facts.census.teams.iter();
    teams.any(|it| it.pods() > 0 && it.workload.name.contains("cluster-autoscaler"))
        || world.cluster.nodes().iter().any(is_marked)
}

impl Marks {
    pub fn of(pod: &Pod) -> Self {
        let meta = &pod.metadata;
        let excused = meta
            .annotation(Annotation::SafeToEvictVolumes)
            .unwrap_or_default();
        let mut local = pod.spec.volumes.iter().filter(|it| it.is_local());
        Self {
            safe_to_evict: meta
                .annotation(Annotation::SafeToEvict)
                .and_then(|it| it.parse().ok()),
            do_not_disrupt: meta.annotation(Annotation::DoNotDisrupt) == Some("true"),
            has_local_storage: local.any(|own| !excused.split(',').any(|it| it == own.name)),
            created: meta.creation_timestamp,
        }
    }

    pub fn asks_to_stay(self) -> bool {
        self.safe_to_evict == Some(false) || self.do_not_disrupt
    }
}

/// The pods of which something ends with the node, though kubectl drains it without a word.
pub(super) fn lost_with(run: &Run, node: usize) -> Vec<PodId> {
    let is_lost = |pod: &PodId| {
        let template = run.template_of(*pod);
        match template.role {
            // kube-proxy is a static pod on every node of some clusters.
            Role::Static => run.team(template).workload.namespace != "kube-system",
            Role::Daemon => false,
            _ => run.member(*pod).marks.has_local_storage && !template.has_empty_dir,
        }
    };
    Vec::from_iter(run.living_on(node).into_iter().filter(is_lost))
}

impl HoldKind {
    fn is_assumed(self) -> bool {
        matches!(
            self,
            Self::Threshold | Self::SystemPod | Self::LocalStorage | Self::NotReplicated
        )
    }
}

/// Takes a run in which nothing has moved. It is empty where no autoscaler has the node.
pub(super) fn holds(run: &Run, at: usize, has_cluster_autoscaler: bool) -> Vec<Hold> {
    let node = &run.cluster.nodes()[at];
    let (autoscaler, mut found, unread) = match is_karpenters(node) {
        true => (
            NodeAutoscaler::Karpenter,
            of_karpenter(run, at),
            "its NodePool's consolidation policy and budgets",
        ),
        false if has_cluster_autoscaler => (
            NodeAutoscaler::ClusterAutoscaler,
            of_cluster_autoscaler(run, at),
            "its group's minimum size, and whether it has been unneeded for 10 minutes",
        ),
        false => return Vec::new(),
    };
    if found.is_empty() {
        found.push((
            HoldKind::Unknown,
            None,
            format!("nothing that kres reads; check {unread}"),
        ));
    }
    let hold = |(kind, pod, why): Found| {
        let key = pod.map(|it| run.cluster.key_of(it));
        let (namespace, pod) = key.map(|it| (it.namespace, it.name)).unzip();
        Hold {
            node: node.name().to_owned(),
            autoscaler,
            kind,
            namespace,
            pod,
            why,
            assumed: kind.is_assumed(),
        }
    };
    found.into_iter().map(hold).collect()
}

type Found = (HoldKind, Option<PodId>, String);

fn of_karpenter(run: &Run, at: usize) -> Vec<Found> {
    let meta = &run.cluster.nodes()[at].metadata;
    let own = (meta.annotation(Annotation::DoNotDisrupt) == Some("true")).then_some(None);
    let pods = run
        .living_on(at)
        .into_iter()
        .filter(|it| run.member(*it).marks.do_not_disrupt);
    let found = |pod| {
        (
            HoldKind::DoNotDisrupt,
            pod,
            "annotated do-not-disrupt".to_owned(),
        )
    };
    own.into_iter().chain(pods.map(Some)).map(found).collect()
}

fn of_cluster_autoscaler(run: &Run, at: usize) -> Vec<Found> {
    let (cluster, mut found) = (&*run.cluster, Vec::new());
    if cluster.nodes()[at]
        .metadata
        .annotation(Annotation::ScaleDownDisabled)
        == Some("true")
    {
        found.push((
            HoldKind::ScaleDownDisabled,
            None,
            "annotated scale-down-disabled".to_owned(),
        ));
    }
    let size = cluster.allocatable(at);
    let gpu = size
        .iter()
        .find(|it| it.name.as_str().ends_with("/gpu") && it.value > 0);
    let counted = gpu.map_or(vec![ResourceName::Cpu, ResourceName::Memory], |it| {
        vec![it.name.clone()]
    });
    let share = |name| {
        Some((
            Share::new(cluster.requested(at).of(&name), size.of(&name))?,
            name,
        ))
    };
    let highest = counted.into_iter().filter_map(share).max();
    if let Some((share, name)) = highest.filter(|it| it.0.reaches(THRESHOLD_PERCENT)) {
        let why = format!(
            "{}% of its {name} is requested, and the threshold is {THRESHOLD_PERCENT}%",
            share.percent()
        );
        found.push((HoldKind::Threshold, None, why));
    }
    let of_pod = |pod| rule_for(run, pod).map(|(kind, why)| (kind, Some(pod), why.to_owned()));
    found.extend(evicted_from(run, at).into_iter().filter_map(of_pod));
    found
}

/// The first rule that matches decides.
fn rule_for(run: &Run, pod: PodId) -> Option<(HoldKind, &'static str)> {
    let (marks, template) = (run.member(pod).marks, run.template_of(pod));
    let is_system = run.team(template).workload.namespace == "kube-system"
        && run.cluster.budgets_of(&template.shape).next().is_none();
    let (timeout, since) = SYSTEM_POD_TIMEOUT;
    let is_old = marks
        .created
        .get()
        .is_some_and(|it| run.facts.now.duration_since(it) > timeout);
    Some(match marks.safe_to_evict {
        _ if template.priority < EXPENDABLE_BELOW => return None,
        Some(true) => return None,
        _ if matches!(template.role, Role::Bare | Role::Foreign) => (
            HoldKind::NotReplicated,
            "has no controller of Kubernetes' own",
        ),
        _ if is_system && is_old && run.cluster.version >= since => return None,
        _ if is_system => (
            HoldKind::SystemPod,
            "is in kube-system, and has no PodDisruptionBudget",
        ),
        Some(false) => (HoldKind::SafeToEvict, "annotated safe-to-evict: false"),
        None if marks.has_local_storage => (HoldKind::LocalStorage, "has local storage"),
        None => return None,
    })
}
