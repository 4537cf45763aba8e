//! Asks the cluster about a pod or a workload, then the past about those that came before.

use std::collections::BTreeSet;

use super::{facts, find, workloads};
use crate::analysis::history::subject;
use crate::analysis::report::Report;
use crate::analysis::why::{self, Why, moved};
use crate::questions::question::Question;
use crate::session::past::{self, PastSources};
use crate::session::{OwnedReader, Reader, Session, is_forbidden, lookup};

use crate::error::{Error, ErrorKind, Result};
use crate::model::{Kind, Past, PastQuery, PastSubject, Pod, Target};

/// About a pod or a workload.
pub struct WhyObject(pub Target);

impl Question for WhyObject {
    type Body = moved::Moved;

    fn read(&self, session: &Session) -> Result<Report<Self::Body>> {
        let (target, reader) = (&self.0, past::reader_if_it_answers(session)?);
        let found = reader
            .filter(|_| target.is_workload())
            .map(|it| find::workload(it, target));
        // The present and the past both go through the namespace's pods and events.
        let home = found
            .iter()
            .flatten()
            .map(|(id, _)| id.namespace.as_str())
            .next();
        let held = (reader.zip(home))
            .map(|(it, home)| it.read_once(Some(home), &[Kind::Pod, Kind::Event]));
        let reader = held.as_ref().map(OwnedReader::reader).or(reader);
        let present = reader.map(|reader| match found {
            Some(found) => workloads::one(reader, target, found?),
            None => pod(reader, target),
        });
        let (why, absence) = match present {
            Some(Err(error)) if error.kind == ErrorKind::NotFound => (None, Some(error)),
            why => (why.transpose()?, None),
        };
        let mut sources = PastSources::open(session, reader)?;
        let mut target = (why.as_ref().and_then(|why| why.subject.parse().ok()))
            .unwrap_or_else(|| target.clone());
        let mut past = gather(&mut target, &mut sources);
        if target.namespace.is_none() && past.as_ref().is_err_and(is_forbidden) {
            target.namespace = reader.and_then(|it| it.default_namespace());
            past = gather(&mut target, &mut sources);
        }
        let past = match past {
            Ok(past) => past,
            Err(error) if why.is_some() && !sources.has_history() => {
                let note = format!("earlier pods are left out: {error}");
                session.account.missed(Kind::Pod, &error, [note]);
                Past::default()
            }
            Err(error) => {
                return Err(absence.filter(|_| is_forbidden(&error)).unwrap_or(error));
            }
        };
        let Some(moved) = moved::tell(&target, why, &past, &sources.clock) else {
            let error =
                absence.unwrap_or_else(|| Error::not_found(format!("no trace of {target}")));
            return Err(sources.reach().into_iter().fold(error, Error::hint));
        };
        let explanation = &moved.why.diagnosis.explanation;
        if moved.predecessor.is_some() || explanation.cause.is_none() {
            session.account.notes(sources.take_notes());
            if !sources.has_history() || moved.predecessor.is_none() {
                session.account.notes(sources.reach());
            }
        }
        let (findings, notes) = (moved.why.findings(), moved.why.diagnosis.notes.clone());
        Ok(Report::new(sources.origin(), moved).with(findings, notes))
    }
}

fn pod(reader: Reader, target: &Target) -> Result<Why> {
    let Some(pod) = find::named::<Pod>(reader, target)? else {
        return Err(lookup::no_such_pod(reader, target));
    };
    let namespace = pod.metadata.namespace.as_str();
    let needs = facts::Needs {
        pods: vec![&pod],
        namespace: Some(namespace),
        controllers: false,
        cluster: None,
    };
    let facts = facts::read(reader, needs)?;
    let mut diagnosis = why::explain(&pod, &facts);
    facts::add_neighbours(reader, &mut diagnosis);
    Ok(Why {
        subject: format!("{namespace}/pod/{}", pod.metadata.name),
        time: facts.clock.now,
        diagnosis,
        troubles: Vec::new(),
    })
}

/// The target's pods and their kin. Fills in the target's namespace.
fn gather(target: &mut Target, sources: &mut PastSources) -> Result<Past> {
    let mut read = |subject: PastSubject| sources.gather(&PastQuery::about(subject));
    let own = subject::of_target(target);
    let past = read(own.clone())?;
    let namespaces: BTreeSet<&str> = past
        .stays
        .iter()
        .map(|it| it.pod.metadata.namespace.as_str())
        .collect();
    let namespaces: Vec<&str> = namespaces.into_iter().collect();
    lookup::refuse_ambiguity(target, &namespaces)?;
    let Some(latest) = past.stays.iter().max_by_key(|it| (!it.gone, it.from)) else {
        return Ok(past);
    };
    target.namespace = Some(latest.pod.metadata.namespace.clone());
    let family = subject::family_of(&latest.pod);
    let has_kin = matches!(target.kind, Kind::Pod | Kind::ReplicaSet)
        && !matches!(family, PastSubject::Pod { .. });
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
