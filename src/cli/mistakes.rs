//! What to say about a command line that does not parse.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};

use crate::error::Error;
use crate::model::text::shell_word;

/// clap's message in kres's own form. `command` is the one that was being typed, if any.
pub fn usage_error(error: &clap::Error, command: Option<&str>) -> Error {
    let text = error.render().to_string();
    // What follows `--` goes to kubectl, so clap's advice to put a value there is wrong.
    let unsaid = ["Usage:", "For more information", "tip: to pass"];
    let mut parts = (text.split("\n\n"))
        .map(|part| {
            let lines = part.lines().map(str::trim);
            let said = lines.take_while(|line| !unsaid.iter().any(|it| line.starts_with(it)));
            said.collect::<Vec<_>>().join(" ").trim().to_owned()
        })
        .filter(|part| !part.is_empty());
    let message = parts.next().unwrap_or_default();
    let mut hints: Vec<String> = parts.collect();
    if let Some(word) = error.get(ContextKind::InvalidSubcommand)
        && error.kind() == ErrorKind::InvalidSubcommand
    {
        let word = word.to_string();
        match what_was_meant(&word) {
            Some(meant) => hints = vec![meant],
            None if hints.is_empty() => {
                let word = shell_word(&word);
                hints.push(format!(
                    "if it names a node or a pod, try: kres --pods {word}, or kres why {word}"
                ));
            }
            None => {}
        }
    }
    hints.push(match command {
        Some(command) => format!("see kres {command} --help"),
        None => "see kres --help".to_owned(),
    });
    let error = Error::usage(message.trim_start_matches("error: "));
    hints.into_iter().fold(error, Error::hint)
}

/// For the words that kubectl's habits put where a command goes.
fn what_was_meant(word: &str) -> Option<String> {
    Some(match word {
        "node" | "nodes" | "top" | "get" => "with no command, kres lists the nodes".to_owned(),
        "pod" | "pods" => "for pods, run kres --pods NODE or kres -n NAMESPACE".to_owned(),
        "version" | "watch" => format!("it is an option: kres --{word}"),
        "incident" | "manual" => format!("a sample is named with an equals sign: --demo={word}"),
        _ => return None,
    })
}

/// `kres help fit` is `kres fit --help`.
pub fn with_help_as_option(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_some_and(|word| word == "help") {
        words.remove(1);
        words.push("--help".into());
    }
    words
}
