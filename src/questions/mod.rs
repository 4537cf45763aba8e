//! A folder for each question: its arguments, what it reads, and how its report is laid out.

mod fit;
mod history;
mod money;
mod oom;
mod ps;
mod question;
mod quota;
pub mod review;
#[cfg(test)]
pub mod schema;
pub mod tables;
mod values;
pub mod what_if;
mod which;
pub mod why;

pub use self::question::{Command, Question, examples};
use crate::error::Result;
use crate::render::{Answer, Format};
use crate::session::Session;

/// Makes the subcommands, their help and their schemas from one list, in the order of the help.
macro_rules! commands {
    ($($name:ident($args:ty),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Subcommand {
            $($name($args),)*
        }

        impl Subcommand {
            pub fn run(self, session: &Session, format: Format) -> Result<Answer> {
                match self {
                    $(Self::$name(args) => args.run(session, format),)*
                }
            }
        }

        #[test]
        fn the_published_schemas_are_current() {
            tables::TableArgs::publish();
            $(<$args>::publish();)*
        }
    };
}

commands! {
    Why(why::WhyArgs),
    Fit(fit::FitArgs),
    WhatIf(what_if::WhatIfArgs),
    Quota(quota::QuotaArgs),
    Oom(oom::OomArgs),
    Which(which::WhichArgs),
    Ps(ps::PsArgs),
    History(history::HistoryArgs),
}
