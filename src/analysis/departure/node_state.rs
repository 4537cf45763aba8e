//! The state of a pod's node when the pod's end was decided.

use jiff::{SignedDuration, Timestamp};

use super::dossier::{Dossier, SLACK};
use super::{Departure, said_by};
use crate::analysis::cause::{Cause, Evidence};
use crate::model::{Event, NodeChange, Span, Stay, Taint};

const LOST_TAINTS: [&str; 3] = [
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/out-of-service",
];
/// A passing event speaks for this long. Pods leave a lost node after five minutes.
const RECENT: SignedDuration = SignedDuration::from_mins(15);

#[derive(Default)]
pub(super) struct NodeThen {
    /// That it was deleted, or not ready.
    down: Option<Evidence>,
    pub cordon: Option<Evidence>,
    pub pressure: Vec<Evidence>,
    /// Those that evict, which can be seen a moment after they have.
    taints: Vec<Taint>,
}

impl NodeThen {
    pub fn of(dossier: &Dossier, stay: &Stay, of_pod: &[&Event], time: Option<Timestamp>) -> Self {
        // A pod that vanished unseen is placed only by the last thing said about it.
        let last_word = of_pod.last().filter(|event| event.reason == "NodeNotReady");
        let Some(time) = time.or_else(|| last_word?.last_seen()) else {
            return Self::default();
        };
        let moment = latest_instant(time, stay);
        let changes = dossier.changes_of(stay.node());
        let (before, after) = changes.split_at(changes.partition_point(|it| it.time <= moment));
        let events = dossier.events_about(("Node", "", stay.node()));
        let events = &events[..events.partition_point(|it| it.first_seen() <= Some(moment))];
        let mut node = match (before.last(), after.first()) {
            (Some(state), _) => {
                let since = Span {
                    from: state.time,
                    to: moment,
                };
                Self::from_state(state).with_events(events, of_pod, since)
            }
            (None, next) => {
                let earlier = next.map(|state| Self::from_state(&as_far_back_as(state, moment)));
                earlier.unwrap_or_default().with_events(
                    events,
                    of_pod,
                    Span {
                        from: Timestamp::MIN,
                        to: moment,
                    },
                )
            }
        };
        let soon = after
            .iter()
            .take_while(|it| it.time.duration_since(moment) <= SLACK);
        node.taints.extend(soon.flat_map(|state| evicting(state)));
        if node.taints.is_empty() && before.is_empty() {
            // Only the cluster's own controllers date their taints.
            let undated = after.iter().take(1).flat_map(|state| evicting(state));
            node.taints
                .extend(undated.filter(|taint| taint.time_added.get().is_none()));
        }
        let reclaiming = events
            .iter()
            .rfind(|it| it.reason == "EvictionThresholdMet");
        node.pressure.extend(
            reclaiming
                .filter(|it| is_recent(it, moment))
                .map(|it| (*it).into()),
        );
        node
    }

    fn from_state(state: &NodeChange) -> Self {
        let said = |message: &str| Evidence {
            time: Some(state.time),
            source: format!("node {}", state.node),
            message: message.to_owned(),
        };
        let conditions = || state.conditions.iter();
        let unready = conditions().find(|it| it.kind == "Ready" && !it.is_true());
        let pressure = conditions().filter(|it| it.is_pressure());
        Self {
            down: (state.gone.then(|| said("deleted"))).or(unready.map(|it| said_by("node", it))),
            cordon: state.cordoned.then(|| said("cordoned")),
            pressure: pressure.map(|it| said_by("node", it)).collect(),
            taints: evicting(state).collect(),
        }
    }

