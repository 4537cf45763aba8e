//! kres without a command: the options choose and shape a table.

mod holders;
mod layout;
mod nodes;
mod pods;

use std::num::NonZeroUsize;
use std::str::FromStr;

use clap::builder::{NonEmptyStringValueParser, PossibleValue};

pub use self::holders::HolderTable;
use self::nodes::GroupTable;
pub use self::nodes::NodeTable;
use self::pods::PodTable;
use super::money::PriceArgs;
use super::question::{Command, Question};
use super::values::{node_name, refuse_peak_alone};
use crate::analysis::holders::Holder;
use crate::analysis::listing::{ExtraResources, Listing, SortKey};
use crate::analysis::pods::Detail;
use crate::error::{Error, Result};
use crate::model::Selector;
use crate::model::sampled::Window;
use crate::render::{Answer, Format};
use crate::session::Session;

#[derive(clap::Args, Default, PartialEq)]
pub struct TableArgs {
    /// List the pods on NODE with their requests and usage
    #[arg(long, value_name = "NODE", value_parser = node_name, conflicts_with_all = ["by", "selector"])]
    pods: Option<String>,
    /// Sort by cpu or mem requests, name, cpu-used, mem-used, cpu-idle, mem-idle, cpu-share or mem-share
    #[arg(long, value_name = "KEY", hide_possible_values = true)]
    sort: Option<SortKey>,
    /// Show only the first N rows
    #[arg(long, value_name = "N", value_parser = super::values::positive::<NonZeroUsize>)]
    top: Option<NonZeroUsize>,
    /// Total by namespace, workload, the nodes' label:KEY, pod-label:KEY or namespace-label:KEY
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
    #[command(flatten)]
    prices: PriceArgs,
    /// Keep the table current: a full-screen view, or a new report on each change
    #[arg(short, long, conflicts_with_all = ["top", "resource", "containers", "peak"])]
    pub watch: bool,
}

#[derive(Clone, PartialEq)]
enum Grouping {
    Holder(Holder),
    Label(String),
}

impl FromStr for Grouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.split_once(':').filter(|it| !it.1.is_empty())) {
            ("namespace", _) => Ok(Self::Holder(Holder::Namespace)),
            ("workload", _) => Ok(Self::Holder(Holder::Workload)),
            (_, Some(("label", key))) => Ok(Self::Label(key.to_owned())),
            (_, Some(("pod-label", key))) => Ok(Self::Holder(Holder::PodLabel(key.to_owned()))),
            (_, Some(("namespace-label", key))) => {
                Ok(Self::Holder(Holder::NamespaceLabel(key.to_owned())))
            }
            _ => Err("give namespace, workload, label:KEY, pod-label:KEY or namespace-label:KEY"),
        }
    }
}

impl clap::ValueEnum for SortKey {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Cpu => PossibleValue::new("cpu"),
            Self::Mem => PossibleValue::new("mem").alias("memory"),
            Self::Name => PossibleValue::new("name"),
            Self::CpuUsed => PossibleValue::new("cpu-used"),
            Self::MemUsed => PossibleValue::new("mem-used").alias("memory-used"),
            Self::CpuIdle => PossibleValue::new("cpu-idle"),
            Self::MemIdle => PossibleValue::new("mem-idle").alias("memory-idle"),
            Self::CpuShare => PossibleValue::new("cpu-share"),
            Self::MemShare => PossibleValue::new("mem-share").alias("memory-share"),
        })
    }
}

pub enum TableQuestion {
    Nodes(NodeTable),
    Groups(GroupTable),
    Pods(PodTable),
    Holders(HolderTable),
}

impl Command for TableArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        match self.question(session)? {
            TableQuestion::Nodes(table) => table.answer(session),
            TableQuestion::Groups(table) => table.answer(session),
            TableQuestion::Pods(table) => table.answer(session),
            TableQuestion::Holders(table) => table.answer(session),
        }
    }

    #[cfg(test)]
    fn publish() {
        use super::schema::{publish, publish_whole};
        use crate::analysis::holders::Holders;
        use crate::analysis::nodes::{Nodes, groups::NodeGroups};
        use crate::analysis::pods::Pods;
        use crate::analysis::report::Dated;

        publish::<Nodes>("nodes", &["--resource all"]);
        publish::<NodeGroups>("node-groups", &["--by label:kubernetes.io/hostname"]);
        let of_nodes = [
            "--pods worker-1",
            "--pods worker-2 --containers",
            "--pods worker-3",
        ];
        publish::<Pods>("pods", &[&of_nodes[..], &["-n shop"]].concat());
        publish::<Holders>("holders", &["--by workload", "--by pod-label:app"]);
        publish_whole::<Dated<Nodes>>("watch-nodes", &["--watch"]);
        publish_whole::<Dated<NodeGroups>>(
            "watch-node-groups",
            &["--watch --by label:kubernetes.io/hostname"],
        );
        publish_whole::<Dated<Pods>>(
            "watch-pods",
            &["--watch -n shop", "--watch --pods worker-2"],
        );
    }
}

impl TableArgs {
    pub fn suggests_requests(&self) -> bool {
        self.peak.is_some() && self.by == Some(Grouping::Holder(Holder::Workload))
    }

    pub fn question(self, session: &Session) -> Result<TableQuestion> {
        refuse_peak_alone(self.peak, session)?;
        if self.prices.prices.is_some() && !matches!(self.by, Some(Grouping::Holder(_))) {
            let error = Error::usage(
                "--prices gives the worth of idle requests, which this table does not show",
            );
            return Err(error.hint("add --by namespace, --by workload or --by pod-label:KEY"));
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
        let lists_pods = self.pods.is_some() || session.namespace().is_some();
        let by_label = match self.by {
            Some(Grouping::Holder(by)) => {
                return Ok(TableQuestion::Holders(HolderTable {
                    peak: self.peak,
                    by,
                    prices: self.prices,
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
            return Ok(TableQuestion::Pods(PodTable {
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
        let nodes = NodeTable {
            peak: self.peak,
            selector: self.selector.unwrap_or_default(),
            listing,
        };
        Ok(match by_label {
            Some(label) => TableQuestion::Groups(GroupTable { nodes, label }),
            None => TableQuestion::Nodes(nodes),
        })
    }
}
