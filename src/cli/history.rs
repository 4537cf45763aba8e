//! The options of `kres history`.

use super::values::Named;
use crate::commands::{Command, Context, history};
use crate::error::Result;
use crate::model::moment::Moment;

#[derive(clap::Args)]
#[command(
    after_help = "A TIME is 03:00, '2026-12-24 03:00', 2h (ago), RFC 3339 or epoch seconds. \
                        Times are read and shown in the local zone; TZ names another."
)]
pub struct HistoryArgs {
    /// A node, a pod, or a workload such as deploy/NAME
    #[arg(value_name = "NODE|POD|KIND/NAME")]
    target: String,
    /// The name, after a kind that stands alone
    #[arg(hide = true)]
    name: Option<String>,
    /// Start here [default for a node: the last 24h that were recorded]
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// End here
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
    /// Show the pods at this moment, with their summed requests beside the usage
    #[arg(long, value_name = "TIME", conflicts_with_all = ["since", "until"])]
    at: Option<Moment>,
}

impl HistoryArgs {
    pub fn resolve(self, context: &Context) -> Result<Command> {
        let named = Named::parse(
            &self.target,
            self.name.as_deref(),
            context.namespace.as_deref(),
        )?;
        Ok(Command::History(history::Options {
            may_be_node: named.is_bare,
            target: named.target,
            since: self.since,
            until: self.until,
            at: self.at,
        }))
    }
}
