//! The commands, each with its options in a file of its own.

use super::fit::FitArgs;
use super::history::HistoryArgs;
use super::host::{PsArgs, WhichArgs};
use super::oom::OomArgs;
use super::record::RecordArgs;
use super::snapshot::SnapshotArgs;
use super::why::WhyArgs;
use crate::commands::{Command, Context};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Say why a pod, workload or node is in trouble, or list troubles
    Why(WhyArgs),
    /// Say whether a pod or a workload fits, where, and how many
    Fit(FitArgs),
    /// Show what holds each quota, pods stuck on lost nodes included
    Quota,
    /// Name the pods that the OOM killer hit, from a log or the cluster
    Oom(OomArgs),
    /// Name the pod behind a pid, a cgroup path, a container id or a UID
    Which(WhichArgs),
    /// On a node: cpu and memory by pod, by host service and by process
    Ps(PsArgs),
    /// Show what ran on a node and why it left, or where a workload ran
    History(HistoryArgs),
    /// Remember what ran where, for kres history and kres why
    Record(RecordArgs),
    /// Save what kres reads, for someone else to open with --from
    Snapshot(SnapshotArgs),
}

impl Subcommand {
    pub fn resolve(self, context: &Context) -> Result<Command> {
        match self {
            Self::Why(args) => args.resolve(context),
            Self::Fit(args) => args.resolve(context),
            Self::Quota => Ok(Command::Quota),
            Self::Which(args) => args.resolve(),
            Self::Ps(args) => args.resolve(),
            Self::Record(args) => args.resolve(context),
            Self::History(args) => args.resolve(context),
            Self::Oom(args) => args.resolve(context),
            Self::Snapshot(args) => args.resolve(context),
        }
    }
}
