//! `kres` and `kres --by label:KEY`.

use super::sampled::Sampled;
use super::{Context, Outcome, outside_pods, suggest_namespace, usage};
use crate::analysis::listing::Listing;
use crate::analysis::nodes::{self, Cluster, Tally, groups};
use crate::error::Result;
use crate::model::sampled::Window;
use crate::model::{Node, Pod, Selector};
use crate::source::Query;

pub struct Options {
    pub selector: Selector,
    pub by_label: Option<String>,
    pub listing: Listing,
    pub peak: Option<Window>,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let source = context.open()?;
    let nodes = source.list::<Node>(Query::all());
    let tally = source.fold(Query::active_pods(), Tally::default(), |tally, pod: Pod| {
        tally.add(&pod)
    });
    let usage = usage::of_nodes(&source);
    let nodes = nodes
        .wait()
        .map_err(|error| suggest_namespace(error, &source))?;
    let tally = tally
        .wait()
        .map_err(|error| suggest_namespace(error, &source))?;
    let usage = usage.wait_briefly();

    let mut notes = source.missing_pod_notes(None);
    notes.extend(usage::if_no_samples(&usage).filter(|_| !nodes.is_empty()));
    let sampled = Sampled::open(context, &source, options.peak)?;
    let peaks = sampled.node_peaks(&nodes, &mut notes)?;
    let usage = sampled.node_usage(usage, &nodes, &mut notes)?;
    notes.extend(sampled.notes());
    let cluster = Cluster {
        origin: source.origin(),
        nodes: &nodes,
        tally: &tally,
        usage: &usage,
        peaks: peaks.as_ref(),
    };
    match &options.by_label {
        Some(label) => context.answer(
            groups::report(&cluster, label, &options.selector, &options.listing),
            notes,
        ),
        None => {
            let mut report = nodes::report(&cluster, &options.selector, &options.listing);
            // That flag is about the latest usage, which a table of peaks does not show.
            if peaks.is_none() {
                outside_pods::add_to_table(&mut report, &cluster, &source);
            }
            context.answer(report, notes)
        }
    }
}
