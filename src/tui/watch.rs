//! A cluster that has been read whole, and is being followed.

use std::time::Duration;

use super::gather::{Gatherer, TuiEvent};
use super::mirror::Mirror;
use super::subject::{Followed, WatchOptions};
use crate::error::Result;
use crate::render::Printer;
use crate::session::{Reader, lookup};

const QUICK_START: Duration = Duration::from_secs(2);

pub struct Watch {
    pub gatherer: Gatherer,
    pub mirror: Mirror,
    pub options: WatchOptions,
}

impl Watch {
    /// Leaves the terminal alone, so that a login can prompt and a failure reads like any other.
    pub fn start(reader: Reader, options: WatchOptions, printer: &Printer) -> Result<Self> {
        let mut mirror = Mirror::new(&options.subject, reader.is_live());
        let gatherer = Gatherer::start(reader, &options.subject);
        let explained = |whole| match options.subject {
            Followed::Nodes { .. } => reader.needs_cluster(whole),
            Followed::Pods { .. } => reader.needs(None, whole),
        };
        let mut has_said_so = false;
        while !explained(mirror.is_whole())? {
            match gatherer.next(QUICK_START) {
                Some(TuiEvent::Update(update)) => drop(mirror.apply(update)),
                None if !std::mem::replace(&mut has_said_so, true) => {
                    printer.note("still reading the cluster, Ctrl-C stops");
                }
                _ => {}
            }
        }
        if let Followed::Pods {
            node: Some(node), ..
        } = &options.subject
            && mirror.is_empty()
        {
            let refusal = mirror.node_refusal().cloned();
            return Err(refusal.unwrap_or_else(|| lookup::no_such_node(reader, node)));
        }
        mirror.describe(reader);
        Ok(Self {
            gatherer,
            mirror,
            options,
        })
    }
}
