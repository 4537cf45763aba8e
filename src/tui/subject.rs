//! What the live view follows, and how that is first shown.

use crate::analysis::listing::SortKey;
use crate::error::{Error, Result};
use crate::model::Selector;
use crate::questions::tables::TableQuestion;
use crate::render::Format;
use crate::session::Session;

pub struct WatchOptions {
    pub subject: Followed,
    pub sort: Option<SortKey>,
}

#[derive(Clone)]
pub enum Followed {
    Nodes {
        selector: Selector,
        by_label: Option<String>,
    },
    /// Those of a node, of a namespace, or of both. No other pod is read.
    Pods {
        node: Option<String>,
        namespace: Option<String>,
    },
}

impl WatchOptions {
    pub fn new(table: TableQuestion, session: &Session, format: Format) -> Result<Self> {
        if format == Format::Csv {
            let error = Error::usage("a CSV file holds one report, and --watch prints many");
            return Err(error.hint("use -o json, which prints one on each line"));
        }
        let (table, by_label) = match table {
            TableQuestion::Nodes(nodes) => (nodes, None),
            TableQuestion::Groups(groups) => (groups.nodes, Some(groups.label)),
            TableQuestion::Pods(pods) => {
                let (node, namespace) = (pods.node, session.settings.namespace.clone());
                let (subject, sort) = (Followed::Pods { node, namespace }, pods.listing.sort);
                return Ok(Self { subject, sort });
            }
            TableQuestion::Holders(_) => {
                let error = Error::usage("--watch follows nodes or pods, not their owners");
                return Err(
                    error.hint("use --by label:KEY, or -n NAMESPACE for one namespace's pods")
                );
            }
        };
        let (selector, sort) = (table.selector, table.listing.sort);
        let subject = Followed::Nodes { selector, by_label };
        Ok(Self { subject, sort })
    }
}
