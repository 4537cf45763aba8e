//! Asks the cluster about a pod or a workload, then the past about those that came before.

use std::collections::BTreeSet;

use super::find;
use crate::analysis::history::subject;
use crate::analysis::report::Report;
use crate::analysis::why::{Why, moved};
use crate::commands::Context;
use crate::commands::past::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Kind, Past, PastQuery, Subject, Target};
use crate::source::Source;

/// What the cluster says of a target now. It adds notes on what it could not read.
pub type Present = fn(&Source, &Target, &Context, &mut Vec<String>) -> Result<Why>;

pub fn report(
    source: Option<&Source>,
    target: &Target,
    context: &Context,
    present: Present,
) -> Result<Report<moved::Moved>> {
    let mut notes = Vec::new();
    let (why, absence) = match source.map(|it| present(it, target, context, &mut notes)) {
        Some(Err(error)) if error.kind == ErrorKind::NotFound => (None, Some(error)),
        why => (why.transpose()?, None),
    };
    let mut places = Places::open(context, source)?;
    let mut target =
        (why.as_ref().and_then(|why| why.subject.parse().ok())).unwrap_or_else(|| target.clone());
    let mut past = gather(&mut target, &mut places);
    if target.namespace.is_none()
        && past
            .as_ref()
            .is_err_and(|it| it.kind == ErrorKind::Forbidden)
    {
        target.namespace = source.and_then(Source::default_namespace);
        past = gather(&mut target, &mut places);
    }
    let past = match past {
        Ok(past) => past,
        Err(error) if why.is_some() && !places.has_history() => {
            notes.push(format!("earlier pods are left out: {error}"));
            Past::default()
        }
        Err(error) => {
            return Err(absence
                .filter(|_| error.kind == ErrorKind::Forbidden)
                .unwrap_or(error));
        }
    };
    let Some(moved) = moved::tell(&target, why, &past, &places.clock) else {
        let error = absence.unwrap_or_else(|| Error::not_found(format!("no trace of {target}")));
        return Err(places.reach().into_iter().fold(error, Error::hint));
    };
    let explanation = &moved.why.diagnosis.explanation;
    if moved.predecessor.is_some() || explanation.cause.is_none() {
        notes.extend(places.take_notes());
        if !places.has_history() || moved.predecessor.is_none() {
            notes.extend(places.reach());
        }
    }
    let findings = explanation.findings(&moved.why.subject);
    notes.extend(moved.why.diagnosis.notes.clone());
    Ok(Report::new(places.origin(), moved).with(findings, notes))
}

/// The target's pods and their kin. Fills in the target's namespace.
fn gather(target: &mut Target, places: &mut Places) -> Result<Past> {
    let mut read = |subject: Subject| places.gather(&PastQuery::about(subject));
    let own = subject::of_target(target);
    let past = read(own.clone())?;
    let namespaces: BTreeSet<&str> = past
        .stays
        .iter()
        .map(|it| it.pod.metadata.namespace.as_str())
        .collect();
    let namespaces: Vec<&str> = namespaces.into_iter().collect();
    find::refuse_ambiguity(target, &namespaces)?;
    let Some(latest) = past.stays.iter().max_by_key(|it| (!it.gone, it.from)) else {
        return Ok(past);
    };
    target.namespace = Some(latest.pod.metadata.namespace.clone());
    let family = subject::family_of(&latest.pod);
    let has_kin = matches!(target.kind, Kind::Pod | Kind::ReplicaSet)
        && !matches!(family, Subject::Pod { .. });
    if !has_kin {
        return Ok(past);
    }
    let mut kin = read(family)?;
    // A pod with no UID could not be told from its copy.
    if !kin.stays.iter().any(|it| subject::includes(&own, &it.pod)) {
        kin.merge(past);
    }
    Ok(kin)
}
