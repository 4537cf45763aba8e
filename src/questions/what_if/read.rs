//! Reads what every scenario starts from.

use super::nodes::NewNodes;
use crate::analysis::outside_pods::Coverage;
use crate::analysis::report::Report;
use crate::analysis::scheduler::Cluster;
use crate::analysis::what_if::{self, Asked, Census, Outline, Scenario, Told, WhatIf, World};
use crate::error::Result;
use crate::model::{Action, Kind, Object, PodSet, ResourceQuota, with_workload_type};
use crate::session::{Reader, Session, scheduling};
use crate::source::{PendingRead, Query};

/// The kinds whose replicas a budget counts. A Deployment's ReplicaSets are not needed.
const SCALED: [Kind; 4] = [
    Kind::Deployment,
    Kind::StatefulSet,
    Kind::ReplicaSet,
    Kind::ReplicationController,
];

/// The nodes and the pods, which are most of the reading. Several scenarios can each take a copy.
#[derive(Clone)]
pub struct Start(Cluster, Census);

impl Start {
    pub fn read(reader: Reader) -> Result<Self> {
        let (cluster, census) = scheduling::read_with(reader, Census::default(), Census::add)?;
        Ok(Self(cluster, census))
    }
}

pub struct Read<'a> {
    pub reader: Reader<'a>,
    pub cluster: Cluster,
    census: Census,
    unread_workloads: Vec<Kind>,
    pub quotas: Vec<ResourceQuota>,
    pub not_judged: Vec<String>,
}

impl<'a> Read<'a> {
    pub fn of(session: &'a Session) -> Result<Self> {
        Self::starting(session.reader()?, Start::read)
    }

    pub fn starting(
        reader: Reader<'a>,
        start: impl FnOnce(Reader) -> Result<Start>,
    ) -> Result<Self> {
        let quotas = reader.list(Query::all());
        let Start(mut cluster, census) = start(reader)?;
        cluster.budgets = scheduling::read_budgets(reader);
        let mut read = Self {
            reader,
            cluster,
            census,
            unread_workloads: Vec::new(),
            quotas: Vec::new(),
            not_judged: Vec::new(),
        };
        if reader.note_pod_coverage(None) != Coverage::Whole {
            read.not_judged
                .push("the pods that the saved files seem to lack".into());
        }
        read.quotas = read.optional(quotas)?;
        read.learn_replicas();
        Ok(read)
    }

    /// Without their objects, a workload is taken to want the pods that it has.
    fn learn_replicas(&mut self) {
        let kinds = SCALED.into_iter().filter(|it| self.census.has_pods_of(*it));
        let readings = Vec::from_iter(kinds.filter_map(|kind| {
            let sets = with_workload_type!(kind, T => {
                self.reader.fold(Query::all(), Vec::new(), |sets, owner: T| {
                    let set = PodSet::from(owner);
                    if set.kind != Kind::ReplicaSet || set.metadata.controller().is_none() {
                        sets.push(Outline::from(set));
                    }
                })
            });
            Some((kind, sets?))
        }));
        for (kind, sets) in readings {
            let sets = self.reader.unnoted(kind, sets.wait());
            self.unread_workloads.extend(sets.is_none().then_some(kind));
            sets.into_iter()
                .flatten()
                .for_each(|it| self.census.learn(it));
        }
    }

    /// What is withheld is empty, and is named as not judged.
    pub fn optional<T: Object>(&mut self, reading: PendingRead<Vec<T>>) -> Result<Vec<T>> {
        let all = self.reader.unless_withheld(T::KIND, reading.wait())?;
        if all.is_none() {
            self.miss(T::KIND);
        }
        Ok(all.unwrap_or_default())
    }

    pub fn miss(&mut self, kind: Kind) {
        let settings = &self.reader.session.settings;
        // A sample is a whole cluster, so what it lacks does not exist.
        if !settings.is_sample() {
            self.not_judged.push(format!(
                "{}, which {}",
                kind.plural(),
                settings.cause_of_unread()
            ));
        }
    }

    pub fn needs_workloads(&mut self) {
        for kind in std::mem::take(&mut self.unread_workloads) {
            self.miss(kind);
        }
    }

    pub fn needs_budgets(&mut self) {
        match &self.cluster.budgets {
            None => self.miss(Kind::PodDisruptionBudget),
            Some(budgets) if budgets.all.is_empty() => {}
            Some(_) => self.needs_workloads(),
        }
        if self.reader.may_lack_empty_dirs() && !self.reader.session.settings.is_sample() {
            self.not_judged
                .push("emptyDir volumes, which this older snapshot does not hold".into());
        }
    }

    /// `scenario` may add the templates of pods that do not exist yet.
    pub fn report<S: Scenario<Own: Told>>(
        self,
        new: &NewNodes,
        command: Action,
        scenario: impl FnOnce(&mut World) -> S,
    ) -> Result<Report<WhatIf<S::Own>>> {
        let Self {
            reader,
            mut cluster,
            census,
            quotas,
            mut not_judged,
            ..
        } = self;
        let added = new.resolve(reader, cluster.nodes())?;
        let planned = std::mem::take(&mut cluster.storage.planned);
        if census.has_claims || !planned.is_empty() {
            cluster.storage = scheduling::storage_in(reader, None);
        }
        cluster.storage.planned = planned;
        cluster.namespaces = scheduling::read_namespaces(reader);
        let mut world = World::new(cluster, census, quotas, reader.now());
        let scenario = scenario(&mut world);
        not_judged.extend_from_slice(scenario.not_judged());
        let asked = Asked {
            origin: reader.origin(),
            added,
            not_judged,
            command: new.after(command),
        };
        Ok(what_if::report(&mut world, &scenario, asked))
    }

    pub fn needs_storage(&mut self) {
        self.census.has_claims = true;
    }
}
