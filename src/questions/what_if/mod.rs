//! `kres what-if`.

mod apply;
mod layout;
mod nodes;
mod read;
mod shrink;

use std::path::PathBuf;

use self::nodes::{Grouping, NewNodes, NodeChoice};
pub use self::read::{Read, Start};
pub use self::shrink::{ShrinkArgs, verdict_on};
use super::question::{Command, Question, examples};
use super::values::refuse_shared_stdin;
use crate::analysis::report::Report;
use crate::analysis::what_if::{Drain, Drained, Each, Lose, Losses, Lost, WhatIf};
use crate::error::{Error, Result};
use crate::model::Action;
use crate::render::{Answer, Format};
use crate::session::Session;

/// Say what a drain, a lost node, a rollout or fewer nodes would do
#[derive(clap::Args)]
#[command(arg_required_else_help = false, disable_help_subcommand = true, after_long_help = examples(&[
    "{kres} what-if drain -l pool=general",
    "{kres} what-if lose node-7 --add 1:node-8",
    "{kres} what-if lose --each label:topology.kubernetes.io/zone",
    "{kres} what-if shrink --survive node",
    "helm template ./chart | {kres} what-if apply -f -",
]))]
pub struct WhatIfArgs {
    #[command(subcommand)]
    scenario: Scenario,
}

#[derive(clap::Subcommand)]
enum Scenario {
    /// Would kubectl drain --ignore-daemonsets finish, and where would the pods go?
    Drain(DrainArgs),
    /// What goes dark if these nodes die, and what comes back?
    Lose(LoseArgs),
    /// Would this manifest roll out, in place of what runs now?
    Apply(ApplyArgs),
    /// Which nodes could go, and what keeps each of the others?
    Shrink(ShrinkArgs),
}

#[derive(clap::Args, Default)]
pub struct DrainArgs {
    #[command(flatten)]
    nodes: NodeChoice,
    #[command(flatten)]
    accepted: Accepted,
    #[command(flatten)]
    new: NewNodes,
}

// kubectl drain's own options.
#[derive(clap::Args, Default)]
struct Accepted {
    /// Accept the loss of pods that have no controller
    #[arg(long)]
    force: bool,
    /// Accept the loss of what pods keep in an emptyDir
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Always on. It is here so that a kubectl command line can be pasted
    #[arg(long, hide = true)]
    ignore_daemonsets: bool,
}

impl Accepted {
    fn drain(&self, nodes: Vec<usize>) -> Drain {
        Drain {
            nodes,
            force: self.force,
            delete_empty_dir_data: self.delete_emptydir_data,
            is_for_good: false,
        }
    }

    fn after(&self, command: Action) -> Action {
        let command = flag(command, self.force, "--force");
        flag(command, self.delete_emptydir_data, "--delete-emptydir-data")
    }
}

#[derive(clap::Args, Default)]
struct LoseArgs {
    #[command(flatten)]
    nodes: NodeChoice,
    /// Every loss in turn, worst first: node, or label:KEY
    #[arg(long, value_name = "WHAT")]
    each: Option<Grouping>,
    /// The Node objects are deleted too, as in a cloud
    #[arg(long)]
    removed: bool,
    #[command(flatten)]
    new: NewNodes,
}

#[derive(clap::Args)]
struct ApplyArgs {
    /// A manifest, or a folder of them; - is standard input
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    new: NewNodes,
}

