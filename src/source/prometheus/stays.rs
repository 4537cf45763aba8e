//! Which pods were where, from the presence of their `kube_pod_info` series.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::answer::Series;
use super::grid::{Grid, MOST_POINTS};
use super::promql::{quoted, starting_with};
use super::scope::{Exporter, Filter, Label, Scope};
use super::{Prometheus, details, kills, nodes};
use crate::error::Result;
use crate::model::{Gap, Past, PastQuery, Pod, SiblingQuery, Span, Stay, Subject};

pub const POD_INFO: &str = "kube_pod_info";
/// Seconds back from now, for a question that names no start. Prometheus keeps 15 days by default.
const DEFAULT_REACH: i64 = 15 * 86_400;
/// Seconds before the start that are read too, to tell what was there already from what is new.
const LEAD: i64 = 3600;
/// Seconds by which the newest samples may be late, as through remote write.
const LATENESS: i64 = 120;

/// The steps in which kube-state-metrics was scraped.
pub struct Watch {
    pub grid: Grid,
    pub beats: Vec<i64>,
    /// The step, or the time between scrapes where that is longer.
    pub resolution: i64,
}

impl Watch {
    fn new(grid: Grid, beats: BTreeSet<i64>) -> Self {
        let beats = Vec::from_iter(beats);
        let mut pauses: Vec<i64> = beats.windows(2).map(|pair| pair[1] - pair[0]).collect();
        pauses.sort_unstable();
        // An upper quantile, since a scrape on the edge of two steps is in both.
        let usual = pauses.get(pauses.len().saturating_sub(1) * 3 / 4).copied();
        Self {
            grid,
            beats,
            resolution: usual.unwrap_or(0).max(grid.step),
        }
    }

    fn is_outage(&self, from: i64, to: i64) -> bool {
        to - from > 2 * self.resolution
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let inner = self.beats.windows(2).map(|pair| (pair[0], pair[1]));
        let inner = inner.filter(|&(from, to)| self.is_outage(from, to));
        let last = self.beats.last().map(|&last| (last, self.grid.now));
        let last = last.filter(|&(from, to)| self.is_outage(from + LATENESS, to));
        let gap = |(from, to)| Gap {
            from: self.grid.time(from),
            to: self.grid.time(to),
        };
        inner.chain(last).map(gap).collect()
    }

    pub fn covered(&self) -> Option<Span> {
        Some(Span {
            from: self.grid.time(*self.beats.first()?),
            to: self.grid.time(*self.beats.last()?),
        })
    }

    /// Whether anything was looking just before this step.
    pub fn saw_before(&self, second: i64) -> bool {
        let before = &self.beats[..self.beats.partition_point(|&beat| beat < second)];
        before
            .last()
            .is_some_and(|&beat| !self.is_outage(beat, second))
    }

    /// When a series last seen at this step went, and whether that was during an outage.
    fn end(&self, last: i64) -> Option<(i64, bool)> {
        let later = self
            .beats
            .partition_point(|&beat| beat <= last + self.resolution);
        let missed = *self.beats.get(later)?;
        let is_unseen = !self.saw_before(missed) && self.beats[..later].last() == Some(&last);
        Some((if is_unseen { missed } else { last }, is_unseen))
    }
}

impl Prometheus {
    /// It may hold pods that the question is not about.
    pub fn past(&self, query: &PastQuery, namespace: Option<&str>) -> Result<Past> {
        let Some(filter) = filter(&query.subject, namespace) else {
            return Ok(Past::default());
        };
        let grid = self.grid_since(query.since);
        let scope = self.scope(Exporter::KubeState, grid)?;
        scope.require(&[POD_INFO])?;
        let (watch, mut stays) = read(&scope, &filter, grid, (query.since, query.until))?;
        if !stays.is_empty() {
            let keys: Vec<_> = stays.iter().map(Stay::key).collect();
            let mut kills = kills::in_statuses(&scope, &Filter::pods(keys.iter()), grid)?;
            kills::join(&mut kills, &mut stays);
        }
        let node = match &query.subject {
            Subject::Node(node) => Some(node.as_str()),
            _ => None,
        };
        let left = stays.iter().filter(|it| it.to.is_some()).map(Stay::node);
        let node_changes = nodes::changes(&scope, &left.chain(node).collect(), &watch)?;
        let usage = node
            .map(|node| self.usage_samples(node, grid))
            .transpose()?;
        Ok(Past {
            stays,
            gaps: watch.gaps(),
            events: Vec::new(),
            node_changes,
            usage: usage.unwrap_or_default(),
            covered: watch.covered(),
            resolution: Some(SignedDuration::from_secs(watch.resolution)),
        })
    }

