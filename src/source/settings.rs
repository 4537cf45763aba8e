//! Which source to read, as resolved from the arguments.

use std::ffi::OsString;
use std::path::PathBuf;

use super::access::{Options, Verbosity};
use super::kubectl::KubectlProgram;
use crate::model::text::shell_word;

#[derive(Clone, Debug)]
pub enum SourceSettings {
    Live(LiveSettings),
    /// Files, folders and archives, with `-` for standard input.
    Files(Vec<PathBuf>),
    Demo(Sample),
}

impl SourceSettings {
    /// How a printed command starts, so that pasting it reaches the cluster that was read.
    pub fn kubectl_command(&self) -> String {
        let program = KubectlProgram::from_environment();
        let words = program
            .shown_words()
            .map(|word| shell_word(&word).into_owned());
        words
            .chain(self.cluster_options())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The options that chose the cluster and the account, as a shell would take them. No secret.
    pub fn cluster_options(&self) -> Vec<String> {
        self.options().to_repeat().collect()
    }

    /// Empty if the options are bad usage, which opening the source reports.
    pub(super) fn options(&self) -> Options {
        match self {
            Self::Live(live) => Options::parse(&live.kubectl_options).unwrap_or_default(),
            _ => Options::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct LiveSettings {
    /// `None` goes direct where that works, and through kubectl where it does not.
    pub via: Option<Via>,
    /// kubectl's connection options: those given to kres itself, then all that follow `--`.
    pub kubectl_options: Vec<OsString>,
    pub verbosity: Verbosity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Via {
    Api,
    Kubectl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sample {
    Manual,
    Incident,
}
