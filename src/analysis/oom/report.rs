//! The answer of `kres oom`.

use jiff::Timestamp;
use serde::Serialize;

use super::advice;
use super::kill::{Kill, TimeBasis};
use crate::analysis::finding::Finding;
use crate::model::moment::Clock;
use crate::model::sampled::LimitHits;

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

impl Kills {
    /// Keeps the kills that the namespace and the span allow, and those of which that is not known.
    pub fn new(
        mut kills: Vec<Kill>,
        namespace: Option<&str>,
        node: Option<&str>,
        since: Option<Timestamp>,
        clock: Clock,
    ) -> Self {
        kills.retain(|kill| {
            let namespaces = namespace.zip(kill.identity.namespace.as_deref());
            (kill.time.zip(since)).is_none_or(|(time, start)| time >= start)
                && namespaces.is_none_or(|(wanted, own)| wanted == own)
        });
        Self {
            namespace: namespace.map(str::to_owned),
            node: node.map(str::to_owned),
            kills,
            since,
            limit_hits: None,
            clock,
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        advice::findings(&self.kills)
    }

    /// Whether some kills were kept only because they have no date to compare with the start.
    pub fn keeps_undated(&self) -> bool {
        self.since.is_some() && self.kills.iter().any(|it| it.time_basis.is_none())
    }

    /// What was assumed to date the kills.
    pub fn time_note(&self) -> Option<String> {
        let zone = self.clock.format(self.clock.now, "%Z");
        let last = |basis| self.kills.iter().rfind(|it| it.time_basis == Some(basis));
        let Some(time) = last(TimeBasis::AssumedYear).and_then(|kill| kill.time) else {
            let note = format!("the log has no time zone: {zone} is assumed. Set TZ for another.");
            return last(TimeBasis::AssumedZone).map(|_| note);
        };
        let year = self.clock.format(time, "%Y");
        Some(format!(
            "the log has no year or time zone: {year} and {zone} are assumed. Set TZ for another zone."
        ))
    }
}
