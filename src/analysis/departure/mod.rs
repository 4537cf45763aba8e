//! Why a pod left its node. `why` and `history` both ask here, whatever the evidence came from.

mod dossier;
mod ending;
pub mod eviction;
mod family;
mod node_state;
mod owner;
pub mod pairing;
mod scalings;
pub mod sign;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

pub use self::dossier::{CONTROLLER_REASONS, PastIndex, SLACK, born, pod_made_or_deleted};
pub use self::ending::{finished, is_stop_order, last_exit};
pub use self::family::SiblingQuery;
use self::family::WorkloadHistory;
use self::node_state::NodeThen;
pub use self::scalings::{SCALED_UP, SCALING_REACH};
use self::sign::EndReason;
use super::explanation::{Cause, Evidence};
use super::oom::failure::failure;
use crate::model::{Condition, Event, Message, Phase, Stay};

#[derive(Clone, Debug)]
pub struct Departure {
    pub cause: Cause,
    /// Completes a sentence that starts with the pod's name, and has no full stop.
    pub summary: String,
    /// A few words that set it apart from others with its cause.
    pub detail: Option<String>,
    /// What would prevent it, a line each.
    pub advice: Vec<Message>,
    pub evidence: Vec<Evidence>,
    /// When its end was decided, which can be long before it was gone.
    pub time: Option<Timestamp>,
    /// Nothing names this pod: the cause follows from what happened around it.
    pub inferred: bool,
}

impl Departure {
    fn new(cause: Cause, summary: impl Into<String>) -> Self {
        Self {
            cause,
            summary: summary.into(),
            detail: None,
            advice: Vec::new(),
            evidence: Vec::new(),
            time: None,
            inferred: false,
        }
    }

    fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    fn advise(mut self, advice: impl Into<Message>) -> Self {
        self.advice.push(advice.into());
        self
    }

    fn shown_by(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    fn inferred(mut self) -> Self {
        self.inferred = true;
        self
    }

    /// Whether the kubelet, the scheduler or the like took the pod from its owner.
    pub fn is_by_others(&self) -> bool {
        use Cause::{Drained, Evicted, NodeLost, NodeShutdown, Preempted, Rejected};
        matches!(
            self.cause,
            Evicted | Preempted | NodeLost | Drained | NodeShutdown | Rejected
        )
    }
}

/// One pod's end, with all that bears on it.
struct Case<'a> {
    dossier: &'a PastIndex<'a>,
    stay: &'a Stay,
    /// About the pod itself, oldest first.
    events: Vec<&'a Event>,
    family: &'a WorkloadHistory<'a>,
    /// In which its controller says that it deleted the pod.
    deletion: Option<&'a Event>,
    time: Option<Timestamp>,
    node: NodeThen,
}

impl<'a> PastIndex<'a> {
    /// `None` for a pod that is there, and that nothing has told to leave.
    pub fn departure(&self, stay: &'a Stay) -> Option<Departure> {
        let pod = &stay.pod;
        let is_leaving = stay.to.is_some()
            || pod.metadata.is_deleting()
            || pod.is_finished()
            || pod.status.reason == "NodeLost";
        if !is_leaving {
            return None;
        }
        let events = self.events_of(stay);
        let deletion = self.owner_deletion(stay);
        let time = ending::decided(stay, &events, deletion);
        let case = Case {
            node: NodeThen::of(self, stay, &events, time),
            dossier: self,
            family: self.family_of(stay),
            deletion,
            stay,
            events,
            time,
        };
        let mut departure = case.decide();
        departure.time = time;
        departure.evidence.sort_by_key(|it| it.time.or(time));
        departure.evidence.dedup();
        Some(departure)
    }
}

