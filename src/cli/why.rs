//! The options of `kres why`.

use super::values::Named;
use crate::commands::{Command, Context, why};
use crate::error::Result;

#[derive(clap::Args)]
pub struct WhyArgs {
    /// POD, NODE, NAMESPACE/POD or KIND/NAME, such as deploy/web; without it, all that is in trouble
    target: Option<String>,
    /// The name, after a kind that stands alone
    #[arg(hide = true)]
    name: Option<String>,
}

impl WhyArgs {
    pub fn resolve(self, context: &Context) -> Result<Command> {
        let parse = |first: String| {
            Named::parse(&first, self.name.as_deref(), context.namespace.as_deref())
        };
        let named = self.target.map(parse).transpose()?;
        Ok(Command::Why(why::Options {
            may_be_node: named.as_ref().is_some_and(|it| it.is_bare),
            target: named.map(|it| it.target),
        }))
    }
}
