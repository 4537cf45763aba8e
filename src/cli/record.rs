//! The options of `kres record`.

use jiff::SignedDuration;

use crate::commands::{Command, Context, record};
use crate::error::{Error, Result};
use crate::model::moment;
use crate::source::SourceSettings;

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Forget what ended longer ago than this
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = retention)]
    keep: SignedDuration,
    /// Take one look and exit
    #[arg(long)]
    once: bool,
}

fn retention(text: &str) -> Result<SignedDuration, &'static str> {
    (moment::duration(text).filter(SignedDuration::is_positive))
        .ok_or("expected a length of time above 0, such as 12h or 30d")
}

impl RecordArgs {
    pub fn resolve(self, context: &Context) -> Result<Command> {
        let is_live = matches!(context.source, SourceSettings::Live(_));
        if !is_live && context.db.is_none() {
            return Err(Error::usage("saved data has no history file of its own")
                .hint("name one with --db FILE"));
        }
        Ok(Command::Record(record::Options {
            keep: self.keep,
            once: self.once || !is_live,
        }))
    }
}
