//! What a Deployment says of growing and shrinking its ReplicaSets.

use jiff::Timestamp;

use super::dossier::{Order, order, order_at};
use super::eviction::{after, word};
use crate::analysis::cause::Evidence;
use crate::model::Event;
pub use crate::model::{SCALED_UP, SCALING_REACH};

/// `Scaled up replica set web-5d9 from 0 to 3`.
pub(super) struct Scaling<'a> {
    pub event: &'a Event,
    pub time: Option<Timestamp>,
    pub order: Order,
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
            time: event.last_seen(),
            order: order(event),
            is_up: event.message.contains(SCALED_UP),
            set: word(rest),
            to: word(after(rest, " to ")?).parse().ok()?,
        })
    }

    /// The same scaling done again is merged into its event, which keeps the first time too.
    pub fn first_of_several(&self) -> Option<Self> {
        let time = self.event.first_seen();
        let order = order_at(self.event, time);
        (order.0 < self.order.0).then_some(Self {
            time,
            order,
            ..*self
        })
    }

    pub fn evidence(&self) -> Evidence {
        Evidence {
            time: self.time,
            ..self.event.into()
        }
    }

    pub fn second(&self) -> i64 {
        self.order.0.unwrap_or(i64::MIN)
    }

    pub fn shrinks(&self, set: &str) -> bool {
        !self.is_up && self.set == set
    }
}
