//! Why a replica has no running pod when a run has settled.

use super::run::{Run, State};
use crate::analysis::quota::Refusal;
use crate::analysis::scheduler::{Cluster, PodFilter, Reason, group_by_verdict, summarize};
use crate::model::text::count;
use crate::model::{Pod, ResourceName};

/// Reasons are gathered from about this many nodes, so that a large cluster answers at once.
const MAX_ASKED: usize = 200;
const MAX_NAMED: usize = 3;

#[derive(Clone, Debug)]
pub(super) enum Stuck {
    NoController,
    Quota(Refusal),
    /// Holds the pod that an ordered StatefulSet waits for.
    Order(String),
    NoNode {
        /// The scheduler's own strings.
        reasons: Vec<String>,
        summary: String,
        /// What some node lacks only the room for.
        short_of: Option<ResourceName>,
    },
}

impl Stuck {
    pub fn reasons(&self) -> Vec<String> {
        match self {
            Self::NoNode { reasons, .. } => reasons.clone(),
            _ => vec![self.summary()],
        }
    }

    pub fn summary(&self) -> String {
        match self {
            Self::NoController => "no controller makes it again".into(),
            Self::Quota(refusal) => refusal.to_string(),
            Self::Order(pod) => {
                format!("its StatefulSet first waits for {pod}, which is not Ready")
            }
            Self::NoNode { summary, .. } => summary.clone(),
        }
    }
}

impl Run<'_> {
    /// `None` for one that has a node, or that waits for its pod to be deleted by hand.
    pub fn stuck(&mut self, replica: usize) -> Option<Stuck> {
        match self.replicas[replica].state {
            State::Bound(_) | State::Held => None,
            State::Gone => Some(Stuck::NoController),
            State::Pending => Some(refusals(
                self.cluster,
                self.template(replica).pod(),
                self.replicas[replica].pin,
            )),
            State::Uncreated => match self.awaited_by(replica) {
                Some(pod) => Some(Stuck::Order(pod.to_owned())),
                None => (self.allowance(replica).refusals(1).into_iter().next()).map(Stuck::Quota),
            },
        }
    }
}

/// Why a pod gets no node. `pin` is the only one that it can go to.
pub(super) fn refusals(cluster: &Cluster, pod: &Pod, pin: Option<usize>) -> Stuck {
    let filter = PodFilter::new(cluster, pod);
    let all = pin.map_or(0..cluster.nodes().len(), |node| node..node + 1);
    // The nodes that it could never have used, and those that go, explain nothing.
    let staying = all.filter(|it| pin.is_some() || cluster.stays(*it));
    let mut nodes = Vec::from_iter(staying.clone().filter(|it| filter.has_labels(*it)));
    let is_tied_to_leaving =
        nodes.is_empty() && (0..cluster.nodes().len()).any(|it| filter.has_labels(it));
    if nodes.is_empty() {
        nodes.extend(staying);
    }
    let step = nodes.len().div_ceil(MAX_ASKED).max(1);
    let verdicts = Vec::from_iter(nodes.iter().step_by(step).map(|it| filter.verdict(*it)));
    let mut reasons = Vec::from_iter(verdicts.iter().flatten().map(Reason::to_string));
    reasons.sort_unstable();
    reasons.dedup();
    let mut groups = group_by_verdict(&verdicts, |it| it);
    // A node that is kept for other pods matters only where no other is left.
    let is_barred = |it: &Vec<&Vec<Reason>>| matches!(it[0][..], [Reason::Taint { .. }]);
    if !groups.iter().all(is_barred) {
        groups.retain(|it| !is_barred(it));
    }
    let clause = |group: &Vec<&Vec<Reason>>| match (pin, group.len() * step) {
        (Some(node), _) if cluster.is_out(node) => format!(
            "its only node, {}, is not Ready",
            cluster.nodes()[node].name()
        ),
        (Some(node), _) => format!("{}: {}", cluster.nodes()[node].name(), summarize(group[0])),
        (None, nodes) => {
            let about = if step > 1 { "~" } else { "" };
            format!("{} ({about}{})", summarize(group[0]), count(nodes, "node"))
        }
    };
    let summary = match (filter.blocker(), &groups[..]) {
        (Some(reason), _) => reason.detail(),
        _ if is_tied_to_leaving && !groups.is_empty() => {
            "only the nodes that go have the labels that it needs".to_owned()
        }
        (None, []) => "no other node is left".to_owned(),
        _ => Vec::from_iter(groups.iter().take(MAX_NAMED).map(clause)).join("; "),
    };
    if reasons.is_empty() {
        reasons.push(summary.clone());
    }
    let shortfalls = verdicts.iter().filter_map(|it| match &it[..] {
        [only] => only.shortfall(),
        _ => None,
    });
    Stuck::NoNode {
        reasons,
        summary,
        short_of: shortfalls.map(|it| it.resource.clone()).next(),
    }
}
