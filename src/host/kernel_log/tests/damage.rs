//! Logs that are cut, wrapped, full of junk, or no logs at all.

use proptest::prelude::*;

use super::*;
use crate::testing::spelled;

#[test]
fn a_log_that_cannot_be_read_never_passes_for_one_without_kills() {
    let quiet = "nothing happened\n".repeat(10_000);
    let cut = |text: String| gzip(text.as_bytes())[..100_000].to_vec();
    assert!(read(&cut(quiet.clone())[..], "log").is_err());
    let partial = read(&cut(dmesg(&modern(400, "a")) + &quiet)[..], "log").unwrap();
    assert!(partial.log.reports.len() == 1 && spelled(&partial.notes[0]).contains("breaks off"));
    let refusal = read(&b"\xfd7zXZ\0..."[..], "k.xz").err().unwrap();
    assert_eq!(
        Vec::from_iter(refusal.hints.iter().map(spelled)),
        ["pipe it in: xz -dc k.xz | kres oom -"]
    );
}

#[test]
fn lines_wrapped_at_any_column_are_mended() {
    for text in [dmesg(&modern(400, "a")), dmesg(&old(400, "a"))] {
        for width in 30..200 {
            let pieces = text.lines().flat_map(|line| line.as_bytes().chunks(width));
            let trimmed: Vec<_> = pieces.map(<[u8]>::trim_ascii_end).collect();
            assert_whole(trimmed.join(&b'\n'));
        }
    }
}

#[test]
fn any_line_that_names_the_victim_is_enough() {
    let (new, old) = (modern(400, "a"), old(400, "a"));
    assert_eq!(victims(dmesg(&new[..7])), ["400 java a"]);
    assert_eq!(victims(dmesg(&new[7..8])), ["400 java -"]);
    assert_eq!(victims(dmesg(&new[8..])), ["400 java -"]);
    assert_eq!(victims(dmesg(&old[..7])), ["400 java a"]);
    assert_eq!(victims(dmesg(&old[..3])), ["- - a"]);
    assert_eq!(parse(dmesg(&new[8..])).reports[0].victims[0].anon_rss, None);
    let headless = parse(dmesg(&new[..6]));
    assert_eq!((headless.reports.len(), headless.without_victim), (0, 1));
}

#[test]
fn a_cut_report_lends_nothing_to_the_next() {
    let cut = dmesg(&old(400, "a")[..6]);
    assert_eq!(
        victims(cut.clone() + &dmesg(&old(500, "b"))),
        ["- - a", "500 java b"]
    );
    let node_wide = dmesg(&[killed("Out of memory: ", 500, "java")]);
    assert_eq!(victims(cut + &node_wide), ["- - a", "500 java -"]);
    let alone = dmesg(&[killed_in_cgroup(500, "java", 900)]);
    assert_eq!(
        victims(dmesg(&modern(400, "a")[..7]) + &alone),
        ["400 java a", "500 java -"]
    );
}

#[test]
fn a_cut_limit_does_not_pass_for_a_wider_one() {
    let line = task_in("a");
    for cut in [
        &line[..line.len() - 5],
        &format!("{}>", line.trim_end_matches(&POD[9..])),
    ] {
        assert_eq!(parse(cut).reports[0].limit_cgroup, None, "{cut}");
    }
}

#[test]
fn a_cut_report_does_not_claim_a_later_kill() {
    let later = |lines: &[String]| prefixed("[  830.000000] ", lines);
    let (cut, alone) = (&old(400, "a")[..6], &old(500, "b")[6..]);
    assert_eq!(victims(dmesg(cut) + &later(alone)), ["- - a", "500 java -"]);
    let slow_console = dmesg(cut) + &later(&old(400, "a")[6..]);
    assert_eq!(victims(slow_console), ["400 java a"]);
}

#[test]
fn other_files_are_refused_with_the_way_to_read_them() {
    for (content, hint) in [
        ("BZh1...", "bzip2 -dc f |"),
        (
            "{\n    \"apiVersion\": \"v1\",\n    \"items\": []}",
            "--from f",
        ),
        ("apiVersion: v1\nitems: []\n", "--from f"),
    ] {
        let refusal = read(content.as_bytes(), "f").err().unwrap();
        assert!(spelled(&refusal.hints[0]).contains(hint), "{content}");
    }
    assert!(read(&br#"kubelet[7]: event {"apiVersion":"v1"}"#[..], "f").is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::testing::seeded() })]

    #[test]
    fn junk_loses_no_report(junk in prop::collection::vec(any::<u8>(), 0..300), at in 0..9_usize, run in 0..600_000_usize, byte in prop::sample::select(vec![0, b'x', 0xff])) {
        let lines = modern(400, "a");
        let text = [b"start\n", dmesg(&lines[..at]).as_bytes(), &junk, &vec![byte; run], dmesg(&lines[at..]).as_bytes()].concat();
        assert_whole(text);
    }

    #[test]
    fn a_log_cut_anywhere_invents_nothing(start in 0..1200_usize, length in 0..1200_usize, is_old: bool) {
        let text = dmesg(&if is_old { old(400, "a") } else { modern(400, "a") });
        let piece: Vec<u8> = text.bytes().skip(start).take(length).collect();
        let log = parse(piece);
        let all: Vec<_> = log.reports.iter().flat_map(|report| &report.victims).collect();
        prop_assert!(all.len() <= 1 && all.iter().all(|it| it.pid.is_none_or(|pid| pid == 400) && it.anon_rss.is_none_or(|size| size == 400 << 10)));
    }
}
