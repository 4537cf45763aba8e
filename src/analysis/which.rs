//! Whose is this pid, cgroup, container id or UID?

use std::str::FromStr;

use serde::Serialize;

use crate::model::names::{Identity, Names};
use crate::model::{Cgroup, CgroupLevel, ContainerId, Ids, Pid, PodUid, Process};

/// No pid has more digits than this, and no container id has fewer than twelve.
const MAX_PID_DIGITS: usize = 7;

/// An argument as it was typed, and what can be read from it without a lookup.
#[derive(Clone, Debug)]
pub struct Argument {
    pub text: String,
    pub parsed: ParsedArgument,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ParsedArgument {
    Pid(Pid),
    Cgroup(Cgroup),
    Id(Ids),
    DockerName(Identity),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "give a pid, a cgroup path, a container id of 12 digits or more, a pod UID or a Docker name \
     that starts k8s_"
)]
pub struct UnknownArgument;

impl FromStr for Argument {
    type Err = UnknownArgument;

    fn from_str(input: &str) -> Result<Self, UnknownArgument> {
        let text = input.trim().trim_matches(['"', '\'', ',']);
        let pid = || {
            let pid = text.parse().ok().filter(|_| text.len() <= MAX_PID_DIGITS);
            pid.map(ParsedArgument::Pid)
        };
        let id = || {
            let pod = PodUid::parse(text);
            let container = ContainerId::parse(text).filter(|_| pod.is_none());
            Some(Ids { pod, container }).filter(|ids| !ids.is_empty())
        };
        let cgroup = || {
            let is_path = text.starts_with('/') || text.contains("::/");
            Some(Cgroup::parse(text)).filter(|cgroup| is_path || *cgroup != Cgroup::default())
        };
        let parsed = pid()
            .or_else(|| id().map(ParsedArgument::Id))
            .or_else(|| docker_name(text).map(ParsedArgument::DockerName))
            .or_else(|| cgroup().map(ParsedArgument::Cgroup));
        Ok(Self {
            text: input.to_owned(),
            parsed: parsed.ok_or(UnknownArgument)?,
        })
    }
}

/// `k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT`. Old kubelets put a dot and a hash after the container.
/// Follows `pkg/kubelet/dockershim/naming.go`.
fn docker_name(text: &str) -> Option<Identity> {
    let parts: Vec<&str> = text.trim_start_matches('/').split('_').collect();
    let ["k8s", container, pod, namespace, uid, ..] = parts[..] else {
        return None;
    };
    Some(Identity {
        pod_uid: Some(PodUid::parse(uid)?),
        container_id: None,
        namespace: Some(namespace.to_owned()),
        pod: Some(pod.to_owned()),
        container: container.split('.').next().map(str::to_owned),
    })
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Matches {
    pub matches: Vec<Match>,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Match {
    pub input: String,
    #[serde(flatten)]
    pub identity: Identity,
    /// The name of the process, for a pid.
    pub process: Option<String>,
    /// The cgroup of the process, for a pid.
    pub cgroup: Option<String>,
    /// The systemd unit of something outside the pods.
    pub unit: Option<String>,
    /// `None` when that is not known.
    pub kind: Option<MatchKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum MatchKind {
    Container,
    Pod,
    QosClass,
    AllPods,
    Host,
    Kernel,
}

impl Match {
    /// `process` is the one behind a pid, if it could be read.
    pub fn new(input: &Argument, process: Option<&Process>) -> Self {
        let found = match (&input.parsed, process) {
            (_, Some(process)) => Self::of_process(process),
            (ParsedArgument::Pid(_), None) => Self::default(),
            (ParsedArgument::Cgroup(cgroup), _) => Self::of_cgroup(cgroup),
            (ParsedArgument::Id(ids), _) => Self::of_identity(ids.clone().into()),
            (ParsedArgument::DockerName(identity), _) => Self::of_identity(identity.clone()),
        };
        let input = input.text.clone();
        Self { input, ..found }
    }

    fn of_identity(identity: Identity) -> Self {
        let kind = match identity.container_label() {
            Some(_) => MatchKind::Container,
            None => MatchKind::Pod,
        };
        Self {
            kind: Some(kind),
            identity,
            ..Self::default()
        }
    }

    fn of_cgroup(cgroup: &Cgroup) -> Self {
        Self {
            identity: cgroup.ids.clone().into(),
            unit: cgroup.unit.clone(),
            kind: match cgroup.level {
                CgroupLevel::Container => Some(MatchKind::Container),
                CgroupLevel::Pod => Some(MatchKind::Pod),
                CgroupLevel::Qos => Some(MatchKind::QosClass),
                CgroupLevel::AllPods => Some(MatchKind::AllPods),
                // A bare `/` is also what a container sees of its own cgroup.
                CgroupLevel::Other => cgroup.unit.as_ref().map(|_| MatchKind::Host),
            },
            ..Self::default()
        }
    }

    fn of_process(process: &Process) -> Self {
        let found = Self::of_cgroup(&process.cgroup);
        let kernel = process.is_kernel_thread.then_some(MatchKind::Kernel);
        Self {
            process: Some(process.name.clone()),
            cgroup: process.cgroup_path.clone(),
            kind: kernel.or(found.kind),
            ..found
        }
    }

    /// The ids that still need a name.
    pub fn wanted(&self) -> Option<Ids> {
        self.identity.pod.is_none().then(|| self.identity.ids())
    }

    pub fn name_from(&mut self, names: &Names) {
        if let Some(ids) = self.wanted() {
            self.identity = names.identify(&ids);
        }
    }
}
