//! Logs that are newest first, and those that only step back now and then.

use super::*;

fn reversed(text: &str) -> String {
    text.split_inclusive('\n').rev().collect()
}

#[test]
fn a_log_reads_the_same_in_either_direction() {
    let forms: [fn(usize, usize) -> String; 4] = [
        |_, _| String::new(),
        |second, line| format!("[{second}.{line:06}] "),
        |second, _| format!("Mar  3 04:05:{second} n1 kernel: "),
        |second, line| format!("2026-03-03T04:05:{second},{line:06}+00:00 "),
    ];
    let mut grouped = modern(400, "a");
    let others = [399, 400].map(|pid| killed_in_cgroup(pid, "java", 900));
    grouped.splice(8..8, [group("a")].into_iter().chain(others));
    for form in forms {
        for reports in [
            vec![old(400, "a")],
            vec![old(400, "a"), old(500, "b"), old(600, "c")],
            vec![modern(400, "a"), modern(500, "b"), modern(600, "c")],
            vec![grouped.clone(), modern(500, "b")],
        ] {
            let mut text = String::new();
            for (report, second) in reports.iter().zip([10, 18, 26]) {
                for (at, line) in report.iter().enumerate() {
                    text += &format!("{}{line}\n", form(second, at));
                }
            }
            assert_eq!(victims(&text)[0], "400 java a");
            assert_eq!(parse(reversed(&text)), parse(&text), "{text}");
        }
    }
}

#[test]
fn files_that_were_joined_newest_first_are_each_read_forward() {
    let file =
        |day, lines: Vec<String>| prefixed(&format!("Mar  {day} 04:05:06 n1 kernel: "), &lines);
    let text = file(5, old(400, "a")) + &file(4, old(500, "b")) + &file(3, old(600, "c"));
    assert_eq!(victims(text), ["400 java a", "500 java b", "600 java c"]);

    let lone = |day, pid| file(day, vec![killed_in_cgroup(pid, "java", 900)]);
    let mut last = modern(600, "c");
    last.retain(|line| line.contains("oom-kill:") || line.contains("Killed"));
    let grepped = victims(lone(5, 400) + &lone(4, 500) + &file(3, last));
    assert_eq!((grepped.len(), &*grepped[2]), (3, "600 java c"));
}

#[test]
fn a_counter_that_follows_a_wrapped_line_is_no_part_of_it() {
    let mut report = modern(400, "a");
    let swap = "swap: usage 0kB, limit 9007199254740988kB, failcnt 0";
    report.splice(4..4, ["workingset_refault_anon 0"; 120].map(str::to_owned));
    report.insert(3, swap.to_owned());
    let text = prefixed("", &report);
    assert!(parse(&text).reports[0].limit_bytes.is_some());
    assert_eq!(parse(reversed(&text)), parse(&text));
}

#[test]
fn of_a_long_log_that_is_newest_first_the_latest_kills_are_read() {
    let earlier = "invoked oom-killer\n".repeat(100_000);
    let text = reversed(&dmesg(&old(400, "a"))) + &earlier + &reversed(&dmesg(&old(300, "b")));
    let named = read(text.as_bytes(), "log").unwrap();
    assert_eq!(named.log.reports.len(), 1);
    assert_eq!(named.log.reports[0].cgroup, Some(cgroup("a")));
    assert!(crate::testing::spelled(&named.notes[0]).ends_with("tac log | kres oom -"));
}
