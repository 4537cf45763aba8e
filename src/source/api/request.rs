//! What to ask the server for.

use std::time::Duration;

use crate::source::access::is_usage;
use crate::source::transport::{ApiRequest, Verb};

const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf, application/json";

/// A GET, which is the only thing that kres sends.
pub struct HttpRequest {
    /// The path and the query, escaped.
    pub address: String,
    pub accept: &'static str,
    /// How long to go on obeying `Retry-After`.
    pub retry_budget: Duration,
    /// A quick request whose answer shows that a silent server is at work on this one.
    pub probe: Option<String>,
}

impl HttpRequest {
    pub fn new(request: &ApiRequest) -> Self {
        let probe =
            || ApiRequest::new(Verb::List, request.kind, request.namespace).with("limit", Some(1));
        Self {
            address: request.address(),
            accept: PROTOBUF_OR_JSON,
            retry_budget: Duration::from_secs(if is_usage(request.kind) { 2 } else { 30 }),
            probe: matches!(request.verb, Verb::List).then(|| probe().address()),
        }
    }

    pub fn version() -> Self {
        Self::json("/version".to_owned())
    }

    /// One document that a report can do without. `address` is already escaped.
    pub fn json(address: String) -> Self {
        Self {
            address,
            accept: "application/json",
            retry_budget: Duration::ZERO,
            probe: None,
        }
    }
}
