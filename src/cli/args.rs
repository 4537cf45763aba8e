//! The whole command line, as clap knows it.

use clap::{CommandFactory, Parser};

use super::common::CommonArgs;
use super::completions::CompletionsArgs;
use super::help::{self, Length};
use crate::questions::Subcommand;
use crate::questions::tables::TableArgs;
use crate::render::InstalledAs;
use crate::saving::{RecordArgs, ReportArgs, SnapshotArgs};

/// Compare node requests with real usage.
#[derive(Parser)]
#[command(
    name = "kres",
    version,
    disable_help_subcommand = true,
    max_term_width = 100,
    args_override_self = true
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Choice>,
    #[command(flatten)]
    pub tables: TableArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(clap::Subcommand)]
pub enum Choice {
    #[command(flatten)]
    Question(Subcommand),
    Report(ReportArgs),
    Record(RecordArgs),
    Snapshot(SnapshotArgs),
    Completions(CompletionsArgs),
    /// Print the man page
    #[command(hide = true)]
    Man,
}

pub fn definition(length: Length, installed_as: InstalledAs) -> clap::Command {
    help::complete(Args::command(), length, installed_as)
}
