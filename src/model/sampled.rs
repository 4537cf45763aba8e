//! What a monitoring system's samples tell of the past.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{Amount, ContainerId, ObjectKey, Resources, moment};

pub const CPU_PERCENTILE: i64 = 95;

/// The seconds up to now over which peaks are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Window(pub i64);

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let seconds = moment::duration(text).map(|span| span.as_secs());
        let seconds = seconds.filter(|seconds| (60..=366 * 86_400).contains(seconds));
        seconds
            .map(Self)
            .ok_or("give a time from 1m to 366d, such as 6h or 7d")
    }
}

/// In the largest unit that is exact.
impl fmt::Display for Window {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut units = [(86_400, "d"), (3600, "h"), (60, "m")].into_iter();
        let (size, unit) = units
            .find(|(size, _)| self.0 % size == 0)
            .unwrap_or((1, "s"));
        write!(formatter, "{}{unit}", self.0 / size)
    }
}

/// The highest usage in a window. Whatever has no samples there is absent.
pub struct Peaks<Key, Usage> {
    pub window: Window,
    pub of: HashMap<Key, Usage>,
}

/// A table's peak figure, which takes the place of the used figure when it was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Peak {
    #[default]
    Unasked,
    Asked(Option<Amount>),
}

impl Peak {
    pub fn new<T>(asked: Option<T>, amount: impl FnOnce(T) -> Option<Amount>) -> Self {
        asked.map_or(Self::Unasked, |peaks| Self::Asked(amount(peaks)))
    }

    pub fn is_unasked(&self) -> bool {
        *self == Self::Unasked
    }

    pub fn or_used(self, used: Option<Amount>) -> Option<Amount> {
        match self {
            Self::Unasked => used,
            Self::Asked(peak) => peak,
        }
    }

    pub fn amount(self) -> Option<Amount> {
        self.or_used(None)
    }

    /// The sum of those that are known.
    pub fn plus(self, other: Self) -> Self {
        match (self.amount(), other.amount()) {
            (Some(one), Some(other)) => Self::Asked(Some(one + other)),
            (Some(_), None) => self,
            _ if other.is_unasked() => self,
            _ => other,
        }
    }

    /// The verb with which a finding states this figure.
    pub fn verb(self) -> &'static str {
        if self.is_unasked() {
            "uses"
        } else {
            "peaked at"
        }
    }
}

impl Serialize for Peak {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.amount().serialize(serializer)
    }
}

#[derive(Clone, Debug, Default)]
pub struct PodUse {
    pub whole: Resources,
    pub containers: BTreeMap<String, Resources>,
}

/// One container of one pod, over a window.
#[derive(Clone, Debug)]
pub struct ContainerUse {
    pub pod: ObjectKey,
    pub container: String,
    pub memory_peak: Amount,
    /// See [`CPU_PERCENTILE`].
    pub cpu_percentile: Option<Amount>,
    /// The share of CFS periods, in percent, in which it was throttled, at the same percentile.
    pub throttled_percent: Option<Amount>,
    /// How long it was measured for.
    pub seconds: i64,
    /// How long ago it was first measured.
    pub age_seconds: i64,
}

#[derive(Clone, Debug)]
pub struct SampledKill {
    pub pod: ObjectKey,
    /// Empty if it is not known.
    pub uid: String,
    pub container: String,
    pub container_id: Option<ContainerId>,
    pub node: Option<String>,
    /// When the kill was first seen, unless `is_time_exact`.
    pub time: Timestamp,
    pub is_time_exact: bool,
    /// How often the container had been restarted when it was last seen.
    pub restarts: Option<i32>,
    pub limit: Option<Amount>,
    /// Whether the container's status shows the kill. If not, only a process in the container may
    /// have died.
    pub in_status: bool,
    pub in_cgroup_counter: bool,
}

impl SampledKill {
    pub fn new(pod: ObjectKey, container: String, time: Timestamp) -> Self {
        Self {
            pod,
            uid: String::new(),
            container,
            container_id: None,
            node: None,
            time,
            is_time_exact: false,
            restarts: None,
            limit: None,
            in_status: false,
            in_cgroup_counter: false,
        }
    }
}

/// A container reached its memory limit, and the kernel had to reclaim. That is not a kill.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LimitHits {
    pub namespace: String,
    pub pod: String,
    /// Empty where the limit was the pod's, or that of a container that cannot be told.
    pub container: String,
    pub times: u64,
    pub last: Timestamp,
}
