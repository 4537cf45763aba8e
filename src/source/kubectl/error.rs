//! Why a run of kubectl failed, as told by its last message.

use std::process::ExitStatus;

use crate::error::{Error, Result};
use crate::source::access::redact::quote;
use crate::source::access::{forbidden, is_usage, resource};
use crate::source::transport::{ApiRequest, FailureReason};

/// The first row with a matching phrase decides. The phrases are from kubectl's
/// `pkg/cmd/util/helpers.go`, `pkg/cmd/top/top_node.go` and `pkg/cmd/top/top_pod.go`, and from
/// apimachinery's `pkg/api/errors/errors.go`. Those of the last two rows are Go's network errors.
const REASONS: [(FailureReason, &[&str]); 8] = [
    (FailureReason::Forbidden, &["(Forbidden)"]),
    (
        FailureReason::NoSamples,
        &[
            "metrics not available yet",
            "Metrics not available for pod",
            "No resources found",
        ],
    ),
    (
        FailureReason::NotServed,
        &[
            "Metrics API not available",
            "could not find the requested resource",
            "doesn't have a resource type",
        ],
    ),
    (FailureReason::NotFound, &["(NotFound)"]),
    (FailureReason::Expired, &["(Expired)", "(Gone)"]),
    (FailureReason::ServerTimeout, &["(Timeout)"]),
    (
        FailureReason::Silent,
        &["imeout", "deadline exceeded", "connection lost"],
    ),
    (
        FailureReason::Cut,
        &["EOF", "stream error", "connection reset"],
    ),
];

pub struct KubectlError {
    pub reason: FailureReason,
    /// kubectl's own words if it had any, fit to print.
    pub said: String,
    error: Error,
}

impl From<Error> for KubectlError {
    fn from(error: Error) -> Self {
        Self::new(FailureReason::Local, error)
    }
}

impl KubectlError {
    pub fn new(reason: FailureReason, error: Error) -> Self {
        let said = error.message.clone();
        Self {
            reason,
            said,
            error,
        }
    }

    pub fn of_failure(program: &str, status: ExitStatus, said: &str, secrets: &[&str]) -> Self {
        let said = quote(said, secrets);
        let said = said.strip_prefix("error: ").unwrap_or(&said).to_owned();
        if said.is_empty() {
            let error = Error::unreadable(format!("{program} failed with {status}"));
            return Self::new(FailureReason::Other, error);
        }
        let mut rows = REASONS.into_iter();
        let row = rows.find(|(_, phrases)| phrases.iter().any(|phrase| said.contains(phrase)));
        Self {
            reason: row.map_or(FailureReason::Other, |(reason, _)| reason),
            error: Error::unreadable(format!("{program} failed: {said}")),
            said,
        }
    }

    /// The outcome of the read. `kubectl top` failing for want of samples is a success.
    pub fn into_outcome(self, program: &str, request: &ApiRequest) -> Result<()> {
        let (said, kind) = (self.said.as_str(), request.kind);
        Err(match self.reason {
            FailureReason::NoSamples if is_usage(kind) => return Ok(()),
            FailureReason::Forbidden => {
                let explanation = said.split_once("): ").map_or(said, |(_, rest)| rest);
                let verb = request.rbac_verb();
                forbidden("the server", verb, kind, request.namespace, explanation)
            }
            FailureReason::NotServed => {
                Error::not_found(format!("{program} finds no {}: {said}", resource(kind)))
            }
            _ => self.error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;
    use crate::model::Kind;
    use crate::source::transport::Verb;

    #[test]
    fn each_failure_of_top_has_its_own_kind() {
        for (said, expected) in [
            ("error: metrics not available yet", None),
            ("error: Metrics not available for pod a/b, age: 3m", None),
            (
                "error: Metrics API not available",
                Some(ErrorKind::NotFound),
            ),
            (
                "Error from server (Forbidden): no",
                Some(ErrorKind::Forbidden),
            ),
            (
                "Error from server (ServiceUnavailable): no",
                Some(ErrorKind::Unreadable),
            ),
        ] {
            let error = KubectlError::of_failure("kubectl", ExitStatus::default(), said, &[]);
            let verdict = error.into_outcome(
                "kubectl",
                &ApiRequest::new(Verb::List, Kind::PodMetrics, None),
            );
            assert_eq!(verdict.err().map(|error| error.kind), expected);
        }
    }
}
