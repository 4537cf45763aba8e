//! Reads a cluster by running kubectl.

mod command;
mod complaint;
mod program;
mod run;
mod stream;

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde::Serialize;

use self::command::Arguments;
use self::complaint::{Complaint, Reason};
pub use self::program::Program;
use self::run::Limit;
use super::Query;
use super::access::children::Family;
use super::access::{Console, Options};
use super::backend::Sink;
use super::decode::json::{self, JsonError};
use super::decode::{Encoded, top, version};
use super::document::{Document, Failure};
use super::link::{Ask, Verb};
use crate::error::{Error, Result};
use crate::model::{Kind, Origin, Version};

/// kubectl has to start, and to ask what the server serves, before it reads anything.
const PATIENCE: Duration = Duration::from_secs(5);
/// `top pods` is silent until it has every pod's sample, which on a large cluster takes seconds.
const TOP_PODS_PATIENCE: Duration = Duration::from_secs(18);
/// A server ends any request after 60 s, so a `top` that is silent for longer is stuck.
const TOP_SILENCE: Duration = Duration::from_secs(70);

pub struct Kubectl {
    pub program: Program,
    options: Arc<Options>,
    console: Arc<Console>,
    family: Arc<Family>,
    /// True until one command has had an answer. Until then they take turns, so that a login
    /// asks its questions once.
    may_prompt: Mutex<bool>,
    origin: OnceLock<Origin>,
    pin: OnceLock<stream::Pin>,
}

impl Kubectl {
    pub fn new(
        program: Program,
        options: Arc<Options>,
        console: Arc<Console>,
        family: Arc<Family>,
    ) -> Self {
        Self {
            program,
            options,
            console,
            family,
            may_prompt: Mutex::new(true),
            origin: OnceLock::new(),
            pin: OnceLock::new(),
        }
    }

    /// The command for this read, as a shell would take it and with its secrets hidden.
    pub fn command_line(&self, kind: Kind, query: &Query) -> String {
        self.shown(&Arguments::reading(kind, query))
    }

    /// How long a read is given to print its first object.
    pub fn patience(kind: Option<Kind>) -> Duration {
        match kind {
            Some(Kind::PodMetrics) => TOP_PODS_PATIENCE,
            _ => PATIENCE,
        }
    }

    pub fn read(&self, kind: Kind, query: &Query, sink: &mut dyn Sink) -> Result<()> {
        let arguments = Arguments::reading(kind, query);
        let outcome = match kind {
            Kind::NodeMetrics => self.top_nodes(&arguments, sink),
            Kind::PodMetrics => self.top_pods(&arguments, query, sink),
            _ => self.get(&arguments, sink),
        };
        let ask = Ask::new(Verb::List, kind, query.namespace.as_deref());
        outcome.or_else(|complaint| complaint.verdict(&self.program.name(), &ask))
    }

    /// kubectl is asked, because a wrapper such as k3s has a kubeconfig of its own.
    pub fn origin(&self) -> Origin {
        let find = || {
            let named = self.options.value("context").map(str::to_owned);
            let context = named.or_else(|| self.ask(&["config", "current-context"]));
            match (context, self.options.shown_server()) {
                (Some(context), _) => Origin::Context(context),
                (None, Some(server)) => Origin::Server(server),
                (None, None) => Origin::Server(format!("chosen by {}", self.program.name())),
            }
        };
        self.origin.get_or_init(find).clone()
    }

    /// The server that kubectl is set up for. Finding out opens no connection.
    pub fn server(&self) -> Option<String> {
        let template = "jsonpath={.clusters[0].cluster.server}";
        let named = self.options.value("server").map(str::to_owned);
        named.or_else(|| self.ask(&["config", "view", "--minify", "-o", template]))
    }

    pub fn default_namespace(&self) -> Option<String> {
        let template = "jsonpath={.contexts[0].context.namespace}";
        self.ask(&["config", "view", "--minify", "-o", template])
    }

    pub fn version_line(&self) -> String {
        self.shown(&Arguments::new(&["version"]))
    }

