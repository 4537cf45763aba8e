//! From a name as it was typed to one object.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::model::owners::{PodOwner, Workload};
use crate::model::{Node, Object, Pod, PodSet, Target, with_workload_type};
use crate::session::lookup::{no_such_workload, refuse_ambiguity};
use crate::session::{Reader, Session, past};
use crate::source::Query;

pub fn named<T: Object>(reader: Reader, target: &Target) -> Result<Option<T>> {
    let list = |namespace: Option<&str>| {
        reader
            .list::<T>(Query::named(&target.name).in_namespace(namespace))
            .wait()
    };
    let (mut found, _) = reader.within_reach(target.namespace.as_deref(), list)?;
    let namespaces: Vec<&str> = found
        .iter()
        .map(|it| it.meta().namespace.as_str())
        .collect();
    refuse_ambiguity(target, &namespaces)?;
    Ok(found.pop())
}

pub fn is_node(session: &Session, name: &str) -> bool {
    let list = |reader: Reader| reader.list::<Node>(Query::named(name)).wait().ok();
    let nodes = past::reader_if_it_answers(session)
        .ok()
        .flatten()
        .and_then(list);
    nodes.is_some_and(|nodes| !nodes.is_empty())
}

/// The workload, and its object unless that kind cannot be read. Its pods still name it then.
pub fn workload(reader: Reader, target: &Target) -> Result<(Workload, Option<PodSet>)> {
    let id = |namespace: &str| Workload::new(namespace, target.kind.name(), &target.name);
    let found = with_workload_type!(target.kind, T => {
        named::<T>(reader, target).map(|found| found.map(PodSet::from))
    });
    match found.transpose().map(Option::flatten) {
        Ok(Some(set)) => Ok((id(&set.metadata.namespace), Some(set))),
        Ok(None) => Err(no_such_workload(reader, target)),
        Err(error) if error.is_withheld() => {
            let homes = namespaces_of_pods(reader, target).unwrap_or_default();
            let homes: Vec<&str> = homes.iter().map(String::as_str).collect();
            refuse_ambiguity(target, &homes)?;
            let home = homes.first().ok_or_else(|| error.clone())?;
            let note = format!("only its pods are looked at: {error}");
            reader.account().missed(target.kind, &error, [note]);
            Ok((id(home), None))
        }
        Err(error) => Err(error),
    }
}

fn namespaces_of_pods(reader: Reader, target: &Target) -> Result<BTreeSet<String>> {
    let read = |namespace: Option<&str>| {
        let (kind, name) = (target.kind.name(), target.name.clone());
        let add = move |homes: &mut BTreeSet<String>, pod: Pod| {
            let pod_owner = PodOwner::of(&pod);
            let is_named = |it: &Workload| it.kind == kind && it.name == name;
            if is_named(pod_owner.controller()) || is_named(&Workload::inferred_from(&pod)) {
                homes.insert(pod.metadata.namespace);
            }
        };
        reader
            .fold(Query::all().in_namespace(namespace), BTreeSet::new(), add)
            .wait()
    };
    Ok(reader.within_reach(target.namespace.as_deref(), read)?.0)
}
