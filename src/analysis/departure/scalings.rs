//! What a Deployment says of growing and shrinking its ReplicaSets.

use jiff::SignedDuration;

use super::dossier::order;
use super::eviction::{after, word};
use crate::model::Event;

/// How long after a deletion the scalings that explain it can come. Before it they reach back to
/// the last scale-up. Every source gives at least these, so that all come to the same cause.
pub const SCALING_REACH: SignedDuration = SignedDuration::from_mins(10);
pub const SCALED_UP: &str = "Scaled up";

/// `Scaled up replica set web-5d9 from 0 to 3`.
pub(super) struct Scaling<'a> {
    pub event: &'a Event,
    pub order: (Option<i64>, i64),
    pub is_up: bool,
    pub set: &'a str,
    pub to: u32,
}

impl<'a> Scaling<'a> {
    pub fn read(event: &'a Event) -> Option<Self> {
        if matches!(event.involved_object.kind.as_str(), "Pod" | "Node") {
            return None;
        }
        let rest = after(&event.message, " replica set ")?;
        Some(Self {
            event,
            order: order(event),
            is_up: event.message.contains(SCALED_UP),
            set: word(rest),
            to: word(after(rest, " to ")?).parse().ok()?,
        })
    }

    pub fn second(&self) -> i64 {
        self.order.0.unwrap_or(i64::MIN)
    }

    pub fn shrinks(&self, set: &str) -> bool {
        !self.is_up && self.set == set
    }
}
