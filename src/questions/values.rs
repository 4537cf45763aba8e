//! Values that several commands take, read the same way in each.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::input::is_stdin;
use crate::model::manifest::Manifest;
use crate::model::sampled::Window;
use crate::model::text::count;
use crate::model::{Action, Kind, Message, Node, Selector, Target};
use crate::session::Session;
use crate::source::SourceSettings;

/// The object that a command is about.
pub struct Named {
    pub target: Target,
    /// It was typed with no kind and no namespace, so it may be a node's name as well as a pod's.
    pub is_bare: bool,
}

impl Named {
    /// One word, or kubectl's `KIND NAME`. A namespace from `-n` becomes part of the target.
    pub fn parse(first: &str, second: Option<&str>, namespace: Option<&str>) -> Result<Self> {
        let text = match second {
            None => first.to_owned(),
            Some(name) if Target::names_a_kind(first) => format!("{first}/{name}"),
            Some(name) => {
                return Err(Error::usage(format!(
                    "{first} and {name} are two names, give one"
                )));
            }
        };
        let mut target: Target =
            (text.parse()).map_err(|fault| Error::usage(format!("{text:?}: {fault}")))?;
        if let Some(given) = namespace
            && target.kind != Kind::Node
        {
            let named = target.namespace.get_or_insert_with(|| given.to_owned());
            if named != given {
                let message = format!("the name is in namespace {named} and -n says {given}");
                return Err(Error::usage(message).hint("leave out one of them"));
            }
        }
        Ok(Self {
            target,
            is_bare: !text.contains('/'),
        })
    }
}

#[derive(clap::Args)]
pub struct HostArgs {
    /// Where the node's files are, such as /host under kubectl debug
    #[arg(long, value_name = "DIR", default_value = "/")]
    pub root: PathBuf,
    /// If the cluster has to be asked for names, read only this node's pods
    #[arg(long, value_parser = node_name)]
    pub node: Option<String>,
}

/// Also takes `node/NAME`, which is how kubectl and kres's own hints spell a node.
pub fn node_name(text: &str) -> Result<String, &'static str> {
    match text.parse::<Target>() {
        Ok(target) if target.kind == Kind::Node => Ok(target.name),
        _ if text.is_empty() => Err("give the name of a node"),
        _ => Ok(text.to_owned()),
    }
}

pub fn root_folder(root: &Path) -> Result<&Path> {
    if !root.is_dir() {
        let root = root.display();
        return Err(Error::not_found(format!("--root {root} is not a folder")));
    }
    Ok(root)
}

/// `what` names the command's own input, for the error.
pub fn refuse_shared_stdin(what: &str, inputs: &[PathBuf], session: &Session) -> Result<()> {
    let has_stdin = |paths: &[PathBuf]| paths.iter().any(|path| is_stdin(path));
    match &session.settings.source {
        SourceSettings::Files(saved) if has_stdin(saved) && has_stdin(inputs) => Err(Error::usage(
            format!("{what} and --from cannot both read standard input"),
        )
        .hint("save one of them to a file")),
        _ => Ok(()),
    }
}

/// For a `NonZero` count, whose own error speaks of types.
pub fn positive<Count: FromStr>(text: &str) -> Result<Count, &'static str> {
    text.parse().or(Err("expected a whole number from 1 up"))
}

/// kubectl refuses this too. Judging either namespace could miss the quota of the one that was meant.
pub fn refuse_other_namespace(manifest: &Manifest, asked: Option<&str>) -> Result<()> {
    let other = manifest
        .with_namespace()
        .find(|it| asked.is_some_and(|own| own != it.namespace));
    let Some((other, asked)) = other.zip(asked) else {
        return Ok(());
    };
    let (kind, name, namespace) = (other.kind, other.name, other.namespace);
    let conflict =
        format!("-n says {asked}, but {kind}/{name} in the manifest is in namespace {namespace}");
    Err(Error::usage(conflict).hint("leave out -n, or change the manifest's namespace"))
}

pub fn refuse_no_match(nodes: &[Node], among: &Selector) -> Result<()> {
    if among.0.is_empty() || nodes.iter().any(|it| among.matches(&it.metadata.labels)) {
        return Ok(());
    }
    let error = format!("{among} matches none of the {}", count(nodes.len(), "node"));
    Err(Error::not_found(error).hint(see_node_labels()))
}

pub fn see_node_labels() -> Message {
    Message::offer(
        "see their labels:",
        Action::kubectl(&["get", "nodes", "--show-labels"]),
    )
}

pub fn refuse_peak_alone(peak: Option<Window>, session: &Session) -> Result<()> {
    match peak.is_some() && session.settings.prometheus.is_none() {
        true => Err(
            Error::usage("--peak needs Prometheus, because the metrics API keeps no past")
                .hint("add --prometheus URL, or --prometheus NAMESPACE/SERVICE:PORT"),
        ),
        false => Ok(()),
    }
}
