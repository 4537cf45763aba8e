//! kres: where a Kubernetes node's cpu and memory went, and what that did to the pods.

mod analysis;
mod cli;
mod commands;
mod error;
mod host;
mod input;
mod model;

mod render;
mod source;
mod store;
#[cfg(test)]
mod testing;
mod tui;

use std::process::ExitCode;

use crate::cli::Request;
use crate::commands::Outcome;
use crate::error::ErrorKind;
use crate::render::{InstalledAs, Printer};

fn main() -> ExitCode {
    let installed_as = InstalledAs::of(&std::env::args_os().next().unwrap_or_default());
    // Until the arguments are understood, there is no source for a hint to repeat.
    let mut printer = Printer::default();
    printer.prefix.installed_as = installed_as;
    let outcome = cli::parse(std::env::args_os(), installed_as).and_then(|request| match request {
        Request::Run(request) => {
            let (command, context) = *request;
            printer = context.printer.clone();
            command.run(&context)
        }
        Request::Show(text) => printer.write(&text).map(|()| Outcome::Answered),
    });
    ExitCode::from(match outcome {
        Ok(Outcome::Answered) => 0,
        Ok(Outcome::No) => 4,
        Err(error) => {
            printer.error(&error);
            match error.kind {
                ErrorKind::NotFound | ErrorKind::Forbidden | ErrorKind::Unreadable => 1,
                ErrorKind::Usage => 2,
                ErrorKind::KubectlMissing => 3,
            }
        }
    })
}
