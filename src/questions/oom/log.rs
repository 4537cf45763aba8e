//! The kills in a kernel log, named from whatever else can be read.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::oom::candidates::{Scores, could_help};
use crate::analysis::oom::from_log::{self, NodeMismatch};
use crate::analysis::oom::kill::Kill;
use crate::analysis::oom::{Kills, from_history};
use crate::error::Result;
use crate::host::kernel_log::NamedLog;
use crate::model::moment::{Clock, Moment};
use crate::model::text::{count, join_some};
use crate::model::{Field, Kind, Node, Origin, Pod, Span};
use crate::session::{Reader, Session, history_file, is_forbidden, lookup, names};
use crate::source::Query;

/// Each costs a request, and a log that many machines share can name hundreds.
const MAX_NODES_SCORED: usize = 10;
/// A log can be newer than the saved pods that name its victims, though hardly by more than this.
const LOG_AFTER_DUMP: SignedDuration = SignedDuration::from_hours(180 * 24);

pub(super) fn read(
    session: &Session,
    named: NamedLog,
    root: &Path,
    node: Option<&str>,
    since: Option<Moment>,
) -> Result<(Origin, Kills)> {
    let (mut log, account) = (named.log, &session.account);
    account.notes(named.notes);
    let on_host_name = node.and_then(|node| from_log::keep_node(&mut log, node));
    // Ids are unique, so a wrong --node must not hide their names.
    let resolved = names::resolve(from_log::wanted(&log), root, None, session)?;
    let contradiction = node.and_then(|node| from_log::contradiction(&log, &resolved.names, node));
    let mismatch = contradiction.as_ref().or(on_host_name.as_ref());
    account.notes(mismatch.zip(node).map(mismatch_note));
    let node = node.filter(|_| contradiction.is_none());
    account.notes(from_log::notes(&log));
    let machine = session.clock();
    // Saved objects that hold no time date from the epoch.
    let now = (resolved.source.map(|it| it.now())).filter(|now| *now > Timestamp::UNIX_EPOCH);
    let now = now.unwrap_or(machine.now);
    let horizon = Span::at(now).widened(LOG_AFTER_DUMP).to.min(machine.now);
    let inputs = from_log::LogInputs {
        names: &resolved.names,
        node: node.or_else(|| from_log::only_node(&log, &resolved.names)),
        booted: named.booted,
        horizon: &horizon.to_zoned(machine.zone.clone()),
    };
    let mut kills = from_log::kills(&log, &inputs);
    account.notes(resolved.notes);

    let nodes: BTreeSet<String> = (kills.iter().filter(|kill| could_help(kill)))
        .filter_map(|kill| kill.node.clone())
        .collect();
    if !nodes.is_empty() && !resolved.source_failed {
        let reader = session.reader_if_configured();
        if let Err(error) = reader.and_then(|it| offer_candidates(&mut kills, &nodes, it)) {
            let note = format!("no pods are offered as candidates: {error}");
            account.missed(Kind::Pod, &error, [note]);
        }
    }
    if (kills.iter()).any(|it| could_help(it) && it.node.is_none() && it.inference.is_none()) {
        account.note(
            "add --node NODE to see which pods may own the processes that have no cgroup here.",
        );
    }
    let clock = Clock { now, ..machine };
    let since = since.map(|since| clock.resolve(since));
    let kills = Kills::new(kills, session.namespace(), node, since, clock);
    Ok((Origin::Saved(named.name), kills))
}

fn mismatch_note((mismatch, node): (&NodeMismatch, &str)) -> String {
    use NodeMismatch::{Absent, Contradicted, Renamed};
    let (Renamed(hosts) | Absent { hosts, .. } | Contradicted(hosts)) = mismatch;
    let hosts = join_some(hosts, 3);
    match mismatch {
        Renamed(_) => {
            format!("the log's host name is {hosts}, and it is taken for the log of {node}.")
        }
        Absent { kills, .. } => format!(
            "no kill in the log has the host name {node}. --node left out {} on {hosts}.",
            count(*kills, "kill")
        ),
        Contradicted(_) => {
            format!("--node {node} is passed over: the pods in this log ran on {hosts}.")
        }
    }
}

fn offer_candidates(kills: &mut [Kill], hosts: &BTreeSet<String>, reader: Reader) -> Result<()> {
    let session = reader.session;
    let nodes = reader.list::<Node>(Query::all()).wait_briefly()?;
    let history = history_file::find(session, Some(reader))?;

    if hosts.len() > MAX_NODES_SCORED {
        session.account.note(format!(
            "candidates are offered for {MAX_NODES_SCORED} nodes only. Pick one with --node."
        ));
    }
    for host in hosts.iter().take(MAX_NODES_SCORED) {
        let exact = nodes.iter().find(|node| node.name() == host);
        let short = || (nodes.iter()).find(|node| from_log::is_same_host(host, node.name()));
        let Some(node) = exact.or_else(short) else {
            let absence = lookup::not_among(host, &nodes);
            let note = format!("--node can offer candidates, but there is {absence}");
            session.account.note(note);
            continue;
        };
        let (mut pods, only) = pods_on(node, reader)?;
        session.account.notes(only.map(|namespace| {
            format!("candidates come only from namespace {namespace}: the others are forbidden.")
        }));
        if let Some(history) = &history {
            let own = kills.iter().filter(|kill| kill.node.as_ref() == Some(host));
            let recorded = history.read(&from_history::around(node.name(), own))?;
            from_history::add_deleted(recorded, &mut pods);
        }
        let scores = Scores::new(node, &pods);
        let own = kills.iter_mut().filter(|it| it.node.as_ref() == Some(host));
        own.for_each(|kill| scores.offer(kill, only.is_none()));
    }
    Ok(())
}

/// The pods of every namespace. With rights to only the one that was asked for, its pods and its name.
fn pods_on<'a>(node: &Node, reader: Reader<'a>) -> Result<(Vec<Pod>, Option<&'a str>)> {
    let read = |namespace| {
        let query = Query::all().with(Field::NodeName, node.name());
        let pods = reader.list(query.in_namespace(namespace)).wait_briefly()?;
        Ok((pods, namespace))
    };
    let all: Result<_> = read(None);
    match (all, reader.session.namespace()) {
        (Err(error), own @ Some(_)) if is_forbidden(&error) => {
            reader.account().missed(Kind::Pod, &error, None::<String>);
            read(own)
        }
        (all, _) => all,
    }
}
