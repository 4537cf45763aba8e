//! One connection to the server, driven by whichever thread is reading from it.
//!
//! Each has a runtime of its own, so bytes go from the socket to the decoder on one thread.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use tokio::runtime::{self, Runtime};
use tokio::time::timeout;
use tower_layer::Layer;

use super::credentials::ClientCert;
use super::error::{HttpError, OpenError};
use super::kubeconfig::given;
use super::target::ApiTarget;
use crate::source::access::lock;
use crate::source::access::redact::hide_login;

/// This covers the proxy and the TLS handshake too.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
pub const SILENCE_LIMIT: Duration = Duration::from_secs(16);
/// A server ends any request after 60 s.
const BUSY_LIMIT: Duration = Duration::from_secs(60);
/// Load balancers silently drop idle connections, some after a minute.
const MAX_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(30);

pub type Outgoing = http::Request<Body>;
pub type Incoming = http::Response<Body>;

/// Idle connections, each with the time of its last use.
#[derive(Default)]
pub struct ConnectionPool(Mutex<Vec<(Connection, Instant)>>);

impl ConnectionPool {
    /// An idle connection with this client certificate, or a new one.
    pub fn take(
        &self,
        target: &ApiTarget,
        cert: Option<&ClientCert>,
    ) -> Result<Connection, OpenError> {
        let mut idle = lock(&self.0);
        idle.retain(|(it, since)| since.elapsed() < MAX_IDLE && it.client_cert.as_ref() == cert);
        let found = idle.pop();
        drop(idle);
        found.map_or_else(|| Connection::new(target, cert), |(it, _)| Ok(it))
    }

    /// Takes back a connection that has no answer left to read.
    pub fn put(&self, connection: Connection) {
        lock(&self.0).push((connection, Instant::now()));
    }
}

pub struct Connection {
    client: kube::Client,
    /// `None` only while being dropped.
    runtime: Option<Runtime>,
    /// The proxy's name in messages.
    proxy: Option<String>,
    client_cert: Option<ClientCert>,
}