    /// The pods of the Deployments among these, and of others whose names start alike.
    pub fn siblings(&self, queries: &[SiblingQuery]) -> Result<Vec<Stay>> {
        let deployments = queries.iter().filter(|it| it.workload.kind == "Deployment");
        let workloads = Vec::from_iter(deployments.map(|it| it.workload.name.as_str()));
        if workloads.is_empty() {
            return Ok(Vec::new());
        }
        let since = queries.iter().map(|query| query.span.from).min();
        let grid = self.grid_since(since);
        let scope = self.scope(Exporter::KubeState, grid)?;
        let names = starting_with(workloads);
        let filter = Filter::default().matches(Label::Pod, &names);
        Ok(read(&scope, &filter, grid, (since, None))?.1)
    }

    /// It runs to now whatever was asked, because a stay that ended later has still ended.
    pub(super) fn grid_since(&self, since: Option<Timestamp>) -> Grid {
        let seconds = since.map(|since| self.now.duration_since(since).as_secs().max(0));
        Grid::back(
            seconds.unwrap_or(DEFAULT_REACH) + LEAD,
            self.now,
            MOST_POINTS,
        )
    }
}

/// `None` where the series cannot tell.
fn filter(subject: &Subject, namespace: Option<&str>) -> Option<Filter> {
    let within = |own: &Option<String>| Filter::namespace(own.as_deref().or(namespace));
    Some(match subject {
        Subject::Everything => within(&None),
        Subject::Node(node) => within(&None).is(Label::Node, node),
        Subject::Pod { namespace, name } => within(namespace).is(Label::Pod, name),
        Subject::Workload {
            namespace, name, ..
        } => within(namespace).matches(Label::Pod, &starting_with([name.as_str()])),
        Subject::Owner {
            namespace, name, ..
        } => Filter::namespace(Some(namespace)).and(&format!("created_by_name={}", quoted(name))),
        Subject::Ids { .. } | Subject::OomKilled => return None,
    })
}

/// The stays that overlap a time.
pub fn read(
    scope: &Scope,
    filter: &Filter,
    grid: Grid,
    (since, until): (Option<Timestamp>, Option<Timestamp>),
) -> Result<(Watch, Vec<Stay>)> {
    const LABELS: [Label; 4] = [Label::Namespace, Label::Pod, Label::Uid, Label::Node];
    let seen = sightings(scope, filter, grid);
    let each = format!(
        "max by ({},created_by_kind,created_by_name) ({seen})",
        scope.by(&LABELS)
    );
    let [firsts, lasts, own_beats] = scope.prometheus.ask([
        grid.first(&each),
        grid.last(&each),
        grid.each_step(format!("count({seen})")),
    ])?;
    let beats = own_beats.into_iter().chain(heartbeat(scope, grid)?);
    let beats = beats
        .flat_map(|series| series.points)
        .map(|(second, _)| second);
    let watch = Watch::new(
        grid,
        beats.filter(|it| (0..=grid.end).contains(it)).collect(),
    );

    // A pod that is adopted or orphaned has several series.
    let mut spans: HashMap<[&str; 4], (i64, i64, &Series)> = HashMap::new();
    for series in firsts.iter().chain(&lasts) {
        let second = (series.value().unwrap_or_default() as i64).clamp(0, grid.end);
        let identity = LABELS.map(|label| scope.get(series, label));
        let span = spans.entry(identity).or_insert((second, second, series));
        *span = (span.0.min(second), span.1.max(second), span.2);
    }
    let stay = |(first, last, series)| stay(scope, series, (first, last), &watch);
    let mut stays: Vec<Stay> = spans.into_values().map(stay).collect();
    // Its true start, which is not known yet, can be a little before it was first seen.
    let slack = SignedDuration::from_secs(2 * watch.resolution);
    let latest = until.and_then(|until| until.checked_add(slack).ok());
    stays.retain(|it| {
        !it.node().is_empty() && it.overlaps(since, latest.filter(|_| !it.from_uncertain))
    });
    stays.sort_by_cached_key(|stay| (stay.from, stay.key()));
    details::fill(scope, &mut stays, &watch)?;
    stays.retain(|stay| stay.overlaps(since, until));
    Ok((watch, stays))
}

