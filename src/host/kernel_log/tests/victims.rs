//! Which process died, and in which report.

use super::*;
use crate::model::oom::{Lead, OomConstraint};

#[test]
fn a_sacrificed_child_is_the_only_victim() {
    let mut lines = old(400, "a");
    lines[7] =
        "Killed process 401 (a (b) c), UID 0, total-vm:90kB, anon-rss:4kB, file-rss:0kB".into();
    assert_eq!(victims(dmesg(&lines)), ["401 a (b) c a"]);
}

#[test]
fn a_group_kill_has_each_process_once_and_no_strangers() {
    let mut lines = modern(400, "a");
    let kill = killed_in_cgroup;
    lines.splice(
        8..8,
        [group("a"), kill(399, "sh", 900), kill(400, "java", 900)],
    );
    lines.extend([
        kill(500, "java", 900),
        group("b"),
        kill(500, "java", 900),
        kill(600, "go", 300),
    ]);
    assert_eq!(
        victims(dmesg(&lines)),
        ["400 java a", "399 sh a", "500 java b", "600 go -"]
    );
}

#[test]
fn interleaved_reports_are_paired_only_on_evidence() {
    let invoker = |pid: u32, digit: &str| {
        [
            invoked(),
            format!("java cpuset={} mems_allowed=0", digit.repeat(64)),
            format!("CPU: 0 PID: {pid} Comm: java"),
        ]
    };
    let ends = [
        task_in("b"),
        task_in("a"),
        chosen(400),
        chosen(500),
        killed("", 500, "java"),
        killed("", 400, "java"),
    ];
    let told = dmesg(&invoker(400, "a")) + &dmesg(&invoker(500, "b")) + &dmesg(&ends);
    assert_eq!(victims(told), ["400 java a", "500 java b"]);
    assert_eq!(victims(dmesg(&ends)), ["400 java -", "500 java -"]);
    assert_eq!(
        parse(dmesg(&ends)).reports[0].leads,
        ["b", "a"].map(|it| Lead::Interleaved(cgroup(it)))
    );

    let of_host = |host, lines: Vec<String>| {
        lines
            .into_iter()
            .map(move |line| format!("Mar  3 04:05:06 {host} kernel: {line}\n"))
    };
    let shared: String = of_host("n1", old(400, "a"))
        .zip(of_host("n2", old(400, "b")))
        .map(|(a, b)| a + &b)
        .collect();
    assert_eq!(victims(shared), ["400 java a", "400 java b"]);
}

#[test]
fn what_repeats_a_kill_is_not_another() {
    let report = prefixed("Mar  3 04:05:06 n1 kernel: ", &modern(400, "a"));
    let quoted = format!(
        "Mar  3 04:05:07 n1 detector[7]: Message:{}\n",
        killed_in_cgroup(400, "java", 900)
    );
    let own = "Mar  3 04:05:08 n1 reaper[9]: Killed process 12 (worker) after a timeout\n";
    assert_eq!(
        victims([&report, &quoted, own, &report].concat()),
        ["400 java a"]
    );
    assert_eq!(
        victims(report.clone() + &report.replace("04:05", "09:05")).len(),
        2
    );
}

#[test]
fn the_table_is_sized_by_the_victims_pages() {
    for (pages, page_size) in [(4000, 4 << 10), (250, 64 << 10)] {
        let lines = [
            header(),
            row(9, 9000, 0, "7 up"),
            row(15_992, pages, 875, "java"),
            killed("Out of memory: ", 15_992, "java"),
        ];
        let report = parse(dmesg(&lines)).reports.remove(0);
        assert_eq!(
            (report.shortage, report.victims[0].oom_score_adj),
            (Some(OomConstraint::Machine), Some(875))
        );
        assert_eq!(
            (report.largest[0].pid, report.largest[0].rss),
            (9, 9000 * page_size)
        );
    }
}

#[test]
fn only_the_latest_victims_are_kept() {
    let line = |pid| format!("[{pid}.000000] {}\n", killed("Out of memory: ", pid, "x"));
    let log = parse((1..=10_003).map(line).collect::<String>());
    assert_eq!((log.omitted, log.reports[0].victims[0].pid), (3, Some(4)));
}
