//! The questions of `kres report`, asked of one read of the cluster.

mod gists;
mod sections;

use std::thread;

use jiff::Timestamp;

use super::history::WhatChanged;
use super::oom::OomArgs;
use super::question::Question;
use super::quota::QuotaArgs;
use super::tables::{HolderTable, NodeTable};
use super::what_if::{EachLoss, Read, ShrinkArgs, Start};
use super::why::WhyAll;
use crate::analysis::history::changes::Changes;
use crate::analysis::holders::{Holder, Holders};
use crate::analysis::listing::{Listing, SortKey};
use crate::analysis::nodes::Nodes;
use crate::analysis::note::Note;
use crate::analysis::oom::Kills;
use crate::analysis::pods::PodsByNode;
use crate::analysis::quota::Quotas;
use crate::analysis::report::Report;
use crate::analysis::what_if::{Losses, Shrunk, WhatIf};
use crate::analysis::why::Why;
use crate::error::{Error, ErrorKind, Result};
use crate::model::moment::{Clock, Moment};
use crate::model::{Action, Kind, Node, Origin};
use crate::session::usage::UsageSources;
use crate::session::{Reader, Session, past};
use crate::source::{PodChoice, Query};

/// An answer, with the command that gives it.
struct Asked<Body> {
    command: Action,
    answer: Result<Report<Body>>,
}

pub struct Review {
    pub origin: Origin,
    pub namespace: Option<String>,
    /// Stopped at the time of the read.
    pub clock: Clock,
    /// What limits every part.
    pub notes: Vec<Note>,
    present: Option<Present>,
    oom: Asked<Kills>,
    changes: Asked<Changes>,
}

/// What only a cluster or a dump can tell.
struct Present {
    triage: Asked<Why>,
    holders: Asked<Holders>,
    quotas: Asked<Quotas>,
    nodes: Option<OfNodes>,
}

/// What needs every namespace.
struct OfNodes {
    table: Asked<Nodes>,
    pods: Option<PodsByNode>,
    node_losses: Asked<WhatIf<Losses>>,
    zone_losses: Option<Asked<WhatIf<Losses>>>,
    shrink: Asked<WhatIf<Shrunk>>,
}

impl Review {
    /// A part that fails says so in its place. Only if all do is there no review.
    pub fn read(session: &Session, since: Option<Moment>) -> Result<Self> {
        let (review, notes) = session.in_all_namespaces().noting(|session| {
            let held = past::reader_if_it_answers(session)?
                .map(|it| it.read_once(session.namespace(), Kind::ALL));
            let reader = held.as_ref().map(|it| it.reader());
            Self::ask(reader.map_or(session, |it| it.session), reader, since)
        });
        Ok(Self { notes, ..review? })
    }

    fn ask(session: &Session, reader: Option<Reader>, since: Option<Moment>) -> Result<Self> {
        match (reader, session.namespace()) {
            (None, _) => session.account.note("no cluster was read, so this page has only the past."),
            (_, Some(_)) => session.account.note("nodes hold pods of every namespace, so -n leaves out the nodes, their losses and which could go."),
            _ => {}
        }
        let present = reader.map(Present::ask);
        let mut changes = ask(
            session,
            &WhatChanged::since(since),
            scoped(session, &["history"]),
        );
        // The command must give the same stretch tomorrow.
        let start = changes
            .answer
            .as_ref()
            .ok()
            .filter(|_| since.is_some())
            .map(|it| it.body.span.from);
        let from = |command: Action| start.into_iter().fold(command, Action::since);
        changes.command = from(changes.command);
        let oom = ask(
            session,
            &OomArgs::of_cluster(start.map(Moment::Exact).or(since)),
            from(scoped(session, &["oom"])),
        );
        let (origin, now): (Origin, Timestamp) = match (reader, &changes.answer) {
            (Some(reader), _) => (reader.origin(), reader.now()),
            (None, answer) => answer
                .as_ref()
                .map(|it| (it.source.clone(), it.body.span.to))
                .map_err(Error::clone)?,
        };
        let review = Self {
            origin,
            namespace: session.namespace().map(str::to_owned),
            clock: Clock {
                now,
                ..session.clock()
            },
            notes: Vec::new(),
            present,
            oom,
            changes,
        };
        review.refusal(since).map_or(Ok(review), Err)
    }

