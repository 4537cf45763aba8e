//! Who was taking a pod's node away when the pod ended, and why.

use super::evictor::Evictor;
use super::index::PastIndex;
use super::notice::{Motive, Notice, Remover};
use super::outcome::{BUDGET, Departure, quote_condition, quote_taint};
use crate::analysis::explanation::{Cause, Evidence};
use crate::model::{CLOCK_SKEW, Event, NodeChange, Span, Stay};

pub(super) const OFF_SPOT: &str =
    "a spot node can be reclaimed at any time: keep replicas on on-demand nodes too";

/// Every notice about one node, taken together.
#[derive(Clone, Default)]
pub(super) struct NodeRemoval {
    notice: Notice,
    evidence: Vec<Evidence>,
}

impl NodeRemoval {
    /// The first remover counts, and the most specific motive. `None` with no notice.
    pub fn from_notices(notices: impl IntoIterator<Item = (Notice, Evidence)>) -> Option<Self> {
        let mut removal = Self::default();
        for (Notice { by, why }, evidence) in notices {
            let known = removal.notice;
            removal.notice = Notice {
                by: known.by.or(by),
                why: known.why.max(why),
            };
            if removal.notice != known {
                removal.evidence.push(evidence);
            }
        }
        (!removal.evidence.is_empty()).then_some(removal)
    }

    /// `how` is a clause such as `was evicted`.
    pub fn drained(&self, how: &str) -> Departure {
        let Notice { by, why } = self.notice;
        let by = by.map_or(String::new(), |it| format!(" by {}", name(it)));
        let why = why.map_or(", which was removing the node".to_owned(), |it| {
            format!(" because {}", clause(it))
        });
        self.explained(Cause::Drained, format!("{how}{by}{why}"))
    }

    /// Karpenter's `Disrupted` event, for a pod that could not be evicted in time.
    pub fn forced(&self) -> Departure {
        let why = self.notice.why.filter(|it| *it != Motive::Forceful);
        let why = why.map_or(String::new(), |it| format!(" because {}", clause(it)));
        let summary = format!(
            "was deleted by Karpenter, which was removing the node{why}. The node's \
             terminationGracePeriod was running out, so its PodDisruptionBudget and do-not-disrupt \
             were bypassed"
        );
        let advice =
            "let the pod be evicted sooner, or raise the NodePool's terminationGracePeriod";
        Departure::new(Cause::Drained, summary)
            .detail("Karpenter, forced")
            .shown_by(self.evidence.clone())
            .advise(advice)
    }

    /// For a pod that stayed until its node went down. An autoscaler also clears away a node that
    /// has failed, so with no motive it explains only a loss that came after its notice.
    pub fn took_down(&self, cause: Cause, down: Option<&Evidence>) -> Option<Departure> {
        let came_first = |it: &Evidence| it.time.is_some() && it.time < down.and_then(|it| it.time);
        let why = match self.notice {
            Notice { why: Some(why), .. } if why != Motive::Forceful => {
                format!(" because {}", clause(why))
            }
            Notice { by: Some(by), .. } if self.evidence.iter().any(came_first) => {
                format!(", which {} was removing", name(by))
            }
            _ => return None,
        };
        Some(self.explained(cause, format!("went down with its node{why}")))
    }

    /// Such as `Karpenter, spot reclaim`.
    pub fn detail(&self) -> String {
        let Notice { by, why } = self.notice;
        let words = by.map(name).into_iter().chain(why.map(brief));
        Vec::from_iter(words.map(|it| it.trim_start_matches("the "))).join(", ")
    }

    fn explained(&self, cause: Cause, summary: String) -> Departure {
        let departure = Departure::new(cause, summary).detail(self.detail());
        let advice = self.advice(cause).into_iter();
        advice.fold(departure.shown_by(self.evidence.clone()), Departure::advise)
    }

