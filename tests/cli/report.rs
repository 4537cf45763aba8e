//! `kres report`. The tests in a browser are in `xtask`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, node, pod};

fn tones(report: &Value) -> Vec<String> {
    let sections = report["sections"].as_array().unwrap().iter();
    sections
        .map(|it| {
            format!(
                "{} {}",
                it["id"].as_str().unwrap(),
                it["tone"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn it_overwrites_only_with_force_and_leaves_nothing_when_it_fails() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("page.html", "mine");
    let refused = sandbox.kres("report page.html --demo");
    assert!(
        refused.code == 1 && refused.stderr.contains("--force"),
        "{refused}"
    );
    sandbox.write("damaged", "{");
    for (options, code) in [
        ("--from damaged", 1),
        ("--from absent", 1),
        ("--demo --since 2099-01-01", 2),
    ] {
        assert_eq!(
            sandbox
                .kres(&format!("report page.html --force {options}"))
                .code,
            code,
            "{options}"
        );
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
    assert_eq!(sandbox.kres("report page.html --force --demo").code, 0);
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        sandbox.kres("report - --demo").stdout
    );
    assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 2);
}

#[test]
fn each_section_has_the_words_of_its_own_command() {
    let sandbox = Sandbox::new();
    let page = sandbox.kres("report - --demo=incident").stdout;
    let tags = regex::Regex::new("<[^>]*>").unwrap();
    let commands = regex::Regex::new("To ask again: <code>kres ([^<]*)</code>").unwrap();
    let text = tags.replace_all(&page, " ").replace("&quot;", "\"");
    let commands = Vec::from_iter(
        commands
            .captures_iter(&page)
            .map(|it| it[1].to_owned())
            .filter(|it| !it.contains("NODE")),
    );
    assert_eq!(commands.len(), 9, "{commands:?}");
    for command in commands {
        let ran = sandbox.kres(&command);
        assert!([0, 4].contains(&ran.code), "{ran}");
        let words = ran
            .stdout
            .split_whitespace()
            .chain(ran.stderr.split_whitespace());
        let lost = Vec::from_iter(words.filter(|it| *it != "kres:" && !text.contains(it)));
        assert!(lost.is_empty(), "{command}: {lost:?}");
    }
}

#[test]
fn what_was_not_read_is_never_called_fine() {
    let sandbox = Sandbox::with_dump([
        node("a", "4", "8Gi"),
        node("b", "4", "8Gi"),
        pod("shop/web", "a", "1", "1Gi"),
    ]);
    let report = sandbox.kres("report page.html --from dump -o json").json();
    let tones = tones(&report);
    for unknown in [
        "nodes unknown",
        "workloads unknown",
        "quotas unknown",
        "shrink unknown",
    ] {
        assert!(tones.contains(&unknown.to_owned()), "{report:#}");
    }
    assert!(
        report["notes"]
            .to_string()
            .contains("hold no resourcequotas"),
        "{report:#}"
    );
    let page = fs::read_to_string(sandbox.path().join("page.html")).unwrap();
    assert!(page.contains("This could not be read") && page.contains("no saved usage of nodes"));
}

#[test]
fn a_namespace_or_a_history_alone_gives_the_sections_that_it_can() {
    let sandbox = Sandbox::new();
    let ids = |options: &str| {
        let report = sandbox
            .kres(&format!("report page.html --force -o json {options}"))
            .json();
        assert_ne!(report["notes"], json!([]));
        Vec::from_iter(
            report["sections"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].clone()),
        )
    };
    assert_eq!(
        ids("--demo=incident -n shop"),
        ["trouble", "workloads", "quotas", "oom", "changes"]
    );
    let page = fs::read_to_string(sandbox.path().join("page.html")).unwrap();
    assert!(page.contains("checkout") && !page.contains("billing/"));
    assert_eq!(sandbox.kres("record --demo=incident --db db").code, 0);
    assert_eq!(ids("--db db"), ["oom", "changes"]);
}
