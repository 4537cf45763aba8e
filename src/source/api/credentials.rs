//! An account's credentials, and reading those that a kubeconfig holds or names.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};

use super::error::OpenError;
use super::kubeconfig::{given, material};

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub client_cert: Option<ClientCert>,
    pub expires: Option<Timestamp>,
}

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct ClientCert {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Credentials {
    /// What a server might repeat in an error.
    pub fn secret(&self) -> &str {
        let header = self.authorization.as_ref().and_then(|it| it.to_str().ok());
        let parts = header.and_then(|header| header.split_once(' '));
        parts.map_or("", |(_, secret)| secret)
    }

    pub fn differ_from(&self, other: &Self) -> bool {
        self.authorization != other.authorization || self.client_cert != other.client_cert
    }
}

pub fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue, OpenError> {
    let mut header = HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| OpenError::access("the token holds a control character".to_owned()))?;
    header.set_sensitive(true);
    Ok(header)
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    let text = secret.as_ref().map(ExposeSecret::expose_secret);
    text.filter(|text| !text.is_empty())
}

pub fn stored_authorization(user: &AuthInfo) -> Result<Option<HeaderValue>, OpenError> {
    let file = given(&user.token_file).map(|path| (path, fs::read_to_string(path)));
    let header = match (file, exposed(&user.token), given(&user.username)) {
        (Some((_, Ok(token))), _, _) if !token.trim().is_empty() => {
            authorization("Bearer", token.trim())
        }
        (_, Some(token), _) => authorization("Bearer", token.trim()),
        (Some((path, read)), None, _) => {
            let cause = read.map_or_else(|error| error.to_string(), |_| "it is empty".to_owned());
            let message = format!("cannot read the token file {path}: {cause}");
            Err(OpenError::access(message))
        }
        (None, None, Some(name)) => {
            let password = exposed(&user.password).unwrap_or_default();
            authorization("Basic", &STANDARD.encode(format!("{name}:{password}")))
        }
        (None, None, None) => return Ok(None),
    };
    header.map(Some)
}

pub fn stored_client_cert(user: &AuthInfo) -> Result<Option<ClientCert>, OpenError> {
    let data = given(&user.client_certificate_data);
    let Some(certificate) = material("client-certificate", data, &user.client_certificate)? else {
        return Ok(None);
    };
    let data = exposed(&user.client_key_data);
    let key = material("client-key", data, &user.client_key)?;
    let no_key = || OpenError::access("the client certificate has no client-key".to_owned());
    let key = key.ok_or_else(no_key)?;
    Ok(Some(ClientCert { certificate, key }))
}