    fn advice(&self, cause: Cause) -> Option<&'static str> {
        Some(match (self.notice.why, self.notice.by) {
            (Some(Motive::SpotReclaim | Motive::SpotRebalance), _) => OFF_SPOT,
            (Some(Motive::Maintenance | Motive::InstanceEnding), _) => {
                "run replicas on more than one node, since no budget holds the cloud back"
            }
            // A pod that no drain evicts, such as a DaemonSet's, is not helped by what slows one.
            _ if cause != Cause::Drained => return None,
            (Some(Motive::Underutilized | Motive::Empty), _) => {
                "to keep it in place, annotate it karpenter.sh/do-not-disrupt=true, or slow \
                 consolidation with the NodePool's consolidateAfter or disruption budgets"
            }
            (Some(Motive::Drifted), _) => {
                "the NodePool's disruption budgets set when, and how fast, drifted nodes are replaced"
            }
            (Some(Motive::Expired), _) => "the NodePool's expireAfter sets how long a node lives",
            (Some(Motive::Forceful), _) => {
                "compare the node's age with the NodePool's expireAfter; Karpenter's log names the reason"
            }
            (None, Some(Remover::ClusterAutoscaler)) => {
                "to keep it in place, annotate it cluster-autoscaler.kubernetes.io/safe-to-evict=false"
            }
            (None, Some(Remover::TerminationHandler)) => {
                "the handler's log names the notice from EC2, such as a spot interruption"
            }
            (None, _) => BUDGET,
        })
    }
}

impl PastIndex<'_> {
    /// Who said in this time that they were taking the node away, and why.
    pub fn notice_to(&self, node: &str, span: Span) -> Option<String> {
        let events = self
            .events_of_node(node)
            .iter()
            .filter(|it| it.last_seen_by(span.to).is_some_and(|it| span.contains(it)));
        let of_events = events.filter_map(|it| Some((Notice::of_event(it)?, Evidence::from(*it))));
        let states = self
            .changes_of(node)
            .iter()
            .filter(|it| span.contains(it.time));
        let notices = of_events.chain(states.flat_map(|it| notices_in(it)));
        Some(NodeRemoval::from_notices(notices)?.detail())
    }
}

/// An event that evicts the pod counts however long the pod then took to go.
pub(super) fn notices_to_pod(
    events: &[&Event],
    lately: Span,
) -> impl Iterator<Item = (Notice, Evidence)> {
    events.iter().rev().filter_map(move |event| {
        let is_recent = (event.last_seen_by(lately.to)).is_some_and(|it| lately.contains(it));
        let notice = Notice::of_event(event)?;
        (is_recent || Evictor::of_event(event).is_some()).then(|| (notice, (*event).into()))
    })
}

/// A node's name can be used again, so a notice from before the pod came is about another machine.
pub(super) fn notices_to_node(
    events: &[&Event],
    stay: &Stay,
    lately: Span,
) -> impl Iterator<Item = (Notice, Evidence)> {
    events.iter().filter_map(move |event| {
        let notice = Notice::of_event(event)?;
        let time = event.last_seen_by(lately.to)?;
        let was_there = stay.from_uncertain || stay.from.duration_since(time) <= CLOCK_SKEW;
        (was_there && lately.contains(time)).then(|| (notice, Evidence::from(*event).at(time)))
    })
}

pub(super) fn notices_in(state: &NodeChange) -> impl Iterator<Item = (Notice, Evidence)> {
    let taints =
        (state.taints.iter()).filter_map(|it| Some((Notice::of_taint(it)?, quote_taint(it))));
    let conditions = (state.conditions.iter())
        .filter_map(|it| Some((Notice::of_condition(it)?, quote_condition("node", it))));
    taints.chain(conditions)
}

fn name(remover: Remover) -> &'static str {
    match remover {
        Remover::Karpenter => "Karpenter",
        Remover::TerminationHandler => "the node termination handler",
        Remover::ClusterAutoscaler => "the cluster autoscaler",
    }
}

fn clause(motive: Motive) -> &'static str {
    match motive {
        Motive::Forceful => "the node had expired, was interrupted or unhealthy, or was deleted",
        Motive::Empty => "the node counted as empty (consolidation)",
        Motive::Underutilized => "the node was underutilized (consolidation)",
        Motive::Drifted => "the node had drifted from its NodePool or NodeClass",
        Motive::Expired => "the node had expired",
        Motive::SpotRebalance => "the cloud warned that it may reclaim the spot node",
        Motive::Maintenance => "the cloud had scheduled maintenance for the node",
        Motive::InstanceEnding => "the cloud was stopping or terminating the instance",
        Motive::SpotReclaim => "the cloud reclaimed the spot node",
    }
}

fn brief(motive: Motive) -> &'static str {
    match motive {
        Motive::Forceful => "forceful termination",
        Motive::Empty | Motive::Underutilized => "consolidation",
        Motive::Drifted => "drift",
        Motive::Expired => "expiry",
        Motive::SpotRebalance => "spot rebalance",
        Motive::Maintenance => "maintenance",
        Motive::InstanceEnding => "instance ending",
        Motive::SpotReclaim => "spot reclaim",
    }
}
