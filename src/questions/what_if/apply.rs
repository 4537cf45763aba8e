//! Reads a manifest, and what admission would do with it.

use super::ApplyArgs;
use super::read::Read;
use crate::analysis::fit::{FitSubject, Policies, PriorityClasses, WEBHOOKS, Wanted, manifest};
use crate::analysis::report::Report;
use crate::analysis::what_if::{Applied, Apply, Planned, WhatIf};
use crate::error::{Error, Result};
use crate::model::manifest::ManifestWorkload;
use crate::model::{Action, HorizontalPodAutoscaler, Kind, Message};
use crate::questions::question::Question;
use crate::questions::values::refuse_other_namespace;
use crate::session::Session;
use crate::source::{Query, read_manifest};

/// Each step of a rollout is played, and one at a time is quadratic.
const MAX_REPLICAS: usize = 10_000;
const MAX_ORDINALS: usize = 1000;
const NEW_REVISION: &str =
    "each workload is taken as changed, and its new pods as able to become Ready.";

impl Question for ApplyArgs {
    type Body = WhatIf<Applied>;

    fn read(&self, session: &Session) -> Result<Report<Self::Body>> {
        let stated = read_manifest(&self.filename)?;
        refuse_other_namespace(&stated, session.namespace())?;
        let mut read = Read::of(session)?;
        read.needs_workloads();
        let reader = read.reader;
        let home = (reader.namespace_or_default()).or_else(|| reader.default_namespace());
        let home = home.as_deref().unwrap_or("default");
        let subjects = manifest::subjects(&stated, home, &manifest::running_pods(&stated));
        if subjects.is_empty() {
            return Err(Error::unreadable(
                "the manifest's objects only own each other",
            ));
        }
        subjects.iter().try_for_each(refuse_too_many)?;
        let uncounted = manifest::uncounted(&stated, home, &subjects);
        (read.not_judged).extend(
            uncounted
                .iter()
                .map(|it| format!("the pods that {it} may make")),
        );

        let (ranges, autoscalers) = (reader.list(Query::all()), reader.list(Query::all()));
        let priorities = reader.unnoted(Kind::PriorityClass, reader.list(Query::all()).wait());
        if priorities.is_none() {
            read.miss(Kind::PriorityClass);
        }
        let mut policies = Policies {
            limit_ranges: read.optional(ranges)?,
            quotas: std::mem::take(&mut read.quotas),
            runtime_classes: reader.unnoted(Kind::RuntimeClass, reader.list(Query::all()).wait()),
            priority_classes: PriorityClasses::of_cluster(priorities),
        };
        let autoscalers: Vec<HorizontalPodAutoscaler> = read.optional(autoscalers)?;
        let mut planned = Vec::new();
        for (workload, subject) in stated.top_level().zip(subjects) {
            let set = match workload.clone() {
                ManifestWorkload::Pod(_) => None,
                ManifestWorkload::Set(set) => Some(*set),
                ManifestWorkload::Custom(custom) => Some(custom.set),
            };
            if subject.pod.has_claims() || set.iter().any(|it| !it.claim_templates.is_empty()) {
                read.needs_storage();
            }
            let own = subject.workload.as_ref();
            let present = autoscalers.iter().find(|it| Some(&it.workload()) == own);
            let note = |it| format!("{it} keeps the replicas that its autoscaler has set now.");
            session
                .account
                .notes(own.filter(|_| present.is_some()).map(note));
            let mut new = stated.autoscalers.iter();
            let new = new.find(|it| own.is_some_and(|own| it.scales(own, home)));
            let least = present.and_then(|it| it.spec.min_replicas?.try_into().ok());
            planned.push(Planned {
                is_autoscaled: present.is_some(),
                min_replicas: new.map(|it| it.min_replicas).or(least).unwrap_or(0),
                subject,
                set,
            });
        }
        manifest::apply(stated, home, &mut read.cluster.storage, &mut policies);
        read.quotas = std::mem::take(&mut policies.quotas);
        session.account.notes([NEW_REVISION, WEBHOOKS]);
        let command = Action::what_if_apply(&self.filename);
        let command = session
            .namespace()
            .into_iter()
            .fold(command, Action::in_namespace);
        read.report(&self.new, command, |world| {
            Apply::new(world, planned, &policies)
        })
    }
}

fn refuse_too_many(subject: &FitSubject) -> Result<()> {
    let is_stateful = subject
        .workload
        .as_ref()
        .is_some_and(|it| it.is(Kind::StatefulSet));
    let most = if is_stateful {
        MAX_ORDINALS
    } else {
        MAX_REPLICAS
    };
    match (&subject.wanted, &subject.workload) {
        (Wanted::Replicas(wanted), Some(workload)) if *wanted > most => {
            let fit = Action::kres(&["fit", "-f"]).placeholder("FILE");
            let limit = format!("{workload} has more than {most} replicas, too many to play");
            Err(Error::usage(limit).hint(Message::offer("to see whether they fit:", fit)))
        }
        _ => Ok(()),
    }
}
