//! When kube-state-metrics was scraped, which tells a pod that left from an outage of Prometheus.

use std::collections::BTreeSet;

use super::grid::Grid;
use crate::model::{Gap, Span};

/// Seconds by which the newest samples may be late, as through remote write.
const LATENESS: i64 = 120;

/// The steps in which kube-state-metrics was scraped.
pub struct Scrapes {
    pub grid: Grid,
    pub steps: Vec<i64>,
    /// The step, or the time between scrapes where that is longer.
    pub resolution: i64,
}

impl Scrapes {
    pub fn new(grid: Grid, steps: BTreeSet<i64>) -> Self {
        let steps = Vec::from_iter(steps);
        let mut pauses: Vec<i64> = steps.windows(2).map(|pair| pair[1] - pair[0]).collect();
        pauses.sort_unstable();
        // An upper quantile, since a scrape on the edge of two steps is in both.
        let usual = pauses.get(pauses.len().saturating_sub(1) * 3 / 4).copied();
        Self {
            grid,
            steps,
            resolution: usual.unwrap_or(0).max(grid.step),
        }
    }

    fn is_outage(&self, from: i64, to: i64) -> bool {
        to - from > 2 * self.resolution
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let inner = self.steps.windows(2).map(|pair| (pair[0], pair[1]));
        let inner = inner.filter(|&(from, to)| self.is_outage(from, to));
        let last = self.steps.last().map(|&last| (last, self.grid.now));
        let last = last.filter(|&(from, to)| self.is_outage(from + LATENESS, to));
        let gap = |(from, to)| Gap {
            from: self.grid.time(from),
            to: self.grid.time(to),
        };
        inner.chain(last).map(gap).collect()
    }

    pub fn covered(&self) -> Option<Span> {
        Some(Span {
            from: self.grid.time(*self.steps.first()?),
            to: self.grid.time(*self.steps.last()?),
        })
    }

    /// Whether there was a scrape just before this step.
    pub fn saw_before(&self, second: i64) -> bool {
        let before = &self.steps[..self.steps.partition_point(|&step| step < second)];
        before.last().is_some_and(|&it| !self.is_outage(it, second))
    }

    /// When a series last seen at this step went, and whether that was during an outage.
    pub fn end(&self, last: i64) -> Option<(i64, bool)> {
        let later = (self.steps).partition_point(|&step| step <= last + self.resolution);
        let missed = *self.steps.get(later)?;
        let is_unseen = !self.saw_before(missed) && self.steps[..later].last() == Some(&last);
        Some((if is_unseen { missed } else { last }, is_unseen))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::source::prometheus::grid::MAX_POINTS;

    #[test]
    fn an_outage_is_a_gap_and_ends_no_stay() {
        let grid = Grid::back(6000, Timestamp::from_second(6000).unwrap(), MAX_POINTS);
        let minutes = (1..=40).chain(60..=100);
        let scrapes = Scrapes::new(grid, minutes.map(|minute| minute * 60).collect());
        let seconds = |gap: &Gap| (gap.from.as_second(), gap.to.as_second());
        let gaps = Vec::from_iter(scrapes.gaps().iter().map(seconds));
        assert_eq!(gaps, [(2400, 3600)]);
        assert_eq!(scrapes.end(6000), None);
        assert_eq!(scrapes.end(1200), Some((1200, false)));
        assert_eq!(scrapes.end(2340), Some((2340, false)));
        assert_eq!(scrapes.end(2400), Some((3600, true)));
        assert!(scrapes.saw_before(1200) && !scrapes.saw_before(3600) && !scrapes.saw_before(60));
    }

    #[test]
    fn slow_scrapes_are_a_coarse_resolution_and_no_gaps() {
        let grid = Grid::back(6000, Timestamp::from_second(6000).unwrap(), MAX_POINTS);
        let steps = (1..20).flat_map(|scrape| [scrape * 300, scrape * 300 + 60]);
        let scrapes = Scrapes::new(grid, steps.collect());
        assert_eq!((scrapes.resolution, scrapes.gaps().len()), (240, 0));
    }
}
