//! `kres --by namespace`, `--by workload`, `--by pod-label:KEY` and `--by namespace-label:KEY`.

use std::collections::{HashMap, HashSet};

use super::layout::left_out;
use crate::analysis::holders::{self, Holder, HolderInputs, Holders, Holdings, UnitPrices};
use crate::analysis::listing::Listing;
use crate::analysis::report::Report;
use crate::analysis::sizing::RunningPods;
use crate::error::Result;
use crate::model::money::Prices;
use crate::model::sampled::Window;
use crate::model::text::count;
use crate::model::{Kind, Labels, Namespace, Node, Pod, Selector};
use crate::questions::money::{self, PriceArgs};
use crate::questions::question::Question;
use crate::session::usage::UsageSources;
use crate::session::{Reader, Session};
use crate::source::{PodChoice, Query};

pub struct HolderTable {
    pub by: Holder,
    /// Count only the pods on these nodes.
    pub selector: Option<Selector>,
    pub listing: Listing,
    pub prices: PriceArgs,
    pub peak: Option<Window>,
}

impl Question for HolderTable {
    type Body = Holders;

    fn read(&self, session: &Session) -> Result<Report<Holders>> {
        let prices = self.prices.of_file(session)?;
        let (reader, namespace) = (session.reader()?, session.namespace());
        reader.note_pod_coverage(namespace);
        let nodes = self
            .selector
            .as_ref()
            .map(|selector| selected_nodes(reader, selector))
            .transpose()?;
        if let Some(nodes) = &nodes {
            session.account.note(format!(
                "this counts only the pods on {} that the selector matches.",
                count(nodes.len(), "node")
            ));
        }

        let is_sized = self.by == Holder::Workload && self.peak.is_some();
        let by = self.by.clone();
        let is_for_sizes = self.by == Holder::Namespace && !self.listing.resources.needs_specs();
        let holdings = reader.fold(
            Query::active_pods()
                .for_sizes_if(is_for_sizes)
                .in_namespace(namespace),
            (Holdings::default(), RunningPods::default()),
            move |(holdings, running), pod: Pod| {
                if nodes
                    .as_ref()
                    .is_none_or(|nodes| nodes.contains(&pod.spec.node_name))
                {
                    holdings.add(&pod, &by);
                    if is_sized {
                        running.add(pod);
                    }
                } else if is_sized {
                    running.add_other(&pod);
                }
            },
        );
        let owners = (self.by == Holder::Workload).then(|| reader.owners(namespace));
        let usage = reader.pod_totals(Query::all().in_namespace(namespace));
        let (holdings, running) = reader.needs(namespace, holdings.wait())?;
        let owners = owners.map(|wait| wait()).unwrap_or_default();
        let (sources, choice) = (
            UsageSources::open(reader, self.peak)?,
            PodChoice::Namespace(namespace),
        );
        let peaks = sources.pod_peaks(choice, false)?;
        let usage = sources.pod_totals(usage.wait_briefly(), choice)?;
        let sizing = is_sized.then(|| reader.suggestions(&sources, running, &owners));
        let prices = money::prices(prices, &sources)?;
        let prices = prices
            .map(|it| unit_prices(reader, &it, &holdings))
            .transpose()?;
        let inputs = HolderInputs {
            origin: reader.origin(),
            namespace,
            holdings: &holdings,
            owners: &owners,
            usage: &usage,
            peaks: peaks.as_ref(),
            sizing: sizing.transpose()?.flatten(),
            namespaces: &self.namespaces(reader)?,
            prices: prices.flatten(),
        };
        let (mut report, noun) = (
            holders::report(inputs, self.by.clone(), &self.listing),
            self.by.noun(),
        );
        report.notes.extend(left_out(report.body.omitted, noun));
        let unscheduled = report.body.omitted_unscheduled;
        report
            .notes
            .extend(left_out(unscheduled, &format!("unscheduled {noun}")));
        Ok(report)
    }
}

fn selected_nodes(reader: Reader, selector: &Selector) -> Result<HashSet<String>> {
    let nodes = reader.list::<Node>(Query::all()).wait()?.into_iter();
    Ok(nodes
        .filter(|node| selector.matches(&node.metadata.labels))
        .map(|node| node.metadata.name)
        .collect())
}

impl HolderTable {
    fn namespaces(&self, reader: Reader) -> Result<HashMap<String, Labels>> {
        if !matches!(self.by, Holder::NamespaceLabel(_)) {
            return Ok(HashMap::new());
        }
        let query = reader
            .session
            .namespace()
            .map_or_else(Query::all, Query::named);
        let all = reader.list::<Namespace>(query).wait()?.into_iter();
        Ok(all
            .map(|it| (it.metadata.name, it.metadata.labels))
            .collect())
    }
}

fn unit_prices(reader: Reader, prices: &Prices, holdings: &Holdings) -> Result<Option<UnitPrices>> {
    let nodes = reader.list::<Node>(Query::all()).wait();
    let unread = |error: &crate::error::Error| {
        format!("no worth is shown, since a price needs its node: {error}.")
    };
    Ok(reader.optional(Kind::Node, nodes, unread)?.map(|nodes| {
        let used = nodes.iter().filter(|it| holdings.has_pods_on(it.name()));
        reader.account().notes(money::notes(prices, used));
        UnitPrices::new(prices, &nodes)
    }))
}