    /// A mistyped time is the user's to mend, and a page of nothing but errors is of no use.
    fn refusal(&self, since: Option<Moment>) -> Option<Error> {
        let sections = self.sections();
        let mut answers = sections
            .iter()
            .flat_map(|it| &it.parts)
            .map(|it| it.answer.err());
        let mistake = self
            .changes
            .answer
            .as_ref()
            .err()
            .filter(|it| since.is_some() && it.kind == ErrorKind::Usage);
        let first = answers
            .next()
            .flatten()
            .filter(|_| answers.all(|it| it.is_some()));
        mistake.or(first).cloned()
    }
}

impl Present {
    fn ask(reader: Reader) -> Self {
        let session = reader.session;

        let holders = HolderTable {
            by: Holder::Workload,
            selector: None,
            listing: Listing {
                sort: Some(SortKey::Cpu),
                ..Listing::default()
            },
            prices: Default::default(),
            peak: None,
        };
        let rest = || Self {
            triage: ask(
                session,
                &WhyAll::default(),
                Action::why_all(session.namespace()),
            ),
            holders: ask(
                session,
                &holders,
                scoped(session, &["--by", "workload", "--sort", "cpu"]),
            ),
            quotas: ask(session, &QuotaArgs {}, Action::quota(session.namespace())),
            nodes: None,
        };
        if session.namespace().is_some() {
            return rest();
        }
        // The forecasts are most of the work, and each has a copy of the cluster to play on.
        thread::scope(|scope| {
            let forecasts = scope.spawn(move || {
                let start = Start::read(reader);
                let copy = start.clone();
                let shrink = scope.spawn(move || {
                    let shrink = ShrinkArgs::default();
                    forecast(reader, copy, shrink.command(), |read| {
                        shrink.report(read, None)
                    })
                });
                let each = |start, label| {
                    let each = EachLoss::of(label);
                    forecast(reader, start, each.command(), |read| each.report(read))
                };
                let zones = zone_label(reader).map(|it| each(start.clone(), Some(it)));
                (each(start, None), zones, joined(shrink))
            });
            let table = NodeTable {
                selector: Default::default(),
                listing: Listing::default(),
                peak: None,
            };
            let (rest, table) = (rest(), ask(session, &table, Action::kres(&[]).wide()));
            let pods = reader.noting(pods_by_node).0.ok();
            let (node_losses, zone_losses, shrink) = joined(forecasts);
            let nodes = OfNodes {
                table,
                pods,
                node_losses,
                zone_losses,
                shrink,
            };
            Self {
                nodes: Some(nodes),
                ..rest
            }
        })
    }
}

fn ask<Q: Question>(session: &Session, question: &Q, command: Action) -> Asked<Q::Body> {
    Asked {
        command,
        answer: question.ask(session),
    }
}

fn forecast<Body>(
    reader: Reader,
    start: Result<Start>,
    command: Action,
    report: impl FnOnce(Read) -> Result<Report<Body>>,
) -> Asked<Body> {
    let (answer, notes) = reader.noting(|reader| report(Read::starting(reader, |_| start)?));
    Asked {
        command,
        answer: answer.map(|it| it.after_notes(notes)),
    }
}

fn scoped(session: &Session, words: &[&'static str]) -> Action {
    session
        .namespace()
        .into_iter()
        .fold(Action::kres(words), Action::in_namespace)
}

fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// `None` with fewer than two zones, where it is no news that the loss of one is not survived.
fn zone_label(reader: Reader) -> Option<&'static str> {
    let nodes = reader.list::<Node>(Query::all()).wait().ok()?;
    let first = nodes.iter().find(|it| it.zone().is_some())?;
    let has_another = nodes
        .iter()
        .filter_map(Node::zone)
        .any(|it| Some(it) != first.zone());
    first.zone_label().filter(|_| has_another)
}

/// The table of workloads reads the same, and has the notes on it.
fn pods_by_node(reader: Reader) -> Result<PodsByNode> {
    let pods = reader.fold(
        Query::active_pods().for_sizes_if(true),
        PodsByNode::default(),
        PodsByNode::add,
    );
    let usage = reader.pod_totals(Query::all()).wait_briefly();
    let usage = UsageSources::open(reader, None)?.pod_totals(usage, PodChoice::Namespace(None))?;
    Ok(pods.wait()?.with_usage(&usage))
}
