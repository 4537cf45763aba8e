//! Keeps the account's credentials fresh.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::credentials::{Credentials, stored_authorization, stored_client_cert};
use super::error::OpenError;
use super::plugin;
use super::target::ApiTarget;
use crate::source::access::children::ChildSet;
use crate::source::access::{Console, lock};

/// Token files are rotated in place. client-go's `transport/token_source.go` rereads them as often.
const FILE_TTL: Duration = Duration::from_secs(60);
/// Keeps a wrong clock, or a login that is always refused, from running a plugin for each request.
const MIN_TTL: Duration = Duration::from_secs(10);

pub struct Login {
    console: Arc<Console>,
    children: Arc<ChildSet>,
    /// Locked while a plugin runs, so that reads which overlap share one run.
    cached: Mutex<Option<CachedCredentials>>,
}

struct CachedCredentials {
    credentials: Arc<Credentials>,
    since: Instant,
    follows_401: bool,
}

impl Login {
    pub fn new(console: Arc<Console>, children: Arc<ChildSet>) -> Self {
        Self {
            console,
            children,
            cached: Mutex::default(),
        }
    }

    pub fn current(&self, target: &ApiTarget) -> Result<Arc<Credentials>, OpenError> {
        let mut cached = lock(&self.cached);
        let is_good = |cached: &&CachedCredentials| {
            let expires = cached.credentials.expires;
            cached.since.elapsed() < MIN_TTL || expires.is_none_or(|end| Timestamp::now() < end)
        };
        if let Some(cached) = cached.as_ref().filter(is_good) {
            return Ok(cached.credentials.clone());
        }
        let credentials = Arc::new(self.obtain(target)?);
        *cached = Some(CachedCredentials {
            credentials: credentials.clone(),
            since: Instant::now(),
            follows_401: false,
        });
        Ok(credentials)
    }

    /// Answers a 401. True if there are now other credentials to try.
    pub fn renew(&self, target: &ApiTarget, refused: &Credentials) -> Result<bool, OpenError> {
        let mut cached = lock(&self.cached);
        let Some(cached) = cached.as_mut() else {
            return Ok(false);
        };
        let just_tried = cached.follows_401 && cached.since.elapsed() < MIN_TTL;
        if !just_tried && !cached.credentials.differ_from(refused) {
            let obtained = self.obtain(target);
            (cached.since, cached.follows_401) = (Instant::now(), true);
            cached.credentials = Arc::new(obtained?);
        }
        Ok(cached.credentials.differ_from(refused))
    }

    fn obtain(&self, target: &ApiTarget) -> Result<Credentials, OpenError> {
        // As in kubectl, no credential crosses a connection that is not encrypted.
        if !target.is_encrypted() {
            return Ok(Credentials::default());
        }
        let stored = Credentials {
            authorization: stored_authorization(&target.user)?,
            client_cert: stored_client_cert(&target.user)?,
            expires: Timestamp::now().checked_add(FILE_TTL).ok(),
        };
        match &target.user.exec {
            Some(exec) if !stored.differ_from(&Credentials::default()) => {
                let _terminal = self.console.prompting();
                plugin::run(exec, target, &self.children)
            }
            _ => Ok(stored),
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::config::AuthInfo;

    use super::*;
    use crate::source::Verbosity;

    #[test]
    fn a_rotated_token_is_picked_up_once_the_old_one_is_due() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let target = ApiTarget {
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
        let login = Login::new(Console::new(Verbosity::Quiet), ChildSet::new());
        let token_after_writing = |token: &str| {
            std::fs::write(&file, token).unwrap();
            login.current(&target).unwrap().secret().to_owned()
        };
        assert_eq!(token_after_writing("first\n"), "first");
        assert_eq!(token_after_writing("second"), "first");

        if let Some(cached) = lock(&login.cached).as_mut() {
            cached.since -= MIN_TTL;
            let expires = &mut Arc::get_mut(&mut cached.credentials).unwrap().expires;
            *expires = expires.map(|end| end - FILE_TTL);
        }
        assert_eq!(token_after_writing("third"), "third");
    }
}
