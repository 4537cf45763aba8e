//! The object that a command is asked about, as people type it.

use std::fmt;
use std::str::FromStr;

use super::Kind;

/// kubectl's short name for each kind that can be asked about.
const SHORT_NAMES: [(Kind, &str); 9] = [
    (Kind::Pod, "po"),
    (Kind::Node, "no"),
    (Kind::Deployment, "deploy"),
    (Kind::StatefulSet, "sts"),
    (Kind::DaemonSet, "ds"),
    (Kind::ReplicaSet, "rs"),
    (Kind::ReplicationController, "rc"),
    (Kind::Job, "job"),
    (Kind::CronJob, "cj"),
];

/// `POD`, `NS/POD`, `KIND/NAME` or `NS/KIND/NAME`. A kind wins over a namespace of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// A pod, a node or a workload.
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidTarget {
    #[error("expected POD, NAMESPACE/POD, KIND/NAME or NAMESPACE/KIND/NAME, such as deploy/web")]
    Shape,
    #[error("{0:?} is not one of pod, node, deploy, sts, ds, rs, rc, job and cronjob")]
    Kind(String),
    #[error("{0:?} cannot be a name in Kubernetes")]
    Name(String),
    #[error("a node has no namespace")]
    NamespacedNode,
}

impl Target {
    pub fn names_a_kind(word: &str) -> bool {
        kind_named(word).is_some()
    }

    pub fn is_workload(&self) -> bool {
        !matches!(self.kind, Kind::Pod | Kind::Node)
    }
}

/// Takes what kubectl takes and prints: `deploy`, `Deployment`, `deployments`, `deployment.apps`.
fn kind_named(word: &str) -> Option<Kind> {
    let word = word.to_lowercase();
    let (name, group) = word.split_once('.').unwrap_or((&word, ""));
    SHORT_NAMES
        .into_iter()
        .find(|(kind, short)| {
            (group.is_empty() || group == kind.group())
                && [short, kind.plural(), &kind.name().to_lowercase()].contains(&name)
        })
        .map(|(kind, _)| kind)
}

fn checked(name: &str) -> Result<String, InvalidTarget> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed) {
        Ok(name.to_owned())
    } else {
        Err(InvalidTarget::Name(name.to_owned()))
    }
}

impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(text: &str) -> Result<Self, InvalidTarget> {
        let parts: Vec<&str> = text.trim().split('/').collect();
        let (namespace, kind, name) = match parts[..] {
            _ if parts.contains(&"") => return Err(InvalidTarget::Shape),
            [name] => (None, Kind::Pod, name),
            [first, name] => match kind_named(first) {
                Some(kind) => (None, kind, name),
                None => (Some(first), Kind::Pod, name),
            },
            [namespace, kind, name] => match kind_named(kind) {
                Some(Kind::Node) => return Err(InvalidTarget::NamespacedNode),
                Some(kind) => (Some(namespace), kind, name),
                None => return Err(InvalidTarget::Kind(kind.to_owned())),
            },
            _ => return Err(InvalidTarget::Shape),
        };
        Ok(Self {
            kind,
            namespace: namespace.map(checked).transpose()?,
            name: checked(name)?,
        })
    }
}

/// `shop/deployment/web`, which parses back to the same target.
impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(formatter, "{namespace}/")?;
        }
        let kind = self.kind.name().to_lowercase();
        write!(formatter, "{kind}/{}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_understood() {
        for (typed, meant) in [
            ("web-1", "pod/web-1"),
            ("shop/web-1", "shop/pod/web-1"),
            ("po/web-1", "pod/web-1"),
            ("nodes/a.internal", "node/a.internal"),
            ("node/pod/web-1", "node/pod/web-1"),
            ("deployment.apps/web", "deployment/web"),
            ("StatefulSet/db", "statefulset/db"),
            ("shop/cj/report", "shop/cronjob/report"),
        ] {
            let target: Target = typed.parse().unwrap();
            assert_eq!(target.to_string(), meant);
            assert_eq!(meant.parse::<Target>().unwrap(), target);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for typed in [
            "", "deploy/", "/a", "a/b/c", "a/node/b", "a/b/c/d", "pod/-x", "pod/..", "a,b=c",
        ] {
            assert!(typed.parse::<Target>().is_err(), "{typed}");
        }
    }
}
