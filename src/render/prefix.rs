//! Spells an [`Action`] as this user must type it: by kres's installed name, for the same source.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::model::action::{Action, Chain, Program};
use crate::model::message::{Message, Part};
use crate::model::text::shell_word;

thread_local! {
    /// serde hands a value no context, so [`CommandPrefix::serialize`] lends the prefix here.
    static SERIALIZING: RefCell<CommandPrefix> = RefCell::default();
}

#[derive(Clone, Debug)]
pub struct CommandPrefix {
    pub installed_as: InstalledAs,
    /// The options with which another kres reads what this one read.
    pub source_options: Vec<String>,
    /// Those that kres takes only after `--`.
    pub passed_through: Vec<String>,
    /// Whether `source_options` hold a placeholder, as they do for standard input.
    pub has_placeholder: bool,
    /// The program, with the options that choose the cluster and the account.
    pub kubectl: Vec<String>,
    /// After saved data, kubectl reaches whichever cluster is current.
    pub is_live: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InstalledAs {
    #[default]
    Kres,
    /// The file is `kubectl-kres`, and people type `kubectl kres`.
    KubectlPlugin,
}

/// A command to run next.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Next {
    /// It runs as it stands, with the options that chose the source.
    argv: Vec<String>,
    /// Set if it is to be run on that node.
    node: Option<String>,
}

impl InstalledAs {
    pub fn of(path: &OsStr) -> Self {
        match Path::new(path).file_stem() {
            Some(name) if name == "kubectl-kres" => Self::KubectlPlugin,
            _ => Self::Kres,
        }
    }

    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::Kres => &["kres"],
            Self::KubectlPlugin => &["kubectl", "kres"],
        }
    }
}

impl Default for CommandPrefix {
    fn default() -> Self {
        Self {
            installed_as: InstalledAs::default(),
            source_options: Vec::new(),
            passed_through: Vec::new(),
            has_placeholder: false,
            kubectl: vec!["kubectl".to_owned()],
            is_live: false,
        }
    }
}

impl CommandPrefix {
    /// The last command of a chain, on the machine where it runs.
    fn argv(&self, action: &Action) -> Vec<String> {
        let kres = self.installed_as.words().iter().map(ToString::to_string);
        let mut argv: Vec<String> = match action.program() {
            Program::Kres => kres.chain(self.source_options.clone()).collect(),
            Program::KresAlone => kres.collect(),
            Program::Kubectl | Program::KubectlWrite => self.kubectl.clone(),
            Program::Local | Program::Ssh(_) | Program::OnNode(_) => Vec::new(),
        };
        argv.extend_from_slice(action.arguments());
        if *action.program() == Program::Kres && !self.passed_through.is_empty() {
            argv.push("--".to_owned());
            argv.extend_from_slice(&self.passed_through);
        }
        argv
    }

    /// Quoted for a shell. A line may break between any two.
    pub(super) fn shell_words(&self, action: &Action) -> Vec<String> {
        let mut words = Vec::new();
        if let Some((previous, chain)) = action.previous() {
            words = self.shell_words(previous);
            match (chain, words.last_mut()) {
                (Chain::Sequence, Some(last)) => last.push(';'),
                _ => words.push("|".to_owned()),
            }
        }
        let quote = |word: String| shell_word(&word).into_owned();
        let own = self.argv(action).into_iter().map(quote);
        match action.program() {
            // ssh hands the words to a second shell.
            Program::Ssh(host) => {
                words.extend(["ssh".to_owned(), host.clone()]);
                words.extend(own.map(quote));
            }
            _ => words.extend(own),
        }
        words
    }

    fn command_line(&self, action: &Action) -> String {
        self.shell_words(action).join(" ")
    }

    /// `None` if no argv would run as it stands, or if it could change another cluster.
    fn next(&self, action: &Action) -> Option<Next> {
        let (argv, node) = match (action.previous(), action.program()) {
            (Some(_), program) => {
                let shell = ["sh".into(), "-c".into(), self.command_line(action)];
                match program {
                    Program::OnNode(node) => (shell.into(), Some(node.clone())),
                    _ => (shell.into(), None),
                }
            }
            (None, Program::Ssh(node) | Program::OnNode(node)) => {
                (self.argv(action), Some(node.clone()))
            }
            (None, _) => (self.argv(action), None),
        };
        let lacks_source = match action.program() {
            Program::Kres => self.has_placeholder,
            Program::KubectlWrite => !self.is_live,
            _ => false,
        };
        (!action.has_placeholder() && !lacks_source).then_some(Next { argv, node })
    }

