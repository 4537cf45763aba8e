//! Hands a watch, or its list, the body of one answer through `kubectl get --raw`.
//!
//! `kubectl get --watch` cannot start from a version, and does not mark the end of its list.

use super::Kubectl;
use super::command::Arguments;
use super::complaint::Reason;
use super::run::Limit;
use crate::error::Error;
use crate::model::Origin;
use crate::source::link::{Ask, Break, Cause, ReadBody, Verb};

/// What keeps each of many commands on one cluster.
pub struct Pin {
    /// An option for every later command, since the current context may be switched meanwhile.
    pub context: Option<String>,
    /// `--raw` drops the path of a server's URL, by which Rancher tells its clusters apart.
    prefix: String,
}

impl Kubectl {
    pub fn stream(&self, ask: &Ask, read: ReadBody) -> Result<(), Break> {
        let pin = self.pin.get_or_init(|| self.find_pin());
        let arguments = Arguments::new(&["get", &format!("--raw={}{}", pin.prefix, ask.address())]);
        self.console
            .explain(&format!("+ {}", self.shown(&arguments)));
        let (limit, mut has_begun) = (
            ask.longest_silence().map_or(Limit::None, Limit::Watch),
            false,
        );
        let outcome = self.run(&arguments, limit, &mut |body| {
            has_begun = body.fill_buf().is_ok_and(|start| !start.is_empty());
            match ask.verb {
                _ if has_begun => read(body).map_err(|error| self.unreadable(error)),
                // A quiet watch, or a failure, which the exit status tells apart.
                Verb::Watch(_) => Ok(()),
                _ => Err(self.unreadable("it is empty")),
            }
        });
        let Err(complaint) = outcome else {
            return Ok(());
        };
        let cause = match (complaint.reason, ask.verb) {
            (Reason::NotFound, _) => return Err(Error::not_found(complaint.said).into()),
            (Reason::Ours, _) => Cause::Other,
            (Reason::Expired, _) => Cause::Expired,
            (_, Verb::List) if has_begun => Cause::Cut,
            (Reason::Cut, _) => Cause::Cut,
            (Reason::TooLong, Verb::List) => Cause::TooLong,
            (Reason::TooLong | Reason::Silent, _) => Cause::Silent,
            _ => Cause::Other,
        };
        (complaint.verdict(&self.program.name(), ask)).map_err(|error| cause.of(error))
    }

    fn find_pin(&self) -> Pin {
        let context = match self.origin() {
            Origin::Context(name) => Some(format!("--context={name}")),
            _ => None,
        };
        let url = self
            .server()
            .and_then(|server| server.parse::<http::Uri>().ok());
        let prefix = url.map(|url| url.path().trim_end_matches('/').to_owned());
        Pin {
            context,
            prefix: prefix.unwrap_or_default(),
        }
    }
}
