//! The options of `kres snapshot`.

use std::path::{Path, PathBuf};

use crate::commands::{Command, Context, snapshot};
use crate::error::{Error, Result};
use crate::render::Format;

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// Where to save it; a name that ends in .gz compresses, and - is standard output
    file: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

impl SnapshotArgs {
    pub fn resolve(self, context: &Context) -> Result<Command> {
        let file = Some(self.file).filter(|file| file != Path::new("-"));
        if file.is_none() && matches!(context.printer.format, Format::Yaml | Format::Csv) {
            return Err(Error::usage("a snapshot is always JSON").hint("leave out -o"));
        }
        Ok(Command::Snapshot(snapshot::Options {
            file,
            force: self.force,
        }))
    }
}
