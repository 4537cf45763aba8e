//! A command that kres offers its reader. `render/` quotes it and adds the source's options.

mod advised;

use std::path::Path;

pub use self::advised::{PS_IN_DEBUG_POD, PS_ON_HOST};

/// Stands for a node that is unknown, or whose name must not reach ssh.
const ANY_NODE: &str = "NODE";

/// Options are `&'static str`, so only kres can write one. All other text goes through
/// [`Action::operand`] or [`Action::path`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    program: Program,
    args: Vec<String>,
    has_placeholder: bool,
    previous: Option<(Box<Action>, Chain)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// kres, reading what this run read.
    Kres,
    /// kres with no source added: the command names its own, or needs none.
    KresAlone,
    /// kubectl, on the cluster that this run read.
    Kubectl,
    /// The same, for a command that changes the cluster.
    KubectlWrite,
    /// The first argument, on this machine.
    Local,
    /// The first argument, on this node, by ssh.
    Ssh(String),
    /// The first argument, on this node. The text around it says how to get there.
    OnNode(String),
}

/// How a command follows the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chain {
    Pipe,
    Sequence,
}

type Words<'a> = &'a [&'static str];

impl Action {
    fn new(program: Program, args: Words) -> Self {
        let empty = Self {
            program,
            args: Vec::new(),
            has_placeholder: false,
            previous: None,
        };
        empty.args(args)
    }

    pub fn kres(args: Words) -> Self {
        Self::new(Program::Kres, args)
    }

    pub fn kres_alone(args: Words) -> Self {
        Self::new(Program::KresAlone, args)
    }

    pub fn kubectl(args: Words) -> Self {
        Self::new(Program::Kubectl, args)
    }

    fn kubectl_write(args: Words) -> Self {
        Self::new(Program::KubectlWrite, args)
    }

    pub fn local(argv: Words) -> Self {
        Self::new(Program::Local, argv)
    }

    pub fn on_node(node: &str, argv: Words) -> Self {
        Self::new(Program::OnNode(node.to_owned()), argv)
    }

    /// Anyone who can write an event can name a node, and ssh finds options, users and ports in a
    /// destination. So only a plain host name is used.
    pub fn ssh(node: Option<&str>, argv: Words) -> Self {
        let host = node.filter(|node| is_host_name(node));
        Self {
            has_placeholder: host.is_none(),
            ..Self::new(Program::Ssh(host.unwrap_or(ANY_NODE).to_owned()), argv)
        }
    }

    pub fn args(mut self, args: Words) -> Self {
        self.args.extend(args.iter().map(ToString::to_string));
        self
    }

    /// A name from a cluster, a file or a log. No real one starts with a dash, and a forged one is
    /// spoilt so that it cannot become `--all`.
    pub fn operand(mut self, name: impl ToString) -> Self {
        let mut name = name.to_string();
        if name.starts_with('-') {
            name.insert(0, '?');
            self.has_placeholder = true;
        }
        self.args.push(name);
        self
    }

    pub fn path(self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref().display().to_string();
        let folder = if path.starts_with('-') { "./" } else { "" };
        self.operand(format!("{folder}{path}"))
    }

    /// A word such as `FILE`, which the reader has to replace.
    pub fn placeholder(mut self, word: &'static str) -> Self {
        self.has_placeholder = true;
        self.args(&[word])
    }

    pub fn operand_or(self, name: Option<&str>, placeholder: &'static str) -> Self {
        match name {
            Some(name) => self.operand(name),
            None => self.placeholder(placeholder),
        }
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        self.args(&["-n"]).operand(namespace)
    }

    pub fn pipe(self, next: Self) -> Self {
        next.after(self, Chain::Pipe)
    }

    fn after(self, previous: Self, chain: Chain) -> Self {
        Self {
            has_placeholder: self.has_placeholder || previous.has_placeholder,
            previous: Some((Box::new(previous), chain)),
            ..self
        }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn arguments(&self) -> &[String] {
        &self.args
    }

    pub fn previous(&self) -> Option<(&Self, Chain)> {
        let (action, chain) = self.previous.as_ref()?;
        Some((action, *chain))
    }

    /// Whether it needs an edit before it runs.
    pub fn has_placeholder(&self) -> bool {
        self.has_placeholder
    }
}

/// `--name value`, for an option that the user gave. A value with a dash must not pass for another.
pub fn option_words(name: &str, value: String) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("--{name}={value}")],
        false => vec![format!("--{name}"), value],
    }
}

fn is_host_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain)
}
