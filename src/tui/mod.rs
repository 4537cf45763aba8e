//! `kres --watch`: the tables' reports, kept current.
//!
//! [`gather`] sends all that happens down one channel, [`mirror`] holds the cluster, [`state`]
//! holds where the reader is, [`content`] turns the two into rows, and [`draw`] paints those.

mod content;
mod draw;
mod gather;
mod held;
mod mirror;
mod screen;
mod state;
mod stream;
mod terminal;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use self::gather::{Event, Gatherer};
pub use self::gather::{Explained, IfLate, Noted, Reads};
use self::mirror::Mirror;
use crate::analysis::listing::SortKey;
use crate::error::{Error, Result};
use crate::model::Selector;
use crate::render::Printer;
use crate::source::Source;

const QUICK_START: Duration = Duration::from_secs(2);

/// What is followed, and how it is first shown.
#[derive(Clone)]
pub struct Options {
    pub subject: Subject,
    pub sort: Option<SortKey>,
}

#[derive(Clone)]
pub enum Subject {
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

/// A cluster that has been read whole, and is being followed.
pub struct Watch {
    gatherer: Gatherer,
    mirror: Mirror,
    options: Options,
}

impl Watch {
    /// Leaves the terminal alone, so that a login can prompt and a failure reads like any other.
    pub fn start(
        source: &Source,
        reads: Arc<dyn Reads>,
        options: Options,
        printer: &Printer,
    ) -> Result<Self> {
        let mut mirror = Mirror::new(&options.subject, source.is_live());
        let gatherer = Gatherer::start(source, reads, &options.subject);
        let mut has_said_so = false;
        while !mirror.is_whole()? {
            match gatherer.next(QUICK_START) {
                Some(Event::Update(update)) => drop(mirror.apply(update)),
                None if !std::mem::replace(&mut has_said_so, true) => {
                    printer.note("still reading the cluster, Ctrl-C stops");
                }
                _ => {}
            }
        }
        mirror.describe(source);
        Ok(Self {
            gatherer,
            mirror,
            options,
        })
    }

    /// Why the node of a pod table could not be listed.
    pub fn node_refusal(&self) -> Option<&Error> {
        self.mirror.node_refusal()
    }

    /// Whether there is neither a node nor a pod.
    pub fn is_empty(&self) -> bool {
        self.mirror.is_empty()
    }
}
