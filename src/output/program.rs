//! Spells the kres commands in a text as this user must type them: by name, and for the same source.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

/// `ps` and `record` are left out: hints send people to run those on a node or in a pod.
const LOCAL_WORDS: [&str; 11] = [
    "fit",
    "why",
    "quota",
    "oom",
    "which",
    "history",
    "snapshot",
    "completions",
    "man",
    "COMMAND",
    "[--pods",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Program {
    #[default]
    Kres,
    /// Installed as `kubectl-kres`, and typed as `kubectl kres`.
    KubectlPlugin,
}

impl Program {
    pub fn started_as(path: &OsStr) -> Self {
        if Path::new(path)
            .file_stem()
            .is_some_and(|name| name == "kubectl-kres")
        {
            Self::KubectlPlugin
        } else {
            Self::Kres
        }
    }

    /// The text with each kres command in it spelled as this user types it.
    pub fn respell(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Kres => Cow::Borrowed(text),
            Self::KubectlPlugin => Cow::Owned(start_commands(text, "kubectl kres ", |_| true)),
        }
    }
}

/// The text with these options in each kres command that names no source of its own.
pub fn with_source(text: &str, options: &str) -> String {
    let is_open = |rest: &str| {
        let line = rest.lines().next().unwrap_or_default();
        !["--from", "--demo", "--db"]
            .iter()
            .any(|it| line.contains(it))
    };
    start_commands(text, &format!("kres {options}"), is_open)
}

/// `applies` is given the text that follows a command's `kres `.
fn start_commands(text: &str, start: &str, applies: impl Fn(&str) -> bool) -> String {
    let (mut spelled, mut copied) = (String::with_capacity(text.len()), 0);
    for (at, name) in text.match_indices("kres ") {
        let rest = &text[at + name.len()..];
        if is_command(&text[..at], rest) && applies(rest) {
            spelled.extend([&text[copied..at], start]);
            copied = at + name.len();
        }
    }
    spelled + &text[copied..]
}

/// After `-- ` the command runs elsewhere, as in `kubectl exec POD -- kres history`.
fn is_command(before: &str, after: &str) -> bool {
    let starts_a_word = before
        .chars()
        .next_back()
        .is_none_or(|last| last.is_whitespace() || "`(".contains(last));
    let next = after
        .split([' ', '\n', ',', '.', ')', '`'])
        .next()
        .unwrap_or_default();
    let is_option = next.len() > 1 && next.starts_with('-');
    starts_a_word
        && !before.ends_with("-- ")
        && !before.ends_with("kubectl ")
        && (is_option || LOCAL_WORDS.contains(&next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_for_this_machine_are_respelled() {
        let plugin = Program::started_as(OsStr::new("/usr/local/bin/kubectl-kres"));
        assert_eq!(
            plugin.respell("see kres why, or kres -n shop"),
            "see kubectl kres why, or kubectl kres -n shop"
        );
        for text in [
            "kres cannot judge this",
            "ops/kres -  1Gi",
            "kubectl exec p -- kres history n",
            "on the node: kres ps",
        ] {
            assert_eq!(plugin.respell(text), text);
        }
        assert_eq!(
            Program::started_as(OsStr::new("kres")).respell("kres why"),
            "kres why"
        );
    }
}
