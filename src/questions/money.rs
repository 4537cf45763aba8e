//! Where prices come from: the user's file, or OpenCost in their Prometheus.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::values::refuse_shared_stdin;
use crate::error::Result;
use crate::model::money::Prices;
use crate::model::text::{count, join_some};
use crate::model::{Action, Node};
use crate::session::Session;
use crate::session::usage::UsageSources;
use crate::source::read_prices;

const MAX_NAMED: usize = 3;

#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct PriceArgs {
    /// A CSV file of instance type and hourly price, to show what a month is worth
    #[arg(long, value_name = "FILE")]
    pub prices: Option<PathBuf>,
}

impl PriceArgs {
    /// Read this first, so that nobody waits for a large cluster to hear of a typing mistake.
    pub fn of_file(&self, session: &Session) -> Result<Option<Prices>> {
        refuse_shared_stdin("--prices", self.prices.as_slice(), session)?;
        self.prices.as_deref().map(read_prices).transpose()
    }

    pub fn after(&self, command: Action) -> Action {
        self.prices
            .iter()
            .fold(command, |command, it| command.args(&["--prices"]).path(it))
    }
}

/// The file's, or else OpenCost's.
pub fn prices(of_file: Option<Prices>, sources: &UsageSources) -> Result<Option<Prices>> {
    of_file.map_or_else(|| sources.node_prices(), |it| Ok(Some(it)))
}

/// Where the prices are from, and which of these nodes they miss or misjudge.
pub fn notes<'a>(prices: &Prices, nodes: impl Iterator<Item = &'a Node>) -> Vec<String> {
    let (priced, unpriced): (Vec<_>, Vec<_>) = nodes.partition(|it| prices.of(it).is_some());
    let is_by_type = matches!(prices, Prices::ByInstanceType(_));
    let name = |node: &&'a Node| match is_by_type {
        true => node.instance_type().unwrap_or("no instance-type label"),
        false => node.name(),
    };
    let names = Vec::from_iter(BTreeSet::from_iter(unpriced.iter().map(name)));
    let spot = priced
        .iter()
        .filter(|it| is_by_type && it.spot_label().is_some())
        .count();
    let notes = [
        (!is_by_type).then(|| "prices are OpenCost's, from Prometheus.".to_owned()),
        (!names.is_empty()).then(|| {
            format!(
                "no price for {}: {}.",
                count(unpriced.len(), "node"),
                join_some(&names, MAX_NAMED)
            )
        }),
        (spot > 0).then(|| {
            format!(
                "the file's price is also taken for {}.",
                count(spot, "spot node")
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}
