//! The names that a shell offers on Tab.

use super::{Context, Outcome};
use crate::error::Result;
use crate::model::Node;
use crate::model::text::shell_word;
use crate::source::{self, Query};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Names {
    Nodes,
    Contexts,
}

pub fn run(names: Names, context: &Context) -> Result<Outcome> {
    let names = match names {
        Names::Nodes => {
            let source = context.open()?;
            source
                .list::<Node>(Query::all())
                .wait()?
                .into_iter()
                .map(|node| node.metadata.name)
                .collect()
        }
        Names::Contexts => source::context_names(&context.source),
    };
    // bash expands the words that it is offered, so a name that needs quoting is not offered.
    let plain = names.iter().filter(|name| shell_word(name) == **name);
    context
        .printer
        .write(&plain.map(|name| format!("{name}\n")).collect::<String>())?;
    Ok(Outcome::Answered)
}
