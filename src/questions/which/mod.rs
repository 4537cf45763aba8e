//! `kres which`.

mod layout;

use std::path::Path;

use super::question::{Command, Question, examples};
use super::values::{HostArgs, root_folder};
use crate::analysis::report::Report;
use crate::analysis::which::{Argument, Match, Matches, ParsedArgument};
use crate::error::{Error, Result};
use crate::host::proc::{self, Proc};
use crate::model::{Pid, Process};
use crate::render::{Answer, Format};
use crate::session::{Session, names};

/// Name the pod behind a pid, a cgroup path, a container id or a UID
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "{kres} which 31337",
    "{kres} which containerd://3f4e5d6c7b8a",
]))]
pub struct WhichArgs {
    /// A pid, cgroup path, container id, pod UID or Docker container name
    #[arg(value_name = "ARG", required = true)]
    inputs: Vec<Argument>,
    #[command(flatten)]
    host: HostArgs,
}

impl Command for WhichArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        self.answer(session)
    }

    #[cfg(test)]
    fn publish() {
        let example = "which /kubepods/pod0a1b2c3d-0000-4000-8000-000000000001";
        super::schema::publish::<Matches>("which", &[example]);
    }
}

impl Question for WhichArgs {
    type Body = Matches;

    fn read(&self, session: &Session) -> Result<Report<Matches>> {
        let root = root_folder(&self.host.root)?;
        let (mut matches, mut failures) = (Vec::new(), Vec::new());

        for input in &self.inputs {
            let process = match input.parsed {
                ParsedArgument::Pid(pid) => read_process(pid, root).map(Some),
                _ => Ok(None),
            };
            let found = process.as_ref().ok().and_then(Option::as_ref);
            matches.push(Match::new(input, found));
            session.account.notes(found.and_then(why_unplaced));
            failures.extend(process.err());
        }
        // One pid that has ended should not cost the answers for the rest.
        if failures.len() == matches.len() {
            return Err(failures.swap_remove(0));
        }

        let wanted = matches.iter().filter_map(Match::wanted);
        let resolved = names::resolve(wanted, root, self.host.node.as_deref(), session)?;
        (matches.iter_mut()).for_each(|it| it.name_from(&resolved.names));
        let is_unknown_id = |(input, found): (&Argument, &Match)| {
            matches!(input.parsed, ParsedArgument::Id(_)) && found.identity.pod.is_none()
        };
        let has_asked = resolved.source.is_some() || resolved.history.is_some();
        if has_asked && self.inputs.iter().zip(&matches).all(is_unknown_id) {
            return Err(Error::not_found(resolved.notes.join(" ")));
        }

        let origin = match &resolved.source {
            Some(source) => source.origin(),
            None => (resolved.history).unwrap_or_else(|| crate::host::origin(root)),
        };
        let failures = failures.into_iter().map(|error| error.message);
        session.account.notes(failures.chain(resolved.notes));
        Ok(Report::new(origin, Matches { matches }))
    }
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
