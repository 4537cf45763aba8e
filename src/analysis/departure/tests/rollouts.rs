//! A rollout or a scale-down.

use super::*;

#[test]
fn a_rollout_and_a_scale_down_differ_even_within_one_second() {
    use Cause::{Rollout, ScaledDown};
    let scaled = |how: &str, set: &str, to: u32| {
        format!("Deployment web ScalingReplicaSet Scaled {how} replica set {set} to {to}")
    };
    let gone = |set: &str, suffix: &str| {
        format!("ReplicaSet {set} SuccessfulDelete Deleted pod: {set}-{suffix}")
    };
    let (up, down) = (
        |set, to| scaled("up", set, to),
        |set, to| scaled("down", set, to),
    );
    for (story, causes) in [
        (
            vec![
                up(OLD, 1),
                up(NEW, 1),
                down(OLD, 0),
                gone(OLD, "x"),
                down(NEW, 0),
                gone(NEW, "y"),
            ],
            [Rollout, ScaledDown],
        ),
        (
            vec![
                up(OLD, 2),
                down(OLD, 1),
                gone(OLD, "x"),
                up(NEW, 1),
                down(OLD, 0),
                gone(OLD, "y"),
            ],
            [ScaledDown, Rollout],
        ),
        (
            vec![
                up(OLD, 2),
                down(OLD, 0),
                gone(OLD, "x"),
                gone(OLD, "y"),
                up(NEW, 2),
            ],
            [Rollout, Rollout],
        ),
        (
            vec![
                down(OLD, 1),
                gone(OLD, "x"),
                up(NEW, 1),
                down(OLD, 0),
                gone(OLD, "y"),
                up(NEW, 2),
            ],
            [Rollout, Rollout],
        ),
    ] {
        let said: Vec<(i64, &str)> = story.iter().map(|it| (100, it.as_str())).collect();
        let past = past(Vec::new(), &said);
        assert_eq!(
            ["-x", "-y"].map(|it| departure_of(&past, it).cause),
            causes,
            "{story:#?}"
        );
    }
}

#[test]
fn without_events_a_newer_template_shows_a_rollout() {
    let old = deleted(pod(OLD, "x", 0), 100);
    let rolled = departure_of(&past(vec![old.clone(), pod(NEW, "y", 95)], &[]), "x");
    assert_eq!((rolled.cause, rolled.inferred), (Cause::Rollout, true));
    let replaced = past(vec![old, pod(NEW, "y", 95), pod(OLD, "z", 100)], &[]);
    assert_eq!(departure_of(&replaced, "x").cause, Cause::Deleted);
}

#[test]
fn a_scaling_that_is_repeated_still_counts_at_its_first_time() {
    let said = [
        (
            100,
            format!("Deployment web ScalingReplicaSet Scaled down replica set {OLD} from 1 to 0"),
        ),
        (
            100,
            format!("ReplicaSet {OLD} SuccessfulDelete Deleted pod: {OLD}-x"),
        ),
        (
            101,
            format!("Deployment web ScalingReplicaSet Scaled up replica set {NEW} from 0 to 1"),
        ),
        (
            200,
            format!("Deployment web ScalingReplicaSet Scaled down replica set {NEW} from 1 to 0"),
        ),
    ];
    let mut past = past(
        Vec::new(),
        &Vec::from_iter(said.iter().map(|(at, it)| (*at, &**it))),
    );
    let grown = (past.events.iter_mut()).find(|it| it.message.contains("Scaled up"));
    grown.unwrap().last_timestamp = at(210).into();
    let departure = departure_of(&past, "-x");
    assert_eq!(
        (departure.cause, departure.inferred),
        (Cause::Rollout, false)
    );
    assert_eq!(departure.evidence.last().unwrap().time, Some(at(101)));
}

#[test]
fn a_scale_down_that_was_undone_explains_no_later_deletion() {
    let [down, up] = ["down", "up"].map(|way| {
        let to = u8::from(way == "up");
        format!("Deployment web ScalingReplicaSet Scaled {way} replica set {OLD} to {to}")
    });
    let past = past(
        vec![deleted(pod(OLD, "x", 99), 100)],
        &[(98, &down), (99, &up)],
    );
    assert_eq!(departure_of(&past, "-x").cause, Cause::Deleted);
}
