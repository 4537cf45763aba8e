//! Reads the API server's own words for a quota's refusal, which are in the upstream files that
//! `admission.rs` and `rules.rs` follow.

use super::admission::{Allowance, Bound, Refusal};
use crate::model::{ResourceList, ResourceQuota};

impl Allowance {
    /// The message has the pod's request as admission saw it, after LimitRanges and webhooks.
    /// Where the quota is among `quotas`, its present figures replace the message's.
    pub fn from_refusal(message: &str, namespace: &str, quotas: &[ResourceQuota]) -> Option<Self> {
        if let Some((_, rest)) = message.split_once("ailed quota: ") {
            return unspecified(rest);
        }
        let (_, rest) = message.split_once("xceeded quota: ")?;
        let (name, rest) = rest.split_once(", requested: ")?;
        let (requested, rest) = rest.split_once(", used: ")?;
        let (used, hard) = rest.split_once(", limited: ")?;
        let (requested, used, hard) = (figures(requested)?, figures(used)?, figures(hard)?);
        let is_named =
            |it: &&ResourceQuota| it.metadata.name == name && it.metadata.namespace == namespace;
        let quota = quotas.iter().find(is_named);
        let (hard, used_now) = quota.map_or((&hard, &used), |it| (it.hard(), &it.status.used));
        let bounds = requested.iter().filter_map(|each| {
            Some(Bound {
                quota: name.to_owned(),
                key: each.name.clone(),
                hard: hard.get(&each.name)?,
                used: used_now.get(&each.name).or(used.get(&each.name))?,
                each: each.value,
            })
        });
        Some(Self {
            bounds: bounds.collect(),
            ..Self::default()
        })
    }
}

/// `pods=1,requests.cpu=500m`.
fn figures(list: &str) -> Option<ResourceList> {
    let pairs = list.split_whitespace().next()?.split(',');
    let figure = |pair: &str| {
        let (key, quantity) = pair.split_once('=')?;
        Some((key.into(), quantity.parse().ok()?))
    };
    pairs.map(figure).collect()
}

/// `Q: must specify limits.cpu for: a,b; cpu for: a`. Older servers list the keys alone.
fn unspecified(text: &str) -> Option<Allowance> {
    let (quota, demands) = text.split_once(": must specify ")?;
    let refusals = demands.split("; ").flat_map(|demand| {
        let (keys, containers) = demand.split_once(" for: ").unwrap_or((demand, ""));
        keys.split(',').map(move |key| Refusal::MustSpecify {
            quota: quota.to_owned(),
            key: key.into(),
            containers: Vec::from_iter(containers.split_terminator(',').map(str::to_owned)),
        })
    });
    Some(Allowance {
        unspecified: refusals.collect(),
        ..Allowance::default()
    })
}
