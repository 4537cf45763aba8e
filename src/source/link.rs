//! What lists and watches need from a live cluster: the body of one GET, as it arrives.

use std::io::{self, BufRead};
use std::time::Duration;

use super::access::percent_encoded;
use super::decode::BadObject;
use super::decode::json::JsonError;
use super::decode::protobuf::{self, ProtobufError};
use crate::error::Error;
use crate::model::Kind;

/// How long past the end of its watch a server may be silent before it counts as dead.
const GRACE: Duration = Duration::from_secs(10);

pub type ReadBody<'a> = &'a mut dyn FnMut(&mut dyn BufRead) -> Result<(), BodyError>;

pub trait Link {
    /// `read` is called only if the server accepted the request.
    fn stream(&self, ask: &Ask, read: ReadBody) -> Result<(), Break>;

    /// Who answers, as a message names it.
    fn speaker(&self) -> String {
        "the server".to_owned()
    }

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

pub struct Ask<'a> {
    pub verb: Verb<'a>,
    pub kind: Kind,
    pub namespace: Option<&'a str>,
    parameters: Vec<(&'static str, String)>,
}

impl<'a> Ask<'a> {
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

    /// As RBAC spells it.
    pub fn permission(&self) -> &'static str {
        match self.verb {
            Verb::Get(_) => "get",
            Verb::List => "list",
            Verb::Watch(_) => "watch",
        }
    }

    /// How long a healthy watch can go without a byte.
    pub fn longest_silence(&self) -> Option<Duration> {
        match self.verb {
            Verb::Watch(life) => Some(life + GRACE),
            _ => None,
        }
    }
}

/// A request that has no whole answer.
#[derive(Debug)]
pub struct Break<E = Error> {
    pub cause: Cause,
    pub error: E,
}

/// What decides whether, and how, to ask again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The version that was asked for is of no more use, as after a 410.
    Expired,
    /// The connection died at some unknown time after its last byte.
    Silent,
    /// The connection was closed before the end of the answer.
    Cut,
    /// The server ran out of time for one answer.
    TooLong,
    /// A fault that kubectl may not have: with TLS, a proxy or credentials.
    Route,
    Other,
}

impl Cause {
    pub fn of<E>(self, error: E) -> Break<E> {
        Break { cause: self, error }
    }
}

impl<E> From<E> for Break<E> {
    fn from(error: E) -> Self {
        Cause::Other.of(error)
    }
}

/// A server answers in JSON where it has no protobuf, whatever it was asked for.
pub fn is_protobuf(body: &mut dyn BufRead) -> io::Result<bool> {
    let first = body.fill_buf()?.first();
    Ok(first.is_some_and(|&byte| protobuf::starts_envelope(byte)))
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error(transparent)]
    Protobuf(#[from] ProtobufError),
}

impl BodyError {
    /// Whether the fault is the connection's, and not in what the server sent.
    pub fn is_cut(&self) -> bool {
        matches!(
            self,
            Self::Json(JsonError::Io(_) | JsonError::Cut)
                | Self::Protobuf(ProtobufError::Io(_) | ProtobufError::Cut)
        )
    }
}

impl From<io::Error> for BodyError {
    fn from(error: io::Error) -> Self {
        Self::Json(error.into())
    }
}

impl From<BadObject> for BodyError {
    fn from(error: BadObject) -> Self {
        Self::Json(error.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_address() {
        let ask = Ask::new(Verb::Get("c?d"), Kind::PodMetrics, Some("a/b"));
        assert_eq!(
            ask.with("continue", Some("e&f=+")).address(),
            "/apis/metrics.k8s.io/v1beta1/namespaces/a%2Fb/pods/c%3Fd?continue=e%26f%3D%2B"
        );
    }
}
