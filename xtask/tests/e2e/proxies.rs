//! kres takes the route that the real kubectl takes, and sends what it sends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use xtask::lab::manual;
use xtask::run::Run;

use crate::side_by_side::{Case, admin};

type Heard = Mutex<Vec<String>>;

/// A loopback listener, and the first words of each connection to it.
struct Listener {
    port: u16,
    heard: Arc<Heard>,
}

impl Listener {
    fn start(serve: fn(&TcpStream, &Heard) -> io::Result<()>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (port, heard) = (listener.local_addr()?.port(), Arc::<Heard>::default());
        let log = heard.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let log = log.clone();
                thread::spawn(move || serve(&stream, &log));
            }
        });
        Ok(Self { port, heard })
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }

    /// What was heard from kubectl and from kres, both of which must read the cluster.
    fn hear_both(&self, case: &Case) -> Result<[Vec<String>; 2]> {
        case.kubectl(&[])?.exits(0)?;
        let from_kubectl = self.take();
        case.direct(&[])?.exits(0)?;
        Ok([from_kubectl, self.take()])
    }
}

fn note_head(stream: &TcpStream, heard: &Heard) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    heard.lock().unwrap().push(head.to_lowercase());
    Ok(())
}

/// The proxies lead to the lab whatever they are asked for.
fn relay_to_lab(mut client: &TcpStream) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, manual::shared().port()))?;
    let mut server = &server;
    thread::scope(|scope| {
        scope.spawn(move || {
            io::copy(&mut client, &mut server).ok();
            server.shutdown(Shutdown::Both)
        });
        io::copy(&mut server, &mut client).ok();
        client.shutdown(Shutdown::Both)
    })
}

fn http_proxy(mut stream: &TcpStream, heard: &Heard) -> io::Result<()> {
    note_head(stream, heard)?;
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    relay_to_lab(stream)
}

fn socks_proxy(mut stream: &TcpStream, heard: &Heard) -> io::Result<()> {
    let mut message = [0; 512];
    for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        let length = stream.read(&mut message)?;
        heard
            .lock()
            .unwrap()
            .push(format!("{:?}", &message[..length]));
        stream.write_all(reply)?;
    }
    relay_to_lab(stream)
}

fn unavailable(mut stream: &TcpStream, heard: &Heard) -> io::Result<()> {
    note_head(stream, heard)?;
    stream.write_all(b"HTTP/1.1 503 No\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
}

/// 0.0.0.0 reaches this machine, yet neither program counts it as loopback.
fn far_lab() -> Result<Case> {
    let server = format!("https://0.0.0.0:{}", manual::shared().port());
    Case::new(
        admin(),
        json!({"server": server, "tls-server-name": "localhost"}),
    )
}

#[test]
fn https_proxy_and_no_proxy_choose_the_same_route() -> Result<()> {
    let proxy = Listener::start(http_proxy)?;
    let address = format!("127.0.0.1:{}", proxy.port);
    let this_port = format!("0.0.0.0:{}", manual::shared().port());
    for (no_proxy, proxied) in [
        ("", true),
        ("corp.test,", true),
        ("0.0.0.0:1", true),
        ("corp.test, 0.0.0.0,", false),
        ("0.0.0.0/8", false),
        (&this_port, false),
        ("*", false),
    ] {
        let case = far_lab()?
            .env("HTTPS_PROXY", &address)
            .env("no_proxy", no_proxy);
        let used = proxy.hear_both(&case)?.map(|heard| !heard.is_empty());
        assert_eq!(used, [proxied; 2], "no_proxy={no_proxy}");
    }
    let loopback = Case::new(admin(), json!({}))?.env("HTTPS_PROXY", &address);
    assert!(proxy.hear_both(&loopback)?.iter().all(Vec::is_empty));
    Ok(())
}

#[test]
fn proxy_url_ignores_no_proxy_and_carries_its_login() -> Result<()> {
    let proxy = Listener::start(http_proxy)?;
    let url = format!("http://me:hunter2%40@127.0.0.1:{}", proxy.port);
    let case = Case::new(admin(), json!({"proxy-url": url}))?.env("NO_PROXY", "*");
    let login = BASE64_STANDARD.encode("me:hunter2@").to_lowercase();
    for heard in proxy.hear_both(&case)? {
        assert!(
            heard[0].contains(&format!("proxy-authorization: basic {login}")),
            "{heard:?}"
        );
    }
    Ok(())
}

#[test]
fn a_socks_proxy_is_used() -> Result<()> {
    let proxy = Listener::start(socks_proxy)?;
    let url = format!("socks5://127.0.0.1:{}", proxy.port);
    let heard = proxy.hear_both(&Case::new(admin(), json!({"proxy-url": url}))?)?;
    assert!(heard.iter().all(|heard| !heard.is_empty()));
    Ok(())
}

#[test]
fn a_proxy_that_refuses_is_named_without_its_password() -> Result<()> {
    let port = Listener::start(unavailable)?.port;
    let url = format!("http://me:hunter2@127.0.0.1:{port}");
    let case = Case::new(admin(), json!({"proxy-url": url}))?;
    case.both_fail(&[], &format!("the proxy http://REDACTED@127.0.0.1:{port}"))?;
    case.with_kubectl(&[])?.exits(1).map(drop)
}

#[test]
fn plain_http_gets_gzip_but_no_credentials_and_a_bare_503_no_retry() -> Result<()> {
    let server = Listener::start(unavailable)?;
    let url = format!("http://127.0.0.1:{}", server.port);
    let case = Case::new(admin(), json!({"server": url}))?;
    (*case)
        .kubectl(&["get", "--raw", "/api/v1/nodes"])
        .run()?
        .exits(1)?;
    case.direct(&[])?.exits(1)?;
    let mut heard = server.take();
    heard.retain(|head| head.starts_with("get /api/v1/nodes"));
    assert_eq!(heard.len(), 2, "one each: {heard:?}");
    for head in heard {
        assert!(!head.contains("authorization"), "{head}");
        assert!(head.contains("accept-encoding: gzip"), "{head}");
    }
    Ok(())
}

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn a_server_url_may_have_a_path_as_with_rancher() -> Result<()> {
    let mut command = manual::shared().kubectl(&["proxy", "--port=0", "--api-prefix=/k8s/c-1/"]);
    let mut gateway = Stopped(command.stdout(Stdio::piped()).spawn()?);
    let mut lines = BufReader::new(gateway.0.stdout.as_mut().context("no stdout")?).lines();
    let banner = lines.next().context("kubectl proxy did not start")??;
    let address = banner.rsplit(' ').next().context("no address")?;
    for path in ["/k8s/c-1", "/k8s/c-1/"] {
        let server = format!("http://{address}{path}");
        Case::new(json!({}), json!({"server": server}))?.both_read(&[])?;
    }
    Ok(())
}
