//! One stay as a report shows it.

use jiff::Timestamp;
use serde::Serialize;

use crate::analysis::departure::Departure;
use crate::analysis::explanation::{Cause, Evidence};
use crate::model::owners::Workload;
use crate::model::{Amount, ResourceName, Stay, requests};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StayRow {
    pub namespace: String,
    pub pod: String,
    pub uid: Option<String>,
    pub node: Option<String>,
    pub workload: String,
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    /// Nothing saw it arrive, so it came at `from` or before.
    pub from_uncertain: bool,
    /// Nothing saw it leave, so it left at `to` or before.
    pub to_uncertain: bool,
    /// Also for a pod that is still on its way out.
    pub cause: Option<Cause>,
    pub inferred: bool,
    pub detail: Option<String>,
    pub summary: Option<String>,
    pub evidence: Vec<Evidence>,
    pub cpu: Asked,
    pub memory: Asked,
    /// Those of its containers, which a pod usually outlives.
    pub oom_kills: Vec<OomKill>,
}

/// Unknown for a pod that only events tell of.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Asked {
    pub requests: Option<Amount>,
    /// `None` too when some container has no limit.
    pub limits: Option<Amount>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OomKill {
    pub time: Timestamp,
    pub container: String,
}

impl StayRow {
    pub fn new(stay: &Stay, departure: Option<&Departure>) -> Self {
        let (pod, meta) = (&stay.pod, &stay.pod.metadata);
        let held = Some(requests::held(pod)).filter(|_| stay.has_spec());
        let asked = |resource| Asked {
            requests: held.as_ref().map(|held| held.of(&resource)),
            limits: requests::ceiling(pod, &resource).filter(|_| held.is_some()),
        };
        let kills = stay.runs.iter().filter_map(|run| {
            let end = run.oom_kill()?;
            Some(OomKill {
                time: end.finished_at.get()?,
                container: run.container.clone(),
            })
        });
        let explanation = departure.map(|it| &it.explanation);
        Self {
            namespace: meta.namespace.clone(),
            pod: meta.name.clone(),
            uid: Some(meta.uid.clone()).filter(|uid| !uid.is_empty()),
            node: pod.node().map(str::to_owned),
            workload: Workload::inferred_from(pod).to_string(),
            from: stay.from,
            to: stay.to,
            from_uncertain: stay.from_uncertain,
            to_uncertain: stay.to_uncertain,
            cause: departure.map(Departure::cause),
            inferred: departure.is_some_and(|it| it.inferred),
            detail: departure.and_then(|it| it.detail.clone()),
            summary: explanation.map(|it| it.summary.clone()),
            evidence: explanation.map_or(Vec::new(), |it| it.evidence.clone()),
            cpu: asked(ResourceName::Cpu),
            memory: asked(ResourceName::Memory),
            oom_kills: kills.collect(),
        }
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.namespace, self.pod)
    }
}
