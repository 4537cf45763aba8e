//! When a stay began and ended, from what the pod says and when that was seen.

use jiff::{SignedDuration, Timestamp};

use super::Seen;
use crate::model::Pod;

const REST_OF_A_SECOND: SignedDuration = SignedDuration::from_millis(999);
/// A change that arrives later than this says nothing about the fraction of its second.
const PROMPT: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub time: Timestamp,
    pub uncertain: bool,
}

impl Moment {
    /// Something that happened when it was seen, or at some time before if nobody was watching.
    pub fn by(seen: Seen) -> Self {
        Self {
            time: seen.at,
            uncertain: !seen.as_it_happened,
        }
    }

    /// The cluster states whole seconds. Having seen the change puts it in order within one.
    fn stated(said: Timestamp, seen: Seen) -> Self {
        let delay = seen.at.duration_since(said);
        let is_prompt = seen.as_it_happened && delay.is_positive() && delay < PROMPT;
        Self {
            time: if is_prompt {
                said + delay.min(REST_OF_A_SECOND)
            } else {
                said
            },
            uncertain: false,
        }
    }
}

pub fn arrival(pod: &Pod, seen: Seen) -> Moment {
    match (pod.arrived(), pod.metadata.creation_timestamp.get()) {
        (Some(said), _) => Moment::stated(said, seen),
        // With no scheduler's word, it was most likely made with its node already named.
        (None, Some(created)) => Moment {
            uncertain: !seen.as_it_happened,
            ..Moment::stated(created, seen)
        },
        (None, None) => Moment::by(seen),
    }
}

/// When the pod let go of its node by finishing, if it has.
pub fn finish(pod: &Pod, seen: Seen) -> Option<Moment> {
    if !pod.is_finished() {
        return None;
    }
    let ends = pod.status.container_statuses.iter();
    let ends = ends.filter_map(|status| status.state.terminated.as_ref()?.finished_at.get());
    let signs = [("DisruptionTarget", true), ("Ready", false)];
    let signs = signs.into_iter().filter_map(|(kind, status)| {
        let condition = pod.condition(kind).filter(|it| it.is_true() == status)?;
        condition.last_transition_time.get()
    });
    // A pod can be unready or marked long before it ends, so that is only better than not knowing.
    let said = ends.max().or(signs.max().filter(|_| !seen.as_it_happened));
    Some(said.map_or(Moment::by(seen), |said| Moment::stated(said, seen)))
}
