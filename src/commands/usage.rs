//! Usage is the one input that a table can do without.

use crate::analysis::nodes::NodeUsage;
use crate::error::{ErrorKind, Result, WAIT_LONGER};
use crate::model::{Kind, NodeMetrics, Origin};
use crate::source::{Query, Reading, Source};

const NO_SAMPLES_YET: &str = "the metrics API has no samples yet, usage columns are empty.";

pub fn of_nodes(source: &Source) -> Reading<NodeUsage> {
    let add = |usage: &mut NodeUsage, sample: NodeMetrics| {
        usage.insert(sample.metadata.name, sample.usage.rounded());
    };
    source.fold(Query::all(), NodeUsage::new(), add)
}

/// The note for a metrics API that answers and knows of no node.
pub fn if_no_samples(read: &Result<NodeUsage>) -> Option<String> {
    (read.as_ref().is_ok_and(NodeUsage::is_empty)).then(|| NO_SAMPLES_YET.to_owned())
}

/// The samples, or else none and a note that says why.
pub fn or_note<Samples: Default>(
    read: Result<Samples>,
    kind: Kind,
    source: &Source,
    notes: &mut Vec<String>,
) -> Samples {
    read.unwrap_or_else(|error| {
        let objects = kind.plural();
        let (cause, next_step) = match (error.kind, source.origin()) {
            (ErrorKind::NotFound, Origin::Saved(_)) => {
                let scope = if kind.is_namespaced() { " -A" } else { "" };
                (
                    format!("no saved usage of {objects}"),
                    format!(
                        "add the output of kubectl top {objects}{scope} with --from to fill them."
                    ),
                )
            }
            (ErrorKind::NotFound, _) => (
                "no metrics API".to_owned(),
                "install metrics-server to fill them.".to_owned(),
            ),
            (ErrorKind::Forbidden, _) => (
                "the metrics API is forbidden to this account".to_owned(),
                format!(
                    "ask for get and list on {objects}.{} to fill them.",
                    kind.group()
                ),
            ),
            (_, Origin::Saved(_)) => (
                format!("the saved usage is damaged ({error})"),
                "save it again to fill them.".to_owned(),
            ),
            _ => (
                format!("the metrics API failed ({error})"),
                "check it with: kubectl -n kube-system logs deploy/metrics-server".to_owned(),
            ),
        };
        notes.extend([format!("{cause}, usage columns are empty."), next_step]);
        notes.extend(error.is_timeout.then(|| WAIT_LONGER.to_owned()));
        Samples::default()
    })
}
