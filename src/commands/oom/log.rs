//! The kills in a kernel log, named from whatever else can be read.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{Found, Options, missing};
use crate::analysis::oom::candidates::{Scores, could_help};
use crate::analysis::oom::kill::Kill;
use crate::analysis::oom::{from_history, from_log};
use crate::commands::{Context, history_file, names};
use crate::error::{ErrorKind, Result};
use crate::host::kernel_log::NamedLog;
use crate::model::{Field, Node, Origin, Pod};
use crate::source::{Query, Source};

/// Each costs a request, and a log that many machines share can name hundreds.
const MOST_NODES_SCORED: usize = 10;
/// A log can be newer than the saved pods that name its victims, though hardly by more than this.
const LOG_AFTER_DUMP: SignedDuration = SignedDuration::from_hours(180 * 24);

pub(super) fn find(named: NamedLog, options: &Options, context: &Context) -> Result<Found> {
    let NamedLog {
        name,
        mut log,
        booted,
        notes,
    } = named;
    let mut notes: Vec<String> = notes
        .iter()
        .map(|it| context.printer.prefix.spell(it))
        .collect();
    let node = options.node.as_deref();
    let on_host_name = node.and_then(|node| from_log::keep_node(&mut log, node));
    // Ids are unique, so a wrong --node must not hide their names.
    let resolved = names::resolve(from_log::wanted(&log), &options.root, None, context)?;
    let contradiction = node.and_then(|node| from_log::contradiction(&log, &resolved.names, node));
    let node = node.filter(|_| contradiction.is_none());
    notes.extend(contradiction.or(on_host_name));
    notes.extend(from_log::notes(&log));
    let clock = Timestamp::now();
    // Saved objects that hold no time date from the epoch.
    let now = (resolved.source.as_ref().map(Source::now))
        .filter(|now| *now > Timestamp::UNIX_EPOCH)
        .unwrap_or(clock);
    let horizon = now
        .checked_add(LOG_AFTER_DUMP)
        .map_or(clock, |it| it.min(clock));
    let setting = from_log::Setting {
        names: &resolved.names,
        node: node.or_else(|| from_log::home(&log, &resolved.names)),
        booted,
        horizon: &horizon.to_zoned(TimeZone::system()),
    };
    let mut kills = from_log::kills(&log, &setting);
    notes.extend(resolved.notes);

    let nodes: BTreeSet<String> = (kills.iter().rev().filter(|kill| could_help(kill)))
        .filter_map(|kill| kill.node.clone())
        .collect();
    if !nodes.is_empty() && !resolved.source_failed {
        let source = resolved
            .source
            .map_or_else(|| context.open_if_configured(), Ok);
        let scored =
            source.and_then(|source| offer_candidates(&mut kills, &nodes, &source, context));
        notes.extend(
            scored.unwrap_or_else(|error| {
                vec![format!("no pods are offered as candidates: {error}")]
            }),
        );
    }
    if (kills.iter())
        .any(|kill| could_help(kill) && kill.node.is_none() && kill.inference.is_none())
    {
        notes.push(
            "add --node NODE to see which pods may own the processes that have no cgroup here."
                .into(),
        );
    }
    Ok(Found {
        origin: Origin::Saved(name),
        node: node.map(str::to_owned),
        kills,
        limit_hits: None,
        since: options.since,
        now,
        notes,
    })
}

/// Returns notes on the nodes that it could not do this for.
fn offer_candidates(
    kills: &mut [Kill],
    hosts: &BTreeSet<String>,
    source: &Source,
    context: &Context,
) -> Result<Vec<String>> {
    let nodes = source.list::<Node>(Query::all()).wait_briefly()?;
    let history = history_file::find(context, Some(source))?;
    let mut notes = Vec::new();
    if hosts.len() > MOST_NODES_SCORED {
        notes.push(format!(
            "candidates are offered for {MOST_NODES_SCORED} nodes only. Pick one with --node."
        ));
    }
    for host in hosts.iter().take(MOST_NODES_SCORED) {
        let exact = nodes.iter().find(|node| node.name() == host);
        let Some(node) = exact.or_else(|| {
            nodes
                .iter()
                .find(|node| from_log::is_same_host(host, node.name()))
        }) else {
            notes.push(format!(
                "--node can offer candidates, but there is {}",
                missing(host, &nodes)
            ));
            continue;
        };
        let (mut pods, only) = pods_on(node, source, context)?;
        notes.extend(only.map(|namespace| {
            format!("candidates come only from namespace {namespace}: the others are forbidden.")
        }));
        if let Some(history) = &history {
            let own = kills.iter().filter(|kill| kill.node.as_ref() == Some(host));
            let recorded = history.read(&from_history::around(node.name(), own))?;
            from_history::add_deleted(recorded, &mut pods);
        }
        let scores = Scores::new(node, &pods);
        let own = kills
            .iter_mut()
            .filter(|kill| kill.node.as_ref() == Some(host));
        for kill in own {
            scores.offer(kill);
            // That no pod fits says nothing where most were not read.
            kill.inference
                .take_if(|it| only.is_some() && it.candidates.is_empty());
        }
    }
    notes.dedup();
    Ok(notes)
}

/// The pods of every namespace. With rights to only the one that was asked for, its pods and its name.
fn pods_on<'a>(
    node: &Node,
    source: &Source,
    context: &'a Context,
) -> Result<(Vec<Pod>, Option<&'a str>)> {
    let read = |namespace| {
        let query = Query::all().with(Field::NodeName, node.name());
        let pods = source.list(query.in_namespace(namespace)).wait_briefly()?;
        Ok((pods, namespace))
    };
    let all: Result<_> = read(None);
    match (all, context.namespace.as_deref()) {
        (Err(error), own @ Some(_)) if error.kind == ErrorKind::Forbidden => read(own),
        (all, _) => all,
    }
}
