//! The names that a shell offers on Tab.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::model::Node;
use crate::model::text::shell_word;
use crate::session::Session;
use crate::source::{self, Query, stop_children};

/// The shell is frozen meanwhile, so this covers a login and kubectl too.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum NameKind {
    Nodes,
    Contexts,
}

/// One on each line.
pub fn list(names: NameKind, session: &Session) -> Result<String> {
    let names = match names {
        NameKind::Nodes => nodes_in_time(session.clone())?,
        NameKind::Contexts => source::context_names(&session.settings.source),
    };
    // bash expands the words that it is offered, so a name that needs quoting is not offered.
    let plain = names.iter().filter(|name| shell_word(name) == **name);
    Ok(plain.map(|name| format!("{name}\n")).collect())
}

fn nodes_in_time(session: Session) -> Result<Vec<String>> {
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || sender.send(nodes(&session)));
    answer.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        stop_children();
        Err(Error::unreadable("the cluster did not answer in time"))
    })
}

fn nodes(session: &Session) -> Result<Vec<String>> {
    let source = session.reader_if_configured()?;
    let add = |names: &mut Vec<String>, node: Node| names.push(node.metadata.name);
    let mut names = source.fold(Query::all(), Vec::new(), add).wait()?;
    names.sort();
    Ok(names)
}
