//! What a run does not play, and so has to say.

use std::collections::BTreeMap;

use super::census::{Role, Template};
use super::world::World;
use crate::analysis::quota::rules::Measure;
use crate::analysis::scheduler::{PodFilter, Unchecked, named_claims};
use crate::model::owners::Workload;
use crate::model::text::join_some;
use crate::model::{Kind, Pod, ResourceName, ResourceQuota, requests};

const MAX_NAMED: usize = 2;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Caveat {
    /// It could well overturn the verdict.
    Doubt(String),
    Note(String),
}

/// The doubts and the notes about the pods of these templates.
pub(super) fn of_templates(world: &World, templates: &[usize]) -> (Vec<String>, Vec<String>) {
    let census = &world.facts.census;
    let mut all: BTreeMap<Caveat, Vec<String>> = BTreeMap::new();
    for template in templates.iter().map(|it| &census.templates[*it]) {
        for caveat in of_template(world, template) {
            let name = census.teams[template.team].workload.to_string();
            let names = all.entry(caveat).or_default();
            names.extend((names.last() != Some(&name)).then_some(name));
        }
    }
    let (mut doubts, mut notes) = (Vec::from_iter(world.facts.unplayed.clone()), Vec::new());
    for (caveat, names) in all {
        let names = join_some(&names, MAX_NAMED);
        match caveat {
            Caveat::Doubt(what) => doubts.push(format!("{what} (for {names})")),
            Caveat::Note(what) => notes.push(format!("not judged: {what} (for {names}).")),
        }
    }
    (doubts, notes)
}

fn of_template(world: &World, template: &Template) -> Vec<Caveat> {
    use Caveat::{Doubt, Note};
    let (team, pod) = (&world.facts.census.teams[template.team], template.pod());
    let unchecked = PodFilter::new(&world.cluster, pod).unchecked().into_iter();
    let mut all = Vec::from_iter(unchecked.map(|it| match it {
        Unchecked::Provisioning(_) => Note("whether the provisioner has the storage".into()),
        _ => Doubt(it.what()),
    }));
    if template.has_ephemeral_claim {
        all.push(Note("where an ephemeral volume can be made".into()));
    }
    if team.workload.is(Kind::Job) && team.pods() > 0 {
        all.push(Note("whether a Job has a retry left".into()));
    }
    if template.role == Role::Foreign {
        all.push(Doubt(format!(
            "whether a {} makes its pods again",
            team.workload.kind
        )));
    }
    let is_shared = template.role == Role::Replica && team.pods() > 1;
    if let Some(claim) = claim_for_one_node(world, pod).filter(|_| is_shared) {
        all.push(Doubt(format!(
            "whether pods on two nodes can share the ReadWriteOnce claim {claim}"
        )));
    }
    let asked = requests::requests(pod).rounded();
    let has_grown = team.requests.iter().any(|it| it.value > asked.of(&it.name));
    if has_grown && template.role == Role::Ordinal && !template.is_planned() {
        all.push(Doubt(
            "a template that asks for more than its pods have".into(),
        ));
    }
    all
}

/// The scheduler does not keep the pods of such a claim together, and the second node cannot attach it.
pub(super) fn claim_for_one_node(world: &World, pod: &Pod) -> Option<String> {
    let is_for_one = |key: &_| {
        let claim = world.cluster.storage.claim(key);
        claim.is_some_and(|it| it.spec.access_modes == ["ReadWriteOnce"])
    };
    named_claims(pod).find(is_for_one).map(|it| it.name)
}

/// The keys, other than those of pods, by which a quota could refuse what a workload makes.
pub(super) fn other_quota_keys(
    quotas: &[ResourceQuota],
    workload: &Workload,
    is_new: bool,
    makes_claims: bool,
) -> Vec<String> {
    let own = format!("count/{}s.", workload.kind.to_lowercase());
    let may_refuse = |quota: &ResourceQuota, key: &ResourceName| {
        let (name, is_full) = (
            key.as_str(),
            quota.status.used.of(key) >= quota.hard().of(key),
        );
        let is_counted = is_new && name.starts_with(&own)
            || workload.is(Kind::Deployment) && name == "count/replicasets.apps";
        let is_of_claims =
            name.ends_with("requests.storage") || name.ends_with("persistentvolumeclaims");
        Measure::of(key).is_none() && (is_counted && is_full || makes_claims && is_of_claims)
    };
    let of_quota = |quota: &ResourceQuota| {
        let keys = quota.hard().iter().filter(|it| may_refuse(quota, &it.name));
        Vec::from_iter(keys.map(|it| {
            format!(
                "{} in quota {}, for {workload}",
                it.name, quota.metadata.name
            )
        }))
    };
    quotas.iter().flat_map(of_quota).collect()
}
