//! What holds each ResourceQuota, by the quota controller's rules.

mod admission;
mod findings;
mod ledger;
mod message;
pub mod rules;
pub mod stuck;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

pub use self::admission::{Allowance, Refusal, charge};
pub use self::ledger::Ledger;
use self::ledger::QuotaAccount;
use self::rules::{Measure, QuotaClock};
use self::stuck::{KnownNodes, StuckPod, WayOut};
use super::report::Report;
use crate::model::owners::{Owners, Workload};
use crate::model::units::Share;
use crate::model::{Amount, Origin, Pod, Quantity, ResourceList, ResourceName, ServerVersion};

const MAX_HOLDERS: usize = 5;

/// All that the report is made from, besides the ledger.
pub struct QuotaInputs<'a> {
    pub origin: Origin,
    pub namespace: Option<&'a str>,
    pub clock: QuotaClock,
    pub nodes: &'a KnownNodes,
    pub owners: &'a Owners,
    /// Namespaces whose pods could not be read, so that nothing can be computed for them.
    pub unread: &'a BTreeSet<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Quotas {
    pub namespace: Option<String>,
    pub time: Timestamp,
    /// Read only when some pod is being deleted.
    pub server: Option<ServerVersion>,
    pub quotas: Vec<QuotaRow>,
    /// Stuck pods that no quota counts.
    pub other_stuck_pods: Vec<StuckPod>,
    pub ways_out: Vec<WayOut>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct QuotaRow {
    pub namespace: String,
    pub name: String,
    pub scopes: Vec<String>,
    pub resources: BTreeMap<ResourceName, KeyFigures>,
    pub stuck_pods: Vec<StuckPod>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct KeyFigures {
    pub hard: Amount,
    /// `None` until the controller has counted.
    pub recorded: Option<Amount>,
    /// `None` for a key that does not come from pods, and when the pods could not be read.
    pub computed: Option<Amount>,
    /// The workloads that hold the most, largest first.
    pub holders: Vec<Holding>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Holding {
    #[serde(flatten)]
    pub workload: Workload,
    pub amount: Amount,
}

impl KeyFigures {
    pub fn share(&self) -> Option<Share> {
        Share::new(self.recorded.or(self.computed)?, self.hard)
    }
}

impl QuotaRow {
    pub fn label(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// `stuck` is in the order of namespaces.
    fn new(account: &QuotaAccount, stuck: &[(&Pod, StuckPod)], setting: &QuotaInputs) -> Self {
        let quota = &account.quota;
        let mut held: HashMap<Workload, ResourceList> = HashMap::new();
        for (pod_owner, sum) in &account.held {
            let (workload, _) = setting.owners.top_level(pod_owner);
            held.entry(workload).or_default().add_all(sum);
        }
        let namespace = &quota.metadata.namespace;
        let stuck = &stuck[stuck.partition_point(|(_, it)| it.namespace < *namespace)..];
        let has_pods = !setting.unread.contains(namespace);
        let figures = |key: &ResourceName, hard| {
            let total = (held.values()).fold(Quantity::ZERO, |total, sum| total + sum.of(key));
            KeyFigures {
                hard: rules::rounded(key, hard),
                recorded: (quota.status.used.get(key)).map(|used| rules::rounded(key, used)),
                computed: (has_pods && Measure::of(key).is_some())
                    .then(|| rules::rounded(key, total)),
                holders: largest(&held, key),
            }
        };
        Self {
            namespace: quota.metadata.namespace.clone(),
            name: quota.metadata.name.clone(),
            scopes: rules::scope_names(quota),
            resources: (quota.hard().iter())
                .map(|entry| (entry.name.clone(), figures(&entry.name, entry.value)))
                .collect(),
            stuck_pods: (stuck.iter())
                .take_while(|(_, it)| it.namespace == *namespace)
                .filter_map(|(pod, stuck)| stuck.under(quota, pod, &setting.clock))
                .collect(),
        }
    }
}

fn largest(held: &HashMap<Workload, ResourceList>, key: &ResourceName) -> Vec<Holding> {
    let mut ranked: Vec<_> = (held.iter())
        .filter_map(|(workload, sum)| Some((Reverse(sum.get(key)?), workload)))
        .collect();
    ranked.sort();
    (ranked.into_iter().take(MAX_HOLDERS))
        .map(|(Reverse(sum), workload)| Holding {
            workload: workload.clone(),
            amount: rules::rounded(key, sum),
        })
        .collect()
}

pub fn report(ledger: Ledger, setting: &QuotaInputs) -> Report<Quotas> {
    let clock = &setting.clock;
    let (accounts, mut leaving) = ledger.close(clock);
    leaving.sort_by_cached_key(|pod| pod.metadata.key());
    let stuck: Vec<(&Pod, StuckPod)> = (leaving.iter())
        .filter_map(|pod| Some((pod, StuckPod::of(pod, setting.nodes, clock.now)?)))
        .collect();
    let quotas: Vec<QuotaRow> = (accounts.iter())
        .map(|account| QuotaRow::new(account, &stuck, setting))
        .collect();
    let counted: BTreeSet<_> = (quotas.iter().flat_map(|quota| &quota.stuck_pods))
        .map(|pod| (&pod.namespace, &pod.name))
        .collect();
    let (mut by_node, mut other_stuck_pods) = (BTreeMap::<&str, Vec<&StuckPod>>::new(), Vec::new());
    for (_, pod) in &stuck {
        by_node.entry(&pod.node).or_default().push(pod);
        if !counted.contains(&(&pod.namespace, &pod.name)) {
            other_stuck_pods.push(pod.clone());
        }
    }
    let mut findings: Vec<_> = (quotas.iter())
        .flat_map(|quota| findings::of_quota(quota, clock))
        .collect();
    findings.extend(by_node.values().map(|pods| findings::of_node(pods, clock)));
    let notes = findings::version_note(clock).filter(|_| !counted.is_empty());
    let body = Quotas {
        namespace: setting.namespace.map(str::to_owned),
        time: clock.now,
        server: clock.server,
        ways_out: (by_node.values())
            .filter_map(|pods| WayOut::new(pods, clock))
            .collect(),
        quotas,
        other_stuck_pods,
    };
    Report::new(setting.origin.clone(), body).with(findings, notes)
}
