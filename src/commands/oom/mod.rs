//! `kres oom`, from a kernel log or from the cluster.

mod cluster;
mod log;

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Context, Outcome};
use crate::analysis::oom::kill::Kill;
use crate::analysis::oom::{self, Kills};
use crate::analysis::suggest::no_such_node;
use crate::error::Result;
use crate::host::kernel_log;
use crate::model::moment::{Clock, Moment};
use crate::model::sampled::LimitHits;
use crate::model::{Node, Origin};

pub struct Options {
    pub place: Place,
    pub node: Option<String>,
    pub since: Option<Moment>,
    /// The node's file system, for its log folders.
    pub root: PathBuf,
}

/// Where to look for kills.
pub enum Place {
    Cluster,
    /// `-` is standard input.
    File(PathBuf),
    Kernel,
}

struct Found {
    origin: Origin,
    node: Option<String>,
    kills: Vec<Kill>,
    limit_hits: Option<Vec<LimitHits>>,
    since: Option<Moment>,
    now: Timestamp,
    notes: Vec<String>,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let found = match &options.place {
        Place::Cluster => cluster::find(options, context)?,
        Place::Kernel => log::find(kernel_log::read_kernel()?, options, context)?,
        Place::File(path) => log::find(kernel_log::read_file(path)?, options, context)?,
    };
    let clock = Clock {
        now: found.now,
        zone: TimeZone::system(),
    };
    let kills = Kills {
        namespace: context.namespace.clone(),
        node: found.node,
        kills: found.kills,
        since: found.since.map(|since| clock.resolve(since)),
        limit_hits: found.limit_hits,
        clock,
    };
    context.answer(oom::report(found.origin, kills), found.notes)
}

fn missing(name: &str, nodes: &[Node]) -> String {
    no_such_node(name, &nodes.iter().map(Node::name).collect::<Vec<_>>())
}
