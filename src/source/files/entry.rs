//! A file behind a `--from` path, on disk or inside an archive.

use std::fmt::Display;

use crate::error::Error;
use crate::input;

#[derive(Clone)]
pub struct SavedFile {
    /// Any archives appear in the path as if they were folders.
    pub path: String,
    /// The user asked for this very file, so it may not be skipped.
    pub is_named: bool,
    /// How many archives and compressions it lies within.
    pub layers: usize,
}

impl SavedFile {
    pub fn named(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            is_named: true,
            layers: 0,
        }
    }

    /// Whether this is a log in a bundle. One that the user names is read like any other file.
    pub fn is_log(&self) -> bool {
        !self.is_named && input::unpacked_name(&self.path).ends_with(".log")
    }

    /// Guesses by name, for a compression that kres cannot undo. Bundles hold many compressed logs
    /// and kernel modules, which should cause no error.
    pub fn may_hold_objects(&self) -> bool {
        let ending = input::unpacked_name(&self.path).rsplit('.').next();
        self.is_named
            || matches!(
                ending,
                Some("json" | "jsonl" | "yaml" | "yml" | "txt" | "tar" | "txz" | "tbz2")
            )
    }

    pub fn found(path: String, layers: usize) -> Self {
        Self {
            path,
            is_named: false,
            layers,
        }
    }

    pub fn member(&self, name: &str) -> Self {
        let path = format!("{}/{}", self.path, name.trim_start_matches("./"));
        Self::found(path, self.layers + 1)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::unreadable(format!("cannot read {}: {cause}", self.path))
    }
}
