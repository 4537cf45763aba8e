//! Sends GETs: with credentials, over a spare connection, and again when the server asks.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, USER_AGENT};

use super::Obstacle;
use super::connection::{Connection, Outgoing};
use super::credentials::{Credentials, Login};
use super::fault::Fault;
use super::request::Request;
use super::response::Response;
use super::target::Target;
use crate::source::access::children::Family;
use crate::source::access::{Console, lock};

/// As many as kubectl makes.
const MOST_RETRIES: u32 = 10;
/// Load balancers forget idle connections without a word, some after a minute.
const MOST_IDLE: Duration = Duration::from_secs(30);
const AGENT: &str = concat!("kres/", env!("CARGO_PKG_VERSION"));

pub struct Client {
    pub target: Target,
    pub console: Arc<Console>,
    /// Sent with every request.
    headers: http::HeaderMap,
    /// What in those headers a refusal must not repeat.
    secrets: Vec<String>,
    login: Login,
    spare: Mutex<Vec<(Connection, Instant)>>,
}

impl Client {
    pub fn new(
        target: Target,
        console: Arc<Console>,
        family: Arc<Family>,
    ) -> Result<Self, Obstacle> {
        let login = Login::new(console.clone(), family);
        let first = Connection::new(&target, login.current(&target)?.identity.as_ref())?;
        Ok(Self {
            target,
            console,
            headers: http::HeaderMap::new(),
            secrets: Vec::new(),
            login,
            spare: Mutex::new(vec![(first, Instant::now())]),
        })
    }

    pub fn with_headers(self, headers: http::HeaderMap, secrets: Vec<String>) -> Self {
        Self {
            headers,
            secrets,
            ..self
        }
    }

    /// An answer with a status of 200, whose body is still to be read.
    pub fn get(&self, request: &Request) -> Result<Response<'_>, Fault> {
        let (mut budget, mut retries, mut renewed) = (request.retry_budget, 0, false);
        loop {
            let credentials = self.login.current(&self.target)?;
            let response = self.send(request, &credentials)?;
            if response.is_ok() {
                return Ok(response);
            }
            let pause = response.retry_after();
            let secrets = self.secrets.iter().map(String::as_str);
            let secrets: Vec<_> = secrets.chain([credentials.secret()]).collect();
            let refusal = response.into_refusal(&secrets);
            if refusal.code == 401 && !renewed && self.login.renew(&self.target, &credentials)? {
                renewed = true;
            } else if let Some(pause) = pause.filter(|&it| it <= budget && retries < MOST_RETRIES) {
                (budget, retries) = (budget - pause, retries + 1);
                thread::sleep(pause);
            } else {
                return Err(Fault::Refused(refusal));
            }
        }
    }

    fn send(&self, request: &Request, credentials: &Credentials) -> Result<Response<'_>, Fault> {
        let connection = self.connection(credentials)?;
        let (started, limit) = (Instant::now(), self.target.request_timeout);
        // Without this the server keeps to its own limit of 60 s.
        let address = match limit.filter(|limit| !limit.is_zero()) {
            Some(limit) => {
                let limit = format!("{}ms", limit.as_millis());
                request.clone().parameter("timeout", &limit).address
            }
            None => request.address.clone(),
        };
        let build = |address: &str| self.build(address, request.accept, credentials);
        let answer = match limit {
            Some(limit) => connection.send_within(build(&address)?, limit),
            None => {
                let probe = request.probe.as_deref().map(build).transpose()?;
                connection.send(build(&address)?, probe)
            }
        };
        let label = format!("GET {address}");
        let answer = answer.inspect_err(|_| self.console.trace(&label, "no answer", 0, started))?;
        Ok(Response::new(self, connection, answer, label, started))
    }

    fn build(
        &self,
        address: &str,
        accept: &str,
        credentials: &Credentials,
    ) -> Result<Outgoing, Fault> {
        let mut builder = http::Request::get(address)
            .header(ACCEPT, accept)
            .header(USER_AGENT, AGENT);
        if self.target.cluster.disable_compression != Some(true) {
            builder = builder.header(ACCEPT_ENCODING, "gzip");
        }
        for (name, value) in &self.headers {
            builder = builder.header(name, value);
        }
        if let Some(authorization) = &credentials.authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        builder
            .body(kube::client::Body::empty())
            .map_err(|error| Fault::Unreachable(error.to_string()))
    }

    fn connection(&self, credentials: &Credentials) -> Result<Connection, Obstacle> {
        let mut spare = lock(&self.spare);
        spare.retain(|(connection, since)| {
            since.elapsed() < MOST_IDLE && connection.identity == credentials.identity
        });
        let found = spare.pop();
        drop(spare);
        match found {
            Some((connection, _)) => Ok(connection),
            None => Connection::new(&self.target, credentials.identity.as_ref()),
        }
    }

    /// Keeps a connection whose answer was read to its end.
    pub fn keep(&self, connection: Connection) {
        lock(&self.spare).push((connection, Instant::now()));
    }
}