    /// For time in which no state was recorded, the last event on each matter stands in.
    fn with_events(self, of_node: &[&Event], of_pod: &[&Event], unseen: Span) -> Self {
        let moment = unseen.to;
        let last = |reasons: &[&str]| {
            let said = of_pod.iter().chain(of_node).copied();
            said.filter(|it| {
                reasons.contains(&it.reason.as_str())
                    && it.first_seen() <= Some(moment)
                    && it.last_seen() >= Some(unseen.from)
            })
            .max_by_key(|it| it.last_seen())
        };
        let down = last(&["NodeReady", "NodeNotReady", "RemovingNode", "DeletingNode"])
            .filter(|it| it.reason != "NodeReady" && is_recent(it, moment));
        let cordon = last(&["NodeSchedulable", "NodeNotSchedulable"])
            .filter(|it| it.reason == "NodeNotSchedulable");
        Self {
            down: self.down.or(down.map(Into::into)),
            cordon: self.cordon.or(cordon.map(Into::into)),
            ..self
        }
    }

    pub fn was_lost(&self, summary: &str) -> Departure {
        Departure::new(Cause::NodeLost, summary)
            .shown_by(self.down.clone())
            .advise("find out what happened to the node, and run replicas on more than one")
    }

    pub fn tainted(&self) -> Departure {
        let lost = self
            .taints
            .iter()
            .find(|it| LOST_TAINTS.contains(&it.key.as_str()));
        let taint = lost.or(self.taints.first());
        let said = taint.map(|taint| Evidence {
            time: taint.time_added.get(),
            source: "node taint".to_owned(),
            message: format!("{}:{}", taint.key, taint.effect),
        });
        if lost.is_some() || (taint.is_none() && self.down.is_some()) {
            let summary =
                "was evicted because its node was not ready for longer than the pod tolerates";
            return self.was_lost(summary).shown_by(said);
        }
        let which = taint.map_or("a NoExecute taint".to_owned(), |it| {
            format!("the taint {}", it.key)
        });
        Departure::new(
            Cause::Evicted,
            format!("was evicted by {which} on its node, which it does not tolerate"),
        )
        .detail("NoExecute taint")
        .shown_by(said)
        .advise("give it a toleration for that taint if it should stay")
    }

    pub fn lost(&self) -> Option<Departure> {
        let summary = "was removed while its node was not ready or gone";
        self.down
            .is_some()
            .then(|| self.was_lost(summary).inferred())
    }

    pub fn drained(&self) -> Option<Departure> {
        let drained = Departure::new(
            Cause::Drained,
            "was removed while its node was cordoned, as in a drain",
        );
        Some(drained.shown_by([self.cordon.clone()?]).inferred())
    }
}

/// A time in whole seconds stands for any instant of that second at which the pod was still there.
fn latest_instant(time: Timestamp, stay: &Stay) -> Timestamp {
    let end = time
        .checked_add(SignedDuration::from_millis(999))
        .unwrap_or(time);
    let seen_gone = stay.to.filter(|to| to.subsec_nanosecond() != 0);
    seen_gone.map_or(end, |to| to.min(end))
}

/// The part of a later state that says itself that it had begun by `moment`.
fn as_far_back_as(state: &NodeChange, moment: Timestamp) -> NodeChange {
    let had_begun = |since: Option<Timestamp>| since.is_some_and(|since| since <= moment);
    let mut earlier = state.clone();
    earlier
        .conditions
        .retain(|it| had_begun(it.last_transition_time.get()));
    earlier.taints.retain(|it| had_begun(it.time_added.get()));
    let cordon = earlier
        .taints
        .iter()
        .find(|it| it.key == "node.kubernetes.io/unschedulable");
    earlier.time = cordon
        .and_then(|it| it.time_added.get())
        .unwrap_or(state.time);
    (earlier.cordoned, earlier.gone) = (cordon.is_some(), false);
    earlier
}

fn evicting(state: &NodeChange) -> impl Iterator<Item = Taint> {
    state
        .taints
        .iter()
        .filter(|taint| taint.effect == "NoExecute")
        .cloned()
}

fn is_recent(event: &Event, moment: Timestamp) -> bool {
    event
        .last_seen()
        .is_some_and(|seen| moment.duration_since(seen) <= RECENT)
}
