//! Keeps the account's credentials fresh.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};

use super::kubeconfig::{given, material};
use super::target::Target;
use super::{Obstacle, plugin};
use crate::source::access::children::Family;
use crate::source::access::{Console, lock};

/// Files are rotated in place. kubectl reads them again this often.
const FILE_LIFE: Duration = Duration::from_secs(60);
/// Keeps a wrong clock, or a login that is always refused, from running a plugin for each request.
const LEAST_LIFE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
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

    fn differ_from(&self, other: &Self) -> bool {
        self.authorization != other.authorization || self.identity != other.identity
    }
}

pub fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue, Obstacle> {
    let mut header = HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| Obstacle::fault("the token holds a control character".to_owned()))?;
    header.set_sensitive(true);
    Ok(header)
}

pub struct Login {
    console: Arc<Console>,
    family: Arc<Family>,
    /// Locked while a plugin runs, so that reads which overlap share one run.
    held: Mutex<Option<Held>>,
}

struct Held {
    credentials: Arc<Credentials>,
    since: Instant,
    follows_refusal: bool,
}

impl Login {
    pub fn new(console: Arc<Console>, family: Arc<Family>) -> Self {
        Self {
            console,
            family,
            held: Mutex::default(),
        }
    }

    pub fn current(&self, target: &Target) -> Result<Arc<Credentials>, Obstacle> {
        let mut held = lock(&self.held);
        let is_good = |held: &&Held| {
            let expires = held.credentials.expires;
            held.since.elapsed() < LEAST_LIFE || expires.is_none_or(|end| Timestamp::now() < end)
        };
        if let Some(held) = held.as_ref().filter(is_good) {
            return Ok(held.credentials.clone());
        }
        let credentials = Arc::new(self.obtain(target)?);
        *held = Some(Held {
            credentials: credentials.clone(),
            since: Instant::now(),
            follows_refusal: false,
        });
        Ok(credentials)
    }

    /// Answers a 401. True if there are now other credentials to try.
    pub fn renew(&self, target: &Target, refused: &Credentials) -> Result<bool, Obstacle> {
        let mut held = lock(&self.held);
        let Some(held) = held.as_mut() else {
            return Ok(false);
        };
        let just_tried = held.follows_refusal && held.since.elapsed() < LEAST_LIFE;
        if !just_tried && !held.credentials.differ_from(refused) {
            let obtained = self.obtain(target);
            (held.since, held.follows_refusal) = (Instant::now(), true);
            held.credentials = Arc::new(obtained?);
        }
        Ok(held.credentials.differ_from(refused))
    }

    fn obtain(&self, target: &Target) -> Result<Credentials, Obstacle> {
        // As in kubectl, no credential crosses a connection that is not encrypted.
        if !target.is_encrypted() {
            return Ok(Credentials::default());
        }
        let stored = Credentials {
            authorization: stored_authorization(&target.user)?,
            identity: stored_identity(&target.user)?,
            expires: Timestamp::now().checked_add(FILE_LIFE).ok(),
        };
        match &target.user.exec {
            Some(exec) if !stored.differ_from(&Credentials::default()) => {
                let _terminal = self.console.prompting();
                plugin::run(exec, target, &self.family)
            }
            _ => Ok(stored),
        }
    }
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    let text = secret.as_ref().map(ExposeSecret::expose_secret);
    text.filter(|text| !text.is_empty())
}

fn stored_authorization(user: &AuthInfo) -> Result<Option<HeaderValue>, Obstacle> {
    let file = given(&user.token_file).map(|path| (path, fs::read_to_string(path)));
    let header = match (file, exposed(&user.token), given(&user.username)) {
        (Some((_, Ok(token))), _, _) if !token.trim().is_empty() => {
            authorization("Bearer", token.trim())
        }
        (_, Some(token), _) => authorization("Bearer", token.trim()),
        (Some((path, read)), None, _) => {
            let cause = read.map_or_else(|error| error.to_string(), |_| "it is empty".to_owned());
            let message = format!("cannot read the token file {path}: {cause}");
            Err(Obstacle::fault(message))
        }
        (None, None, Some(name)) => {
            let password = exposed(&user.password).unwrap_or_default();
            authorization("Basic", &STANDARD.encode(format!("{name}:{password}")))
        }
        (None, None, None) => return Ok(None),
    };
    header.map(Some)
}

fn stored_identity(user: &AuthInfo) -> Result<Option<Identity>, Obstacle> {
    let data = given(&user.client_certificate_data);
    let Some(certificate) = material("client-certificate", data, &user.client_certificate)? else {
        return Ok(None);
    };
    let key = material(
        "client-key",
        exposed(&user.client_key_data),
        &user.client_key,
    )?;
    let no_key = || Obstacle::fault("the client certificate has no client-key".to_owned());
    let key = key.ok_or_else(no_key)?;
    Ok(Some(Identity { certificate, key }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Verbosity;

    #[test]
    fn a_rotated_token_is_picked_up_once_the_old_one_is_due() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let target = Target {
            context: None,
            namespace: None,
            server: http::Uri::from_static("https://cluster.test"),
            proxy: None,
            cluster: Default::default(),
            user: AuthInfo {
                token_file: Some(file.path().display().to_string()),
                ..AuthInfo::default()
            },
            request_timeout: None,
        };
        let login = Login::new(Console::new(Verbosity::Quiet), Family::new());
        let token_after_writing = |token: &str| {
            fs::write(&file, token).unwrap();
            login.current(&target).unwrap().secret().to_owned()
        };
        assert_eq!(token_after_writing("first\n"), "first");
        assert_eq!(token_after_writing("second"), "first");

        if let Some(held) = lock(&login.held).as_mut() {
            held.since -= LEAST_LIFE;
            let expires = &mut Arc::get_mut(&mut held.credentials).unwrap().expires;
            *expires = expires.map(|end| end - FILE_LIFE);
        }
        assert_eq!(token_after_writing("third"), "third");
    }
}
