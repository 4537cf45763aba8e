//! A rollout or a scale-down.

use super::*;

/// The event for `up SET REPLICAS`, `down SET REPLICAS` or `delete SET POD`, of the `old` or `new` set.
fn step(words: &str) -> String {
    let words = Vec::from_iter(words.split(' '));
    let set = if words[1] == "old" { OLD } else { NEW };
    match (words[0], words[2]) {
        ("delete", pod) => format!("ReplicaSet {set} SuccessfulDelete Deleted pod: {set}-{pod}"),
        (way, to) => {
            format!("Deployment web ScalingReplicaSet Scaled {way} replica set {set} to {to}")
        }
    }
}

#[test]
fn a_rollout_and_a_scale_down_differ_even_within_one_second() {
    use Cause::{Rollout, ScaledDown};
    let causes = |steps: &str| {
        let steps = Vec::from_iter(steps.split(", ").map(step));
        let past = past(vec![], &Vec::from_iter(steps.iter().map(|it| (100, &**it))));
        ["-x", "-y"].map(|it| departure_of(&past, it).cause())
    };
    let then_off = "up old 1, up new 1, down old 0, delete old x, down new 0, delete new y";
    assert_eq!(causes(then_off), [Rollout, ScaledDown]);
    let shrunk_first = "up old 2, down old 1, delete old x, up new 1, down old 0, delete old y";
    assert_eq!(causes(shrunk_first), [ScaledDown, Rollout]);
    let recreate = "up old 2, down old 0, delete old x, delete old y, up new 2";
    assert_eq!(causes(recreate), [Rollout, Rollout]);
    let no_surge = "down old 1, delete old x, up new 1, down old 0, delete old y, up new 2";
    assert_eq!(causes(no_surge), [Rollout, Rollout]);
}

#[test]
fn without_events_a_newer_template_shows_a_rollout() {
    let old = deleted(pod(OLD, "x", 0), 100);
    let rolled = departure_of(&past(vec![old.clone(), pod(NEW, "y", 95)], &[]), "x");
    assert_eq!((rolled.cause(), rolled.inferred), (Cause::Rollout, true));
    let replaced = past(vec![old, pod(NEW, "y", 95), pod(OLD, "z", 100)], &[]);
    assert_eq!(departure_of(&replaced, "x").cause(), Cause::Deleted);
}

#[test]
fn a_scaling_that_is_repeated_still_counts_at_its_first_time() {
    let steps = ["down old 0", "delete old x", "up new 1", "down new 0"].map(step);
    let steps = steps.map(|it| {
        it.replace(" to 0", " from 1 to 0")
            .replace(" to 1", " from 0 to 1")
    });
    let timed = [100, 100, 101, 200].into_iter().zip(&steps);
    let mut past = past(vec![], &Vec::from_iter(timed.map(|(at, it)| (at, &**it))));
    past.events[2].last_timestamp = at(210).into();
    let found = departure_of(&past, "-x");
    assert_eq!((found.cause(), found.inferred), (Cause::Rollout, false));
    let last = found.explanation.evidence.last().unwrap();
    assert_eq!(last.time, Some(at(101)));
}

#[test]
fn a_scale_down_that_was_undone_explains_no_later_deletion() {
    let [down, up] = ["down old 0", "up old 1"].map(step);
    let pods = vec![deleted(pod(OLD, "x", 99), 100)];
    let past = past(pods, &[(98, &down), (99, &up)]);
    assert_eq!(departure_of(&past, "-x").cause(), Cause::Deleted);
}
