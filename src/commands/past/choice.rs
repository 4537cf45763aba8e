//! Whether a question about the past reads the cluster too.

use crate::commands::{Context, history_file};
use crate::error::{ErrorKind, Result};
use crate::model::Namespace;
use crate::source::{LiveSettings, Query, Source, SourceSettings};

/// `None` when a history file or a Prometheus URL is named and no cluster is, so that none is needed.
pub fn source_unless_recorded(
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Option<Source>> {
    let is_enough =
        context.has_prometheus_url() || (context.db.is_some() && context.prometheus.is_none());
    let is_unnamed = |live: &LiveSettings| live.via.is_none() && live.kubectl_options.is_empty();
    match &context.source {
        SourceSettings::Live(live) if is_enough && is_unnamed(live) => Ok(None),
        _ => source_if_it_answers(context, notes),
    }
}

/// With a history file or a Prometheus URL named, a cluster that is absent, silent or another one is done without.
pub fn source_if_it_answers(context: &Context, notes: &mut Vec<String>) -> Result<Option<Source>> {
    let history = history_file::find(context, None)?;
    let is_optional = history.is_some() || context.has_prometheus_url();
    if !is_optional || !matches!(context.source, SourceSettings::Live(_)) {
        return context.open().map(Some);
    }
    let source = match context.open_if_configured() {
        Err(error) if error.kind != ErrorKind::Usage => return Ok(None),
        source => source?,
    };
    let (uid, namespace) = history
        .map(|it| it.cluster())
        .transpose()?
        .flatten()
        .map(|it| (it.uid, it.namespace))
        .unwrap_or_default();
    let name = namespace
        .as_deref()
        .unwrap_or(history_file::SYSTEM_NAMESPACE);
    let why_not = match source.list::<Namespace>(Query::named(name)).wait_briefly() {
        Ok(found) if uid.is_none_or(|uid| found.iter().any(|it| it.metadata.uid == uid)) => None,
        Ok(_) => Some(format!("{} is another cluster", source.origin())),
        Err(error) if error.kind == ErrorKind::Forbidden => None,
        Err(error) if error.kind == ErrorKind::KubectlMissing => return Ok(None),
        Err(error) => Some(format!("the cluster could not be read: {error}")),
    };
    notes.extend(
        why_not
            .iter()
            .map(|it| format!("this is from the history alone, because {it}")),
    );
    Ok(why_not.is_none().then_some(source))
}
