//! What the OOM killer hit, from kernel reports and from what the cluster remembers.

mod advice;
pub mod candidates;
pub mod failure;
pub mod from_cluster;
pub mod from_history;
pub mod from_log;
pub mod from_samples;
pub mod kill;

use jiff::Timestamp;
use serde::Serialize;

use self::kill::{Kill, TimeBasis};
use super::report::Report;
use crate::model::moment::Clock;
use crate::model::sampled::LimitHits;
use crate::model::units::amount;
use crate::model::{Amount, Origin, ResourceName};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Kills {
    pub namespace: Option<String>,
    pub node: Option<String>,
    /// Oldest first.
    pub kills: Vec<Kill>,
    pub since: Option<Timestamp>,
    /// Containers that reached their limit, which is not a kill. Only Prometheus knows these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_hits: Option<Vec<LimitHits>>,
    #[serde(skip)]
    pub clock: Clock,
}

/// Keeps the kills that the namespace and the span allow, and those of which that is not known.
pub fn report(origin: Origin, mut body: Kills) -> Report<Kills> {
    body.kills.retain(|kill| {
        let namespaces = body
            .namespace
            .as_ref()
            .zip(kill.identity.namespace.as_ref());
        kill.time
            .zip(body.since)
            .is_none_or(|(time, start)| time >= start)
            && namespaces.is_none_or(|(wanted, own)| wanted == own)
    });
    let (findings, notes) = (advice::findings(&body.kills), time_notes(&body));
    Report::new(origin, body).with(findings, notes)
}

pub fn memory(bytes: Amount) -> String {
    amount(&ResourceName::Memory, bytes)
}

fn time_notes(body: &Kills) -> Vec<String> {
    let zone = body.clock.format(body.clock.now, "%Z");
    let has = |basis| body.kills.iter().any(|kill| kill.time_basis == basis);
    let mut notes = Vec::new();
    let yearless = (body.kills.iter()).rfind(|it| it.time_basis == Some(TimeBasis::AssumedYear));
    if let Some(time) = yearless.and_then(|kill| kill.time) {
        let year = body.clock.format(time, "%Y");
        notes.push(format!(
            "the log has no year or time zone: {year} and {zone} are assumed. Set TZ for another zone."
        ));
    } else if has(Some(TimeBasis::AssumedZone)) {
        notes.push(format!(
            "the log has no time zone: {zone} is assumed. Set TZ for another."
        ));
    }
    if body.since.is_some() && has(None) {
        notes.push(
            "--since kept the kills that have no date. dmesg --time-format iso gives them one."
                .into(),
        );
    }
    notes
}
