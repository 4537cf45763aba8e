//! When a stay began and ended, from what the pod says and when that was seen.

use jiff::{SignedDuration, Timestamp};

use super::Seen;
use crate::model::Pod;
use crate::model::ending::{finished, last_exit};

const REST_OF_A_SECOND: SignedDuration = SignedDuration::from_millis(999);
/// A change that arrives later than this says nothing about the fraction of its second.
const PROMPT: SignedDuration = SignedDuration::from_secs(2);

/// The start or the end of a stay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boundary {
    pub time: Timestamp,
    pub uncertain: bool,
}

impl Boundary {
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

pub fn arrival(pod: &Pod, seen: Seen) -> Boundary {
    match (pod.arrived(), pod.metadata.creation_timestamp.get()) {
        (Some(said), _) => Boundary::stated(said, seen),
        // With no scheduler's word, it was most likely made with its node already named.
        (None, Some(created)) => Boundary {
            uncertain: !seen.as_it_happened,
            ..Boundary::stated(created, seen)
        },
        (None, None) => Boundary::by(seen),
    }
}

/// When the pod let go of its node by finishing, if it has.
pub fn finish(pod: &Pod, seen: Seen) -> Option<Boundary> {
    if !pod.is_finished() {
        return None;
    }
    // A pod can be unready or marked long before it ends, so that is only better than not knowing.
    let said = if seen.as_it_happened {
        last_exit(pod)
    } else {
        finished(pod)
    };
    Some(said.map_or(Boundary::by(seen), |said| Boundary::stated(said, seen)))
}
