//! Chooses between the direct path and kubectl: at the start, and again for each request.

use std::sync::{Mutex, Once};

use super::Live;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Kind;
use crate::source::Via;
use crate::source::access::{is_usage, lock};
use crate::source::api::{Api, FIND_A_CLUSTER, NO_KUBECONFIG, Obstacle};
use crate::source::document::Failure;
use crate::source::kubectl::Kubectl;
use crate::source::link::{Break, Cause};

#[derive(Clone, Copy)]
pub enum Route<'a> {
    Direct(&'a Api),
    Kubectl(&'a Kubectl),
}

pub struct Choice {
    pub api: Option<Api>,
    standing: Mutex<Standing>,
    explained: Once,
}

#[derive(Clone)]
enum Standing {
    /// Direct until the first whole answer. After that a fault is the cluster's, not the path's.
    OnTrial,
    Direct,
    /// `after` is the fault that stopped the direct path, kept until kubectl has done better.
    Kubectl {
        after: Option<Error>,
    },
}

impl Choice {
    pub fn kubectl(after: Option<Error>) -> Self {
        Self::new(None, Standing::Kubectl { after })
    }

    fn new(api: Option<Api>, standing: Standing) -> Self {
        Self {
            api,
            standing: Mutex::new(standing),
            explained: Once::new(),
        }
    }
}

impl Live {
    /// `direct` is `None` where it was not tried.
    pub(super) fn choose(
        &self,
        via: Option<Via>,
        direct: Option<Result<Api, Obstacle>>,
    ) -> Result<Choice> {
        let program = &self.kubectl.program;
        match direct {
            None if program.is_installed() => Ok(Choice::kubectl(None)),
            None => Err(program.missing("--via kubectl was given")),
            Some(Ok(api)) => {
                (self.console).explain("kres: reading the same data directly from the API server");
                let standing = via.map_or(Standing::OnTrial, |_| Standing::Direct);
                Ok(Choice::new(Some(api), standing))
            }
            Some(Err(obstacle)) if via.is_none() => self.go_around(obstacle).map(Choice::kubectl),
            Some(Err(Obstacle::NeedsKubectl(feature))) => Err(Error::usage(format!(
                "--via api does not implement {feature}"
            ))
            .hint("leave out --via api, and kres will use kubectl")),
            Some(Err(obstacle)) => Err(obstacle.into_error()),
        }
    }

    /// Returns the fault, if it is one that leads to kubectl.
    fn go_around(&self, obstacle: Obstacle) -> Result<Option<Error>> {
        let program = &self.kubectl.program;
        match (obstacle, program.is_installed()) {
            (Obstacle::NoKubeconfig, true) => Ok(None),
            (Obstacle::NeedsKubectl(feature), true) => {
                self.explain_fallback(&format!("kres does not implement {feature}"));
                Ok(None)
            }
            (Obstacle::NoServer(error) | Obstacle::Fault(error), true) => {
                self.explain_fallback(&error.message);
                Ok(Some(error))
            }
            (Obstacle::NoKubeconfig, false) => {
                Err(program.missing(NO_KUBECONFIG).hint(FIND_A_CLUSTER))
            }
            (Obstacle::NeedsKubectl(feature), false) => {
                Err(program.missing(&format!("{feature} needs kubectl")))
            }
            (obstacle, _) => Err(obstacle.into_error()),
        }
    }

    fn explain_fallback(&self, reason: &str) {
        let name = self.kubectl.program.name();
        (self.console).explain(&format!("kres: using {name}, because {reason}"));
    }

    pub(super) fn route(&self) -> Route<'_> {
        match (&self.choice.api, &*lock(&self.choice.standing)) {
            (Some(api), Standing::OnTrial | Standing::Direct) => Route::Direct(api),
            _ => Route::Kubectl(&self.kubectl),
        }
    }

    /// Asks directly, and then through kubectl if that may get further. `kind` is what is listed.
    pub(super) fn either<T, E: Setback>(
        &self,
        kind: Option<Kind>,
        mut ask: impl FnMut(Route) -> Result<T, Break<E>>,
    ) -> Result<T, Break<E>> {
        // How the metrics add-on fares says nothing about the way to the cluster.
        let decides = !kind.is_some_and(is_usage);
        let standing = || lock(&self.choice.standing);
        let before = standing().clone();
        let fault = match (&self.choice.api, before) {
            (_, Standing::Kubectl { after }) => after,
            (None, _) => None,
            (Some(api), _) => match ask(Route::Direct(api)) {
                Ok(answer) => {
                    let mut standing = standing();
                    if decides && matches!(*standing, Standing::OnTrial) {
                        *standing = Standing::Direct;
                    }
                    return Ok(answer);
                }
                Err(Break {
                    cause: Cause::Route,
                    error,
                }) if self.may_fall_back() => {
                    let fault = error.into_error();
                    if decides {
                        (self.choice.explained).call_once(|| self.explain_fallback(&fault.message));
                    }
                    Some(fault)
                }
                Err(broken) => return Err(broken),
            },
        };
        match (ask(Route::Kubectl(&self.kubectl)), fault) {
            (Ok(answer), _) if decides => {
                *standing() = Standing::Kubectl { after: None };
                Ok(answer)
            }
            (Err(Break { cause, error }), Some(fault)) if decides => {
                Err(cause.of(error.after(fault)))
            }
            (outcome, _) => outcome,
        }
    }

    fn may_fall_back(&self) -> bool {
        self.kubectl.program.is_installed()
            && !matches!(*lock(&self.choice.standing), Standing::Direct)
    }
}

/// What a request can fail with on either path.
pub trait Setback {
    fn into_error(self) -> Error;

    /// If kubectl gets no further, the first fault is the one that names the server and the cause.
    fn after(self, direct: Error) -> Self;
}

impl Setback for Error {
    fn into_error(self) -> Error {
        self
    }

    fn after(self, direct: Error) -> Self {
        match self.kind {
            ErrorKind::Unreadable => direct.hint(self.message),
            _ => self,
        }
    }
}

impl Setback for Failure {
    fn into_error(self) -> Error {
        Error::unreadable(format!("the server {self}"))
    }

    fn after(self, direct: Error) -> Self {
        match self {
            Self::Other(message) => Self::Other(format!("{message}; before that, {direct}")),
            _ => self,
        }
    }
}
