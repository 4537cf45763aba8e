//! Merges what several sources know of the past.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::{Gap, NodeChange, Past, Span, Stay};
use crate::model::{Event, ObjectKey};

/// The data of a source that is still running ends at most this long before now.
const MAX_LAG: SignedDuration = SignedDuration::from_mins(5);

impl Past {
    /// Like [`Self::merge`], for two sources that both watched. A gap stays where neither saw.
    pub fn merge_watched(&mut self, mut other: Self) {
        other.node_changes = self.missed_changes(other.node_changes);
        let (own, others) = (self.gaps_shared_with(&other), other.gaps_shared_with(self));
        (self.gaps, other.gaps) = (own, others);
        self.merge(other);
        self.gaps.sort();
        self.gaps.dedup();
    }

    /// The node changes that this source may have missed, each with the next one, which ends it.
    fn missed_changes(&self, mut changes: Vec<NodeChange>) -> Vec<NodeChange> {
        let known: HashSet<&str> = self.node_changes.iter().map(|it| &*it.node).collect();
        let saw = |time| {
            self.covered.is_some_and(|covered| covered.contains(time))
                && !self.gaps.iter().any(|gap| gap.from < time && time < gap.to)
        };
        let mut missed_last: HashMap<String, bool> = HashMap::new();
        changes.retain(|change| {
            let is_missed = !known.contains(&*change.node) || !saw(change.time);
            missed_last.insert(change.node.clone(), is_missed) == Some(true) || is_missed
        });
        changes
    }

    /// The parts of this source's gaps for which the other has no data either.
    fn gaps_shared_with(&self, other: &Self) -> Vec<Gap> {
        let covered = other.covered.unwrap_or(Span::at(Timestamp::MAX));
        let unseen = other.gaps.iter().map(|gap| (gap.from, gap.to));
        let end = unseen.clone().fold(covered.to, |end, (_, to)| end.max(to));
        let after = end.checked_add(MAX_LAG).unwrap_or(end);
        let blind = unseen.chain([(Timestamp::MIN, covered.from), (after, Timestamp::MAX)]);
        let shared = |gap: Gap| {
            blind.clone().map(move |(from, to)| Gap {
                from: gap.from.max(from),
                to: gap.to.min(to),
            })
        };
        let gaps = self.gaps.iter().copied().flat_map(shared);
        gaps.filter(|gap| gap.from < gap.to).collect()
    }

    /// Adds what another source knows. Where both know a pod or an event, `self` wins.
    pub fn merge(&mut self, other: Self) {
        self.merge_stays(other.stays);
        self.merge_events(other.events);
        self.gaps.extend(other.gaps);
        self.node_changes.extend(other.node_changes);
        self.usage.extend(other.usage);
        self.covered = Span::union(self.covered.into_iter().chain(other.covered));
        self.resolution = self.resolution.max(other.resolution);
    }

    fn merge_stays(&mut self, stays: Vec<Stay>) {
        let mut places: HashMap<ObjectKey, Vec<usize>> = HashMap::new();
        for (place, stay) in self.stays.iter().enumerate() {
            places.entry(stay.key()).or_default().push(place);
        }
        self.stays.reserve(stays.len());
        for stay in stays {
            let same_name = places.get(&stay.key()).into_iter().flatten().copied();
            let same = same_name.filter(|place| self.stays[*place].is(&stay));
            match same.min_by_key(|place| self.stays[*place].uid() != stay.uid()) {
                Some(place) => self.stays[place].fill_from(stay),
                None => self.stays.push(stay),
            }
        }
    }

    fn merge_events(&mut self, mut events: Vec<Event>) {
        fn identity(event: &Event) -> [&str; 3] {
            let meta = &event.metadata;
            [&meta.namespace, &meta.name, &meta.uid]
        }
        let known: HashSet<_> = self.events.iter().map(identity).collect();
        events.retain(|event| !known.contains(&identity(event)));
        self.events.append(&mut events);
    }
}

impl Stay {
    /// Whether a stay of the same name is the same pod. Where a UID is missing, node and time
    /// decide.
    fn is(&self, other: &Self) -> bool {
        if !self.uid().is_empty() && !other.uid().is_empty() {
            return self.uid() == other.uid();
        }
        let nodes = self.pod.node().zip(other.pod.node());
        // A pod that still exists is not the pod of its name that has ended.
        let outlives = self.has_spec() && self.to.is_none() && other.to.is_some();
        nodes.is_none_or(|(one, other)| one == other)
            && self.overlaps(Some(other.from), other.to)
            && !outlives
    }

    /// Fills in what another source knows of the same pod.
    fn fill_from(&mut self, mut other: Self) {
        if !self.has_spec() && other.has_spec() {
            std::mem::swap(self, &mut other);
        }
        if self.from_uncertain && !other.from_uncertain {
            (self.from, self.from_uncertain) = (other.from, false);
        }
        if self.to_uncertain && other.to.is_some() && (!other.to_uncertain || other.to < self.to) {
            (self.to, self.to_uncertain) = (other.to, other.to_uncertain);
        }
        if self.to.is_none() && other.to.is_some() {
            (self.to, self.to_uncertain) = (other.to, other.to_uncertain);
            if other.has_spec() {
                self.pod = other.pod;
            }
        }
        self.gone |= other.gone;
        other.runs.into_iter().for_each(|run| self.add_run(run));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Node;

    #[test]
    fn sampled_states_fill_only_the_time_that_the_file_did_not_see() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let change = |second: &i64| NodeChange::new(&Node::default(), at(*second));
        let watched = |seconds: &[i64]| Past {
            node_changes: seconds.iter().map(change).collect(),
            covered: Span::union([at(0), at(100)].map(Span::at)),
            ..Past::default()
        };
        let (mut file, from, to) = (watched(&[1]), at(40), at(60));
        file.gaps.push(Gap { from, to });
        file.merge_watched(watched(&[10, 20, 50, 61, 80, 110]));
        let kept = file.node_changes.iter().map(|it| it.time.as_second());
        assert_eq!(Vec::from_iter(kept), [1, 50, 61, 110]);
    }
}
