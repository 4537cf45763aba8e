//! The options that every command takes: where to read, and how to print.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anstream::ColorChoice;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use clap::{ArgAction, ValueEnum};

use super::prometheus::PrometheusArgs;
use crate::analysis::finding::FindingKind;
use crate::commands::Context;
use crate::error::{Error, Result};
use crate::input::is_stdin;
use crate::model::text::{printable, shell_word};
use crate::output::{Format, Printer, Program};
use crate::source::{LiveSettings, Sample, SourceSettings, Verbosity, Via};

/// A shell pattern can name hundreds, which would bury the command that they are put in.
const MOST_REPEATED_FILES: usize = 3;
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
    /// table, wide, json, yaml or csv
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

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
struct SourceArgs {
    /// Read saved files, folders or archives; - is standard input
    #[arg(long, global = true, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Read a built-in sample cluster
    #[arg(long, global = true, value_name = "SAMPLE", num_args = 0..=1, require_equals = true, default_missing_value = "manual")]
    demo: Option<Sample>,
    /// The history file; by default KRES_DB, or one for each cluster
    #[arg(long, global = true, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Read the API server directly (api), or through kubectl
    #[arg(long, global = true, value_name = "WAY", hide_possible_values = true)]
    via: Option<Via>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "CONTEXT")]
    context: Option<OsString>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<OsString>,
    /// Give up on a request after this long, as in kubectl
    #[arg(long, global = true, value_name = "TIME")]
    request_timeout: Option<OsString>,
    /// Impersonate this user
    #[arg(
        long = "as",
        global = true,
        value_name = "USER",
        hide_short_help = true
    )]
    as_user: Option<OsString>,
    /// Impersonate this group
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<OsString>,
}

fn finding_kinds() -> PossibleValuesParser {
    let kinds = FindingKind::value_variants()
        .iter()
        .filter_map(ValueEnum::to_possible_value);
    PossibleValuesParser::new([ANY_FINDING.into()].into_iter().chain(kinds))
}

impl CommonArgs {
    pub fn resolve(self, passed_through: Vec<OsString>, program: Program) -> Result<Context> {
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
        let is_named = |kind: &&FindingKind| {
            self.fail_on
                .iter()
                .any(|name| name == ANY_FINDING || *name == kind.to_string())
        };
        let (db, source_options) = (self.source.history_file(), self.source.to_repeat());
        let source = self.source.resolve(passed_through, verbosity)?;
        Ok(Context {
            fail_on: FindingKind::value_variants()
                .iter()
                .filter(is_named)
                .copied()
                .collect(),
            db,
            prometheus: self.prometheus.resolve(&source, verbosity)?,
            source,
            namespace: self.namespace,
            all_namespaces: self.all_namespaces,
            printer: Printer {
                format: self.output.unwrap_or_default(),
                quiet: self.quiet,
                colour,
                program,
                source_options,
            },
        })
    }
}

impl SourceArgs {
    /// These options as they are typed. Standard input cannot be read twice.
    fn to_repeat(&self) -> String {
        let has_files =
            self.from.len() <= MOST_REPEATED_FILES && !self.from.iter().any(|it| is_stdin(it));
        let files = self.from.iter().filter(|_| has_files);
        let paths = (files.map(|it| ("from", it))).chain(self.db.iter().map(|it| ("db", it)));
        let words = [
            ("kubeconfig", &self.kubeconfig),
            ("context", &self.context),
            ("as", &self.as_user),
        ];
        let words = (words
            .into_iter()
            .filter_map(|(flag, it)| Some((flag, it.as_ref()?))))
        .chain(self.as_group.iter().map(|it| ("as-group", it)));
        let spell = |flag, value: &OsStr| {
            format!(
                "--{flag} {} ",
                shell_word(&printable(&value.to_string_lossy()))
            )
        };
        let demo = match self.demo {
            Some(Sample::Manual) => "--demo ",
            Some(Sample::Incident) => "--demo=incident ",
            None => "",
        };
        (paths.map(|(flag, it)| spell(flag, it.as_os_str())))
            .chain(words.map(|(flag, it)| spell(flag, it)))
            .chain([demo.to_owned()])
            .collect()
    }

    /// A variable that was set for a real cluster has no bearing on a sample.
    fn history_file(&self) -> Option<PathBuf> {
        let variable = std::env::var_os("KRES_DB").filter(|file| !file.is_empty());
        let variable = variable.filter(|_| self.demo.is_none()).map(PathBuf::from);
        self.db.clone().or(variable)
    }

    fn resolve(
        self,
        passed_through: Vec<OsString>,
        verbosity: Verbosity,
    ) -> Result<SourceSettings> {
        let single = [
            ("--context=", self.context),
            ("--kubeconfig=", self.kubeconfig),
            ("--request-timeout=", self.request_timeout),
            ("--as=", self.as_user),
        ];
        let kubectl_options: Vec<OsString> = (single
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value?))))
        .chain(
            self.as_group
                .into_iter()
                .map(|group| ("--as-group=", group)),
        )
        .map(|(flag, value)| [flag.into(), value].into_iter().collect::<OsString>())
        .chain(passed_through)
        .collect();
        let names_a_cluster = self.via.is_some() || !kubectl_options.is_empty();
        match (self.demo, self.from.is_empty()) {
            (None, true) => Ok(SourceSettings::Live(LiveSettings {
                via: self.via,
                kubectl_options,
                verbosity,
            })),
            (Some(_), false) => Err(Error::usage("--demo and --from are two sources, give one")),
            _ if names_a_cluster => Err(Error::usage(
                "--from and --demo read no cluster, so they take no --via, --context or kubectl options",
            )),
            (Some(sample), true) => Ok(SourceSettings::Demo(sample)),
            (None, false) => Ok(SourceSettings::Files(self.from)),
        }
    }
}
