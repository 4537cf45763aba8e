//! Imports point one way, as docs/architecture.md says.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. Modules on one level do not use each other.
const LEVELS: [&[&str]; 9] = [
    &["main"],
    &["cli"],
    &["tui", "saving"],
    &["questions"],
    &["render", "session"],
    &["analysis", "source", "host", "store"],
    &["input"],
    &["error", "testing"],
    &["model"],
];
const PURE: [&str; 2] = ["analysis", "model"];
const IMPURE_PATHS: [&str; 6] = [
    "crate::input",
    "std::*",
    "std::fs",
    "std::env",
    "std::process",
    "std::net",
];
const IMPURE_CALLS: [&str; 4] = ["::now()", "print!", "println!", "TimeZone::system"];

/// Comments and literals come first, so that nothing inside them is taken for code.
const TOKEN: &str = r###"(?sx)
    //[^\n]* | /\*.*?\*/
    | b?r\#\#".*?"\#\# | b?r\#".*?"\# | b?r".*?" | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'
    | (?<code> \w+ | :: | \S )"###;

struct SourceFile {
    /// Such as `["model", "past"]`.
    module: Vec<String>,
    tokens: Vec<String>,
}

impl SourceFile {
    /// `name` is relative to `src/`.
    fn new(name: &Path, text: &str, token: &Regex) -> Self {
        let name = name.with_extension("");
        let steps = name.iter().map(|step| step.to_string_lossy().into_owned());
        let code = token.captures_iter(text).filter_map(|it| it.name("code"));
        Self {
            module: steps.filter(|step| step != "mod").collect(),
            tokens: code.map(|it| it.as_str().to_owned()).collect(),
        }
    }

    /// Every path into this crate or `std`, with groups expanded and `super` resolved.
    fn paths(&self) -> Vec<Vec<&str>> {
        let tokens: Vec<&str> = self.tokens.iter().map(String::as_str).collect();
        // For each open brace, the inline module that it starts, if any.
        let mut braces: Vec<Option<&str>> = Vec::new();
        let (mut paths, mut rest) = (Vec::new(), &tokens[..]);
        loop {
            rest = match rest {
                [] => return paths,
                ["pub", "(", _, ")", rest @ ..] => rest,
                ["mod", name, "{", rest @ ..] => {
                    braces.push(Some(name));
                    rest
                }
                ["{", rest @ ..] => {
                    braces.push(None);
                    rest
                }
                ["}", rest @ ..] => {
                    braces.pop();
                    rest
                }
                ["crate" | "std", ..] => expand(Vec::new(), rest, &mut paths),
                ["super", ..] | ["self", "::", ..] => {
                    let mut here = vec!["crate"];
                    here.extend(self.module.iter().map(String::as_str));
                    here.extend(braces.iter().flatten());
                    expand(here, rest, &mut paths)
                }
                [_, rest @ ..] => rest,
            };
        }
    }

    fn violations(&self) -> Vec<String> {
        let (own, mut found) = (self.module[0].as_str(), Vec::new());
        let is_pure = PURE.contains(&own);
        for path in self.paths() {
            let start = path[..path.len().min(2)].join("::");
            let is_allowed = match path[..] {
                _ if is_pure && IMPURE_PATHS.contains(&&*start) => false,
                // `testing` is compiled only for tests, which any layer has.
                ["std", ..] | ["crate", "testing", ..] => true,
                _ if own == "testing" => true,
                ["crate", used, ..] => used == own || level(used) > level(own),
                _ => false,
            };
            found.extend((!is_allowed).then_some(start));
        }
        let code = self.tokens.concat();
        let calls = IMPURE_CALLS.into_iter().filter(|call| code.contains(call));
        found.extend(calls.filter(|_| is_pure).map(str::to_owned));
        found
    }
}

/// Reads one path or `use` tree into `paths`, and returns the tokens after it.
fn expand<'a, 'b>(
    mut path: Vec<&'a str>,
    mut tokens: &'b [&'a str],
    paths: &mut Vec<Vec<&'a str>>,
) -> &'b [&'a str] {
    loop {
        match tokens[0] {
            "{" => break,
            "self" => {}
            "super" => drop(path.pop()),
            name => path.push(name),
        }
        tokens = match &tokens[1..] {
            ["::", rest @ ..] => rest,
            ["as", _, rest @ ..] | rest => {
                paths.push(path);
                return rest;
            }
        };
    }
    while let ["{" | ",", rest @ ..] = tokens {
        tokens = match rest {
            ["}", ..] => rest,
            _ => expand(path.clone(), rest, paths),
        };
    }
    &tokens[1..]
}

/// `None`, which is below no level, for a module that is not listed.
fn level(module: &str) -> Option<usize> {
    LEVELS.iter().position(|level| level.contains(&module))
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|it| files_under(it.unwrap().path()))
            .collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn imports_point_only_down_and_the_pure_layers_have_no_io_and_no_clock() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (token, mut found) = (Regex::new(TOKEN).unwrap(), Vec::new());
    for path in files_under(root.clone()) {
        if path.extension().is_some_and(|ending| ending == "rs") {
            let name = path.strip_prefix(&root).unwrap();
            let file = SourceFile::new(name, &fs::read_to_string(&path).unwrap(), &token);
            assert!(level(&file.module[0]).is_some(), "{name:?} is in no layer");
            found.extend(
                file.violations()
                    .iter()
                    .map(|it| format!("{name:?} uses {it}")),
            );
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_spelling_of_an_import_escapes_the_check() {
    let token = Regex::new(TOKEN).unwrap();
    for (name, text, expected) in [
        ("store/a.rs", "use crate::analysis::x;", "crate::analysis"),
        ("error.rs", "fn f() { crate::cli::x() }", "crate::cli"),
        ("store/a.rs", "use super::super::cli::x;", "crate::cli"),
        ("store/mod.rs", "use super::cli;", "crate::cli"),
        (
            "host/a.rs",
            "use crate::{model::{a, b}, tui as t,};",
            "crate::tui",
        ),
        ("host/a.rs", "use crate::*;", "crate::*"),
        ("host/a.rs", "use crate as root;", "crate"),
        ("model/a.rs", "use std::{fmt, fs::{self}};", "std::fs"),
        ("analysis/a.rs", "Timestamp :: now ( )", "::now()"),
        (
            "host/mod.rs",
            "mod t { use super::cli; } use super::tui;",
            "crate::tui",
        ),
        ("model/a.rs", "// crate::cli\nf('\"', \"std::fs\");", ""),
    ] {
        let found = SourceFile::new(Path::new(name), text, &token).violations();
        assert_eq!(found.join(" "), expected, "{name}: {text}");
    }
}
