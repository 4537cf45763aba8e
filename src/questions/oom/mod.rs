//! `kres oom`, from a kernel log or from the cluster.

mod candidates;
mod cluster;
mod layout;
mod log;

use std::path::{Path, PathBuf};

use super::question::{Command, Question, examples};
use super::values::{node_name, refuse_shared_stdin, root_folder};
use crate::analysis::oom::Kills;
use crate::analysis::report::Report;
use crate::error::Result;
use crate::host::kernel_log;
use crate::model::moment::Moment;
use crate::render::{Answer, Format};
use crate::session::Session;

const UNDATED: &str =
    "--since kept the kills that have no date. dmesg --time-format iso gives them one.";

/// Name the pods that the OOM killer hit, from a log or the cluster
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "{kres} oom --since 2h",
    "ssh worker-1 dmesg | {kres} oom -",
    "{kres} oom /var/log/kern.log",
]))]
pub struct OomArgs {
    /// A kernel log from dmesg, journalctl or syslog; - is standard input [default: ask the cluster]
    file: Option<PathBuf>,
    /// Read this machine's own kernel log
    #[arg(long, conflicts_with = "file")]
    kernel: bool,
    /// Only this node; with a log, the node that it came from
    #[arg(long, value_parser = node_name)]
    node: Option<String>,
    /// Only kills since this time, such as 2h or 03:00
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Where the node's file system is mounted, for the names in its log folders
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
}

impl OomArgs {
    pub fn of_cluster(since: Option<Moment>) -> Self {
        Self {
            file: None,
            kernel: false,
            node: None,
            since,
            root: "/".into(),
        }
    }
}

impl Command for OomArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        self.answer(session)
    }

    #[cfg(test)]
    fn publish() {
        let from_log = "oom samples/kernel/worker-2.log --node worker-2";
        super::schema::publish::<Kills>("oom", &["oom", from_log]);
    }
}

impl Question for OomArgs {
    type Body = Kills;

    fn read(&self, session: &Session) -> Result<Report<Kills>> {
        refuse_shared_stdin("the log", self.file.as_slice(), session)?;
        let (root, node) = (root_folder(&self.root)?, self.node.as_deref());
        let from_log = |log| log::read(session, log, root, node, self.since);
        let (origin, kills) = match &self.file {
            None if !self.kernel => cluster::read(session, node, self.since)?,
            // Read as a file, the device would wait for the next message for ever.
            Some(file) if file != Path::new(kernel_log::DEVICE) => {
                from_log(kernel_log::read_file(file)?)?
            }
            _ => from_log(kernel_log::read_kernel()?)?,
        };
        let undated = kills.keeps_undated().then(|| UNDATED.to_owned());
        let (findings, notes) = (kills.findings(), [kills.time_note(), undated]);
        Ok(Report::new(origin, kills).with(findings, notes.into_iter().flatten()))
    }
}
