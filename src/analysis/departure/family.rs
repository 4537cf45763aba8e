//! The pods of one workload, whose births tell a rollout from a scale-down where no event does.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::scalings::Scaling;
use super::{Departure, Dossier, born};
use crate::analysis::cause::Cause;
pub use crate::model::SiblingQuery;
use crate::model::owners::{Workload, revision};
use crate::model::{Span, Stay, Subject};

/// How far from a pod's end the rest of its rollout can reach their nodes.
const ROLLOUT_REACH: SignedDuration = SignedDuration::from_mins(15);

/// Both lists are oldest first.
#[derive(Default)]
pub(super) struct Family<'a> {
    pub members: Vec<Member<'a>>,
    pub scalings: Vec<Scaling<'a>>,
}

pub(super) struct Member<'a> {
    pub stay: &'a Stay,
    pub born: Timestamp,
    pub revision: Option<&'a str>,
}

impl<'a> Member<'a> {
    pub fn new(stay: &'a Stay) -> Self {
        Self {
            stay,
            born: born(stay),
            revision: revision(&stay.pod),
        }
    }
}

impl<'a> Family<'a> {
    pub const NONE: &'static Family<'static> = &Family {
        members: Vec::new(),
        scalings: Vec::new(),
    };

    pub fn younger_than(&self, stay: &Stay) -> &[Member<'a>] {
        let birth = born(stay);
        &self.members[self.members.partition_point(|it| it.born <= birth)..]
    }

    /// The younger pods that were created in these seconds since 1970.
    pub fn born_in(&self, stay: &Stay, seconds: RangeInclusive<i64>) -> &[Member<'a>] {
        within(self.younger_than(stay), seconds, |it| it.born.as_second())
    }
}

impl<'a> Dossier<'a> {
    /// For a past that holds only some of each workload's pods, such as those of one node.
    pub fn siblings_wanted(&self) -> Vec<SiblingQuery> {
        let query = |stay: &'a Stay| {
            let owner = stay.pod.metadata.controller();
            let owner = owner.filter(|it| !["Job", "Node"].contains(&it.kind.as_str()))?;
            let departure = self.departure(stay).filter(depends_on_siblings)?;
            let workload = Workload::guessed_from(&stay.pod);
            // A pod from the same template can only undo an inference that rests on no deletion event.
            let is_firm = matches!(departure.cause, Cause::Deleted | Cause::Drained)
                || self.owner_deletion(stay).is_some();
            let is_enough = is_firm && workload.kind == "Deployment" && !owner.uid.is_empty();
            Some(SiblingQuery {
                span: Span::at(departure.time?).widened(ROLLOUT_REACH),
                subject: Subject::siblings_of(&stay.pod),
                unless_all_from: is_enough.then(|| owner.uid.clone()),
                workload,
            })
        };
        self.past.stays.iter().filter_map(query).collect()
    }
}

fn depends_on_siblings(departure: &Departure) -> bool {
    match departure.cause {
        Cause::Deleted => true,
        Cause::ScaledDown | Cause::Rollout | Cause::Drained => departure.inferred,
        _ => false,
    }
}

/// The part of a list, which is in order of time, that lies in these seconds.
pub(super) fn within<T>(all: &[T], seconds: RangeInclusive<i64>, second: fn(&T) -> i64) -> &[T] {
    let rest = &all[all.partition_point(|it| second(it) < *seconds.start())..];
    &rest[..rest.partition_point(|it| second(it) <= *seconds.end())]
}