/// Where a scrape adds the exporter's own `node`, a pod that has none would seem to be there.
/// A series without `exported_node` then counts only if its pod has a node's address.
fn sightings(scope: &Scope, filter: &Filter, grid: Grid) -> String {
    let seen = |filter: &Filter| scope.over("count_over_time", POD_INFO, filter, grid.step);
    if !scope.has_label("exported_node") {
        return seen(filter);
    }
    let [renamed, placed] =
        [r#"exported_node!="""#, r#"host_ip!="""#].map(|it| seen(&filter.and(it)));
    format!("({renamed} or {placed})")
}

/// The steps at which any series was scraped, from the cheapest metric that is always there.
fn heartbeat(scope: &Scope, grid: Grid) -> Result<Vec<Series>> {
    let candidates = [
        (
            "kube_namespace_created",
            Filter::namespace(Some("kube-system")),
        ),
        ("kube_node_info", Filter::default()),
        (POD_INFO, Filter::default()),
    ];
    for (metric, filter) in candidates.iter().filter(|(metric, _)| scope.has(metric)) {
        let seen = scope.over("count_over_time", metric, filter, grid.step);
        let [beats] = scope
            .prometheus
            .ask([grid.each_step(format!("count({seen})"))])?;
        if !beats.is_empty() {
            return Ok(beats);
        }
    }
    Ok(Vec::new())
}

fn stay(scope: &Scope, series: &Series, (first, last): (i64, i64), watch: &Watch) -> Stay {
    let mut pod = details::named(scope, series);
    pod.spec.node_name = scope.get(series, Label::Node).to_owned();
    pod.status.phase = "Running".to_owned();
    let end = watch.end(last);
    Stay {
        pod,
        from: watch.grid.time(first),
        to: end.map(|(second, _)| watch.grid.time(second)),
        from_uncertain: !watch.saw_before(first),
        to_uncertain: end.is_some_and(|(_, is_unseen)| is_unseen),
        gone: end.is_some(),
        runs: Vec::new(),
    }
}

impl Prometheus {
    /// Every pod of the last `seconds`, with only its name and its owner.
    pub fn owned_pods(&self, namespace: Option<&str>, seconds: i64) -> Result<Vec<Pod>> {
        let grid = Grid::back(seconds, self.now, MOST_POINTS);
        let scope = self.scope(Exporter::KubeState, grid)?;
        scope.note_if_missing(&[POD_INFO], "pods that are gone do not count");
        details::owned_pods(&scope, &Filter::namespace(namespace), grid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_a_gap_and_ends_no_stay() {
        let grid = Grid::back(6000, Timestamp::from_second(6000).unwrap(), MOST_POINTS);
        let minutes = (1..=40).chain(60..=100);
        let watch = Watch::new(grid, minutes.map(|minute| minute * 60).collect());
        let seconds = |gap: &Gap| (gap.from.as_second(), gap.to.as_second());
        assert_eq!(
            Vec::from_iter(watch.gaps().iter().map(seconds)),
            [(2400, 3600)]
        );
        assert_eq!(watch.end(6000), None);
        assert_eq!(watch.end(1200), Some((1200, false)));
        assert_eq!(watch.end(2340), Some((2340, false)));
        assert_eq!(watch.end(2400), Some((3600, true)));
        assert!(watch.saw_before(1200) && !watch.saw_before(3600) && !watch.saw_before(60));
    }

    #[test]
    fn slow_scrapes_are_a_coarse_resolution_and_no_gaps() {
        let grid = Grid::back(6000, Timestamp::from_second(6000).unwrap(), MOST_POINTS);
        let beats = (1..20).flat_map(|scrape| [scrape * 300, scrape * 300 + 60]);
        let watch = Watch::new(grid, beats.collect());
        assert_eq!((watch.resolution, watch.gaps().len()), (240, 0));
    }
}
