//! The options of `kres which` and `kres ps`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use jiff::SignedDuration;

use super::values::{node_name, root_folder};
use crate::analysis::processes::Order;
use crate::analysis::which::Question;
use crate::commands::{Command, ps, which};
use crate::error::Result;

/// The kernel counts cpu time in steps of 10 ms.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
struct HostArgs {
    /// Where the node's files are, such as /host under kubectl debug
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// If the cluster has to be asked for names, read only this node's pods
    #[arg(long, value_parser = node_name)]
    node: Option<String>,
}

#[derive(clap::Args)]
pub struct WhichArgs {
    /// A pid, cgroup path, container id, pod UID or Docker container name
    #[arg(value_name = "ARG", required = true)]
    questions: Vec<Question>,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(clap::Args)]
pub struct PsArgs {
    /// Sort by cpu or mem
    #[arg(
        long,
        value_name = "KEY",
        default_value = "cpu",
        hide_possible_values = true
    )]
    sort: Order,
    /// Show this many owners and processes
    #[arg(long, value_name = "N", default_value = "8", value_parser = super::values::positive::<NonZeroUsize>)]
    top: NonZeroUsize,
    /// Measure cpu over this long
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    interval: Duration,
    /// Show whole command lines, which can hold secrets
    #[arg(long)]
    command_lines: bool,
    #[command(flatten)]
    host: HostArgs,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let span = (text.parse::<SignedDuration>()).or_else(|_| format!("{text}s").parse());
    (span.ok().and_then(|span| span.try_into().ok()))
        .filter(|span| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(span))
        .ok_or("give a time from 100ms to 1h, such as 5s")
}

impl WhichArgs {
    pub fn resolve(self) -> Result<Command> {
        Ok(Command::Which(which::Options {
            questions: self.questions,
            root: root_folder(self.host.root)?,
            node: self.host.node,
        }))
    }
}

impl PsArgs {
    pub fn resolve(self) -> Result<Command> {
        Ok(Command::Ps(ps::Options {
            root: root_folder(self.host.root)?,
            node: self.host.node,
            interval: self.interval,
            order: self.sort,
            top: self.top.get(),
            command_lines: self.command_lines,
        }))
    }
}
