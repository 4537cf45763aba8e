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
use crate::error::{ErrorKind, Result};
use crate::output::{Printer, Program};

fn main() -> ExitCode {
    let program = Program::started_as(&std::env::args_os().next().unwrap_or_default());
    ExitCode::from(match run(program) {
        Ok(Outcome::Answered) => 0,
        Ok(Outcome::No) => 4,
        Err(error) => {
            output::print_error(&error, program);
            match error.kind {
                ErrorKind::NotFound | ErrorKind::Forbidden | ErrorKind::Unreadable => 1,
                ErrorKind::Usage => 2,
                ErrorKind::KubectlMissing => 3,
            }
        }
    })
}

fn run(program: Program) -> Result<Outcome> {
    match cli::parse(std::env::args_os(), program)? {
        Request::Run(request) => request.0.run(&request.1),
        Request::Show(text) => Printer::default().write(&text).map(|()| Outcome::Answered),
    }
}
