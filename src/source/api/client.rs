//! Sends GETs: with credentials, over a pooled connection, and again when the server asks.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, USER_AGENT};

use super::connection::{ConnectionPool, Outgoing};
use super::credentials::Credentials;
use super::error::{HttpError, OpenError};
use super::login::Login;
use super::request::HttpRequest;
use super::response::Response;
use super::target::ApiTarget;
use crate::source::access::Console;
use crate::source::access::children::ChildSet;
use crate::source::raw_request::RawRequest;

/// `maxRetries` in client-go's `rest/request.go`.
const MAX_RETRIES: u32 = 10;
const AGENT: &str = concat!("kres/", env!("CARGO_PKG_VERSION"));

pub struct Client {
    pub target: ApiTarget,
    console: Arc<Console>,
    /// Sent with every request.
    headers: http::HeaderMap,
    /// The secrets in those headers, to hide if an error response repeats them.
    secrets: Vec<String>,
    login: Login,
    pool: ConnectionPool,
}

impl Client {
    pub fn new(
        target: ApiTarget,
        console: Arc<Console>,
        children: Arc<ChildSet>,
    ) -> Result<Self, OpenError> {
        let login = Login::new(console.clone(), children);
        // Preparing a connection now makes a bad certificate fail before the first request.
        let pool = ConnectionPool::default();
        pool.put(pool.take(&target, login.current(&target)?.client_cert.as_ref())?);
        Ok(Self {
            target,
            console,
            headers: http::HeaderMap::new(),
            secrets: Vec::new(),
            login,
            pool,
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
    pub fn get(&self, request: &HttpRequest) -> Result<Response<'_>, HttpError> {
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
            let failed = response.into_error(&secrets);
            if failed.code == 401 && !renewed && self.login.renew(&self.target, &credentials)? {
                renewed = true;
            } else if let Some(pause) = pause.filter(|&it| it <= budget && retries < MAX_RETRIES) {
                (budget, retries) = (budget - pause, retries + 1);
                thread::sleep(pause);
            } else {
                return Err(HttpError::Refused(failed));
            }
        }
    }

    pub fn document(&self, document: &RawRequest) -> Result<Vec<u8>, HttpError> {
        let request = HttpRequest {
            probe: document.probe.clone(),
            ..HttpRequest::json(document.address.clone())
        };
        Ok(document.read(self.get(&request)?.into_content()?)?)
    }

    fn send(
        &self,
        request: &HttpRequest,
        credentials: &Credentials,
    ) -> Result<Response<'_>, HttpError> {
        let cert = credentials.client_cert.as_ref();
        let connection = self.pool.take(&self.target, cert)?;
        let (started, limit) = (Instant::now(), self.target.request_timeout);
        // Without this the server keeps to its own limit of 60 s.
        let mut address = request.address.clone();
        if let Some(limit) = limit.filter(|limit| !limit.is_zero()) {
            let separator = if address.contains('?') { '&' } else { '?' };
            address += &format!("{separator}timeout={}ms", limit.as_millis());
        }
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
        let (pool, console) = (&self.pool, &*self.console);
        Ok(Response::new(
            pool, console, connection, answer, label, started, limit,
        ))
    }

    fn build(
        &self,
        address: &str,
        accept: &str,
        credentials: &Credentials,
    ) -> Result<Outgoing, HttpError> {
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
            .map_err(|error| HttpError::Unreachable(error.to_string()))
    }
}
