//! Why something is as it is, and what shows it.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Pending,
    Quota,
    Evicted,
    OomKilled,
    Preempted,
    NodeLost,
    Drained,
    NodeShutdown,
    Rejected,
    Rollout,
    ScaledDown,
    Completed,
    Crashed,
    Deleted,
    Busy,
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One thing that the cluster said, in its own words.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Evidence {
    pub time: Option<Timestamp>,
    /// Where it was said, such as `pod status` or `event FailedScheduling`.
    pub source: String,
    pub message: String,
}

const EVENT: &str = "event ";

impl Evidence {
    pub fn is_event(&self) -> bool {
        self.source.starts_with(EVENT)
    }

    /// Whether it is an event or a controller's condition with this reason.
    pub fn has_reason(&self, reason: &str) -> bool {
        self.source.split(' ').next_back() == Some(reason)
    }
}

impl From<&Event> for Evidence {
    fn from(event: &Event) -> Self {
        Self {
            time: event.last_seen(),
            source: format!("{EVENT}{}", event.reason),
            message: event.message.clone(),
        }
    }
}
