//! The options that name nodes: those that go, those that are added, and how losses are grouped.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use crate::analysis::what_if::Addition;
use crate::error::{Error, Result};
use crate::model::{Action, Node, Selector};
use crate::questions::values::{node_name, refuse_no_match, see_node_labels};
use crate::session::{Reader, lookup};

/// The most nodes that Kubernetes supports.
const MAX_ADDED: usize = 5000;

#[derive(clap::Args, Default)]
pub struct NodeChoice {
    /// The nodes to drain or lose; for shrink, the only ones that may go
    #[arg(value_name = "NODE", value_parser = node_name)]
    pub names: Vec<String>,
    /// The nodes with these labels
    #[arg(short = 'l', long, conflicts_with = "names")]
    pub selector: Option<Selector>,
}

#[derive(clap::Args, Default)]
pub struct NewNodes {
    /// First add N empty nodes like NODE, with its DaemonSets' pods
    #[arg(long, value_name = "N:NODE", value_parser = addition)]
    add: Vec<(usize, String)>,
}

/// Holds a label's key, or `None` for each node alone.
#[derive(Clone)]
pub struct Grouping(pub Option<String>);

impl FromStr for Grouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("label:") {
            Some(key) if !key.is_empty() => Ok(Self(Some(key.to_owned()))),
            None if text == "node" => Ok(Self(None)),
            _ => Err("expected node, or a label such as label:topology.kubernetes.io/zone"),
        }
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(key) => write!(formatter, "label:{key}"),
            None => formatter.write_str("node"),
        }
    }
}

impl Grouping {
    pub fn refuse_unknown_label(&self, nodes: &[Node]) -> Result<()> {
        match self
            .0
            .as_ref()
            .filter(|key| !nodes.iter().any(|it| it.metadata.labels.contains_key(*key)))
        {
            Some(key) => {
                Err(Error::not_found(format!("no node has the label {key}"))
                    .hint(see_node_labels()))
            }
            None => Ok(()),
        }
    }
}

fn addition(text: &str) -> Result<(usize, String), String> {
    let (count, like) = text
        .split_once(':')
        .ok_or("expected N:NODE, such as 2:node-7")?;
    let count = count.parse().ok().filter(|it| (1..=MAX_ADDED).contains(it));
    let count = count.ok_or(format!("N is a number from 1 to {MAX_ADDED}"))?;
    Ok((count, node_name(like)?))
}

fn find(reader: Reader, nodes: &[Node], name: &str) -> Result<usize> {
    let place = |name: &str| nodes.iter().position(|it| it.name() == name);
    if let Some(at) = place(name) {
        return Ok(at);
    }
    let meant = place(&lookup::node_meant_by(reader, name)?);
    meant.ok_or_else(|| Error::not_found(lookup::not_among(name, nodes)))
}

impl NodeChoice {
    pub fn refuse_none(&self, verb: &'static str) -> Result<()> {
        if !self.names.is_empty() || self.selector.as_ref().is_some_and(|it| !it.0.is_empty()) {
            return Ok(());
        }
        let example = Action::kres(&["what-if", verb]).placeholder("NODE");
        Err(Error::usage("name the nodes, or select them with -l").hint(example))
    }

    /// In the order in which kubectl would take them. With neither names nor a selector, all.
    pub fn resolve(&self, reader: Reader, nodes: &[Node]) -> Result<Vec<usize>> {
        if !self.names.is_empty() {
            let (all, mut seen) = (self.names.iter(), HashSet::new());
            let mut found = all
                .map(|it| find(reader, nodes, it))
                .collect::<Result<Vec<_>>>()?;
            found.retain(|it| seen.insert(*it));
            return Ok(found);
        }
        let selector = self.selector.clone().unwrap_or_default();
        refuse_no_match(nodes, &selector)?;
        let all = (0..nodes.len()).filter(|it| selector.matches(&nodes[*it].metadata.labels));
        let mut found = Vec::from_iter(all);
        found.sort_by_key(|it| nodes[*it].name());
        match found.is_empty() {
            true => Err(Error::not_found("there are no nodes")),
            false => Ok(found),
        }
    }

    pub fn after(&self, command: Action) -> Action {
        match &self.selector {
            Some(selector) => command.args(&["-l"]).operand(selector),
            None => self.names.iter().fold(command, Action::operand),
        }
    }
}

impl NewNodes {
    pub fn resolve(&self, reader: Reader, nodes: &[Node]) -> Result<Vec<Addition>> {
        if self.add.iter().map(|it| it.0).sum::<usize>() > MAX_ADDED {
            return Err(Error::usage(format!(
                "--add takes at most {MAX_ADDED} nodes in all"
            )));
        }
        let addition = |(count, like): &(usize, String)| {
            let at = find(reader, nodes, like)?;
            let (count, like) = (*count, nodes[at].name().to_owned());
            Ok(Addition { count, like, at })
        };
        self.add.iter().map(addition).collect()
    }

    pub fn after(&self, command: Action) -> Action {
        let add = |command: Action, (count, like): &(usize, String)| {
            command.args(&["--add"]).operand(format!("{count}:{like}"))
        };
        self.add.iter().fold(command, add)
    }
}
