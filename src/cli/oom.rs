//! The options of `kres oom`.

use std::path::{Path, PathBuf};

use super::values::{node_name, refuse_shared_stdin, root_folder};
use crate::commands::oom::{Options, Place};
use crate::commands::{Command, Context};
use crate::error::Result;
use crate::host::kernel_log;
use crate::model::moment::Moment;

#[derive(clap::Args)]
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
    pub fn resolve(self, context: &Context) -> Result<Command> {
        refuse_shared_stdin("the log", self.file.as_slice(), context)?;
        let place = match self.file {
            // Read as a file, the device would wait for the next message for ever.
            Some(file) if file == Path::new(kernel_log::DEVICE) => Place::Kernel,
            Some(file) => Place::File(file),
            None if self.kernel => Place::Kernel,
            None => Place::Cluster,
        };
        Ok(Command::Oom(Options {
            place,
            node: self.node,
            since: self.since,
            root: root_folder(self.root)?,
        }))
    }
}
