//! A live cluster, read directly where that works and through kubectl where it does not.

mod route;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::route::{Choice, Route};
use super::access::children::Family;
use super::access::{Console, Options, is_usage};
use super::api::{Api, FIND_A_CLUSTER, Obstacle};
use super::backend::{Backend, Sink};
use super::document::{Document, Failure};
use super::kubectl::{Kubectl, Program};
use super::link::{Ask, Break, Link, ReadBody};
use super::reading::LONGEST_SILENCE;
use super::{LiveSettings, Query, Via};
use crate::error::{Error, Result};
use crate::model::text::shell_word;
use crate::model::{Kind, Origin, Version};

pub struct Live {
    choice: Choice,
    kubectl: Kubectl,
    options: Arc<Options>,
    console: Arc<Console>,
    family: Arc<Family>,
}

impl Live {
    pub fn open(settings: &LiveSettings) -> Result<Self> {
        let mut live = Self::new(settings, Program::from_environment())?;
        live.choice = live.choose(settings.via, live.try_direct(settings.via))?;
        Ok(live)
    }

    pub fn open_if_configured(settings: &LiveSettings) -> Result<Self> {
        let mut live = Self::new(settings, Program::from_environment())?;
        let direct = live.try_direct(settings.via);
        if matches!(&direct, Some(Err(obstacle)) if live.has_no_cluster(settings.via, obstacle)) {
            return Err(Error::not_found("no cluster is set up").hint(FIND_A_CLUSTER));
        }
        live.choice = live.choose(settings.via, direct)?;
        Ok(live)
    }

    fn new(settings: &LiveSettings, program: Program) -> Result<Self> {
        let options = Arc::new(Options::parse(&settings.kubectl_options)?);
        let (console, family) = (Console::new(settings.verbosity), Family::new());
        Ok(Self {
            choice: Choice::kubectl(None),
            kubectl: Kubectl::new(program, options.clone(), console.clone(), family.clone()),
            options,
            console,
            family,
        })
    }

    fn try_direct(&self, via: Option<Via>) -> Option<Result<Api, Obstacle>> {
        (via != Some(Via::Kubectl)).then(|| Api::open(&self.options, &self.console, &self.family))
    }

    /// kubectl is asked too, because a wrapper such as k3s has a kubeconfig of its own.
    fn has_no_cluster(&self, via: Option<Via>, obstacle: &Obstacle) -> bool {
        matches!(obstacle, Obstacle::NoKubeconfig | Obstacle::NoServer(_))
            && (via == Some(Via::Api) || self.kubectl.server().is_none())
    }

    fn announce_line(&self, line: &str) {
        self.console.explain(&format!("+ {line}"));
    }
}

impl Backend for Live {
    fn read(&self, kind: Kind, query: &Query, sink: &mut dyn Sink) -> Result<()> {
        // A report may be printed while usage is still awaited, so usage draws no progress.
        let _progress = (!is_usage(kind)).then(|| self.console.reading(kind));
        let outcome = self.either(Some(kind), |route| match route {
            Route::Direct(api) => api.read(kind, query, sink),
            Route::Kubectl(kubectl) => {
                sink.restart();
                Ok(kubectl.read(kind, query, sink)?)
            }
        });
        outcome.map_err(|broken| broken.error)
    }

    fn announce(&self, kind: Kind, query: &Query) {
        self.announce_line(&self.kubectl.command_line(kind, query));
    }

    fn link(&self) -> Option<&dyn Link> {
        Some(self)
    }

    fn patience(&self, kind: Option<Kind>) -> Option<Duration> {
        match self.route() {
            _ if self.options.request_timeout.is_some() => None,
            Route::Direct(_) => Some(LONGEST_SILENCE),
            Route::Kubectl(_) => Some(Kubectl::patience(kind)),
        }
    }

    fn origin(&self) -> Origin {
        match self.route() {
            Route::Direct(api) => api.origin(),
            Route::Kubectl(kubectl) => kubectl.origin(),
        }
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn stated_version(&self) -> Option<Version> {
        self.announce_line(&self.kubectl.version_line());
        match self.route() {
            Route::Direct(api) => api.version(),
            Route::Kubectl(kubectl) => kubectl.version(),
        }
    }

    fn announce_document(&self, document: &Document) {
        self.announce_line(&self.kubectl.document_line(document));
    }

    fn document(&self, document: &Document) -> Result<Vec<u8>, Failure> {
        let outcome = self.either(None, |route| match route {
            Route::Direct(api) => api.document(document),
            Route::Kubectl(kubectl) => Ok(kubectl.document(document)?),
        });
        outcome.map_err(|broken| broken.error)
    }

    fn default_namespace(&self) -> Option<String> {
        let given = self.options.value("namespace").map(str::to_owned);
        let configured = || match self.route() {
            Route::Direct(api) => api.default_namespace(),
            Route::Kubectl(kubectl) => kubectl.default_namespace(),
        };
        given.or_else(configured).or_else(|| Some("default".into()))
    }

    fn keeps_order(&self) -> bool {
        self.choice.api.is_none()
    }

    fn close(&self) {
        self.console.close();
        self.family.close();
    }
}

impl Link for Live {
    fn stream(&self, ask: &Ask, read: ReadBody) -> Result<(), Break> {
        self.either(Some(ask.kind), |route| match route {
            Route::Direct(api) => {
                let (name, raw) = (
                    self.kubectl.program.name(),
                    format!("--raw={}", ask.address()),
                );
                self.announce_line(&format!("{name} get {}", shell_word(&raw)));
                api.stream(ask, read)
            }
            Route::Kubectl(kubectl) => kubectl.stream(ask, read),
        })
    }

    fn speaker(&self) -> String {
        match self.route() {
            Route::Direct(api) => api.speaker(),
            Route::Kubectl(kubectl) => kubectl.program.name(),
        }
    }

    fn request_timeout(&self) -> Option<Duration> {
        self.options.request_timeout
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::source::Verbosity;

    #[test]
    fn there_is_no_cluster_unless_a_kubeconfig_or_kubectl_names_one() {
        let settings = LiveSettings {
            via: None,
            kubectl_options: Vec::new(),
            verbosity: Verbosity::Quiet,
        };
        let fault = || Error::unreadable("no");
        // `echo` stands for a wrapper that knows a server, and `true` for one that knows none.
        for (program, via, obstacle, expected) in [
            ("true", None, Obstacle::NoKubeconfig, true),
            ("false", None, Obstacle::NoServer(fault()), true),
            ("/no/such/kubectl", None, Obstacle::NoKubeconfig, true),
            ("echo", None, Obstacle::NoKubeconfig, false),
            ("echo", Some(Via::Api), Obstacle::NoKubeconfig, true),
            ("false", None, Obstacle::Fault(fault()), false),
        ] {
            let live = Live::new(&settings, Program::named(program.into())).unwrap();
            assert_eq!(
                live.has_no_cluster(via, &obstacle),
                expected,
                "{program} {obstacle:?}"
            );
        }
    }
}