impl Case<'_> {
    /// What is said of the pod itself comes before what is inferred from its surroundings.
    fn decide(&self) -> Departure {
        let mut signs = self.signs();
        let by_kubelet = !self.stay.pod.status.reason.is_empty() && !signs.is_empty();
        if let Some(own_end) = self.own_end().filter(|_| !by_kubelet) {
            return own_end;
        }
        if !signs.is_empty() {
            let evidence: Vec<Evidence> = signs.iter().map(|(_, said)| said.clone()).collect();
            return signs.swap_remove(0).0.explain(self).shown_by(evidence);
        }
        (owner::stated(self))
            .or_else(|| self.node.lost())
            .or_else(|| owner::inferred(self))
            .or_else(|| self.node.drained())
            .or_else(|| self.deleted())
            .unwrap_or_else(|| self.unknown())
    }

    /// The pod's status, its `DisruptionTarget` condition, then its events from the newest.
    fn signs(&self) -> Vec<(EndReason, Evidence)> {
        let status = &self.stay.pod.status;
        let of_status = EndReason::read(&status.reason, &status.message).map(|sign| {
            let said = Evidence::new(
                finished(&self.stay.pod),
                "pod status",
                quote(&status.reason, &status.message),
            );
            (sign, said)
        });
        let of_condition = ending::disruption(&self.stay.pod).and_then(|it| {
            Some((
                EndReason::read(&it.reason, &it.message)?,
                said_by("pod", it),
            ))
        });
        let of_events = ending::final_events(&self.events).map(|(sign, it)| (sign, it.into()));
        let signs = of_status.into_iter().chain(of_condition).chain(of_events);
        signs.collect()
    }

    /// Its containers stopped before anyone asked them to.
    fn own_end(&self) -> Option<Departure> {
        let pod = &self.stay.pod;
        if !ending::ended_by_itself(pod, &self.events) {
            return None;
        }
        let reason = quote(&pod.status.reason, &pod.status.message);
        let phase = Evidence::new(
            finished(pod),
            "pod status",
            quote(&pod.status.phase, &reason),
        );
        if pod.phase() == Phase::Succeeded {
            return Some(Departure::new(Cause::Completed, "ran to completion").shown_by([phase]));
        }
        // Nobody stopped it, so a later deletion or eviction does not excuse its exit code.
        let mut undisturbed = pod.clone();
        undisturbed.metadata.deletion_timestamp = Default::default();
        undisturbed.status.conditions.clear();
        let Some(failure) = failure(&undisturbed) else {
            let unknown = Departure::new(Cause::Unknown, "failed, and its status does not say why");
            return self.signs().is_empty().then(|| unknown.shown_by([phase]));
        };
        Some(Departure {
            advice: failure.advice,
            evidence: failure.evidence,
            ..Departure::new(failure.cause, format!("failed: {}", failure.summary))
        })
    }

    fn deleted(&self) -> Option<Departure> {
        let asked = self
            .stay
            .pod
            .metadata
            .deletion_asked()
            .map(|time| Evidence::new(time, "pod metadata", "deletion was requested"));
        let stopped = ending::killing_event(&self.events).filter(|_| self.stay.gone);
        let evidence: Vec<Evidence> = asked.into_iter().chain(stopped.map(Into::into)).collect();
        (!evidence.is_empty()).then(|| {
            Departure::new(Cause::Deleted, "was deleted, and nothing says by whom")
                .advise("only the API server's audit log names who deletes a pod")
                .shown_by(evidence)
        })
    }

    fn unknown(&self) -> Departure {
        Departure::new(Cause::Unknown, "is gone, and nothing that is left says why")
            .advise("kres record keeps the evidence, as long as it runs when a pod ends")
    }
}

/// `Reason: message`, or whichever of the two there is.
fn quote(reason: &str, message: &str) -> String {
    let parts = [reason.trim(), message.trim()];
    let said: Vec<&str> = parts.into_iter().filter(|it| !it.is_empty()).collect();
    said.join(": ")
}

fn said_by(object: &str, condition: &Condition) -> Evidence {
    Evidence {
        message: quote(&condition.reason, &condition.message),
        ..Evidence::of_condition(object, condition)
    }
}