impl Connection {
    /// Connects on the first request, and again whenever the server has hung up.
    fn new(target: &ApiTarget, client_cert: Option<&ClientCert>) -> Result<Self, OpenError> {
        let unprepared = |cause: &str| {
            let server = target.shown();
            OpenError::access(format!("cannot set up a connection to {server}: {cause}"))
        };
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| unprepared(&error.to_string()))?;
        let mut config = config(target, client_cert);
        config.root_cert = if target.is_encrypted() {
            let roots = target.authority()?.map(|pem| certificates(&pem));
            let empty = || unprepared("the certificate authority holds no certificate");
            roots.map(|roots| roots.ok_or_else(empty)).transpose()?
        } else {
            // An empty list avoids loading the system's roots, which a small container may not have.
            Some(Vec::new())
        };
        let entered = runtime.enter();
        let client = client(config).map_err(|error| unprepared(&error.to_string()));
        drop(entered);
        let proxy = target.proxy.as_ref();
        Ok(Self {
            client: client?,
            runtime: Some(runtime),
            proxy: proxy.map(|url| hide_login(url.to_string().trim_end_matches('/'))),
            client_cert: client_cert.cloned(),
        })
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let runtime = self.runtime.as_ref().expect("it is set until the drop");
        runtime.block_on(future)
    }

    /// Waits for the head of the answer. A limit of zero is no limit.
    pub fn send_within(&self, request: Outgoing, limit: Duration) -> Result<Incoming, HttpError> {
        let answer = self.client.send(request);
        let answer = if limit.is_zero() {
            self.block_on(answer)
        } else {
            self.block_on(async { timeout(limit, answer).await })
                .map_err(|_| HttpError::TimedOut(limit))?
        };
        answer.map_err(|error| self.classify(&error))
    }

    /// Waits for the head of the answer while the server shows life. Before 1.33 a server is
    /// silent until it has encoded a whole list, so a small `probe` tells busy from dead.
    pub fn send(&self, request: Outgoing, probe: Option<Outgoing>) -> Result<Incoming, HttpError> {
        let answer = self.block_on(async {
            let mut answer = std::pin::pin!(self.client.send(request));
            if let Ok(answer) = timeout(SILENCE_LIMIT / 2, &mut answer).await {
                return Ok(answer);
            }
            let client = self.client.clone();
            let probe = probe.map(|probe| tokio::spawn(async move { client.send(probe).await }));
            if let Ok(answer) = timeout(SILENCE_LIMIT / 2, &mut answer).await {
                return Ok(answer);
            }
            let probe = probe.filter(|probe| probe.is_finished());
            match probe.ok_or(HttpError::Silent(SILENCE_LIMIT))?.await {
                Ok(Ok(_)) => timeout(BUSY_LIMIT, answer)
                    .await
                    .map_err(|_| HttpError::Cut),
                _ => Err(HttpError::Silent(SILENCE_LIMIT)),
            }
        });
        answer?.map_err(|error| self.classify(&error))
    }

    fn classify(&self, error: &kube::Error) -> HttpError {
        let has = |kind| {
            let mut errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
            errors.any(|error| error.kind() == kind)
        };
        let connecting = causes(error)
            .filter_map(|cause| cause.downcast_ref::<legacy::Error>())
            .any(|error| error.is_connect());
        let cause = causes(error).last().map(ToString::to_string);
        let cause = cause.unwrap_or_default();
        match &self.proxy {
            _ if has(ErrorKind::InvalidData) => HttpError::Tls(cause),
            _ if !connecting => HttpError::Cut,
            Some(proxy) => HttpError::Proxy {
                proxy: proxy.clone(),
                cause,
            },
            None if has(ErrorKind::TimedOut) => HttpError::Silent(CONNECT_LIMIT),
            // Some servers hang up on a handshake that offers no cipher of theirs.
            None if has(ErrorKind::UnexpectedEof) || has(ErrorKind::ConnectionReset) => {
                HttpError::Tls(cause)
            }
            None => HttpError::Unreachable(cause),
        }
    }
}

impl Drop for Connection {
    /// A plain drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// `io::Error::source` skips the error that it wraps, so that one is asked for by name.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => error.source(),
        }
    })
}

/// kube's own client leaves Nagle's algorithm on, which holds each connection's first request
/// back for 40 ms. It is used only for what it adds, the proxy protocols.
fn client(config: kube::Config) -> kube::Result<kube::Client> {
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let mut tls = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    tls.set_connect_timeout(config.connect_timeout);
    let http = legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(tls);
    let impersonating = config.extra_headers_layer()?.layer(http);
    let service = config.base_uri_layer().layer(impersonating);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// kube gets no token and no plugin: its handling of those differs from kubectl's.
fn config(target: &ApiTarget, client_cert: Option<&ClientCert>) -> kube::Config {
    let (cluster, user) = (&target.cluster, &target.user);
    let mut config = kube::Config::new(target.server.clone());
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_LIMIT);
    config.proxy_url = target.proxy.clone();
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = given(&cluster.tls_server_name).map(str::to_owned);
    config.auth_info = AuthInfo {
        client_certificate_data: client_cert.map(|it| STANDARD.encode(&it.certificate)),
        client_key_data: client_cert.map(|it| STANDARD.encode(&it.key).into()),
        impersonate: user.impersonate.clone(),
        impersonate_uid: user.impersonate_uid.clone(),
        impersonate_groups: user.impersonate_groups.clone(),
        impersonate_user_extra: user.impersonate_user_extra.clone(),
        ..AuthInfo::default()
    };
    config
}

fn certificates(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let blocks = pem::parse_many(text).ok()?.into_iter();
    let certificates = blocks.filter(|block| block.tag() == "CERTIFICATE");
    let contents: Vec<_> = certificates.map(pem::Pem::into_contents).collect();
    Some(contents).filter(|contents| !contents.is_empty())
}
