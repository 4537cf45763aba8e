//! Whether a question about the past reads the cluster too.

use crate::error::{ErrorKind, Result};
use crate::model::Namespace;
use crate::session::history_file::{self, SYSTEM_NAMESPACE};
use crate::session::{Reader, Session, is_forbidden};
use crate::source::{LiveSettings, Query, SourceSettings};

/// `None` when a history file or a Prometheus URL is named and no cluster is, so that none is needed.
pub fn reader_unless_recorded(session: &Session) -> Result<Option<Reader<'_>>> {
    let settings = &session.settings;
    let is_enough =
        settings.has_prometheus_url() || (settings.db.is_some() && settings.prometheus.is_none());
    let is_unnamed = |live: &LiveSettings| live.via.is_none() && live.kubectl_options.is_empty();
    match &settings.source {
        SourceSettings::Live(live) if is_enough && is_unnamed(live) => Ok(None),
        _ => reader_if_it_answers(session),
    }
}

/// With a history file or a Prometheus URL named, a cluster that is absent, silent or another one is done without.
pub fn reader_if_it_answers(session: &Session) -> Result<Option<Reader<'_>>> {
    let settings = &session.settings;
    let history = history_file::find(session, None)?;
    let is_optional = history.is_some() || settings.has_prometheus_url();
    if !is_optional || !settings.is_live() {
        return session.reader().map(Some);
    }
    let source = match session.reader_if_configured() {
        Err(error) if error.kind != ErrorKind::Usage => return Ok(None),
        source => source?,
    };
    let recorded = history.map(|it| it.cluster()).transpose()?.flatten();
    let (uid, namespace) = recorded.map_or((None, None), |it| (it.uid, it.namespace));
    let name = namespace.as_deref().unwrap_or(SYSTEM_NAMESPACE);
    let why_not = match source.list::<Namespace>(Query::named(name)).wait_briefly() {
        Ok(found) if uid.is_some_and(|uid| found.iter().all(|it| it.metadata.uid != uid)) => {
            format!("{} is another cluster", source.origin())
        }
        Err(error) if error.kind == ErrorKind::KubectlMissing => return Ok(None),
        Err(error) if !is_forbidden(&error) => format!("the cluster could not be read: {error}"),
        _ => return Ok(Some(source)),
    };
    let note = format!("this is from the history alone, because {why_not}");
    session.account.note(note);
    Ok(None)
}
