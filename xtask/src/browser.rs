//! Headless Chromium, driven by its DevTools protocol over a pipe, so that it opens no port.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::{process, tools, wait};

/// Chromium reads commands from descriptor 3 and answers on 4. It ends when the first is closed.
const WITH_PIPES: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
/// Its own sandbox does not start as root or in most containers. No host name resolves.
const OPTIONS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--user-data-dir=chromium",
];

/// One tab.
pub struct Browser {
    child: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    session: Value,
    last_id: u64,
    events: Vec<Value>,
}

impl Browser {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let mut child = (sandbox.command("/bin/sh").env("PATH", "/usr/bin:/bin"))
            .args(["-c", WITH_PIPES, "sh"])
            .arg(tools::require("chromium", "chromium")?)
            .args(OPTIONS)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (commands, answers) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .context("no pipes")?;
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let texts = BufReader::new(answers).split(0).map_while(Result::ok);
            texts
                .filter_map(|it| serde_json::from_slice(&it).ok())
                .try_for_each(|it| sender.send(it))
        });
        let mut browser = Self {
            child,
            commands,
            messages,
            session: Value::Null,
            last_id: 0,
            events: Vec::new(),
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))?;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = browser.call("Target.attachToTarget", attach)?["sessionId"].take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}))?;
        }
        Ok(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes())?;
        loop {
            let message = self.messages.recv_timeout(wait::PATIENCE);
            let mut message =
                message.with_context(|| format!("Chromium did not answer {method}"))?;
            if message["id"] == self.last_id {
                ensure!(message["error"].is_null(), "{method}: {}", message["error"]);
                return Ok(message["result"].take());
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, file: &Path) -> Result<()> {
        self.events.clear();
        self.call(
            "Page.navigate",
            json!({"url": format!("file://{}", file.display())}),
        )?;
        wait::until("the page to load", || {
            self.call("Page.getFrameTree", json!({}))?;
            Ok(self
                .events
                .iter()
                .any(|it| it["method"] == "Page.loadEventFired")
                .then_some(()))
        })
    }

    /// The value of a JavaScript expression. The page's policy does not apply to it.
    pub fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let mut outcome = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "returnByValue": true}),
        )?;
        ensure!(
            outcome["exceptionDetails"].is_null(),
            "{expression}: {outcome:#}"
        );
        Ok(outcome["result"]["value"].take())
    }

    pub fn focus(&mut self, selector: &str) -> Result<()> {
        self.evaluate(&format!(
            "document.querySelector({}).focus()",
            json!(selector)
        ))
        .map(drop)
    }

    pub fn type_text(&mut self, text: &str) -> Result<()> {
        self.call("Input.insertText", json!({"text": text}))
            .map(drop)
    }

    pub fn press(&mut self, key: Key) -> Result<()> {
        let (name, code, text) = match key {
            Key::Enter => ("Enter", 13, "\r"),
            Key::Escape => ("Escape", 27, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": name, "windowsVirtualKeyCode": code, "text": text}),
            )?;
        }
        Ok(())
    }

    pub fn resize(&mut self, width: u32, height: u32) -> Result<()> {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size)
            .map(drop)
    }

    /// Since the page was opened: all that reached the console, and each request for anything else.
    pub fn complaints(&mut self) -> Result<Vec<Value>> {
        self.call("Page.getFrameTree", json!({}))?;
        let is_complaint = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => {
                event["params"]["type"] != "Document"
                    && event["params"]["request"]["url"] != "data:,"
            }
            method => [
                "Log.entryAdded",
                "Runtime.consoleAPICalled",
                "Runtime.exceptionThrown",
            ]
            .contains(&method),
        };
        Ok(self.events.iter().filter(is_complaint).cloned().collect())
    }
}

#[derive(Clone, Copy)]
pub enum Key {
    Enter,
    Escape,
}

impl Drop for Browser {
    fn drop(&mut self) {
        process::stop(&mut self.child);
    }
}
