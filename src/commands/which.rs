//! `kres which`.

use std::path::{Path, PathBuf};

use super::{Context, Outcome, names};
use crate::analysis::report::Report;
use crate::analysis::which::{Match, Matches, Question, Subject};
use crate::error::{Error, Result};
use crate::host::proc::{self, Proc};
use crate::model::{Pid, Process};

pub struct Options {
    pub questions: Vec<Question>,
    pub root: PathBuf,
    pub node: Option<String>,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let (mut matches, mut failures) = (Vec::new(), Vec::new());
    let mut notes = Vec::new();
    for question in &options.questions {
        let process = match question.subject {
            Subject::Pid(pid) => read_process(pid, &options.root).map(Some),
            _ => Ok(None),
        };
        let found = process.as_ref().ok().and_then(Option::as_ref);
        matches.push(Match::new(question, found));
        notes.extend(found.and_then(why_unplaced));
        failures.extend(process.err());
    }
    // One pid that has ended should not cost the answers for the rest.
    if failures.len() == matches.len() {
        return Err(failures.swap_remove(0));
    }

    let wanted = matches.iter().filter_map(Match::wanted);
    let resolved = names::resolve(wanted, &options.root, options.node.as_deref(), context)?;
    matches
        .iter_mut()
        .for_each(|it| it.name_from(&resolved.names));
    let is_unknown_id = |(question, found): (&Question, &Match)| {
        matches!(question.subject, Subject::Id(_)) && found.identity.pod.is_none()
    };
    let has_asked = resolved.source.is_some() || resolved.history.is_some();
    if has_asked && options.questions.iter().zip(&matches).all(is_unknown_id) {
        return Err(Error::not_found(resolved.notes.join(" ")));
    }

    let origin = match &resolved.source {
        Some(source) => source.origin(),
        None => (resolved.history).unwrap_or_else(|| crate::host::origin(&options.root)),
    };
    notes.extend(failures.into_iter().map(|error| error.message));
    notes.dedup();
    notes.extend(resolved.notes);
    context.answer(Report::new(origin, Matches { matches }), notes)
}

fn why_unplaced(process: &Process) -> Option<String> {
    let pid = process.pid;
    match (&process.cgroup_path, process.is_exiting) {
        (Some(_), _) => None,
        (None, true) => Some(format!(
            "process {pid} is exiting, so the kernel no longer says whose it was."
        )),
        (None, false) => Some(format!("the cgroup of process {pid} could not be read.")),
    }
}

fn read_process(pid: Pid, root: &Path) -> Result<Process> {
    Proc::open(root)?.process(pid).map_err(|error| {
        if proc::is_gone(&error) {
            Error::not_found(format!("no process {pid} on {}", crate::host::origin(root)))
                .hint("a pid means something only on its own node, while the process runs")
        } else {
            Error::unreadable(format!("cannot read process {pid}: {error}"))
        }
    })
}
