//! `kres why`.

mod facts;
mod find;
mod layout;
mod node;
mod object;
mod workloads;

use self::node::WhyNode;
pub use self::object::WhyObject;
use self::workloads::WhyAll;
use super::question::{Command, Question, examples};
use super::values::Named;
use crate::error::{ErrorKind, Result};
use crate::model::Kind;
use crate::render::{Answer, Format};
use crate::session::{Session, history_file};

/// Say why a pod, workload or node is in trouble, or list troubles
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "{kres} why",
    "{kres} why shop/web-1",
    "{kres} why deploy/web -n shop",
    "{kres} why node/worker-1",
]))]
pub struct WhyArgs {
    /// POD, NODE, NAMESPACE/POD or KIND/NAME, such as deploy/web; without it, all that is in trouble
    target: Option<String>,
    /// The name, after a kind that stands alone
    #[arg(hide = true)]
    name: Option<String>,
}

impl Command for WhyArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        let answer = match &self.target {
            None => WhyAll.answer(session),
            Some(first) => {
                let named = Named::parse(first, self.name.as_deref(), session.namespace())?;
                explain(named, session)
            }
        };
        answer.map_err(|error| history_file::offer(error, session))
    }

    #[cfg(test)]
    fn publish() {
        use super::schema::publish;
        use crate::analysis::node_health::NodeHealth;
        use crate::analysis::why::{Why, moved::Moved};
        publish::<Why>("why", &["why"]);
        let moved = [
            "why deploy/app",
            "why deploy/report",
            "why deploy/checkout",
            "why billing/ledger-0",
        ];
        publish::<Moved>("why-moved", &moved);
        publish::<NodeHealth>("why-node", &["why node/worker-3", "why node/worker-4"]);
    }
}

/// A bare name is a pod's, or failing that a node's.
fn explain(Named { target, is_bare }: Named, session: &Session) -> Result<Answer> {
    let node = WhyNode(target.name.clone());
    if target.kind == Kind::Node {
        return node.answer(session);
    }
    match WhyObject(target).answer(session) {
        Err(error)
            if error.kind == ErrorKind::NotFound && is_bare && find::is_node(session, &node.0) =>
        {
            node.answer(session)
        }
        answer => answer,
    }
}
