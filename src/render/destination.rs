//! Writes a file whole or not at all.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::printer::unless_reader_left;
use crate::error::{Error, Result};

pub enum Destination {
    Stdout,
    File {
        path: PathBuf,
        compress: bool,
        replace: bool,
    },
}

impl Destination {
    /// Refuses at once what could not be written later. `None` is standard output.
    pub fn check(path: Option<&Path>, replace: bool) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::Stdout);
        };
        if path.exists() && !path.is_file() {
            // Renaming over a device or a pipe would destroy it.
            return Err(cannot_write(path, "it is not a plain file")
                .hint("name a file, or - for standard output."));
        }
        if path.symlink_metadata().is_ok() && !replace {
            return Err(exists(path));
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        draft_beside(&target).map_err(|error| cannot_write(path, error.kind()))?;
        Ok(Self::File {
            compress: path.extension().is_some_and(|ending| ending == "gz"),
            path: target,
            replace,
        })
    }

    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let Self::File {
            path,
            compress,
            replace,
        } = self
        else {
            return unless_reader_left(content(&mut BufWriter::new(io::stdout().lock())));
        };
        let save = || {
            let mut draft = draft_beside(path)?;
            let mut out = BufWriter::new(draft.as_file_mut());
            if *compress {
                let mut packed = GzEncoder::new(&mut out, Compression::default());
                content(&mut packed)?;
                packed.finish()?;
            } else {
                content(&mut out)?;
            }
            out.into_inner()?.sync_all()?;
            Ok(if *replace {
                draft.persist(path)
            } else {
                draft.persist_noclobber(path)
            }?)
        };
        save()
            .map(drop)
            .map_err(|error: io::Error| match error.kind() {
                io::ErrorKind::AlreadyExists => exists(path),
                _ => cannot_write(path, error),
            })
    }
}

/// In the same folder, because only there is a rename atomic.
fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    tempfile::Builder::new()
        .prefix(".kres-")
        .make_in(folder, |draft| std::fs::File::create_new(draft))
}

fn exists(path: &Path) -> Error {
    Error::unreadable(format!("{} already exists", path.display()))
        .hint("add --force to replace it.")
}

fn cannot_write(path: &Path, cause: impl Display) -> Error {
    Error::unreadable(format!("cannot write {}: {cause}", path.display()))
}
