//! Reads what suggested requests are made from and checked against.

use std::collections::HashMap;

use super::opened::Reader;
use super::scheduling;
use super::usage::UsageSources;
use crate::analysis::finding::Finding;
use crate::analysis::sizing::{
    self, Constraints, PATCHED_KINDS, RunningPods, Sizing, TemplateOutline,
};
use crate::error::Result;
use crate::model::owners::{Owners, Workload};
use crate::model::{
    HorizontalPodAutoscaler, Kind, Object, PodSet, VerticalPodAutoscaler, with_workload_type,
};
use crate::source::{PendingRead, Query};

const CHECKED: [Kind; 5] = [
    Kind::HorizontalPodAutoscaler,
    Kind::VerticalPodAutoscaler,
    Kind::LimitRange,
    Kind::ResourceQuota,
    Kind::Node,
];

impl Reader<'_> {
    /// `None` without `--peak`.
    pub fn suggestions(
        self,
        sources: &UsageSources,
        running: RunningPods,
        owners: &Owners,
    ) -> Result<Option<(Sizing, Vec<Finding>)>> {
        let Some(measured) = sources.measurements(self.session.namespace())? else {
            return Ok(None);
        };
        if measured.is_partial {
            self.account()
                .note("no requests are suggested from a partial answer.");
        }
        let constraints = self.constraints(&running.counts(owners))?;
        self.note_not_judged(&CHECKED);
        Ok(Some(sizing::recommend(
            running,
            &measured,
            owners,
            constraints,
        )))
    }

    fn constraints(self, pods: &HashMap<Workload, usize>) -> Result<Constraints> {
        let query = || Query::all().in_namespace(self.session.namespace());
        let (ranges, quotas) = (self.list(query()), self.list(query()));
        let horizontal = self.list::<HorizontalPodAutoscaler>(query());
        let vertical = self.list::<VerticalPodAutoscaler>(query());
        let kinds = PATCHED_KINDS
            .into_iter()
            .filter(|kind| pods.keys().any(|it| it.is(*kind)));
        let templates = Vec::from_iter(kinds.filter_map(|kind| {
            let outlines = with_workload_type!(kind, T => self.fold(query(), Vec::new(), |all, owner: T| {
                let set = PodSet::from(owner);
                all.push((Workload::of(set.kind, &set.metadata), TemplateOutline::from(&set)));
            }));
            Some((kind, outlines?))
        }));
        let (mut constraints, mut unread) = (Constraints::default(), Vec::new());
        constraints.policies.limit_ranges = self.or_none(ranges, &mut unread)?;
        constraints.policies.quotas = self.or_none(quotas, &mut unread)?;
        let managed = |it: VerticalPodAutoscaler| Some((it.managed_workload()?, it.metadata.name));
        constraints.vertical = self
            .or_none(vertical, &mut unread)?
            .into_iter()
            .filter_map(managed)
            .collect();
        let mut can_grow = false;
        for autoscaler in self.or_none(horizontal, &mut unread)? {
            let workload = autoscaler.workload();
            can_grow |= pods
                .get(&workload)
                .is_some_and(|it| (*it as i64) < autoscaler.spec.max_replicas.into());
            constraints
                .horizontal
                .entry(workload)
                .or_default()
                .push(autoscaler);
        }
        for (kind, outlines) in templates {
            constraints.templates.extend(
                self.unless_withheld(kind, outlines.wait())?
                    .into_iter()
                    .flatten(),
            );
        }
        constraints.cluster = match can_grow {
            true => self
                .unless_withheld(Kind::Node, scheduling::read(self, (), |(), _| {}))?
                .map(|it| it.0),
            false => scheduling::nodes_alone(self),
        };
        Ok(Constraints {
            unread,
            ..constraints
        })
    }

    fn or_none<T: Object>(
        self,
        reading: PendingRead<Vec<T>>,
        unread: &mut Vec<Kind>,
    ) -> Result<Vec<T>> {
        match reading.wait() {
            Err(error) if self.has_none(T::KIND, &error) => Ok(Vec::new()),
            read => {
                let all = self.unless_withheld(T::KIND, read)?;
                unread.extend(all.is_none().then_some(T::KIND));
                Ok(all.unwrap_or_default())
            }
        }
    }
}
