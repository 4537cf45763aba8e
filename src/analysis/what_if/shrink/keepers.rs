//! What keeps a node.

use serde::Serialize;

use super::packing::Packer;
use crate::analysis::scheduler::{Fate, PodFilter, PodId, Reason, group_by_verdict, summarize};
use crate::analysis::what_if::drain::{Blocker, BlockerKind};
use crate::model::ObjectKey;
use crate::model::text::display_as_serialized;
use crate::model::units::{amount, sizes};

/// Reasons are gathered from this many of the nodes that stay.
const MAX_ASKED: usize = 50;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Keeper {
    pub kind: KeptBy,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    /// Its name, in the pod's namespace.
    pub budget: Option<String>,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum KeptBy {
    ControlPlane,
    NoRoom,
    Volume,
    /// Also a selector, a taint, a spread rule or a host port.
    Affinity,
    /// A quota or a StatefulSet would not make the pod again.
    NotReplaced,
    /// The room that `--survive` asks for.
    Spare,
    #[serde(untagged)]
    Drain(BlockerKind),
}

display_as_serialized!(KeptBy);

impl From<Blocker> for Keeper {
    fn from(it: Blocker) -> Self {
        Self {
            kind: KeptBy::Drain(it.kind),
            namespace: Some(it.namespace),
            pod: Some(it.pod),
            budget: it.budget,
            why: it.why,
        }
    }
}

impl Keeper {
    pub(super) fn new(kind: KeptBy, pod: Option<ObjectKey>, why: impl Into<String>) -> Self {
        let (namespace, pod) = pod.map(|it| (it.namespace, it.name)).unzip();
        Self {
            kind,
            namespace,
            pod,
            budget: None,
            why: why.into(),
        }
    }

    /// Such as `budget ledger` or `no room`.
    pub fn cause(&self) -> String {
        match (self.kind, &self.budget) {
            (KeptBy::Drain(BlockerKind::Budget), Some(name)) => format!("budget {name}"),
            (KeptBy::Drain(kind), _) => kind.words().to_owned(),
            (KeptBy::Affinity, _) => "placement rule".to_owned(),
            (kind, _) => kind.to_string().replace('-', " "),
        }
    }

    pub fn pod_name(&self) -> Option<String> {
        Some(format!(
            "{}/{}",
            self.namespace.as_ref()?,
            self.pod.as_ref()?
        ))
    }

    pub(super) fn clause(&self) -> String {
        let pod = self.pod_name().unwrap_or("its use".into());
        format!("{pod} ({}): {}", self.cause(), self.why)
    }
}

/// Takes the cluster as the shrink leaves it. `None` if the node's pods seem to fit elsewhere.
pub(super) fn of(packer: &mut Packer, node: usize) -> Option<Keeper> {
    let before = packer.run.cluster.checkpoint();
    let mut pods = packer.movers(node);
    // The reader looks for the pod on this node, where those that the shrink brings are not yet.
    let own = packer.run.facts.census.members.len();
    pods.sort_by_key(|it| it.0 >= own);
    packer.run.cluster.set_fate(node, Fate::Emptied);
    // More room would not free a node that a volume ties a pod to.
    let mut with_claims = pods
        .iter()
        .filter(|it| packer.template(**it).shape.has_claims());
    let tied = with_claims.find(|pod| {
        let (cluster, template) = (&*packer.run.cluster, packer.template(**pod));
        let filter = PodFilter::new(cluster, template.pod());
        !(0..cluster.nodes().len()).any(|it| cluster.stays(it) && filter.reaches_volumes(it))
    });
    let stuck = tied.copied().or_else(|| packer.empty(node, &pods).err());
    let keeper = stuck.map(|pod| {
        let mut keeper = explain(packer, pod);
        if pod.0 >= own {
            keeper.why = format!("it moves here from a node that goes; {}", keeper.why);
        }
        keeper
    });
    packer.run.cluster.restore(before);
    keeper
}

fn explain(packer: &Packer, pod: PodId) -> Keeper {
    let (cluster, template) = (&*packer.run.cluster, packer.template(pod));
    let keeper = |kind, why: String| Keeper::new(kind, Some(cluster.key_of(pod)), why);
    if packer.run.team(template).is_pinned {
        return keeper(KeptBy::Affinity, "its template names this node".into());
    }
    let filter = PodFilter::new(cluster, template.pod());
    let others = (0..cluster.nodes().len()).filter(|it| cluster.stays(*it));
    let labelled = others.clone().filter(|it| filter.has_labels(*it));
    if labelled
        .clone()
        .any(|it| filter.apart_from_resources(it).is_none())
    {
        let mut asked = filter.asked().clone();
        asked.retain(|it| it.name != crate::model::ResourceName::Pods);
        let what = if asked.is_empty() {
            "a pod slot".to_owned()
        } else {
            sizes(&asked, amount)
        };
        return keeper(
            KeptBy::NoRoom,
            format!("no node that stays, and that it may use, would have room for {what}"),
        );
    }
    let refusal = |node| Vec::from_iter(filter.apart_from_resources(node));
    let verdicts = Vec::from_iter(labelled.take(MAX_ASKED).map(refusal));
    let mut groups = group_by_verdict(&verdicts, |it| it);
    // A node that is kept for other pods matters only where no other is left.
    groups.sort_by_key(|it| matches!(it[0][..], [Reason::Taint { .. } | Reason::Cordoned]));
    match groups.first().map(|it| it[0]) {
        Some(verdict) if verdict.iter().any(Reason::is_about_volumes) => {
            keeper(KeptBy::Volume, summarize(verdict))
        }
        Some(verdict) => keeper(
            KeptBy::Affinity,
            format!("on the nodes that stay: {}", summarize(verdict)),
        ),
        None if others.count() == 0 => keeper(KeptBy::NoRoom, "no other node would be left".into()),
        None => keeper(
            KeptBy::Affinity,
            "no other node that stays has the labels that it needs".into(),
        ),
    }
}
