//! kres: where a Kubernetes node's cpu and memory went, and what that did to the pods.

mod analysis;
mod cli;
mod commands;
mod error;
mod host;
mod input;
mod model;
mod output;
mod source;
mod store;
#[cfg(test)]
mod testing;
mod tui;

use std::process::ExitCode;

use crate::cli::Request;
use crate::commands::Outcome;
use crate::error::ErrorKind;
use crate::output::{Printer, Program};

fn main() -> ExitCode {
    let program = Program::started_as(&std::env::args_os().next().unwrap_or_default());
    // Until the arguments are understood, there is no source for a hint to repeat.
    let mut printer = Printer::default();
    printer.spelling.program = program;
    let outcome = cli::parse(std::env::args_os(), program).and_then(|request| match request {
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
