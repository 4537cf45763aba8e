//! Which source is believed where the cluster and a history disagree.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use crate::model::{Gap, ObjectKey, Past, Pod, PodUid, Stay};

/// A running recorder notes that it is alive far more often than this.
const STALE: SignedDuration = SignedDuration::from_mins(2);

/// The UID of every pod in a list, even of an orphan that has left the subject, and if it finished.
#[derive(Clone, Default)]
pub struct ListedPods(HashMap<ObjectKey, (String, bool)>);

impl ListedPods {
    pub fn add(&mut self, pod: &Pod) {
        let listed = (pod.metadata.uid.clone(), pod.is_finished());
        self.0.insert(pod.metadata.key(), listed);
    }

    /// A live list of `namespace` is believed over a history, which can have left a pod running
    /// that has gone, or have lost one that is still there.
    pub fn correct(&self, recorded: &mut Past, namespace: Option<&str>, now: Timestamp) {
        let was_listed =
            |it: &&mut Stay| namespace.is_none_or(|ns| ns == it.pod.metadata.namespace);
        for stay in recorded.stays.iter_mut().filter(was_listed) {
            let listed = self.0.get(&stay.key()).filter(|(uid, _)| match stay.uid() {
                "" => stay.to.is_none(),
                own => own == uid,
            });
            (stay.to, stay.to_uncertain, stay.gone) = match listed {
                Some((_, true)) => (stay.to, stay.to_uncertain, false),
                Some((_, false)) => (None, false, false),
                None if stay.to.is_none() => (Some(now.max(stay.from)), true, true),
                None => continue,
            };
        }
    }
}

/// A history file is believed over Prometheus, which only samples.
pub fn watched(recorded: Option<Past>, sampled: Option<Past>, now: Timestamp) -> Option<Past> {
    let Some(mut recorded) = recorded else {
        return sampled;
    };
    let last = recorded.covered.map(|covered| covered.to);
    let stopped = last.filter(|last| now.duration_since(*last) > STALE);
    recorded
        .gaps
        .extend(stopped.map(|from| Gap { from, to: now }));
    sampled
        .into_iter()
        .for_each(|it| recorded.merge_watched(it));
    Some(recorded)
}

/// The pods whose end the cluster cannot date, so that they seem to have lasted until now.
pub fn undated(past: &Past) -> Vec<PodUid> {
    let doubtful = past.stays.iter().filter(|stay| stay.to_uncertain);
    doubtful.filter_map(|it| it.pod.uid_on_node()).collect()
}

/// Drops the [`undated`] pods that a history saw leave before `since`.
pub fn drop_earlier(past: &mut Past, recorded: &[Stay], since: Option<Timestamp>) {
    let earlier = recorded.iter().filter(|it| !it.overlaps(since, None));
    let earlier: HashSet<&str> = earlier.map(Stay::uid).collect();
    (past.stays).retain(|it| !(it.to_uncertain && earlier.contains(it.uid())));
}