impl Command for WhatIfArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        if session.namespace().is_some() && !matches!(self.scenario, Scenario::Apply(_)) {
            let error = Error::usage("a node has pods of every namespace, so -n does not apply");
            return Err(error.hint("leave out -n"));
        }
        match self.scenario {
            Scenario::Drain(args) => {
                args.nodes.refuse_none("drain")?;
                args.answer(session)
            }
            Scenario::Lose(args) => match args.each.clone() {
                Some(grouping) => EachLoss(args, grouping).answer(session),
                None => {
                    args.nodes.refuse_none("lose")?;
                    args.answer(session)
                }
            },
            Scenario::Shrink(args) => args.answer(session),
            Scenario::Apply(args) => {
                refuse_shared_stdin("-f", &args.filename, session)?;
                args.answer(session)
            }
        }
    }

    #[cfg(test)]
    fn publish() {
        use super::schema::publish;
        publish::<WhatIf<Drained>>("what-if-drain", &["what-if drain worker-2 worker-4"]);
        publish::<WhatIf<Lost>>("what-if-lose", &["what-if lose worker-4"]);
        publish::<WhatIf<Losses>>("what-if-each", &["what-if lose --each node"]);
        publish::<WhatIf<crate::analysis::what_if::Shrunk>>("what-if-shrink", &["what-if shrink"]);
        let apply = "what-if apply -f samples/incident-rollout.yaml";
        publish::<WhatIf<crate::analysis::what_if::Applied>>("what-if-apply", &[apply]);
    }
}

fn flag(action: Action, is_set: bool, name: &'static str) -> Action {
    if is_set { action.args(&[name]) } else { action }
}

impl DrainArgs {
    pub fn of(node: String) -> Self {
        let nodes = NodeChoice {
            names: vec![node],
            selector: None,
        };
        Self {
            nodes,
            ..Self::default()
        }
    }
}

impl Question for DrainArgs {
    type Body = WhatIf<Drained>;

    fn read(&self, session: &Session) -> Result<Report<Self::Body>> {
        let mut read = Read::of(session)?;
        let drain = self
            .accepted
            .drain(self.nodes.resolve(read.reader, read.cluster.nodes())?);
        read.needs_budgets();
        let command = self.nodes.after(Action::kres(&["what-if", "drain"]));
        read.report(&self.new, self.accepted.after(command), |_| drain)
    }
}

impl LoseArgs {
    fn command(&self) -> Action {
        flag(
            Action::kres(&["what-if", "lose"]),
            self.removed,
            "--removed",
        )
    }
}

impl Question for LoseArgs {
    type Body = WhatIf<Lost>;

    fn read(&self, session: &Session) -> Result<Report<Self::Body>> {
        let read = Read::of(session)?;
        let lose = Lose {
            nodes: self.nodes.resolve(read.reader, read.cluster.nodes())?,
            selector: self.nodes.selector.clone(),
            is_removed: self.removed,
        };
        read.report(&self.new, self.nodes.after(self.command()), |_| lose)
    }
}

pub struct EachLoss(LoseArgs, Grouping);

impl EachLoss {
    /// Of each value of a label, or else of each node.
    pub fn of(label: Option<&str>) -> Self {
        Self(LoseArgs::default(), Grouping(label.map(str::to_owned)))
    }

    pub fn command(&self) -> Action {
        let Self(args, grouping) = self;
        args.nodes
            .after(args.command().args(&["--each"]).operand(grouping))
    }

    pub fn report(&self, read: Read) -> Result<Report<WhatIf<Losses>>> {
        let (Self(args, Grouping(label)), session) = (self, read.reader.session);
        let nodes = read.cluster.nodes();
        let among = args.nodes.resolve(read.reader, nodes)?;
        let each = Each::new(
            nodes,
            &among,
            label.clone(),
            args.removed,
            args.new.after(args.command()),
        );
        let left_out = among.len() - each.groups.values().map(Vec::len).sum::<usize>();
        match label {
            Some(key) if each.groups.is_empty() => {
                return Err(Error::not_found(format!("no node has the label {key}"))
                    .hint(super::values::see_node_labels()));
            }
            Some(key) if left_out > 0 => {
                let note =
                    format!("{left_out} of the nodes lack the label {key}, and are in no loss.");
                session.account.note(note);
            }
            _ => {}
        }

        read.report(&args.new, self.command(), |_| each)
    }
}

impl Question for EachLoss {
    type Body = WhatIf<Losses>;

    fn read(&self, session: &Session) -> Result<Report<Self::Body>> {
        self.report(Read::of(session)?)
    }
}
