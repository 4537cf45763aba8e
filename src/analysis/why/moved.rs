//! A pod that left its node, or that took the place of one that did.

use jiff::Timestamp;
use serde::Serialize;

use super::uncreated::FAILED_CREATE;
use super::{Diagnosis, Symptom, Why};
use crate::analysis::departure::pairing::{PodLifetime, lives};
use crate::analysis::departure::{Departure, PastIndex, born};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::analysis::history::row::StayRow;
use crate::analysis::history::subject;
use crate::analysis::oom::failure::failure;
use crate::model::moment::Clock;
use crate::model::{Kind, Past, Stay, Target, units};

/// A `why` with the pods that came before and after.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Moved {
    #[serde(flatten)]
    pub why: Why,
    /// The pod whose end is explained.
    pub predecessor: Option<StayRow>,
    /// The pod that took its place, which is always an inference.
    pub replacement: Option<StayRow>,
    /// Each pod that has held that place, oldest first.
    pub succession: Vec<StayRow>,
    #[serde(skip)]
    pub clock: Clock,
}

struct Story<'a> {
    lives: Vec<PodLifetime<'a>>,
    /// The pod that was named, or all of the workload's.
    asked: Vec<usize>,
    target: &'a Target,
    clock: &'a Clock,
}

/// Adds the past to what the cluster says now, if it says anything. `None` if neither knows the target.
pub fn tell(target: &Target, present: Option<Why>, past: &Past, clock: &Clock) -> Option<Moved> {
    let lives = lives(&PastIndex::new(past));
    let about = subject::of_target(target);
    let mut asked: Vec<usize> = (0..lives.len())
        .filter(|at| subject::includes(&about, &lives[*at].stay.pod))
        .collect();
    if target.kind == Kind::Pod {
        asked = asked
            .into_iter()
            .max_by_key(|at| !lives[*at].stay.gone)
            .into_iter()
            .collect();
    }
    let story = Story {
        lives,
        asked,
        target,
        clock,
    };
    let is_known_now = present.is_some();
    let mut why = present.or_else(|| story.as_last_seen())?;
    let old = story.most_telling_end();
    if let Some(old) = old {
        story.explain(old, &mut why.diagnosis.explanation, is_known_now);
    }
    let row = |at: usize| StayRow::new(story.lives[at].stay, story.lives[at].departure.as_ref());
    Some(Moved {
        why,
        predecessor: old.map(row),
        replacement: old.and_then(|old| story.lives[old].successor).map(row),
        succession: old
            .into_iter()
            .flat_map(|old| story.succession(old))
            .map(row)
            .collect(),
        clock: clock.clone(),
    })
}

