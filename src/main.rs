//! kres: where a Kubernetes node's cpu and memory went, and what that did to the pods.

mod analysis;
mod cli;

mod error;
mod host;
mod input;
mod model;

mod questions;
mod render;
mod saving;
mod session;
mod source;
mod store;
#[cfg(test)]
mod testing;
mod tui;

use std::process::ExitCode;

use crate::cli::Outcome;
use crate::error::ErrorKind;
use crate::render::{InstalledAs, Printer};

/// musl's own allocator has one lock for all threads, and each read has a thread.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let mut printer = Printer::default();
    printer.prefix.installed_as = InstalledAs::of(&std::env::args_os().next().unwrap_or_default());
    let outcome = cli::run(std::env::args_os().collect(), &mut printer);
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
