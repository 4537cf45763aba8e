//! Prometheus's address, and the credentials for it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;

use super::promql::Matchers;
use crate::error::{Error, Result};
use crate::source::access::Verbosity;

#[derive(Clone)]
pub struct PrometheusSettings {
    pub address: Address,
    pub selector: Matchers,
    pub token_file: Option<PathBuf>,
    /// `USER:PASSWORD`.
    pub basic_auth: Option<String>,
    /// Each is `Name: value`.
    pub headers: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub verbosity: Verbosity,
}

#[derive(Clone)]
pub enum Address {
    Url {
        /// Without its user and password, which are in `login`.
        url: Uri,
        login: Option<String>,
    },
    Service {
        /// `NAMESPACE/NAME:PORT` or `NAMESPACE/https:NAME:PORT`, and any path after it.
        name: String,
        /// Where the API server proxies to it.
        path: String,
    },
}

impl Address {
    /// The error never quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().trim_end_matches('/');
        let text = text.strip_suffix("/api/v1").unwrap_or(text);
        let parsed = match text.split_once("://") {
            _ if text.contains(['?', '#']) => None,
            Some((scheme @ ("http" | "https"), rest)) => Self::url(scheme, rest),
            Some(_) => None,
            None => Self::service(text),
        };
        parsed.ok_or_else(|| {
            Error::usage("--prometheus and KRES_PROMETHEUS take a URL or NAMESPACE/SERVICE:PORT")
                .hint("such as http://localhost:9090, or monitoring/prometheus-operated:9090")
        })
    }

    fn url(scheme: &str, rest: &str) -> Option<Self> {
        let (login, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => (Some(percent_decode_str(login).decode_utf8().ok()?), rest),
            None => (None, rest),
        };
        let url: Uri = format!("{scheme}://{rest}").parse().ok()?;
        url.host().filter(|host| !host.is_empty())?;
        let login = login.map(Into::into);
        Some(Self::Url { url, login })
    }

    fn service(text: &str) -> Option<Self> {
        let is_word = |word: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            word.starts_with(|c: char| c.is_ascii_alphanumeric()) && word.chars().all(is_plain)
        };
        let (namespace, rest) = text.split_once('/')?;
        let (service, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let mut words = service.split(':').chain(prefix.split('/').skip(1));
        let has_port = matches!(service.matches(':').count(), 1 | 2);
        (has_port && is_word(namespace) && words.all(is_word)).then(|| Self::Service {
            name: text.to_owned(),
            path: format!("/api/v1/namespaces/{namespace}/services/{service}/proxy{prefix}"),
        })
    }

    pub fn needs_cluster(&self) -> bool {
        matches!(self, Self::Service { .. })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url { url, .. } => formatter.write_str(url.to_string().trim_end_matches('/')),
            Self::Service { name, .. } => formatter.write_str(name),
        }
    }
}

impl PrometheusSettings {
    /// The headers to send, and what in them a server's error must not repeat.
    pub(super) fn headers(&self, login: Option<&str>) -> Result<(HeaderMap, Vec<String>)> {
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        let bad_header = || Error::usage("--prometheus-header takes 'Name: value'");
        for header in &self.headers {
            let (name, value) = header.split_once([':', '=']).ok_or_else(bad_header)?;
            let name = HeaderName::try_from(name.trim()).map_err(|_| bad_header())?;
            headers.append(name, sensitive(value.trim()).ok_or_else(bad_header)?);
            secrets.extend(value.split_whitespace().last().map(str::to_owned));
        }
        let (scheme, secret) = match (&self.token_file, self.basic_auth.as_deref().or(login)) {
            (None, None) => return Ok((headers, secrets)),
            (Some(file), None) => ("Bearer", token(file)?),
            (None, Some(login)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                secrets.push(password.to_owned());
                ("Basic", STANDARD.encode(format!("{user}:{password}")))
            }
            (Some(_), Some(_)) => {
                let both = "Prometheus takes a token file or a user and password, not both";
                return Err(Error::usage(both));
            }
        };
        let value = sensitive(&format!("{scheme} {secret}"))
            .ok_or_else(|| Error::unreadable("the token for Prometheus is not one line of text"))?;
        headers.insert(AUTHORIZATION, value);
        secrets.push(secret);
        Ok((headers, secrets))
    }
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn token(file: &Path) -> Result<String> {
    let shown = file.display();
    let fault = |cause| Error::unreadable(format!("cannot read the token in {shown}: {cause}"));
    let text = fs::read_to_string(file).map_err(|error| fault(error.to_string()))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(fault("the file is empty".to_owned())),
        token => Ok(token.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_url_or_a_service() {
        let with_login = "http://me:p%40ss@host:9090/prom/";
        let with_path = "mon/https:prom:web/select/0";
        for (text, shown) in [
            (with_login, Some("http://host:9090/prom")),
            ("https://host/api/v1", Some("https://host")),
            ("mon/prom:9090", Some("mon/prom:9090")),
            (with_path, Some(with_path)),
            ("localhost:9090", None),
            ("mon/prom", None),
            ("mon/prom:9090/../../secrets", None),
            ("ftp://host", None),
            ("http://host/graph?g0.expr=up", None),
        ] {
            let parsed = Address::parse(text).ok().map(|it| it.to_string());
            assert_eq!(parsed.as_deref(), shown, "{text}");
        }
    }
}
