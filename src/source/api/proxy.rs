//! Chooses a proxy as kubectl does, by the rules of `http/httpproxy/proxy.go` in golang.org/x/net.

use std::env;
use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::error::OpenError;

/// Looks up an environment variable that is set and not empty.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The process's own [`Environment`].
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// `configured` is the kubeconfig's `proxy-url`, which the environment cannot cancel.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    environment: Environment,
) -> Result<Option<Uri>, OpenError> {
    let variable = |name: &str| environment(name).or_else(|| environment(&name.to_lowercase()));
    let (name, usual_port) = match server.scheme_str() {
        Some("https") => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let (host, port) = (host(server), server.port_u16().unwrap_or(usual_port));
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let mut exceptions = exceptions.split(',').map(str::trim);
    match (configured, variable(name)) {
        (Some(url), _) => parse(url, "proxy-url").map(Some),
        (None, None) => Ok(None),
        _ if is_loopback(server) || exceptions.any(|entry| covers(entry, &host, port)) => Ok(None),
        (None, Some(url)) => parse(&url, name).map(Some),
    }
}

fn is_loopback(server: &Uri) -> bool {
    let host = host(server);
    host == "localhost" || address(&host).is_some_and(|address| address.is_loopback())
}

fn host(url: &Uri) -> String {
    url.host().unwrap_or_default().to_lowercase()
}

fn address(host: &str) -> Option<IpAddr> {
    let address: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

/// Whether one entry of `NO_PROXY` applies.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| address(entry).is_none()) {
        Some((name, only)) if only.is_empty() || only.parse() == Ok(port) => name,
        Some(_) => return false,
        None => entry,
    };
    let domain = name.strip_prefix("*.").or(name.strip_prefix('.'));
    match (address(host), domain) {
        _ if name.is_empty() => false,
        _ if entry == "*" => true,
        (Some(host), _) => address(name) == Some(host),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => host == name || host.ends_with(&format!(".{name}")),
    }
}

/// The URL is never quoted, because it may hold a password.
fn parse(text: &str, setting: &str) -> Result<Uri, OpenError> {
    let invalid = || OpenError::access(format!("{setting} is not the URL of a proxy"));
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let url: Uri = format!("{scheme}://{rest}")
        .parse()
        .map_err(|_| invalid())?;
    let authority = url.authority().ok_or_else(invalid)?;
    match url.scheme_str() {
        Some("socks5" | "socks5h") if authority.as_str().contains('@') => Err(
            OpenError::NeedsKubectl("a SOCKS proxy with a password".to_owned()),
        ),
        Some("socks5" | "socks5h") if url.port().is_none() => {
            let url = format!("{scheme}://{authority}:1080");
            url.parse().map_err(|_| invalid())
        }
        Some("http" | "https" | "socks5" | "socks5h") => Ok(url),
        _ => Err(invalid()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, configured: Option<&str>, no_proxy: &str) -> Option<String> {
        let environment = |name: &str| match name {
            "https_proxy" => Some("proxy.test:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        let proxy = choose(&server.parse().unwrap(), configured, &environment).unwrap();
        proxy.map(|url| url.to_string())
    }

    #[test]
    fn no_proxy_reads_as_in_go() {
        for (server, no_proxy, direct) in [
            ("https://api.corp.test", "", false),
            ("https://api.corp.test", ",", false),
            ("https://api.corp.test", "*", true),
            ("https://api.corp.test", "other, CORP.test,", true),
            ("https://api.corp.test", ".corp.test", true),
            ("https://api.corp.test", "*.corp.test", true),
            ("https://corp.test", ".corp.test", false),
            ("https://mycorp.test", "corp.test", false),
            ("https://corp.test", "corp.test:443", true),
            ("https://corp.test:6443", "corp.test:443", false),
            ("https://10.1.2.3", "10.0.0.0/8", true),
            ("https://10.1.2.3", "10.2.0.0/16,2.3", false),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", true),
            ("https://[fd00::1]", "fd00::1", true),
            ("https://[fd00::1]", "[fd00::1]:443", true),
            ("https://127.0.0.2", "", true),
            ("https://[::1]", "", true),
            ("https://localhost", "", true),
            ("http://api.corp.test", "", true),
        ] {
            let expected = (!direct).then(|| "http://proxy.test:3128/".to_owned());
            assert_eq!(
                chosen(server, None, no_proxy),
                expected,
                "{server} {no_proxy}"
            );
        }
    }

    #[test]
    fn proxy_url_beats_the_environment() {
        let proxy = chosen("https://localhost", Some("socks5://jump.test"), "*");
        assert_eq!(proxy.as_deref(), Some("socks5://jump.test:1080/"));
    }
}
