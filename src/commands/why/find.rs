//! From a name as it was typed to one object.

use std::collections::BTreeSet;

pub use crate::commands::lookup::{no_such_pod, refuse_ambiguity};
use crate::commands::lookup::{no_such_workload, within_reach};
use crate::error::Result;
use crate::model::owners::{Parentage, Workload};
use crate::model::{Node, Object, Pod, PodSet, Target, with_workload_type};
use crate::source::{Query, Source};

pub fn named<T: Object>(source: &Source, target: &Target) -> Result<Option<T>> {
    let list = |namespace: Option<&str>| {
        source
            .list::<T>(Query::named(&target.name).in_namespace(namespace))
            .wait()
    };
    let mut found = within_reach(source, target, list)?;
    let namespaces: Vec<&str> = found
        .iter()
        .map(|it| it.meta().namespace.as_str())
        .collect();
    refuse_ambiguity(target, &namespaces)?;
    Ok(found.pop())
}

pub fn is_node(source: &Source, name: &str) -> bool {
    let nodes = source.list::<Node>(Query::named(name)).wait();
    nodes.is_ok_and(|nodes| !nodes.is_empty())
}

/// The workload, and its object unless that kind cannot be read. Its pods still name it then.
pub fn workload(
    source: &Source,
    target: &Target,
    notes: &mut Vec<String>,
) -> Result<(Workload, Option<PodSet>)> {
    let id = |namespace: &str| Workload::new(namespace, target.kind.name(), &target.name);
    let found = with_workload_type!(target.kind, T => {
        named::<T>(source, target).map(|found| found.map(PodSet::from))
    });
    match found.transpose().map(Option::flatten) {
        Ok(Some(set)) => Ok((id(&set.metadata.namespace), Some(set))),
        Ok(None) => Err(no_such_workload(source, target)),
        Err(error) if error.is_withheld() => {
            let homes = namespaces_of_pods(source, target).unwrap_or_default();
            let homes: Vec<&str> = homes.iter().map(String::as_str).collect();
            refuse_ambiguity(target, &homes)?;
            let home = homes.first().ok_or_else(|| error.clone())?;
            notes.push(format!("only its pods are looked at: {error}"));
            Ok((id(home), None))
        }
        Err(error) => Err(error),
    }
}

fn namespaces_of_pods(source: &Source, target: &Target) -> Result<BTreeSet<String>> {
    within_reach(source, target, |namespace| {
        let (kind, name) = (target.kind.name(), target.name.clone());
        let add = move |homes: &mut BTreeSet<String>, pod: Pod| {
            let parentage = Parentage::of(&pod);
            let is_named = |it: &Workload| it.kind == kind && it.name == name;
            if is_named(parentage.controller()) || is_named(&Workload::guessed_from(&pod)) {
                homes.insert(pod.metadata.namespace);
            }
        };
        source
            .fold(Query::all().in_namespace(namespace), BTreeSet::new(), add)
            .wait()
    })
}
