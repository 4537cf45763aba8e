//! The docs cannot go stale: their examples are run and their links are followed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::generated::assert_current;
use crate::support::{Ran, Sandbox};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let files = [root().to_owned(), root().join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

/// The arguments of an example that needs no cluster and no shell.
fn runnable(line: &str) -> Option<Vec<String>> {
    let command = line
        .strip_prefix("$ kres ")
        .filter(|command| command.contains("--demo") && !command.contains(['|', '<', '>']))?;
    shlex::split(command)
}

/// The page with each example's output replaced by what kres prints now, and how many there were.
fn with_fresh_output(page: &str) -> (String, usize) {
    let (mut fresh, mut examples) = (String::new(), 0);
    let (mut in_console, mut in_stale_output) = (false, false);
    for line in page.lines() {
        if line.starts_with("```") {
            in_console = line == "```console";
        }
        in_stale_output &= in_console && !line.starts_with("$ ");
        if in_stale_output {
            continue;
        }
        fresh += &format!("{line}\n");
        if let Some(arguments) = runnable(line).filter(|_| in_console) {
            let ran = Ran::from(
                Sandbox::new()
                    .command()
                    .current_dir(root())
                    .args(arguments)
                    .output()
                    .unwrap(),
            );
            assert!([0, 4].contains(&ran.code), "{line}\n{ran}");
            fresh += &(ran.stdout + &ran.stderr);
            (in_stale_output, examples) = (true, examples + 1);
        }
    }
    (fresh, examples)
}

#[test]
fn examples_print_what_the_docs_show() {
    let mut total = 0;
    for path in pages() {
        let (fresh, examples) = with_fresh_output(&fs::read_to_string(&path).unwrap());
        assert_current(&path, &fresh);
        total += examples;
    }
    assert!(total > 5, "only {total} examples were found");
}

#[test]
fn links_lead_to_files_that_exist() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let targets = page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                path.with_file_name(target).exists(),
                "{} links to {target}",
                path.display()
            );
        }
    }
}
