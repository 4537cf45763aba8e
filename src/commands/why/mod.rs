//! `kres why`.

mod facts;
mod find;
mod moved;
mod node;
mod workloads;

use super::{Context, Outcome, past};
use crate::analysis::report::Report;
use crate::analysis::why::{self, Why};
use crate::error::{ErrorKind, Result};
use crate::model::{Kind, ObjectKey, Pod, Target};
use crate::source::Source;

pub struct Options {
    /// `None` is everything that is in trouble. A namespace from `-n` is part of the target.
    pub target: Option<Target>,
    /// A bare name is a pod's, or failing that a node's.
    pub may_be_node: bool,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let (target, present): (_, moved::Present) = match &options.target {
        None => return workloads::all(context),
        Some(target) if target.kind == Kind::Node => {
            return node::open_and_run(&target.name, context);
        }
        Some(target) if target.is_workload() => (target, workloads::one),
        Some(target) => (target, pod),
    };
    let mut notes = Vec::new();
    let source = past::source_if_it_answers(context, &mut notes)?;
    let report = moved::report(source.as_ref(), target, context, present);
    if let (Err(error), Some(source)) = (&report, &source)
        && error.kind == ErrorKind::NotFound
        && options.may_be_node
        && find::is_node(source, &target.name)
    {
        return node::run(source, &target.name, context);
    }
    context.answer(report?, notes)
}

/// The answer itself, from a source that is already open.
pub fn of_pod(
    source: &Source,
    key: &ObjectKey,
    context: &Context,
) -> Result<Report<why::moved::Moved>> {
    let target = Target {
        kind: Kind::Pod,
        namespace: Some(key.namespace.clone()),
        name: key.name.clone(),
    };
    moved::report(Some(source), &target, context, pod)
}

fn pod(
    source: &Source,
    target: &Target,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Why> {
    let Some(pod) = find::named::<Pod>(source, target)? else {
        return Err(find::no_such_pod(source, target));
    };
    let namespace = pod.metadata.namespace.as_str();
    let needs = facts::Needs {
        pods: vec![&pod],
        namespace: Some(namespace),
        controllers: false,
        cluster: None,
    };
    let facts = facts::read(source, context, needs, notes)?;
    let mut diagnosis = why::explain(&pod, &facts);
    facts::add_neighbours(source, &mut diagnosis, notes);
    Ok(Why {
        subject: format!("{namespace}/pod/{}", pod.metadata.name),
        time: facts.clock.now,
        diagnosis,
        troubles: Vec::new(),
    })
}