    /// As text, because the oldest kubectl has no `-o json` here.
    pub fn version(&self) -> Option<Version> {
        version::from_text(&self.ask(&["version"])?)
    }

    pub fn document_line(&self, document: &Document) -> String {
        self.shown(&Arguments::new(&["get", "--raw", &document.address]))
    }

    pub fn document(&self, document: &Document) -> Result<Vec<u8>, Failure> {
        let (arguments, mut whole) = (
            Arguments::new(&["get", "--raw", &document.address]),
            Ok(Vec::new()),
        );
        let outcome = self.run(&arguments, Limit::None, &mut |output| {
            whole = document
                .read_whole(output)
                .map_err(|error| self.unreadable(error))?;
            Ok(())
        });
        let Err(Complaint { reason, said, .. }) = outcome else {
            return whole;
        };
        let message = format!("could not be read by {}: {said}", self.program.name());
        Err(match reason {
            Reason::Forbidden => Failure::Refused(403, message),
            _ => Failure::Other(message),
        })
    }

    fn ask(&self, words: &[&str]) -> Option<String> {
        let answer = self.text(&Arguments::new(words), Limit::None).ok()?;
        Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
    }

    fn get(&self, arguments: &Arguments, sink: &mut dyn Sink) -> Result<(), Complaint> {
        self.run(
            arguments,
            Limit::None,
            &mut |output| match json::read_list(output, |item| sink.accept(Encoded::Json(item))) {
                Ok(meta) if meta.continue_token.is_empty() => Ok(()),
                Ok(_) => Err(self.unreadable("it holds only the first page of the list")),
                Err(JsonError::Object(bad)) => Err(Error::unreadable(bad.to_string())),
                Err(error) => Err(self.unreadable(error)),
            },
        )
    }

    fn top_nodes(&self, arguments: &Arguments, sink: &mut dyn Sink) -> Result<(), Complaint> {
        for row in rows(&self.top(arguments)?) {
            let node = top::node_row(row).map_err(|error| self.unreadable(error))?;
            if !node.usage.is_empty() {
                deliver(&node, sink)?;
            }
        }
        Ok(())
    }

    fn top_pods(
        &self,
        arguments: &Arguments,
        query: &Query,
        sink: &mut dyn Sink,
    ) -> Result<(), Complaint> {
        let text = self.top(arguments)?;
        let columns = top::PodColumns {
            namespace: query.namespace.as_deref(),
            containers: query.per_container,
        };
        let mut pods = Vec::new();
        for row in rows(&text) {
            top::add_pod_row(&mut pods, row, columns).map_err(|error| self.unreadable(error))?;
            // Only the last pod can still gain a container.
            for pod in pods.drain(..pods.len() - 1) {
                deliver(&pod, sink)?;
            }
        }
        Ok(pods.iter().try_for_each(|pod| deliver(pod, sink))?)
    }

    fn top(&self, arguments: &Arguments) -> Result<String, Complaint> {
        match self.options.request_timeout {
            Some(_) => self.text(arguments, Limit::None),
            None => self.text(arguments, Limit::Silence(TOP_SILENCE)),
        }
    }

    fn text(&self, arguments: &Arguments, limit: Limit) -> Result<String, Complaint> {
        let mut text = String::new();
        self.run(arguments, limit, &mut |output| {
            text = io::read_to_string(output).map_err(|error| self.unreadable(error))?;
            Ok(())
        })?;
        Ok(text)
    }

    fn unreadable(&self, cause: impl std::fmt::Display) -> Error {
        let name = self.program.name();
        Error::unreadable(format!("cannot read what {name} printed: {cause}"))
    }
}

fn rows(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

fn deliver(object: &impl Serialize, sink: &mut dyn Sink) -> Result<()> {
    let json = serde_json::to_vec(object).map_err(|error| Error::unreadable(error.to_string()))?;
    sink.accept(Encoded::Json(&json))
        .map_err(|bad| Error::unreadable(bad.to_string()))
}
