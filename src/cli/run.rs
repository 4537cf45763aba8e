//! Runs one command line.

use std::ffi::OsString;

use clap::FromArgMatches;

use super::args::{Args, Choice, definition};
use super::completions::{self, CompletionsArgs};
use super::fail_on::FailOn;
use super::help::{self, Length};
use super::mistakes;
use crate::error::{Error, Result};
use crate::model::{Action, Message};
use crate::questions::Command;
use crate::questions::tables::TableArgs;
use crate::render::{Answer, Format, InstalledAs, Printer};
use crate::session::Session;
use crate::tui;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Answered,
    /// An answer was printed, and a script should treat it as a no.
    No,
}

/// Sets up `printer` as soon as the arguments are understood, so that a hint can repeat the source.
pub fn run(arguments: Vec<OsString>, printer: &mut Printer) -> Result<Outcome> {
    let installed_as = printer.prefix.installed_as;
    let (args, passed_through) = match parse(arguments, installed_as)? {
        Parsed::Args(args, passed_through) => (*args, passed_through),
        Parsed::Help(help) => return show(&help, printer),
    };
    if let Some(Choice::Completions(CompletionsArgs {
        names: Some(names), ..
    })) = args.command
    {
        let typed = completions::line::source_only(&passed_through);
        let Parsed::Args(args, passed_through) = parse(typed, installed_as)? else {
            return Ok(Outcome::Answered);
        };
        let (settings, ..) = args.common.resolve(passed_through, installed_as)?;
        let session = Session::new(settings);
        let names = completions::names::list(names, &session);
        session.close();
        return show(&names?, printer);
    }
    let (settings, fail_on);
    (settings, *printer, fail_on) = args.common.resolve(passed_through, installed_as)?;
    let session = Session::new(settings);
    let answer = dispatch(args.command, args.tables, &session, printer, &fail_on);
    let outcome = answer.and_then(|answer| match answer {
        Some(answer) => conclude(&answer, printer, &fail_on),
        None => Ok(Outcome::Answered),
    });
    session.close();
    outcome
}

enum Parsed {
    /// With what follows `--`.
    Args(Box<Args>, Vec<OsString>),
    Help(String),
}

fn parse(arguments: Vec<OsString>, installed_as: InstalledAs) -> Result<Parsed> {
    // Split by hand, so that what follows `--` goes to kubectl under every command.
    let mut arguments = arguments.into_iter();
    let own = arguments.by_ref().take_while(|it| it != "--").collect();
    let own = mistakes::with_help_as_option(own);
    let length = match own.iter().any(|argument| argument == "-h") {
        true => Length::Short,
        false => Length::Long,
    };
    let matches = definition(length, installed_as).try_get_matches_from(&own);
    match matches.and_then(|matches| Args::from_arg_matches(&matches)) {
        Ok(args) if args.command.is_some() && args.tables != TableArgs::default() => {
            let error = Error::usage("an option before the command belongs to plain kres");
            Err(error.hint(Message::offer("see", Action::kres_alone(&["--help"]))))
        }
        Ok(args) => Ok(Parsed::Args(Box::new(args), arguments.collect())),
        Err(error) if error.use_stderr() => {
            let root = definition(length, installed_as);
            let command = own.iter().skip(1).find_map(|it| root.find_subcommand(it));
            Err(mistakes::usage_error(
                &error,
                command.map(clap::Command::get_name),
            ))
        }
        Err(help) => Ok(Parsed::Help(help.render().ansi().to_string())),
    }
}

/// `None` if the command has printed all that it has to say.
fn dispatch(
    command: Option<Choice>,
    tables: TableArgs,
    session: &Session,
    printer: &Printer,
    fail_on: &FailOn,
) -> Result<Option<Answer>> {
    let whole = || definition(Length::Long, InstalledAs::Kres);
    if printer.format == Format::Patch && !tables.suggests_requests() {
        let error = Error::usage("-o patch prints suggested requests, and this has none");
        return Err(error.hint("use it with --by workload --peak 7d"));
    }
    match command {
        None if tables.watch => {
            let table = tables.question(session)?;
            if fail_on.is_set() {
                let error = Error::usage("--watch does not end, so it has no use for --fail-on");
                return Err(error.hint("leave out one of them"));
            }
            tui::watch(table, session, printer).map(|()| None)
        }
        None => tables.run(session, printer.format).map(Some),
        Some(Choice::Question(command)) => command.run(session, printer.format).map(Some),
        Some(Choice::Report(report)) => report.run(session, printer),
        Some(Choice::Record(record)) => record.run(session, printer),
        Some(Choice::Snapshot(snapshot)) => snapshot.run(session, printer),
        Some(Choice::Completions(CompletionsArgs { shell, .. })) => {
            let script = shell.map(|shell| completions::script(shell, whole()));
            printer.write(&script.unwrap_or_default()).map(|()| None)
        }
        Some(Choice::Man) => {
            let page = help::man_page(whole()).map_err(Error::cannot_write)?;
            printer.write(&page).map(|()| None)
        }
    }
}

fn conclude(answer: &Answer, printer: &Printer, fail_on: &FailOn) -> Result<Outcome> {
    printer.print(&**answer)?;
    let (findings, kinds) = (answer.findings(), answer.finding_kinds());
    debug_assert!(findings.iter().all(|it| kinds.contains(&it.kind)));
    if let Some(warning) = fail_on.warning(kinds) {
        printer.tell(&warning.into());
    }
    Ok(match answer.is_no() || fail_on.matches(findings) {
        true => Outcome::No,
        false => Outcome::Answered,
    })
}

fn show(text: &str, printer: &Printer) -> Result<Outcome> {
    printer.write(text).map(|()| Outcome::Answered)
}
