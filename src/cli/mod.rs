//! From the arguments to one resolved command.

mod common;
mod completions;
mod fit;
mod help;
mod history;
mod host;
mod mistakes;
mod oom;
mod prometheus;
mod record;
mod snapshot;
mod source;
mod subcommands;
mod tables;
mod values;
mod why;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::common::CommonArgs;
use self::completions::CompletionsArgs;
use self::help::Length;
use self::subcommands::Subcommand;
use self::tables::TableArgs;
use crate::commands::{Command, Context};
use crate::error::{Error, Result};
use crate::model::{Action, Message};
use crate::render::InstalledAs;

/// Compare node requests with real usage.
#[derive(Parser)]
#[command(
    name = "kres",
    version,
    disable_help_subcommand = true,
    max_term_width = 100,
    args_override_self = true
)]
struct Args {
    #[command(subcommand)]
    command: Option<Choice>,
    #[command(flatten)]
    tables: TableArgs,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Subcommand)]
enum Choice {
    #[command(flatten)]
    Question(Subcommand),
    /// Print a completion script for bash, zsh, fish or powershell
    Completions(CompletionsArgs),
    /// Print the man page
    #[command(hide = true)]
    Man,
}

pub enum Request {
    Run(Box<(Command, Context)>),
    /// Text about kres itself, such as the help.
    Show(String),
}

fn definition(length: Length, installed_as: InstalledAs) -> clap::Command {
    help::complete(Args::command(), length, installed_as)
}

pub fn parse(
    arguments: impl IntoIterator<Item = OsString>,
    installed_as: InstalledAs,
) -> Result<Request> {
    // Split by hand, so that what follows `--` goes to kubectl under every command.
    let mut arguments = arguments.into_iter();
    let own: Vec<OsString> = arguments
        .by_ref()
        .take_while(|argument| argument != "--")
        .collect();
    let own = mistakes::with_help_as_option(own);
    let passed_through: Vec<OsString> = arguments.collect();
    let length = if own.iter().any(|argument| argument == "-h") {
        Length::Short
    } else {
        Length::Long
    };
    let args = match definition(length, installed_as)
        .try_get_matches_from(&own)
        .and_then(|matches| Args::from_arg_matches(&matches))
    {
        Ok(args) => args,
        Err(error) if error.use_stderr() => {
            let root = definition(length, InstalledAs::Kres);
            let command = own.iter().skip(1).find_map(|it| root.find_subcommand(it));
            let command = command.map(clap::Command::get_name);
            return Err(mistakes::usage_error(&error, command));
        }
        Err(help) => return Ok(Request::Show(help.render().ansi().to_string())),
    };
    if args.command.is_some() && args.tables != TableArgs::default() {
        return Err(
            Error::usage("an option before the command belongs to plain kres")
                .hint(Message::offer("see", Action::kres_alone(&["--help"]))),
        );
    }
    if let Some(Choice::Completions(CompletionsArgs {
        names: Some(names), ..
    })) = args.command
    {
        let table = parse(
            completions::line::source_only(&passed_through),
            installed_as,
        )?;
        return Ok(match table {
            Request::Run(table) => Request::Run(Box::new((Command::Completions(names), table.1))),
            shown => shown,
        });
    }
    let context = args.common.resolve(passed_through, installed_as)?;
    let command = match args.command {
        None => args.tables.resolve(&context)?,
        Some(Choice::Question(command)) => command.resolve(&context)?,
        Some(Choice::Completions(CompletionsArgs { shell, .. })) => {
            let script = shell
                .map(|shell| completions::script(shell, definition(length, InstalledAs::Kres)));
            return Ok(Request::Show(script.unwrap_or_default()));
        }
        Some(Choice::Man) => {
            return help::man_page(definition(length, InstalledAs::Kres))
                .map(Request::Show)
                .map_err(|error| Error::unreadable(error.to_string()));
        }
    };
    Ok(Request::Run(Box::new((command, context))))
}
