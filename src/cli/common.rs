//! The options that every command takes: where to read, and how to print.

use std::ffi::OsString;

use anstream::ColorChoice;
use clap::ArgAction;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};

use super::fail_on::FailOn;
use super::prometheus::PrometheusArgs;
use super::source::{self, SourceArgs};
use crate::analysis::finding::FindingKind;
use crate::error::{Error, Result};
use crate::render::{Format, InstalledAs, Printer};
use crate::session::Settings;
use crate::source::Verbosity;

const ANY_FINDING: &str = "any";

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct CommonArgs {
    /// Print only the table, with no header line, flags or notes
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Print each kubectl command before it runs; twice, each request
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Look at one namespace, which needs no cluster-wide right
    #[arg(short, long, global = true, value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Look at every namespace, as all but quota and fit do anyway
    #[arg(short = 'A', long, global = true)]
    all_namespaces: bool,
    /// table, wide, json, yaml, csv, or for suggested requests patch
    #[arg(
        short,
        long,
        global = true,
        value_name = "FORMAT",
        hide_possible_values = true
    )]
    output: Option<Format>,
    /// Exit 4 if there is a flag of one of these kinds, or of any
    #[arg(long, global = true, value_name = "KIND", value_delimiter = ',', value_parser = finding_kinds(), hide_possible_values = true)]
    fail_on: Vec<String>,
    /// auto, always or never
    #[arg(long, global = true, value_name = "WHEN", hide_possible_values = true)]
    color: Option<clap::ColorChoice>,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

fn finding_kinds() -> PossibleValuesParser {
    let kinds = FindingKind::ALL.iter().map(ToString::to_string);
    PossibleValuesParser::new([ANY_FINDING.to_owned()].into_iter().chain(kinds))
}

impl CommonArgs {
    pub fn resolve(
        self,
        passed_through: Vec<OsString>,
        installed_as: InstalledAs,
    ) -> Result<(Settings, Printer, FailOn)> {
        if self.all_namespaces && self.namespace.is_some() {
            return Err(Error::usage("-n is one namespace and -A is all, give one"));
        }
        let verbosity = match self.verbose {
            0 if self.quiet => Verbosity::Quiet,
            0 => Verbosity::Normal,
            1 => Verbosity::Commands,
            _ => Verbosity::Requests,
        };
        let colour = match self.color.unwrap_or_default() {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        };
        let kinds = (self.fail_on.iter()).map(|name| {
            FindingKind::ALL
                .iter()
                .copied()
                .find(|it| it.to_string() == *name)
        });
        // The only other word that the parser lets through is the one for any kind.
        let fail_on = kinds
            .collect::<Option<_>>()
            .map_or(FailOn::Any, FailOn::Kinds);
        let (db, typed_db) = (self.source.history_file(), self.source.db.clone());
        let source = self.source.resolve(passed_through, verbosity)?;
        let mut prefix = source::prefix(&source, typed_db.as_deref());
        prefix.source_options.extend(self.prometheus.to_repeat());
        prefix.installed_as = installed_as;
        let settings = Settings {
            db,
            prometheus: self.prometheus.resolve(&source, verbosity)?,
            source,
            namespace: self.namespace,
            all_namespaces: self.all_namespaces,
        };
        let printer = Printer {
            format: self.output.unwrap_or_default(),
            quiet: self.quiet,
            colour,
            prefix,
        };
        Ok((settings, printer, fail_on))
    }
}
