//! Prefixes, JSON, encodings and line ends.

use super::*;
use crate::model::oom::WallTime;

#[test]
fn every_prefix_gives_its_time_and_host() {
    for (prefix, expected) in [
        ("", "- - -"),
        ("[  812.500000] ", "- 812500 -"),
        ("<3>[  812.500000][ T4242] ", "- 812500 -"),
        (
            "kern  :err   : [  812.500000 <    0.000010>] ",
            "- 812500 -",
        ),
        ("\x1b[32m[  812.500000] \x1b[0m", "- 812500 -"),
        ("[  +0.000012] ", "- - -"),
        ("3,1042,812500000,-;", "- 812500 -"),
        ("[Tue Mar  3 04:05:06 2026] ", "2026-03-03T04:05:06 - -"),
        ("[二 3月  3 04:05:06 2026] ", "2026-03-03T04:05:06 - -"),
        ("[mar. févr.  3 04:05:06 2026] ", "2026-02-03T04:05:06 - -"),
        ("[ti maalis  3 04:05:06 2026] ", "- - -"),
        (
            "2026-03-03T04:05:06,250000+01:00 ",
            "2026-03-03T03:05:06.25Z - -",
        ),
        (
            "Mar  3 04:05:06 n1 kernel: [  812.500000] ",
            "03-03 04:05:06 812500 n1",
        ),
        (
            "kern.log:17:Mar 03 04:05:06.123456 n1 kern.err kernel: ",
            "03-03 04:05:06 - n1",
        ),
        ("Mar 03 04:05:06 kernel: ", "03-03 04:05:06 - -"),
        (
            "2026-03-03T04:05:06-0500 n1 kernel: ",
            "2026-03-03T09:05:06Z - n1",
        ),
        (
            "Tue 2026-03-03 04:05:06 UTC n1 kernel: ",
            "2026-03-03T04:05:06Z - n1",
        ),
        ("1772510706.000000 n1 kernel: ", "2026-03-03T04:05:06Z - n1"),
        (
            "<3>1 2026-03-03T04:05:06Z n1 kernel - - - ",
            "2026-03-03T04:05:06Z - n1",
        ),
        (
            "kern: warning: [2026-03-03T04:05:06.5Z]: ",
            "2026-03-03T04:05:06.5Z - -",
        ),
    ] {
        for lines in [modern(400, "a"), old(400, "a")] {
            let text = prefixed(prefix, &lines);
            assert_whole(&text);
            let report = parse(text).reports.remove(0);
            let stamp = report.victims[0].stamp;
            let clock = stamp.clock.map(|clock| match clock {
                WallTime::Exact(time) => time.to_string(),
                WallTime::WithoutZone(civil) => civil.to_string(),
                WallTime::WithoutYear(civil) => civil.strftime("%m-%d %T").to_string(),
            });
            let parts = [
                clock,
                stamp.uptime.map(|it| it.as_millis().to_string()),
                report.host,
            ];
            assert_eq!(
                parts.map(|it| it.unwrap_or("-".into())).join(" "),
                expected,
                "{prefix}"
            );
            assert_eq!(report.limit_bytes, Some(512 << 20), "{prefix}");
        }
    }
}

#[test]
fn journal_json_reads_on_one_line_or_many() {
    let entries = modern(400, "a").into_iter().map(|line| {
        serde_json::json!({"MESSAGE": line, "_HOSTNAME": "n1", "_TRANSPORT": "kernel", "__REALTIME_TIMESTAMP": "1772510706000000"})
    });
    let compact: String = entries.clone().map(|entry| format!("{entry}\n")).collect();
    for text in [
        compact,
        entries.map(|entry| format!("{entry:#}\n")).collect(),
    ] {
        assert_whole(&text);
        let time = WallTime::Exact("2026-03-03T04:05:06Z".parse().unwrap());
        assert_eq!(parse(text).reports[0].victims[0].stamp.clock, Some(time));
    }
}

#[test]
fn dmesg_json_gives_uptime() {
    let entry = |line: &String| {
        format!("   \"pri\": 3,\n   \"time\":   812.500000,\n   \"msg\": {line:?}\n")
    };
    let entries: Vec<_> = modern(400, "a").iter().map(entry).collect();
    let text = format!(
        "{{\n \"dmesg\": [\n  {{\n{}  }}\n ]\n}}\n",
        entries.join("  },{\n")
    );
    assert_whole(&text);
    assert_eq!(
        parse(text).reports[0].victims[0]
            .stamp
            .uptime
            .unwrap()
            .as_millis(),
        812_500
    );
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let text = dmesg(&modern(400, "a"));
    let marked = format!("\u{feff}{text}");
    assert_whole(&marked);
    for ending in ["\r\n", "\r", "\n\n", " "] {
        assert_whole(text.replace('\n', ending));
    }
    for text in [&text, &marked] {
        assert_whole(
            text.encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        );
        assert_whole(
            text.encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect::<Vec<_>>(),
        );
    }
    assert_whole([gzip(&text.as_bytes()[..500]), gzip(&text.as_bytes()[500..])].concat());
}