    /// On one line.
    pub fn spell(&self, message: &Message) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Break => " ".to_owned(),
            Part::Command(None, action) => self.command_line(action),
            Part::Command(Some(lead), action) => format!("{lead} {}", self.command_line(action)),
        };
        message.parts().iter().map(spell).collect()
    }

    /// Every action and message that `write` serializes gets this prefix.
    pub(super) fn serialize<T>(&self, write: impl FnOnce() -> T) -> T {
        SERIALIZING.set(self.clone());
        let written = write();
        SERIALIZING.take();
        written
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&SERIALIZING.with_borrow(|prefix| prefix.spell(self)))
    }
}

impl Serialize for Action {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let next = SERIALIZING.with_borrow(|prefix| prefix.next(self));
        next.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn prefix() -> CommandPrefix {
        let words = |line: &str| shlex::split(line).unwrap();
        CommandPrefix {
            installed_as: InstalledAs::of(OsStr::new("/usr/local/bin/kubectl-kres")),
            source_options: words("--context 'a b'"),
            passed_through: words("--user c"),
            has_placeholder: false,
            kubectl: words("oc --context 'a b'"),
            is_live: true,
        }
    }

    #[test]
    fn each_kind_of_action_has_a_line_and_an_argv() {
        let piped = "ssh w dmesg | kubectl kres --context 'a b' oom - -- --user c";
        let chained = "df -h; df -i; du -xhd2 /var";
        for (action, line, argv, node) in [
            (
                Action::why_node("w"),
                "kubectl kres --context 'a b' why node/w -- --user c",
                None,
                None,
            ),
            (
                Action::kres_alone(&["--help"]),
                "kubectl kres --help",
                None,
                None,
            ),
            (
                Action::describe("Job", "n", "it's"),
                r"oc --context 'a b' describe job -n n 'it'\''s'",
                None,
                None,
            ),
            (Action::local(&["tac"]).path("-x"), "tac ./-x", None, None),
            (
                Action::kubelet_log("w"),
                "journalctl -u kubelet -n 50",
                None,
                Some("w"),
            ),
            (
                Action::ssh(Some("w"), &["ls"]).operand("a;b"),
                r"ssh w ls ''\''a;b'\'''",
                Some(vec!["ls", "a;b"]),
                Some("w"),
            ),
            (
                Action::read_kernel_log(Some("w")),
                piped,
                Some(vec!["sh", "-c", piped]),
                None,
            ),
            (
                Action::find_disk_use("w"),
                chained,
                Some(vec!["sh", "-c", chained]),
                Some("w"),
            ),
        ] {
            assert_eq!(prefix().command_line(&action), line);
            let argv = argv.map_or(json!(shlex::split(line)), |argv| json!(argv));
            let next = prefix().serialize(|| json!(action));
            assert_eq!(next, json!({"argv": argv, "node": node}));
        }
    }

    #[test]
    fn foreign_text_is_never_an_option() {
        for name in ["-oProxyCommand=id", "--all", "--", "-"] {
            let starts = [
                Action::kres(&[]),
                Action::kres_alone(&[]),
                Action::kubectl(&[]),
                Action::delete_node(name),
                Action::local(&["ls"]),
                Action::on_node(name, &["ls"]),
                Action::ssh(Some(name), &["ls"]),
                Action::read_kernel_log(None).pipe(Action::local(&["ls"])),
            ];
            for start in starts {
                let options = |action: &Action| {
                    let words = shlex::split(&CommandPrefix::default().command_line(action));
                    Vec::from_iter(words.unwrap().into_iter().filter(|it| it.starts_with('-')))
                };
                let action = start.clone().operand(name).path(name);
                assert_eq!(options(&action), options(&start), "{action:?}");
                assert_eq!(prefix().next(&action), None);
            }
        }
        for host in ["-oProxyCommand=id", "root@evil", "a b", "$(id)", ""] {
            let ssh = Action::ssh(Some(host), &["dmesg"]);
            assert_eq!(prefix().command_line(&ssh), "ssh NODE dmesg");
        }
    }

    #[test]
    fn saved_data_gives_no_script_a_command_that_changes_a_cluster() {
        let (saved, delete) = (CommandPrefix::default(), Action::delete_node("w"));
        assert!(saved.next(&delete).is_none() && prefix().next(&delete).is_some());
        assert!(saved.next(&Action::describe_node("w")).is_some());
    }

    #[test]
    fn only_actions_are_respelled() {
        let message = Message::from("it says: kres why fails").see(Action::why_all(None));
        assert_eq!(
            prefix().spell(&message),
            "it says: kres why fails, see kubectl kres --context 'a b' why -- --user c"
        );
    }
}
