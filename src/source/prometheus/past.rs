//! Answers questions about the past from kube-state-metrics.

use jiff::SignedDuration;

use super::grid::{Grid, MAX_POINTS};
use super::promql::{quoted, starting_with};
use super::scope::{Exporter, Filter, Label, POD_INFO};
use super::{Prometheus, details, nodes, stays, terminations};
use crate::error::Result;
use crate::model::{Kind, Past, PastQuery, PastSubject, Pod, SiblingQuery, Stay};

impl Prometheus {
    /// It may hold pods that the query is not about. Its nodes have only the taints with these keys.
    pub fn past(
        &self,
        query: &PastQuery,
        namespace: Option<&str>,
        taint_keys: &[&str],
    ) -> Result<Past> {
        let Some(filter) = filter(&query.subject, namespace) else {
            return Ok(Past::default());
        };
        let grid = Grid::since(query.since, self.now);
        let scope = self.scope(Exporter::KubeState, grid)?;
        let (scrapes, mut stays) = stays::read(&scope, &filter, (query.since, query.until))?;
        if stays.is_empty() {
            scope.require(&scope.missing(&[POD_INFO])?)?;
        } else {
            let mut kills = terminations::oom_kills(&scope, &stays::pods_of(&scope, &stays)?)?;
            terminations::join(&mut kills, &mut stays);
        }
        let node = match &query.subject {
            PastSubject::Node(node) => Some(node.as_str()),
            _ => None,
        };
        let left = stays.iter().filter(|it| it.to.is_some()).map(Stay::node);
        let is_whole = matches!(query.subject, PastSubject::Changes(_));
        let named = (!is_whole).then(|| left.chain(node).collect());
        let node_changes = nodes::changes(&scope, named.as_ref(), taint_keys, &scrapes)?;
        // A bare name is tried as a node's first, and a pod's must leave no note about usage.
        let usage = match node.filter(|_| !stays.is_empty() || !node_changes.is_empty()) {
            Some(node) => self.usage_samples(node, grid)?,
            None if is_whole => {
                let stated = node_changes.iter().map(|it| it.node.as_str());
                let used = stays.iter().filter_map(|it| it.pod.node());
                self.cluster_samples(stated.chain(used).collect(), grid)
            }
            None => Vec::new(),
        };
        Ok(Past {
            stays,
            gaps: scrapes.gaps(),
            events: Vec::new(),
            node_changes,
            usage,
            covered: scrapes.covered(),
            resolution: Some(SignedDuration::from_secs(scrapes.resolution)),
        })
    }

    /// The pods of the Deployments among these, and of others whose names start alike.
    pub fn siblings(&self, queries: &[SiblingQuery]) -> Result<Vec<Stay>> {
        let deployments = (queries.iter()).filter(|it| it.workload.is(Kind::Deployment));
        let workloads = Vec::from_iter(deployments.map(|it| it.workload.name.as_str()));
        if workloads.is_empty() {
            return Ok(Vec::new());
        }
        let since = queries.iter().map(|query| query.span.from).min();
        let grid = Grid::since(since, self.now);
        let scope = self.scope(Exporter::KubeState, grid)?;
        let names = starting_with(workloads);
        let filter = Filter::default().matches(Label::Pod, &names);
        Ok(stays::read(&scope, &filter, (since, None))?.1)
    }

    /// Every pod of the last `seconds`, with only its name and its owner.
    pub fn owned_pods(&self, namespace: Option<&str>, seconds: i64) -> Result<Vec<Pod>> {
        let grid = Grid::back(seconds, self.now, MAX_POINTS);
        let scope = self.scope(Exporter::KubeState, grid)?;
        scope.note_missing(
            &scope.missing(&[POD_INFO])?,
            "pods that are gone do not count",
        );
        details::owned_pods(&scope, &Filter::namespace(namespace))
    }
}

/// `None` for a subject that labels cannot select.
fn filter(subject: &PastSubject, namespace: Option<&str>) -> Option<Filter> {
    let within = |own: &Option<String>| Filter::namespace(own.as_deref().or(namespace));
    Some(match subject {
        PastSubject::Everything => within(&None),
        PastSubject::Changes(namespace) => within(namespace),
        PastSubject::Node(node) => within(&None).is(Label::Node, node),
        PastSubject::Pod { namespace, name } => within(namespace).is(Label::Pod, name),
        PastSubject::Workload {
            namespace, name, ..
        } => within(namespace).matches(Label::Pod, &starting_with([name.as_str()])),
        PastSubject::Owner {
            namespace, name, ..
        } => Filter::namespace(Some(namespace)).and(&format!("created_by_name={}", quoted(name))),
        PastSubject::Ids { .. } | PastSubject::OomKilled => return None,
    })
}
