//! Asks each place that knows names in turn, nearest first, until nothing is missing.

use std::path::Path;

use super::history_file;
use super::opened::{Reader, Session};
use crate::error::{Error, ErrorKind, Result};
use crate::host::log_folders;
use crate::model::names::Names;
use crate::model::{Field, Ids, Kind, Origin, PastQuery, PastSubject, Pod};
use crate::source::Query;

pub struct Resolved<'a> {
    pub names: Names,
    /// The source, if it was asked and it answered. It is left open for further reads.
    pub source: Option<Reader<'a>>,
    /// The source was asked, and did not answer.
    pub source_failed: bool,
    /// The history file or the Prometheus, if one was read.
    pub history: Option<Origin>,
    /// Why names are missing, if a place could not be read or does not have them.
    pub notes: Vec<String>,
}

/// `root` is the node's file system, and `node` narrows the pods that are read.
/// A cluster that cannot be read is a note. Damaged files and bad options are errors.
pub fn resolve<'a>(
    wanted: impl IntoIterator<Item = Ids>,
    root: &Path,
    node: Option<&str>,
    session: &'a Session,
) -> Result<Resolved<'a>> {
    let mut resolved = Resolved {
        names: Names::wanting(wanted),
        source: None,
        source_failed: false,
        history: None,
        notes: Vec::new(),
    };
    let folder_notes = log_folders::learn(root, &mut resolved.names);
    resolved.ask_history(session, None)?;
    if session.settings.has_prometheus_url() {
        resolved.ask_prometheus(session, None)?;
    }
    let is_live = session.settings.is_live();
    // Files are read even when they are not needed, so that a wrong path is never passed over.
    if is_live && resolved.names.is_complete() {
        return Ok(resolved);
    }
    let answer = ask_source(&mut resolved.names, node, session);
    resolved.source_failed = answer.is_err();
    match answer {
        Ok((source, only)) => {
            if session.settings.db.is_none() && !resolved.names.is_complete() {
                resolved.ask_history(session, Some(source))?;
            }
            if !session.settings.has_prometheus_url() {
                resolved.ask_prometheus(session, Some(source))?;
            }
            resolved.notes.extend(match only {
                Some(namespace) => unnamed(&resolved.names).map(|which| {
                    format!("{which} matched no pod in namespace {namespace}, and the others could not be read.")
                }),
                None => not_there(&resolved.names, &source.origin()),
            });
            resolved.source = Some(source);
        }
        Err(error) if error.kind == ErrorKind::Usage => return Err(error),
        Err(error) if !is_live && error.kind != ErrorKind::NotFound => return Err(error),
        Err(_) if resolved.names.is_complete() => {}
        Err(error) => match &resolved.history {
            Some(origin) => resolved.notes.extend(not_there(&resolved.names, origin)),
            None => resolved.notes.extend(not_read(&error, is_live)),
        },
    }
    if !resolved.names.is_complete() {
        resolved.notes.extend(folder_notes);
    }
    Ok(resolved)
}

impl Resolved<'_> {
    fn ask_prometheus(&mut self, session: &Session, source: Option<Reader>) -> Result<()> {
        if !self.names.is_complete()
            && let Some(prometheus) = session.prometheus(source)?
            && let PastSubject::Ids { pods, containers } = self.names.subject()
        {
            for identity in prometheus.identities(&pods, &containers)? {
                self.names.learn(identity);
            }
            self.history.get_or_insert(prometheus.origin());
            self.notes.extend(prometheus.take_notes());
        }
        Ok(())
    }

    /// With no source, only a file that was named. A cluster's default file needs the cluster.
    fn ask_history(&mut self, session: &Session, source: Option<Reader>) -> Result<()> {
        if let Some(history) = history_file::find(session, source)? {
            let past = history.read(&PastQuery::about(self.names.subject()))?;
            (past.stays.iter()).for_each(|stay| self.names.learn_stay(stay));
            self.history = Some(Origin::Saved(history.path().display().to_string()));
        }
        Ok(())
    }
}

/// The namespace goes first, because it is quick and may be all that the account can read. An id
/// that is not there is still looked for elsewhere, or it would pass for one of that namespace.
/// Also returns the one namespace that was read, if the rest were not.
fn ask_source<'a>(
    names: &mut Names,
    node: Option<&str>,
    session: &'a Session,
) -> Result<(Reader<'a>, Option<&'a str>)> {
    let source = session.reader_if_configured()?;
    let learn = |names: &Names, namespace| {
        let mut query = Query::all().in_namespace(namespace);
        if let Some(node) = node {
            query = query.with(Field::NodeName, node);
        }
        let add = |names: &mut Names, pod: Pod| names.learn_pod(&pod);
        source.fold(query, names.clone(), add).wait_briefly()
    };
    let only = session.namespace();
    let own = learn(names, only);
    *names = own.inspect_err(|it| session.account.missed(Kind::Pod, it, None::<String>))?;
    if only.is_some()
        && names.unnamed() > 0
        && let Some(everywhere) = source.unnoted(Kind::Pod, learn(names, None))
    {
        *names = everywhere;
        return Ok((source, None));
    }
    Ok((source, only))
}

fn unnamed(names: &Names) -> Option<String> {
    match names.unnamed() {
        0 => None,
        1 => Some("one id".to_owned()),
        several => Some(format!("{several} ids")),
    }
}

fn not_there(names: &Names, origin: &Origin) -> Option<String> {
    let which = unnamed(names)?;
    Some(format!(
        "{which} matched no pod ({origin}): deleted since, in another cluster, or not a pod's."
    ))
}

fn not_read(error: &Error, is_live: bool) -> [String; 2] {
    let next_step = match error.kind {
        _ if !is_live => "add the output of kubectl get pods -A -o json with --from.",
        ErrorKind::Forbidden => "with rights to one namespace, add -n NAMESPACE.",
        ErrorKind::NotFound | ErrorKind::KubectlMissing => {
            "pass --kubeconfig FILE, or saved pods with --from FILE."
        }
        _ => {
            "pass saved pods with --from FILE, or wait for a slow cluster with --request-timeout 1m."
        }
    };
    [
        format!("some names are missing, because pods could not be read: {error}"),
        next_step.to_owned(),
    ]
}
