//! `kres why`.

mod facts;
mod find;
mod layout;
mod matching;
mod node;
mod object;
mod triage;
mod unseen;
mod workloads;

use jiff::SignedDuration;

use self::matching::Match;
use self::node::WhyNode;
pub use self::object::WhyObject;
pub use self::triage::WhyAll;
use super::question::{Command, Question, examples};
use super::values::Named;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Kind, Target, moment};
use crate::render::{Answer, Format};
use crate::session::{Session, history_file, past};

/// Say why a pod, workload or node is in trouble, or list troubles
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "{kres} why",
    "{kres} why shop/web-1",
    "{kres} why deploy/web -n shop",
    "{kres} why node/worker-1",
]))]
pub struct WhyArgs {
    /// A name, NAMESPACE/POD or KIND/NAME, such as deploy/web or ns/shop; without it, all that is in trouble
    target: Option<String>,
    /// The name, after a kind that stands alone
    #[arg(hide = true)]
    name: Option<String>,
    /// How long a pod may take to start or to stop before that is trouble
    #[arg(long = "for", value_name = "DURATION", default_value = "2m", value_parser = patience)]
    patience: SignedDuration,
}

fn patience(text: &str) -> Result<SignedDuration, &'static str> {
    let zero = (text == "0").then_some(SignedDuration::ZERO);
    zero.or(moment::duration(text))
        .ok_or("expected a duration such as 30s or 5m")
}

impl Command for WhyArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        let answer = match &self.target {
            None => self.triage(None, session),
            Some(first) => self.explain(first, session),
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

impl WhyArgs {
    fn triage(&self, namespace: Option<String>, session: &Session) -> Result<Answer> {
        if let Some((named, given)) = namespace
            .as_deref()
            .zip(session.namespace())
            .filter(|it| it.0 != it.1)
        {
            let message = format!("this names namespace {named} and -n says {given}");
            return Err(Error::usage(message).hint("leave out one of them"));
        }
        let patience = self.patience;
        WhyAll {
            namespace,
            patience,
        }
        .answer(session)
    }

    fn object(&self, target: Target, session: &Session) -> Result<Answer> {
        match target.kind {
            Kind::Node => WhyNode(target.name).answer(session),
            _ => WhyObject {
                target,
                patience: self.patience,
            }
            .answer(session),
        }
    }

    /// A name with no kind is a pod's. Failing that, it is whatever alone matches it.
    fn explain(&self, first: &str, session: &Session) -> Result<Answer> {
        if let Some(namespace) = matching::namespace_named(first, self.name.as_deref(), session) {
            return self.triage(Some(namespace), session);
        }
        let Named { target, is_bare } =
            Named::parse(first, self.name.as_deref(), session.namespace())?;
        let has_kind = self.name.is_some() || first.rsplit('/').skip(1).any(Target::names_a_kind);
        let error = match self.object(target.clone(), session) {
            Err(error)
                if error.kind == ErrorKind::NotFound && (!has_kind || target.is_workload()) =>
            {
                error
            }
            answer => return answer,
        };
        let Some(reader) = past::reader_if_it_answers(session).ok().flatten() else {
            return Err(error);
        };
        let found = matching::only_match(reader, &target, is_bare);
        if has_kind {
            return Err(match found {
                Ok(Some(Match::Object(other)))
                    if other.name == target.name && other.kind != target.kind =>
                {
                    error.hint(format!("{other} has that name"))
                }
                _ => error,
            });
        }
        match found?.ok_or(error)? {
            Match::Object(target) => self.object(target, session),
            Match::Namespace(name) => self.triage(Some(name), session),
        }
    }
}
