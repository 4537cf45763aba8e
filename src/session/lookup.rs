//! What to say of a name that matches no object, or several.

use std::collections::BTreeSet;

use super::opened::Reader;
use crate::analysis::suggest::{self, MAX_SUGGESTED, closest, is_like};
use crate::error::{Error, Result};
use crate::model::owners::Workload;
use crate::model::text::{join_and, join_some};
use crate::model::{Node, Object, Pod, Target, with_workload_type};
use crate::source::Query;

const MAX_CANDIDATES: usize = 10;

pub fn refuse_ambiguity(target: &Target, namespaces: &[&str]) -> Result<()> {
    if namespaces.len() < 2 {
        return Ok(());
    }
    let spell = |namespace: &&str| match target.is_workload() {
        true => format!("{namespace}/{target}"),
        false => format!("{namespace}/{}", target.name),
    };
    let candidates: Vec<String> = namespaces.iter().map(spell).collect();
    let message = format!("{} is in {} namespaces", target.name, namespaces.len());
    Err(Error::not_found(message).hint(format!(
        "name one of {}",
        join_some(&candidates, MAX_CANDIDATES)
    )))
}

pub fn no_such_node(reader: Reader, name: &str) -> Error {
    match reader.list::<Node>(Query::all()).wait() {
        Ok(nodes) => Error::not_found(not_among(name, &nodes)),
        Err(_) => Error::not_found(format!("no node {name}")),
    }
}

pub fn not_among(name: &str, nodes: &[Node]) -> String {
    suggest::no_such_node(name, &Vec::from_iter(nodes.iter().map(Node::name)))
}

/// People type a workload's or a node's name where a pod's is meant, so those are offered too.
pub fn no_such_pod(reader: Reader, target: &Target) -> Error {
    let read = |namespace: Option<&str>| {
        let wanted = target.name.clone();
        let add = move |names: &mut BTreeSet<String>, pod: Pod| {
            let workload = Workload::inferred_from(&pod);
            if pod.spec.node_name == wanted {
                names.insert(format!("node/{wanted}"));
            } else if workload.name == wanted {
                names.insert(workload.to_string());
            } else {
                names.insert(pod.metadata.key().to_string());
            }
        };
        reader
            .fold(Query::all().in_namespace(namespace), BTreeSet::new(), add)
            .wait()
    };
    let names = reader.within_reach(target.namespace.as_deref(), read);
    let (names, _) = names.unwrap_or_default();
    missing(target, &names)
}

pub fn no_such_workload(reader: Reader, target: &Target) -> Error {
    let query = Query::all().in_namespace(target.namespace.as_deref());
    let names = with_workload_type!(target.kind, T => {
        let add = |names: &mut BTreeSet<String>, object: T| {
            let meta = object.meta();
            names.insert(Workload::of(T::KIND, meta).to_string());
        };
        reader.fold(query, BTreeSet::new(), add).wait().unwrap_or_default()
    });
    missing(target, &names.unwrap_or_default())
}

/// `names` are targets that do exist.
fn missing(target: &Target, names: &BTreeSet<String>) -> Error {
    let place = target
        .namespace
        .as_ref()
        .map(|it| format!(" in namespace {it}"));
    let kind = target.kind.name().to_lowercase();
    let error = Error::not_found(format!(
        "no {kind} {}{}",
        target.name,
        place.unwrap_or_default()
    ));
    fn short(name: &str) -> &str {
        name.rsplit('/').next().unwrap_or(name)
    }
    let shorts: BTreeSet<&str> = names.iter().map(|name| short(name)).collect();
    let shorts = match shorts.get(target.name.as_str()) {
        Some(same) => vec![*same],
        None => closest(
            &target.name,
            &Vec::from_iter(shorts.into_iter().filter(|it| is_like(&target.name, it))),
        ),
    };
    let spelled = shorts
        .iter()
        .flat_map(|wanted| names.iter().filter(move |it| short(it) == *wanted));
    match spelled.take(MAX_SUGGESTED).collect::<Vec<_>>()[..] {
        [] => error,
        [only] => error.hint(format!("the closest name is {only}")),
        ref several => error.hint(format!("the closest names are {}", join_and(several))),
    }
}
