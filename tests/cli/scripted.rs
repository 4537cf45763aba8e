//! A loopback server that answers as a test tells it to, for faults that a real one will not have.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    Json,
    Protobuf,
}

#[derive(Clone)]
pub struct Request {
    /// The path and the query.
    pub address: String,
    /// The request line and the headers, in lower case.
    pub head: String,
    /// How many requests for the same path came before.
    pub turn: usize,
    pub encoding: Encoding,
}

#[derive(Clone, Copy)]
pub enum Delivery {
    Whole,
    /// Hangs up half way through the promised length.
    Cut,
    /// Hangs up half way, having promised no length, so that HTTP sees nothing wrong.
    CutCleanly,
    Stalled,
    /// In pieces of this size, with a pause before each.
    Dripped(usize, Duration),
    Silent,
    HungUp,
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    delivery: Delivery,
}

impl Reply {
    pub fn new(status: u16, media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: format!("content-type: {media_type}\r\n"),
            body: body.into(),
            delivery: Delivery::Whole,
        }
    }

    pub fn header(mut self, line: &str) -> Self {
        self.headers += &format!("{line}\r\n");
        self
    }

    pub fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    pub fn compressed(self) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&self.body).unwrap();
        let body = encoder.finish().unwrap();
        Self { body, ..self }.header("content-encoding: gzip")
    }

    fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        let length = match self.delivery {
            Delivery::HungUp => return Ok(()),
            Delivery::Silent => return io::copy(&mut stream, &mut io::sink()).map(drop),
            Delivery::CutCleanly => String::new(),
            _ => format!("content-length: {}\r\n", self.body.len()),
        };
        let (status, headers) = (self.status, &self.headers);
        let head = format!("HTTP/1.1 {status} \r\nconnection: close\r\n{length}{headers}\r\n");
        stream.write_all(head.as_bytes())?;
        let half = &self.body[..self.body.len() / 2];
        match self.delivery {
            Delivery::Cut | Delivery::CutCleanly => stream.write_all(half),
            Delivery::Stalled => {
                stream.write_all(half)?;
                io::copy(&mut stream, &mut io::sink()).map(drop)
            }
            Delivery::Dripped(size, pause) => self.body.chunks(size).try_for_each(|piece| {
                thread::sleep(pause);
                stream.write_all(piece)
            }),
            _ => stream.write_all(&self.body),
        }
    }
}

impl Request {
    pub fn path(&self) -> &str {
        self.address.split('?').next().unwrap()
    }

    pub fn has(&self, text: &str) -> bool {
        self.address.contains(text)
    }

    /// One page. `next` is the token for the following one, or empty.
    pub fn list(&self, kind: &str, items: &[Value], next: &str) -> Reply {
        let mut content = field(1, field(3, next));
        content.extend(items.iter().flat_map(|item| field(2, object(item))));
        let list = json!({"metadata": {"continue": next}, "items": items});
        self.reply(200, &format!("{kind}List"), &list, &content)
    }

    pub fn one(&self, item: &Value) -> Reply {
        self.reply(200, item["kind"].as_str().unwrap(), item, &object(item))
    }

    /// `name` is the object that the failure is about, or empty.
    pub fn status(&self, code: u16, message: &str, name: &str) -> Reply {
        let status = json!({"kind": "Status", "message": message, "details": {"name": name}});
        let content = [field(3, message), field(5, field(1, name))].concat();
        self.reply(code, "Status", &status, &content)
    }

    fn reply(&self, code: u16, kind: &str, json: &Value, content: &[u8]) -> Reply {
        match self.encoding {
            Encoding::Json => Reply::new(code, "application/json", json.to_string()),
            Encoding::Protobuf => {
                let body = [
                    b"k8s\0".to_vec(),
                    field(1, field(2, kind)),
                    field(2, content),
                ];
                Reply::new(code, "application/vnd.kubernetes.protobuf", body.concat())
            }
        }
    }
}

fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(tag, &content.as_ref().to_vec(), &mut bytes);
    bytes
}

