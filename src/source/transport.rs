//! What lists and watches need from a live cluster: the body of one GET, as it arrives.

use std::io::BufRead;
use std::time::Duration;

use super::access::percent_encoded;
use super::decode::DecodeError;
use crate::error::Error;
use crate::model::Kind;

/// How long past the end of its watch a server may be silent before it counts as dead.
const GRACE: Duration = Duration::from_secs(10);

pub type ReadBody<'a> = &'a mut dyn FnMut(&mut dyn BufRead) -> Result<(), DecodeError>;

pub trait Transport {
    /// `read` is called only if the server accepted the request.
    fn stream(&self, request: &ApiRequest, read: ReadBody) -> Result<(), RequestError>;

    /// The server or program that answers, for messages.
    fn peer(&self) -> String;

    /// The user's `--request-timeout`, which a watch must end within.
    fn request_timeout(&self) -> Option<Duration>;
}

#[derive(Clone, Copy)]
pub enum Verb<'a> {
    Get(&'a str),
    List,
    /// The server is asked to end the watch after this long.
    Watch(Duration),
}

pub struct ApiRequest<'a> {
    pub verb: Verb<'a>,
    pub kind: Kind,
    pub namespace: Option<&'a str>,
    parameters: Vec<(&'static str, String)>,
}

impl<'a> ApiRequest<'a> {
    pub fn new(verb: Verb<'a>, kind: Kind, namespace: Option<&'a str>) -> Self {
        Self {
            verb,
            kind,
            namespace: namespace.filter(|_| kind.is_namespaced()),
            parameters: Vec::new(),
        }
    }

    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.parameters
            .extend(value.map(|value| (name, value.to_string())));
        self
    }

    /// The path and the query, escaped.
    pub fn address(&self) -> String {
        let kind = self.kind;
        let root = if kind.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let mut address = format!("/{root}/{}", kind.api_version());
        if let Some(namespace) = self.namespace {
            address += &format!("/namespaces/{}", percent_encoded(namespace));
        }
        address += &format!("/{}", kind.plural());
        if let Verb::Get(name) = self.verb {
            address += &format!("/{}", percent_encoded(name));
        }
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            address += &format!("{separator}{name}={}", percent_encoded(value));
        }
        address
    }

    /// The verb, as RBAC spells it.
    pub fn rbac_verb(&self) -> &'static str {
        match self.verb {
            Verb::Get(_) => "get",
            Verb::List => "list",
            Verb::Watch(_) => "watch",
        }
    }

    /// How long a healthy watch can go without a byte.
    pub fn max_silence(&self) -> Option<Duration> {
        match self.verb {
            Verb::Watch(life) => Some(life + GRACE),
            _ => None,
        }
    }
}

/// A request that got no whole answer.
#[derive(Debug)]
pub struct RequestError {
    pub reason: FailureReason,
    pub error: Error,
}

/// Why a request failed, on either path. It decides whether, and how, to ask again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureReason {
    /// TLS, a proxy or the credentials failed, which kubectl may get past.
    Access,
    Forbidden,
    NotFound,
    /// The server has no such kind of object.
    NotServed,
    /// `kubectl top` also fails when it merely has nothing to show.
    NoSamples,
    /// The resourceVersion or continue token is of no more use, as after a 410.
    Expired,
    /// The server ran out of time for one answer, as a 504 says.
    ServerTimeout,
    /// The connection died at some unknown time after its last byte.
    Silent,
    /// The connection was closed before the end of the answer.
    Cut,
    /// kubectl could not be run, or its output could not be read.
    Local,
    Other,
}

impl FailureReason {
    pub fn with(self, error: Error) -> RequestError {
        let reason = self;
        RequestError { reason, error }
    }
}

impl From<RequestError> for Error {
    fn from(failed: RequestError) -> Self {
        failed.error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_address() {
        let request = ApiRequest::new(Verb::Get("c?d"), Kind::PodMetrics, Some("a/b"));
        assert_eq!(
            request.with("continue", Some("e&f=+")).address(),
            "/apis/metrics.k8s.io/v1beta1/namespaces/a%2Fb/pods/c%3Fd?continue=e%26f%3D%2B"
        );
    }
}
