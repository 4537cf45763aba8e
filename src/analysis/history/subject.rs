//! Which pods a question about the past is about.

use crate::model::owners::{Workload, cron_job_of};
use crate::model::{ContainerRun, Kind, Pod, PodUid, Subject, Target};

pub fn of_target(target: &Target) -> Subject {
    let (namespace, name) = (target.namespace.clone(), target.name.clone());
    match target.kind {
        Kind::Node => Subject::Node(name),
        Kind::Pod => Subject::Pod { namespace, name },
        kind => Subject::Workload {
            namespace,
            kind,
            name,
        },
    }
}

/// The pods among which this one's predecessor and successor are.
pub fn family_of(pod: &Pod) -> Subject {
    let workload = Workload::guessed_from(pod);
    let (namespace, name) = (Some(workload.namespace), workload.name);
    let kind = Kind::ALL.iter().find(|kind| kind.name() == workload.kind);
    match (kind, pod.metadata.controller()) {
        (Some(Kind::Pod), _) | (_, None) => Subject::Pod { namespace, name },
        (Some(&kind), _) => Subject::Workload {
            namespace,
            kind,
            name,
        },
        (None, Some(owner)) => Subject::Owner {
            namespace: pod.metadata.namespace.clone(),
            kind: owner.kind.clone(),
            name,
        },
    }
}

pub fn namespace_of(subject: &Subject) -> Option<&str> {
    match subject {
        Subject::Pod { namespace, .. } | Subject::Workload { namespace, .. } => {
            namespace.as_deref()
        }
        Subject::Owner { namespace, .. } => Some(namespace),
        _ => None,
    }
}

pub fn includes(subject: &Subject, pod: &Pod) -> bool {
    let (meta, owner) = (&pod.metadata, pod.metadata.controller());
    let is_named = match subject {
        Subject::Everything => true,
        Subject::OomKilled => ContainerRun::all_in(pod).any(|run| run.oom_kill().is_some()),
        Subject::Node(node) => pod.spec.node_name == *node,
        Subject::Pod { name, .. } => meta.name == *name,
        Subject::Owner { kind, name, .. } => {
            owner.is_some_and(|it| it.kind == *kind && it.name == *name)
        }
        Subject::Workload {
            kind: Kind::CronJob,
            name,
            ..
        } => {
            let job = owner.filter(|owner| owner.kind == "Job");
            job.and_then(|job| cron_job_of(&job.name)) == Some(name)
        }
        Subject::Workload { kind, name, .. } => {
            let workload = Workload::guessed_from(pod);
            (workload.kind == kind.name() && workload.name == *name)
                || owner.is_some_and(|owner| owner.kind == kind.name() && owner.name == *name)
        }
        Subject::Ids { pods, containers } => {
            let mut uids = [pod.uid_on_node(), PodUid::parse(&meta.uid)]
                .into_iter()
                .flatten();
            let mut ids = ContainerRun::all_in(pod).filter_map(|run| run.id);
            uids.any(|uid| pods.contains(&uid))
                || ids.any(|id| containers.iter().any(|it| it.matches(&id)))
        }
    };
    is_named && namespace_of(subject).is_none_or(|namespace| meta.namespace == namespace)
}
