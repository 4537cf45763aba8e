//! What can go wrong with a request, and how each fault is put to the user.

use std::io;
use std::time::Duration;

use http::StatusCode;
use prost::Message;
use serde::Deserialize;

use super::Obstacle;
use crate::error::Error;
use crate::model::Kind;
use crate::source::access::redact::quote;
use crate::source::access::{WAIT_LONGER, forbidden, is_usage, resource};
use crate::source::decode::BadObject;
use crate::source::decode::json::JsonError;
use crate::source::decode::protobuf::{self, ProtobufError};
use crate::source::link::{Break, Cause};

const CHECK_SERVER: &str = "check the context, and any VPN or tunnel that it needs";
const CHECK_TLS: &str =
    "check the certificate authority, tls-server-name and client certificate in the kubeconfig";
const LOG_IN: &str = "log in again, or check the server's address in the kubeconfig";

/// Each message follows the name of the server.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be logged in to")]
    Login(Obstacle),
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("cannot be reached through the proxy {proxy}: {cause}")]
    Proxy { proxy: String, cause: String },
    #[error("failed the TLS handshake: {0}")]
    Tls(String),
    #[error("timed out: it sent nothing for {} s", .0.as_secs())]
    Silent(Duration),
    #[error("timed out: it took longer than the --request-timeout of {0:?}")]
    TimedOut(Duration),
    #[error("cut the connection before the end of its answer, every time")]
    Cut,
    #[error("answered {0}")]
    Refused(Refusal),
    #[error("answered with an HTML page, probably a login page, and not as a Kubernetes API")]
    WebPage,
    #[error("sent an answer that cannot be read: {0}")]
    Malformed(String),
    #[error("sent a bad object: {0}")]
    Object(#[from] BadObject),
}

impl Fault {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.code.as_u16()),
            _ => None,
        }
    }

    pub fn cause(&self) -> Cause {
        match (self, self.status()) {
            (Self::Login(Obstacle::Fault(_)) | Self::Tls(_) | Self::Proxy { .. }, _)
            | (_, Some(300..=399 | 401 | 407)) => Cause::Route,
            (Self::Silent(_) | Self::TimedOut(_), _) => Cause::Silent,
            (Self::Cut, _) => Cause::Cut,
            (_, Some(410)) => Cause::Expired,
            (_, Some(504)) => Cause::TooLong,
            _ => Cause::Other,
        }
    }

    pub fn explain(self, server: &str, verb: &str, kind: Kind, namespace: Option<&str>) -> Break {
        // A note about usage has already named the metrics API.
        let subject = if is_usage(kind) { "it" } else { server };
        let (cause, error) = (self.cause(), Error::unreadable(format!("{subject} {self}")));
        cause.of(match self {
            Self::Login(obstacle) => obstacle.into_error(),
            Self::Tls(_) => error.hint(CHECK_TLS),
            Self::Proxy { .. } => {
                error.hint("check proxy-url in the kubeconfig, or HTTPS_PROXY and NO_PROXY")
            }
            Self::Unreachable(_) => error.hint(CHECK_SERVER),
            Self::Silent(_) => error.hint(CHECK_SERVER).hint(WAIT_LONGER),
            Self::TimedOut(_) => error.hint("allow more time, or 0 for no limit"),
            Self::Cut => error.hint("check any proxy or load balancer on the way"),
            Self::WebPage => error.hint(LOG_IN),
            Self::Malformed(_) | Self::Object(_) => error,
            Self::Refused(refusal) => match refusal.code.as_u16() {
                300..=399 => error.hint(LOG_IN),
                401 | 407 => {
                    error.hint("the credentials are missing, wrong or expired; log in again")
                }
                403 => forbidden(subject, verb, kind, namespace, &refusal.message),
                404 => Error::not_found(format!(
                    "{server} does not serve {}: it answered {refusal}",
                    resource(kind)
                )),
                410 | 429 | 500.. => error.hint("try again in a moment"),
                _ => error,
            },
        })
    }
}

impl From<Obstacle> for Fault {
    fn from(obstacle: Obstacle) -> Self {
        Self::Login(obstacle)
    }
}

/// A fault of the connection comes wrapped. Any other error is the gzip decoder's.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(fault) => fault,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::Cut,
            Err(error) => Self::Malformed(error.to_string()),
        }
    }
}

impl From<JsonError> for Fault {
    fn from(error: JsonError) -> Self {
        match error {
            JsonError::Io(error) => error.into(),
            JsonError::Cut => Self::Cut,
            JsonError::Object(bad) => Self::Object(bad),
            other => Self::Malformed(other.to_string()),
        }
    }
}

impl From<ProtobufError> for Fault {
    fn from(error: ProtobufError) -> Self {
        match error {
            ProtobufError::Io(error) => error.into(),
            ProtobufError::Cut => Self::Cut,
            ProtobufError::Object(bad) => Self::Object(bad),
            other => Self::Malformed(other.to_string()),
        }
    }
}

/// An answer with any status but 200.
#[derive(Debug)]
pub struct Refusal {
    pub code: StatusCode,
    /// Safe to print, and empty if the server added nothing to the status.
    message: String,
    /// A 404 that names an object comes from an API that exists.
    pub names_object: bool,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Status {
    /// Prometheus calls it `error`.
    #[serde(alias = "error")]
    #[prost(string, tag = 3)]
    message: String,
    #[prost(message, optional, tag = 5)]
    details: Option<Details>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Details {
    #[prost(string, tag = 1)]
    name: String,
}

impl Refusal {
    pub fn new(code: StatusCode, body: &[u8], location: Option<&str>, secrets: &[&str]) -> Self {
        let status = match protobuf::read_object(body, "Status") {
            Ok(bytes) => Status::decode(bytes.as_slice()).ok(),
            Err(_) => serde_json::from_slice(body).ok(),
        };
        let plain = str::from_utf8(body).ok().filter(|text| !text.contains('<'));
        let message = match (location, &status) {
            // The query of a login page's address can hold credentials.
            (Some(url), _) => format!("it redirects to {}", url.split('?').next().unwrap_or(url)),
            (None, Some(status)) => status.message.clone(),
            (None, None) => plain.unwrap_or_default().to_owned(),
        };
        let details = status.and_then(|status| status.details);
        Self {
            code,
            message: Some(quote(&message, secrets))
                .filter(|message| Some(message.as_str()) != code.canonical_reason())
                .unwrap_or_default(),
            names_object: details.is_some_and(|details| !details.name.is_empty()),
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.message.as_str() {
            "" => write!(formatter, "{}", self.code),
            message => write!(formatter, "{}: {message}", self.code),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_that_the_server_repeats_is_hidden() {
        let body = br#"{"kind": "Status", "message": "Bearer s3cret is not known"}"#;
        assert_eq!(
            Refusal::new(StatusCode::UNAUTHORIZED, body, None, &["s3cret"]).to_string(),
            "401 Unauthorized: Bearer REDACTED is not known"
        );
    }
}