/// Encodes as much of a node, a pod or a sample as the builders in `support` fill in.
fn object(object: &Value) -> Vec<u8> {
    let text = |tag, value: &Value| field(tag, value.as_str().unwrap_or_default());
    let amounts = |tag, map: &Value| -> Vec<u8> {
        let entry =
            |(name, amount)| field(tag, [field(1, name), field(2, text(1, amount))].concat());
        map.as_object().unwrap().iter().flat_map(entry).collect()
    };
    let (meta, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    let rest = match object["kind"].as_str().unwrap() {
        "Node" => field(3, amounts(2, &status["allocatable"])),
        "NodeMetrics" => amounts(4, &object["usage"]),
        "PodMetrics" => field(4, amounts(2, &object["containers"][0]["usage"])),
        _ => {
            let requests = amounts(2, &spec["containers"][0]["resources"]["requests"]);
            let spec = [field(2, field(8, requests)), text(10, &spec["nodeName"])];
            [field(2, spec.concat()), field(3, text(1, &status["phase"]))].concat()
        }
    };
    let meta = [text(1, &meta["name"]), text(3, &meta["namespace"])];
    [field(1, meta.concat()), rest].concat()
}

/// A server, and a sandbox whose kubeconfig names it.
pub struct Scripted {
    pub url: String,
    pub sandbox: Sandbox,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Scripted {
    pub fn start(
        encoding: Encoding,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, script) = (requests.clone(), Arc::new(script));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, script) = (log.clone(), script.clone());
                thread::spawn(move || script(&receive(&stream, encoding, &log)?).send(&stream));
            }
        });
        Self {
            sandbox: sandbox_for(&url),
            url,
            requests,
        }
    }

    pub fn kres(&self, arguments: &str) -> Ran {
        self.sandbox.kres(arguments)
    }

    pub fn requests(&self, path_start: &str) -> Vec<Request> {
        let requests = self.requests.lock().unwrap();
        let wanted = requests
            .iter()
            .filter(|it| it.address.starts_with(path_start));
        wanted.cloned().collect()
    }
}

/// Runs `kres --watch -o json` until a line passes, which is then the whole of `stdout`.
/// A watch that had to be ended there has the code 0.
pub fn watch_until(sandbox: &Sandbox, arguments: &str, test: impl Fn(&Value) -> bool) -> Ran {
    let mut command = sandbox.process();
    command
        .args(["--watch", "-o", "json"])
        .args(arguments.split_whitespace());
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (stdout, (sender, found)) = (child.stdout.take().unwrap(), std::sync::mpsc::channel());
    thread::spawn(move || {
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    let mut lines = std::iter::from_fn(|| found.recv_timeout(Duration::from_secs(60)).ok());
    let line = lines.find(|line| test(&serde_json::from_str(line).unwrap()));
    if line.is_none() {
        // Its output ends a moment before it has a status.
        thread::sleep(Duration::from_millis(500));
    }
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    Ran {
        code: line
            .as_ref()
            .map_or(output.status.code().unwrap_or(-1), |_| 0),
        stdout: line.unwrap_or_default(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

pub fn sandbox_for(server: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let config = json!({
        "current-context": "scripted",
        "contexts": [{"name": "scripted", "context": {"cluster": "scripted"}}],
        "clusters": [{"name": "scripted", "cluster": {"server": server}}],
    });
    sandbox.write("kubeconfig", config.to_string());
    sandbox
}

fn receive(
    stream: &TcpStream,
    encoding: Encoding,
    log: &Mutex<Vec<Request>>,
) -> io::Result<Request> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    if !reader.fill_buf()?.starts_with(b"G") {
        (&mut &*stream).write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        return Err(io::Error::other("not a GET"));
    }
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let mut request = Request {
        address: head.split(' ').nth(1).unwrap_or_default().to_owned(),
        head: head.to_lowercase(),
        turn: 0,
        encoding,
    };
    let mut log = log.lock().unwrap();
    request.turn = log.iter().filter(|it| it.path() == request.path()).count();
    log.push(request.clone());
    Ok(request)
}