impl Story<'_> {
    fn staying(&self) -> impl Iterator<Item = &PodLifetime<'_>> {
        (self.asked.iter().map(|at| &self.lives[*at])).filter(|life| life.departure.is_none())
    }

    /// Stands in for the cluster's own answer.
    fn as_last_seen(&self) -> Option<Why> {
        self.asked.first()?;
        let failing = self
            .staying()
            .find_map(|life| Some((life.stay, failure(&life.stay.pod)?)));
        let explanation = match (failing, self.staying().collect::<Vec<_>>().as_slice()) {
            (Some((stay, failure)), _) => Explanation {
                advice: failure.advice,
                evidence: failure.evidence,
                ..Explanation::new(
                    failure.cause,
                    format!("In {}, when last seen, {}.", name(stay), failure.summary),
                )
            },
            (_, []) => Explanation::new(None, ""),
            (_, [only]) => Explanation::new(
                None,
                format!(
                    "{} was on {} when last seen.",
                    name(only.stay),
                    only.stay.node()
                ),
            ),
            (_, all) => Explanation::new(
                None,
                format!(
                    "{} had {} pods when last seen.",
                    self.target.name,
                    all.len()
                ),
            ),
        };
        Some(Why {
            subject: self.target.to_string(),
            time: self.clock.now,
            diagnosis: Diagnosis::new(explanation, ""),
            troubles: Vec::new(),
        })
    }

    /// The latest end behind a pod that is there now, and a rollout only if there is no other.
    fn most_telling_end(&self) -> Option<usize> {
        let when = |at: &usize| {
            let life = &self.lives[*at];
            life.departure
                .as_ref()
                .and_then(|it| it.time)
                .or(life.successor.map(|new| born(self.lives[new].stay)))
                .or(life.stay.to)
        };
        let is_rollout = |at: &usize| self.cause(*at) == Some(Cause::Rollout);
        let replaced = self.staying().filter_map(|life| life.predecessor);
        let ended = self
            .asked
            .iter()
            .copied()
            .filter(|at| self.lives[*at].departure.is_some());
        let (replaced, ended) = (
            replaced.max_by_key(|at| (!is_rollout(at), when(at))),
            ended.max_by_key(when),
        );
        replaced.filter(|at| !is_rollout(at)).or(ended).or(replaced)
    }

    fn cause(&self, at: usize) -> Option<Cause> {
        self.lives[at].departure.as_ref().map(|it| it.cause)
    }

    /// What is wrong now comes before what went wrong then.
    fn has_own_trouble(&self, present: &Explanation, is_known_now: bool) -> bool {
        let is_calm = |life: &PodLifetime| {
            matches!(
                Symptom::of(&life.stay.pod),
                Symptom::Healthy | Symptom::Starting
            )
        };
        let is_stuck = |at: &usize| self.lives[*at].stay.to.is_none();
        match present.cause {
            None => false,
            Some(Cause::Quota) => true,
            Some(_) if self.target.kind == Kind::Job && self.staying().next().is_none() => true,
            Some(Cause::Pending) if present.evidence.iter().any(Evidence::is_event) => true,
            Some(Cause::Deleted)
                if self
                    .asked
                    .iter()
                    .any(|at| is_stuck(at) && self.cause(*at) == Some(Cause::Deleted)) =>
            {
                true
            }
            Some(Cause::NodeLost) if self.asked.iter().any(is_stuck) => true,
            _ => {
                !is_known_now
                    || !self.staying().all(is_calm)
                    || present
                        .evidence
                        .iter()
                        .any(|it| it.has_reason(FAILED_CREATE))
            }
        }
    }

    fn explain(&self, old: usize, present: &mut Explanation, is_known_now: bool) {
        let life = &self.lives[old];
        let Some(departure) = &life.departure else {
            return;
        };
        let new = life.successor.map(|at| self.lives[at].stay);
        let is_about_old = self.target.kind == Kind::Pod && self.asked == [old];
        let is_troubled = self.has_own_trouble(present, is_known_now);
        let is_routine = self.staying().next().is_some()
            && (departure.cause == Cause::Rollout || (new.is_none() && !departure.is_by_others()));
        let mut sentences = Vec::new();
        if is_troubled || is_routine || (present.cause.is_none() && !is_about_old) {
            sentences.push(std::mem::take(&mut present.summary));
        } else {
            *present = Explanation::new(None, "");
        }
        // Trouble now gets the room, and only a pod that it came after is worth a word.
        if !is_troubled || (new.is_some() && !is_about_old) {
            sentences.push(self.leaving(life.stay, departure, new));
        }
        sentences.extend(new.map(arriving));
        present.summary = sentences.join(" ").trim().to_owned();
        if !is_troubled {
            present.evidence.extend(departure.evidence.iter().cloned());
        }
        (present.evidence).extend(new.map(|new| pairing(life.stay, departure, new)));
        if !is_troubled && !is_routine {
            present.cause = Some(departure.cause);
            present.advice.clone_from(&departure.advice);
        }
    }

    fn leaving(&self, old: &Stay, departure: &Departure, new: Option<&Stay>) -> String {
        // It may never have had a node.
        let [leave, left, had_left] = match old.pod.node() {
            Some(node) => ["leave", "left", "had left"].map(|verb| format!("{verb} {node}")),
            None => ["go", "went", "had gone"].map(str::to_owned),
        };
        // A replacement can start beside a pod that is still there, unless it failed or has its name.
        let had_ended = old.pod.is_finished() && !old.pod.metadata.is_deleting();
        let after = new.filter(|new| had_ended || name(new) == name(old));
        let by = |time: Timestamp| {
            let latest = after.map_or(time, |new| born(new).min(time));
            format!(" by {}", self.clock.full(latest))
        };
        let (verb, when) = match (old.to, departure.time) {
            (None, time) => (
                format!("was told to {leave}"),
                time.map(|it| format!(" at {}", self.clock.full(it))),
            ),
            (Some(to), _) if !old.to_uncertain => {
                (left, Some(format!(" at {}", self.clock.full(to))))
            }
            (_, Some(time)) => (left, Some(format!(" about {}", self.clock.full(time)))),
            (Some(to), None) => (had_left, Some(by(to))),
        };
        let doubt = if departure.inferred {
            " (an inference)"
        } else {
            ""
        };
        format!(
            "{} {verb}{}: it {}{doubt}.",
            name(old),
            when.unwrap_or_default(),
            departure.summary
        )
    }

    fn succession(&self, member: usize) -> Vec<usize> {
        let first = std::iter::successors(Some(member), |at| self.lives[*at].predecessor).last();
        std::iter::successors(first, |at| self.lives[*at].successor).collect()
    }
}

fn name(stay: &Stay) -> &str {
    &stay.pod.metadata.name
}

fn arriving(new: &Stay) -> String {
    let place = match new.pod.node() {
        Some(node) => format!("went to {node}"),
        None if new.gone => "is gone too".to_owned(),
        None => "has no node yet".to_owned(),
    };
    format!(
        "Its replacement, by inference, is {}, which {place}.",
        name(new)
    )
}

fn pairing(old: &Stay, departure: &Departure, new: &Stay) -> Evidence {
    let bond = match new.pod.metadata.controller() {
        _ if name(old) == name(new) => "has the same name".to_owned(),
        _ if departure.cause == Cause::Rollout => "is of the same workload".to_owned(),
        Some(owner) => format!("has the same owner, {} {}", owner.kind, owner.name),
        None => "has no owner either".to_owned(),
    };
    let apart = departure.time.map(|time| born(new).duration_since(time));
    let when = match apart {
        None => "was the next to be created".to_owned(),
        Some(apart) if apart.as_secs() == 0 => "was created in the same second".to_owned(),
        Some(apart) if apart.is_negative() => {
            format!("was created {} earlier", units::span(apart.abs()))
        }
        Some(apart) => format!("was created {} later", units::span(apart)),
    };
    let message =
        format!("Kubernetes does not move pods or link them. The new one {bond}, and {when}.");
    Evidence::new(born(new), "inference", message)
}
