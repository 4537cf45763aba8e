//! What the direct path and the kubectl path have in common.

pub mod children;
mod console;
mod lock;
mod options;
pub mod redact;
pub mod signals;

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::console::{Console, Verbosity};
pub use self::lock::lock;
pub use self::options::KubectlOptions;
use crate::error::{Error, ErrorKind};
use crate::model::Kind;

/// Names the missing permission. `explanation` is the server's, which also names the account.
pub fn forbidden(
    refuser: &str,
    verb: &str,
    kind: Kind,
    namespace: Option<&str>,
    explanation: &str,
) -> Error {
    let scope = match namespace {
        Some(namespace) => format!(" in namespace {namespace}"),
        None if kind.is_namespaced() => " in every namespace".to_owned(),
        None => String::new(),
    };
    let needed = if explanation.contains("cannot impersonate") {
        "impersonate on the user and groups that it acts as".to_owned()
    } else {
        format!("{verb} on {}{scope}", resource(kind))
    };
    let message = format!("{refuser} answered 403 Forbidden: the account needs {needed}");
    let mut error = Error::new(ErrorKind::Forbidden, message);
    if !explanation.is_empty() {
        error = error.hint(explanation);
    }
    error.hint("ask for that permission, or choose another account with --context")
}

/// `pods` or `deployments.apps`, as kubectl and RBAC spell it.
pub fn resource(kind: Kind) -> String {
    match kind.group() {
        "" => kind.plural().to_owned(),
        group => format!("{}.{group}", kind.plural()),
    }
}

/// Usage comes from an add-on that is often absent or broken, and reports can do without it.
pub fn is_usage(kind: Kind) -> bool {
    matches!(kind, Kind::NodeMetrics | Kind::PodMetrics)
}

/// Text that stays one segment of a path, or one value in a query.
pub fn percent_encoded(text: &str) -> impl Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
