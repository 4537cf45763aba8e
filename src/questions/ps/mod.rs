//! `kres ps`.

mod layout;

use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use super::question::{Command, Question, examples};
use super::values::{HostArgs, root_folder};
use crate::analysis::processes::{self, Processes};
use crate::analysis::report::Report;
use crate::error::Result;
use crate::host::{self, proc::Proc};
use crate::model::{ResourceName, moment};
use crate::render::{Answer, Format};
use crate::session::{Session, names};

/// The kernel counts cpu time in steps of 10 ms.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

/// On a node: cpu and memory by pod, by host service and by process
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "kres ps",
    "kres ps --root /host --sort mem",
]))]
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
    moment::wait_duration(text)
        .filter(|span| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(span))
        .ok_or("give a time from 100ms to 1h, such as 5s")
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Cpu,
    #[value(alias = "memory")]
    Mem,
}

impl Command for PsArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        self.answer(session)
    }

    #[cfg(test)]
    fn publish() {
        super::schema::publish::<Processes>("ps", &["ps --interval 100ms"]);
    }
}

impl Question for PsArgs {
    type Body = Processes;

    fn read(&self, session: &Session) -> Result<Report<Processes>> {
        let root = root_folder(&self.host.root)?;
        let proc = Proc::open(root)?;
        let before = proc.counters()?;
        thread::sleep(self.interval);
        let after = proc.sample()?;
        let resolved = names::resolve(
            processes::wanted(&after),
            root,
            self.host.node.as_deref(),
            session,
        )?;
        session.account.notes(resolved.notes);
        let order = match self.sort {
            Order::Cpu => ResourceName::Cpu,
            Order::Mem => ResourceName::Memory,
        };
        let command_line = |pid| self.command_lines.then(|| proc.command_line(pid))?;
        Ok(processes::report(
            host::origin(root),
            [&before, &after],
            &resolved.names,
            &order,
            self.top.get(),
            command_line,
        ))
    }
}
