//! The options of kres without a command, which choose and shape a table.

use std::num::NonZeroUsize;
use std::str::FromStr;

use clap::builder::NonEmptyStringValueParser;

use super::values::node_name;
use crate::analysis::holders::Holder;
use crate::analysis::listing::{ExtraResources, Listing, SortKey};
use crate::analysis::pods::Detail;
use crate::commands::{Command, Context, holders, nodes, pods, watch};
use crate::error::{Error, Result};
use crate::model::Selector;
use crate::model::sampled::Window;
use crate::render::Format;

#[derive(clap::Args, Default, PartialEq)]
pub struct TableArgs {
    /// List the pods on NODE with their requests and usage
    #[arg(long, value_name = "NODE", value_parser = node_name, conflicts_with_all = ["by", "selector"])]
    pods: Option<String>,
    /// Sort by cpu or mem requests, name, cpu-used, mem-used, cpu-share or mem-share
    #[arg(long, value_name = "KEY", hide_possible_values = true)]
    sort: Option<SortKey>,
    /// Show only the first N rows
    #[arg(long, value_name = "N", value_parser = super::values::positive::<NonZeroUsize>)]
    top: Option<NonZeroUsize>,
    /// Total by namespace, workload or label:KEY
    #[arg(long, value_name = "GROUP")]
    by: Option<Grouping>,
    /// Only the nodes with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Also show this resource, such as nvidia.com/gpu, or all
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    resource: Vec<String>,
    /// With --pods or -n, show how containers make each pod's figure
    #[arg(long, conflicts_with = "by")]
    containers: bool,
    /// Show the peak over this time, such as 7d, from Prometheus
    #[arg(long, value_name = "TIME")]
    peak: Option<Window>,
    /// Keep the table current: a full-screen view, or a new report on each change
    #[arg(short, long, conflicts_with_all = ["top", "resource", "containers", "peak"])]
    watch: bool,
}

#[derive(Clone, PartialEq)]
enum Grouping {
    Holder(Holder),
    Label(String),
}

impl FromStr for Grouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("label:")) {
            ("namespace", _) => Ok(Self::Holder(Holder::Namespace)),
            ("workload", _) => Ok(Self::Holder(Holder::Workload)),
            (_, Some(key)) if !key.is_empty() => Ok(Self::Label(key.to_owned())),
            _ => Err("give namespace, workload or label:KEY"),
        }
    }
}

impl TableArgs {
    pub fn resolve(self, context: &Context) -> Result<Command> {
        match self.watch {
            true => watched(self.table(context)?, context),
            false => self.table(context),
        }
    }

    fn table(self, context: &Context) -> Result<Command> {
        if self.peak.is_some() && context.prometheus.is_none() {
            return Err(Error::usage(
                "--peak needs Prometheus, because the metrics API keeps no past",
            )
            .hint("add --prometheus URL, or --prometheus NAMESPACE/SERVICE:PORT"));
        }
        let (all, named): (Vec<_>, Vec<_>) = self.resource.iter().partition(|name| *name == "all");
        let resources = ExtraResources {
            all: !all.is_empty(),
            named: named.iter().map(|name| name.as_str().into()).collect(),
        };
        let listing = Listing {
            sort: self.sort,
            top: self.top.map(NonZeroUsize::get),
            resources,
        };
        let lists_pods = self.pods.is_some() || context.namespace.is_some();
        let by_label = match self.by {
            Some(Grouping::Holder(by)) => {
                return Ok(Command::Holders(holders::Options {
                    peak: self.peak,
                    by,
                    selector: self.selector,
                    listing,
                }));
            }
            Some(Grouping::Label(key)) => Some(key),
            None => None,
        };
        if lists_pods && (by_label.is_some() || self.selector.is_some()) {
            return Err(Error::usage(
                "-l and --by label:KEY are about nodes, whose totals need every namespace",
            )
            .hint("leave out -n"));
        }
        if lists_pods {
            let detail = if self.containers {
                Detail::Containers
            } else {
                Detail::Pods
            };
            return Ok(Command::Pods(pods::Options {
                peak: self.peak,
                node: self.pods,
                detail,
                listing,
            }));
        }
        if self.containers {
            return Err(Error::usage("--containers needs a list of pods")
                .hint("add --pods NODE or -n NAMESPACE"));
        }
        Ok(Command::Nodes(nodes::Options {
            peak: self.peak,
            selector: self.selector.unwrap_or_default(),
            by_label,
            listing,
        }))
    }
}

fn watched(table: Command, context: &Context) -> Result<Command> {
    if context.fail_on.is_set() {
        return Err(
            Error::usage("--watch does not end, so it has no use for --fail-on")
                .hint("leave out one of them"),
        );
    }
    if context.printer.format == Format::Csv {
        return Err(
            Error::usage("a CSV file holds one report, and --watch prints many")
                .hint("use -o json, which prints one on each line"),
        );
    }
    let (subject, sort) = match table {
        Command::Nodes(table) => {
            let (selector, by_label) = (table.selector, table.by_label);
            (
                watch::Subject::Nodes { selector, by_label },
                table.listing.sort,
            )
        }
        Command::Pods(table) => {
            let (node, namespace) = (table.node, context.namespace.clone());
            (watch::Subject::Pods { node, namespace }, table.listing.sort)
        }
        _ => {
            return Err(
                Error::usage("--watch follows nodes or pods, not their owners")
                    .hint("use --by label:KEY, or -n NAMESPACE for one namespace's pods"),
            );
        }
    };
    Ok(Command::Watch(watch::Options { subject, sort }))
}
