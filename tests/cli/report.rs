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
    let tags = regex::Regex::new("</?(code|mark|i)>|(<[^>]*>)").unwrap();
    let parts = regex::Regex::new(
        r#"<div class="part">(?:<h3>.*?</h3>)?(.*?)<p class="again">.*?<code>kres ([^<]*)</code>"#,
    )
    .unwrap();
    let parts = Vec::from_iter(parts.captures_iter(&page));
    assert_eq!(parts.len(), 9);
    for part in parts {
        let ran = sandbox.kres(&part[2]);
        assert!([0, 4].contains(&ran.code), "{ran}");
        // The triage's first lines are at the top of the page.
        let skipped = if part[2].ends_with("why") { 4 } else { 1 };
        let lines = ran.stdout.lines().skip(skipped).chain(ran.stderr.lines());
        let mut printed = Vec::from_iter(
            lines
                .flat_map(str::split_whitespace)
                .filter(|it| !["!", "kres:"].contains(it)),
        );
        let text = tags.replace_all(&part[1], |tag: &regex::Captures| {
            tag.get(2).map_or("", |_| " ")
        });
        let text = text
            .replace("More findings", "")
            .replace("Limits of this answer", "");
        let mut shown = Vec::from_iter(text.split_whitespace());
        // A narrow column wraps its words in another order.
        printed.sort_unstable();
        shown.sort_unstable();
        assert_eq!(shown, printed, "{}", &part[2]);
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
        "changes unknown",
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
