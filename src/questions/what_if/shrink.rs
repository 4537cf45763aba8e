//! `kres what-if shrink`.

use super::Accepted;
use super::nodes::{Grouping, NewNodes, NodeChoice};
use super::read::Read;
use crate::analysis::report::Report;
use crate::analysis::sizing::{RunningPods, Sizing};
use crate::analysis::what_if::{Drain, Shrink, ShrinkVerdict, Shrunk, WhatIf};
use crate::error::Result;
use crate::model::money::Prices;
use crate::model::sampled::Window;
use crate::model::{Action, Pod};
use crate::questions::money::{self, PriceArgs};
use crate::questions::question::Question;
use crate::questions::values::refuse_peak_alone;
use crate::session::usage::UsageSources;
use crate::session::{Reader, Session};
use crate::source::Query;

#[derive(clap::Args, Default)]
pub struct ShrinkArgs {
    #[command(flatten)]
    nodes: NodeChoice,
    /// The label that names a node's pool, as label:KEY, if it is not the cloud's usual one
    #[arg(long, value_name = "label:KEY", value_parser = pool_label)]
    by: Option<Grouping>,
    /// Keep room for the loss of any one: node, or label:KEY
    #[arg(long, value_name = "WHAT")]
    survive: Option<Grouping>,
    /// Also count after the requests that this time, such as 7d, suggests; needs Prometheus
    #[arg(long, value_name = "TIME")]
    peak: Option<Window>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    accepted: Accepted,
    #[command(flatten)]
    new: NewNodes,
}

fn pool_label(text: &str) -> Result<Grouping, &'static str> {
    let grouping = text.parse::<Grouping>().ok().filter(|it| it.0.is_some());
    grouping.ok_or("expected a label such as label:karpenter.sh/nodepool")
}

impl Question for ShrinkArgs {
    type Body = WhatIf<Shrunk>;

    fn read(&self, session: &Session) -> Result<Report<Self::Body>> {
        refuse_peak_alone(self.peak, session)?;
        let prices = self.prices.of_file(session)?;
        self.report(Read::of(session)?, prices)
    }
}

impl ShrinkArgs {
    /// `prices` are those of the file, if there is one.
    pub fn report(&self, mut read: Read, prices: Option<Prices>) -> Result<Report<WhatIf<Shrunk>>> {
        let (reader, all) = (read.reader, read.cluster.nodes());
        let nodes = self.nodes.resolve(reader, all)?;
        (self.by.iter().chain(&self.survive)).try_for_each(|it| it.refuse_unknown_label(all))?;
        let sources = UsageSources::open(reader, self.peak)?;
        let prices = money::prices(prices, &sources)?;
        let notes = prices
            .iter()
            .flat_map(|prices| money::notes(prices, nodes.iter().map(|it| &all[*it])));
        reader.account().notes(notes);
        let shrink = Shrink {
            drain: Drain {
                is_for_good: true,
                ..self.accepted.drain(nodes)
            },
            pool_label: self.by.clone().and_then(|it| it.0),
            survive: self.survive.clone().map(|it| it.0),
            suggestions: self
                .peak
                .map(|_| suggestions(reader, &sources))
                .transpose()?
                .flatten(),
            prices,
        };
        read.needs_budgets();
        read.report(&self.new, self.command(), |_| shrink)
    }

    pub fn command(&self) -> Action {
        let mut command = self.nodes.after(Action::kres(&["what-if", "shrink"]));
        let texts = [&self.by, &self.survive].map(|it| it.as_ref().map(ToString::to_string));
        let texts = texts
            .into_iter()
            .chain([self.peak.map(|it| it.to_string())]);
        for (option, text) in ["--by", "--survive", "--peak"].into_iter().zip(texts) {
            command = text
                .iter()
                .fold(command, |it, text| it.args(&[option]).operand(text));
        }
        self.accepted.after(self.prices.after(command))
    }
}

fn suggestions(reader: Reader, sources: &UsageSources) -> Result<Option<Sizing>> {
    let add = |running: &mut RunningPods, pod: Pod| running.add(pod);
    let (running, owners) = (
        reader.fold(Query::active_pods(), RunningPods::default(), add),
        reader.owners(None),
    );
    let sizing = reader
        .suggestions(sources, running.wait()?, &owners())?
        .map(|it| it.0);
    if sizing
        .iter()
        .flat_map(|it| &it.suggestions)
        .all(|it| it.cpu.needed.or(it.memory.needed).is_none())
    {
        reader
            .account()
            .note("no container has a day of data, so no request is suggested.");
        return Ok(None);
    }
    Ok(sizing)
}

/// Whether this one node could go. It reads the whole cluster, and is `None` if that fails.
pub fn verdict_on(node: &str, reader: Reader) -> Option<ShrinkVerdict> {
    let ask = |session: &Session| {
        let mut read = Read::of(session)?;
        let at = read.cluster.nodes().iter().position(|it| it.name() == node);
        let drain = Drain {
            is_for_good: true,
            ..Accepted::default().drain(Vec::from_iter(at))
        };
        let shrink = Shrink {
            drain,
            pool_label: None,
            survive: None,
            suggestions: None,
            prices: None,
        };
        read.needs_budgets();
        read.report(
            &NewNodes::default(),
            Action::kres(&["what-if", "shrink"]),
            |_| shrink,
        )
    };
    Some(ShrinkVerdict::of(reader.session.noting(ask).0.ok()?.body))
}
