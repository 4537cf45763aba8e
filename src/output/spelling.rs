//! Spells the kres commands in a text as this user must type them: by name, and for the same source.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

const NAME: &str = "kres";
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

/// What stands before a command that is there to be run, and not just spoken of.
const OFFERS: [&str; 3] = [": ", "see ", "| "];
const OWN_SOURCES: [&str; 3] = ["--from", "--demo", "--db"];

#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub program: Program,
    pub source: SameSource,
}

/// The options with which another command reads what this one read, quoted for a shell.
#[derive(Clone, Debug, Default)]
pub struct SameSource {
    pub options: Vec<String>,
    /// Those that kres takes only after `--`.
    pub kubectl_options: Vec<String>,
}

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

    /// The text with each kres command in it under the name that this user types.
    pub fn respell(self, text: &str) -> Cow<'_, str> {
        if self == Self::Kres {
            return Cow::Borrowed(text);
        }
        let mut spelled = text.to_owned();
        for at in command_starts(text).into_iter().rev() {
            spelled.insert_str(at, "kubectl ");
        }
        Cow::Owned(spelled)
    }
}

impl Spelling {
    pub fn apply(&self, text: &str) -> String {
        self.program.respell(&self.source.add_to(text)).into_owned()
    }
}

impl SameSource {
    fn add_to(&self, text: &str) -> String {
        let before: String = self.options.iter().map(|it| format!(" {it}")).collect();
        let after = match &self.kubectl_options[..] {
            [] => String::new(),
            options => format!(" -- {}", options.join(" ")),
        };
        let mut spelled = text.to_owned();
        let mut next = text.len();
        for at in command_starts(text).into_iter().rev() {
            let line = text[at..std::mem::replace(&mut next, at)].lines().next();
            let command = line.and_then(|it| it.split(" | ").next());
            let command = command.unwrap_or_default();
            let is_offered = OFFERS.iter().any(|it| text[..at].ends_with(it));
            if is_offered && !OWN_SOURCES.iter().any(|it| command.contains(it)) {
                spelled.insert_str(at + command.len(), &after);
                spelled.insert_str(at + NAME.len(), &before);
            }
        }
        spelled
    }
}

fn command_starts(text: &str) -> Vec<usize> {
    let starts = text.match_indices(NAME).map(|(at, _)| at);
    let is_start = |at: &usize| {
        let after = text[at + NAME.len()..].strip_prefix(' ');
        after.is_some_and(|after| is_command(&text[..*at], after))
    };
    starts.filter(is_start).collect()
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

    #[test]
    fn a_command_that_is_offered_gets_the_source() {
        let spelling = Spelling {
            program: Program::KubectlPlugin,
            source: SameSource {
                options: vec!["--context a".into()],
                kubectl_options: vec!["--user b".into()],
            },
        };
        for (text, spelled) in [
            (
                "! full, see kres why\nnext: kres -n shop\n",
                "! full, see kubectl kres --context a why -- --user b\n\
                 next: kubectl kres --context a -n shop -- --user b\n",
            ),
            (
                "run: kres --watch | cat",
                "run: kubectl kres --context a --watch -- --user b | cat",
            ),
            (
                "dmesg | kres oom -",
                "dmesg | kubectl kres --context a oom - -- --user b",
            ),
            ("try: kres oom --from x", "try: kubectl kres oom --from x"),
            ("kres oom takes a log", "kubectl kres oom takes a log"),
            ("on the node: kres ps", "on the node: kres ps"),
        ] {
            assert_eq!(spelling.apply(text), spelled);
        }
    }
}
