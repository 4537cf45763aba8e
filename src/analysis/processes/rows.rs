//! A machine's cpu, and its processes and their owners.

use serde::Serialize;

use super::owner::Owner;
use crate::model::{Amount, Pid};

/// In millicores.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuSplit {
    pub pods: Amount,
    pub host: Amount,
    /// Kernel threads and interrupts. A system call counts for the process that made it.
    pub kernel: Amount,
    /// Used by processes whose cgroup could not be read.
    pub unknown: Amount,
    /// Used by processes that ended before the second sample, or that could not be seen.
    pub unaccounted: Amount,
    pub iowait: Amount,
    pub steal: Amount,
    pub idle: Amount,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OwnerRow {
    #[serde(flatten)]
    pub owner: Owner,
    pub process_count: usize,
    pub cpu: Option<Amount>,
    pub resident_bytes: Option<Amount>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ProcessRow {
    pub pid: Pid,
    pub name: String,
    pub cpu: Option<Amount>,
    pub resident_bytes: Option<Amount>,
    pub owner: Owner,
    pub container: Option<String>,
    /// Only when it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command_line: Option<String>,
}
