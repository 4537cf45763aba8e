//! `kres snapshot`.

use std::path::PathBuf;

use super::{Context, Outcome};
use crate::analysis::report::Report;
use crate::analysis::saved::{Saved, SavedKind};
use crate::error::{ErrorKind, Result};
use crate::model::text::join_and;
use crate::render::Destination;
use crate::source::Snapshot;

const NO_KUBELET_PAGES: &str =
    "a snapshot has no stats/summary or configz of kubelets, so why node/NAME shows less from it.";

pub struct Options {
    /// `None` is standard output.
    pub file: Option<PathBuf>,
    pub force: bool,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    // Checked first, so that nobody waits for a large cluster only to be refused.
    let destination = Destination::check(options.file.as_deref(), options.force)?;
    let source = context.open()?;
    let namespace = context.namespace.as_deref();
    let snapshot =
        Snapshot::take(&source, namespace).map_err(|error| match (error.kind, namespace) {
            (ErrorKind::Forbidden, None) => {
                error.hint("with rights to one namespace, add -n NAMESPACE")
            }
            _ => error,
        })?;
    destination.write(|out| snapshot.write(out))?;

    let mut notes = source.missing_pod_notes(namespace);
    notes.extend(left_out_notes(&snapshot));
    notes.push(NO_KUBELET_PAGES.to_owned());
    let Some(file) = &options.file else {
        notes.iter().for_each(|note| context.printer.note(note));
        return Ok(Outcome::Answered);
    };
    let saved = Saved {
        file: file.display().to_string(),
        namespace: context.namespace.clone(),
        kinds: snapshot
            .counts()
            .map(|(kind, objects)| SavedKind {
                kind: kind.name(),
                objects,
            })
            .collect(),
    };
    context.answer(Report::new(source.origin(), saved), notes)
}

/// One note for each reason, however many kinds it holds for.
fn left_out_notes(snapshot: &Snapshot) -> Vec<String> {
    let mut reasons: Vec<(&str, Vec<&str>)> = Vec::new();
    for (kind, error) in &snapshot.left_out {
        let reason = match error.kind {
            ErrorKind::Forbidden => "forbidden to this account",
            ErrorKind::NotFound => "the source has none",
            _ => &error.message,
        };
        match reasons.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, kinds)) => kinds.push(kind.name()),
            None => reasons.push((reason, vec![kind.name()])),
        }
    }
    reasons
        .iter()
        .map(|(reason, kinds)| format!("the snapshot leaves out {}: {reason}.", join_and(kinds)))
        .collect()
}
