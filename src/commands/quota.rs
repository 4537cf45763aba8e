//! `kres quota`.

use std::collections::{BTreeSet, HashMap};

use super::holders::read_owners;
use super::{Context, Outcome};
use crate::analysis::quota::rules::Clock;
use crate::analysis::quota::stuck::KnownNodes;
use crate::analysis::quota::{self, Ledger, Setting};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Action, Message};
use crate::model::{Node, ObjectKey, Pod, ResourceQuota};
use crate::source::{Query, Source, SourceSettings};

pub fn run(context: &Context) -> Result<Outcome> {
    let source = context.open()?;
    let namespace = context.namespace_or_default(&source);
    let namespace = namespace.as_deref();
    let everything = Query::all().in_namespace(namespace);
    let quotas = source.list::<ResourceQuota>(everything.clone()).wait();
    let quotas = quotas.map_err(|error| match error.kind {
        ErrorKind::NotFound if matches!(context.source, SourceSettings::Demo(_)) => {
            Error::not_found("this sample has no quotas").hint(Message::offer(
                "try:",
                Action::kres_alone(&["quota", "--demo=incident"]),
            ))
        }
        ErrorKind::Forbidden if context.namespace.is_none() => {
            error.hint("name a namespace that this account may read: kres quota -n NAMESPACE")
        }
        _ => error,
    })?;
    let mut notes = source.missing_pod_notes(namespace);
    if let Some(namespace) = namespace.filter(|_| quotas.is_empty()) {
        notes.push(format!(
            "namespace {namespace} has no quota. -A looks in every namespace."
        ));
    }

    let owners = (!quotas.is_empty()).then(|| read_owners(&source, namespace));
    let blank = Ledger::new(quotas);
    let (ledger, has_pods) = match source.fold(everything, blank.clone(), Ledger::add).wait() {
        Ok(ledger) => (ledger, true),
        Err(error) if error.is_withheld() => {
            notes.push(format!("only the recorded use is shown: {error}"));
            (blank, false)
        }
        Err(error) => return Err(error),
    };
    let unread: BTreeSet<String> = (ledger.empty_namespaces())
        .filter(|namespace| !has_pods || !source.missing_pod_notes(Some(namespace)).is_empty())
        .map(str::to_owned)
        .collect();
    let version = (!ledger.leaving.is_empty()).then(|| source.server_version());
    let nodes = read_nodes_of(&source, &ledger.leaving, &mut notes)?;
    let setting = Setting {
        origin: source.origin(),
        namespace,
        clock: Clock {
            server: version.and_then(|version| version.wait_briefly().ok()),
            now: source.now(),
        },
        nodes: &nodes,
        owners: &owners
            .and_then(|owners| owners.wait().ok())
            .unwrap_or_default(),
        unread: &unread,
    };
    context.answer(quota::report(ledger, &setting), notes)
}

/// Only the nodes that these pods are bound to.
pub(super) fn read_nodes_of<'a>(
    source: &Source,
    pods: impl IntoIterator<Item = &'a Pod>,
    notes: &mut Vec<String>,
) -> Result<KnownNodes> {
    let key = |name: &str| ObjectKey {
        namespace: String::new(),
        name: name.to_owned(),
    };
    let keys: BTreeSet<ObjectKey> = pods.into_iter().filter_map(Pod::node).map(key).collect();
    if keys.is_empty() {
        return Ok(Some(HashMap::new()));
    }
    let nodes = source.fold(Query::only(keys), HashMap::new(), |nodes, node: Node| {
        nodes.insert(node.name().to_owned(), node);
    });
    match nodes.wait() {
        Ok(nodes) => Ok(Some(nodes)),
        Err(error) if error.is_withheld() => {
            notes.push(
                "nodes cannot be read, so a lost one is inferred from pods that are overdue for deletion or marked as lost.".into(),
            );
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
