//! What a kernel log says about the OOM killer.

mod event;
mod message;
mod stamp;

pub use self::event::{OOM_EVENT_REASONS, SYSTEM_OOM, event_victim};
pub use self::message::{Killed, OomConstraint, OomLine};
pub use self::stamp::{Stamp, WallTime};
use super::Amount;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KernelLog {
    /// In the order of the log. Each has a victim.
    pub reports: Vec<OomReport>,
    /// Reports that were cut before they named a victim, or that found nothing to kill.
    pub without_victim: usize,
    /// Early victims that were dropped to keep memory bounded.
    pub omitted: usize,
}

/// One run of the OOM killer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OomReport {
    pub host: Option<String>,
    pub shortage: Option<OomConstraint>,
    /// The cgroup whose limit was hit.
    pub limit_cgroup: Option<String>,
    pub limit_bytes: Option<Amount>,
    /// The victims' cgroup. A pager may have cut it short.
    pub cgroup: Option<String>,
    /// Cgroups that the victims may have been in, when the report does not say.
    pub leads: Vec<Lead>,
    /// The process that the kernel chose, then those that died with it.
    pub victims: Vec<Victim>,
    /// The top of the kernel's task table.
    pub largest: Vec<Task>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lead {
    /// The victim itself invoked the killer, from this cpuset.
    OwnCpuset(String),
    /// One of several reports that were printed at once names this cgroup.
    Interleaved(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Victim {
    pub stamp: Stamp,
    pub pid: Option<u32>,
    pub process: Option<String>,
    pub anon_rss: Option<Amount>,
    /// Anonymous, file and shared pages together.
    pub rss: Option<Amount>,
    pub oom_score_adj: Option<i32>,
    /// Whether the log has its `Killed process` line.
    pub is_confirmed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub pid: u32,
    pub process: String,
    pub rss: Amount,
    pub oom_score_adj: i32,
}
