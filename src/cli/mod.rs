//! From the arguments to a printed answer: the options that all commands share, help and completions.

mod args;
mod common;
mod completions;
mod fail_on;
mod help;
mod mistakes;
mod prometheus;
mod run;
mod source;

pub use self::run::{Outcome, run};
