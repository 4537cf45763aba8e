//! The suites, one to a file.

mod compression;
mod dump;
mod fit;
mod growth;
mod history;
mod node_table;
mod one_node;
mod prometheus;
mod recorder;
mod report;
mod syslog;
mod three_nodes;
mod triage;
mod watch;
mod what_if;

use anyhow::Result;
use clap::ValueEnum;

use super::Bench;

#[derive(Clone, Copy, ValueEnum)]
pub enum Suite {
    /// `kres` on three nodes, against `kubectl get nodes`
    ThreeNodes,
    /// `kres --from` on a large JSON dump, against jq
    Dump,
    /// `kres oom` on a large syslog, against `grep -c`
    Syslog,
    /// `kres` against curl, kubectl and kubectl-view-allocations
    NodeTable,
    /// `kres --pods NODE`
    OneNode,
    /// `kres fit`, for one pod and for 1,000 with anti-affinity
    Fit,
    /// `kres history NODE` over a week, from Prometheus
    Prometheus,
    /// gzip on and off, on loopback and on a slow link
    Compression,
    /// `kres record`, idle and under churn
    Recorder,
    /// `kres history`, for a node and for the cluster, from a million stays
    History,
    /// `kres --watch` on a terminal: its first frame, its keys, its memory and its idle cpu
    Watch,
    /// `kres why` on a dump of a cluster that has lost a zone, against the node table
    Outage,
    /// Every question on dumps of 15,000 and of 150,000 pods
    Growth,
    /// `kres what-if lose --each` and `shrink` on dumps of 500 and of 5,000 nodes, against the node table
    WhatIf,
    /// `kres report` on those dumps and on the live cluster, against the node table
    Report,
    /// `kres why`, against the node table. It comes last, since it adds to the cluster
    Triage,
}

impl Suite {
    pub(super) fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::ThreeNodes => three_nodes::run(bench),
            Self::Dump => dump::run(bench),
            Self::Syslog => syslog::run(bench),
            Self::NodeTable => node_table::run(bench),
            Self::OneNode => one_node::run(bench),
            Self::Fit => fit::run(bench),
            Self::Prometheus => prometheus::run(bench),
            Self::Watch => watch::run(bench),
            Self::Compression => compression::run(bench),
            Self::Recorder => recorder::run(bench),
            Self::History => history::run(bench),
            Self::Outage => triage::run_outage(bench),
            Self::Growth => growth::run(bench),
            Self::WhatIf => what_if::run(bench),
            Self::Report => report::run(bench),
            Self::Triage => triage::run_live(bench),
        }
    }
}
