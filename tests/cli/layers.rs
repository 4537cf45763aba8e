//! Imports point one way, as docs/architecture.md says.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. Modules on one level do not use each other.
const LEVELS: [&[&str]; 9] = [
    &["cli"],
    &["commands"],
    &["tui"],
    &["output"],
    &["source", "host", "store"],
    &["analysis"],
    &["model"],
    &["input"],
    &["error", "testing"],
];
const PURE: [&str; 2] = ["analysis", "model"];
const IMPURE: [&str; 8] = [
    "crate::input",
    "std::fs",
    "std::env",
    "std::process",
    "std::net",
    "::now()",
    "println!",
    "TimeZone::system",
];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Each source file below a top-level folder, with that folder's name and its text.
fn sources() -> Vec<(String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let nested = files_under(&root).into_iter().filter(|path| {
        path.parent() != Some(&root) && path.extension().is_some_and(|ending| ending == "rs")
    });
    let describe = |path: PathBuf| {
        let module = path
            .strip_prefix(&root)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_string_lossy()
            .into_owned();
        let text = fs::read_to_string(&path).unwrap();
        (module, path, text)
    };
    nested.map(describe).collect()
}

fn level(module: &str) -> usize {
    LEVELS
        .iter()
        .position(|level| level.contains(&module))
        .unwrap_or_else(|| panic!("`crate::{module}` is in no layer"))
}

#[test]
fn imports_point_only_down() {
    for (module, path, text) in sources() {
        for rest in text.split("crate::").skip(1) {
            let used = rest
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
                .unwrap();
            assert!(
                used == module || level(used) > level(&module),
                "{} uses {used}",
                path.display()
            );
        }
    }
}

#[test]
fn the_model_and_the_analysis_have_no_io_and_no_clock() {
    for (_, path, text) in sources()
        .into_iter()
        .filter(|(module, ..)| PURE.contains(&module.as_str()))
    {
        for call in IMPURE {
            assert!(!text.contains(call), "{} uses {call}", path.display());
        }
    }
}
