//! A command that kres prints reads what kres read, however that was chosen.

use serde_json::json;

use crate::pty::Terminal;
use crate::scripted::{Encoding, Scripted};
use crate::support::{Ran, Sandbox, node, pod};

/// A cluster with one Pending pod.
fn cluster() -> Scripted {
    Scripted::start(Encoding::Json, |request| match request.path() {
        "/api/v1/nodes" => request.list("Node", &[node("worker-1", "4", "8Gi")], ""),
        "/api/v1/pods" => request.list("Pod", &[pod("shop/big", "", "9", "1Gi")], ""),
        _ => request.status(404, "no", ""),
    })
}

/// What follows `kres` in the first command that comes after `lead`.
fn offered<'a>(text: &'a str, lead: &str) -> &'a str {
    let found = text.split_once(&format!("{lead}kres "));
    let (_, rest) = found.unwrap_or_else(|| panic!("no command in:\n{text}"));
    rest.lines().next().unwrap()
}

#[test]
fn a_flag_leads_to_the_cluster_that_was_read() {
    let (current, prod) = (cluster(), cluster());
    let config = json!({
        "current-context": "current",
        "contexts": [
            {"name": "current", "context": {"cluster": "current"}},
            {"name": "prod", "context": {"cluster": "prod"}},
        ],
        "clusters": [
            {"name": "current", "cluster": {"server": current.url}},
            {"name": "prod", "cluster": {"server": prod.url}},
        ],
    });
    current.sandbox.write("kubeconfig", config.to_string());
    for (options, command) in [
        ("--context prod", "--context prod why"),
        ("-- --context=prod", "--context prod why"),
        ("-- --cluster prod", "why -- --cluster prod"),
        ("-- -s URL --token s3cret", "why -- --server URL"),
    ] {
        let [options, command] = [options, command].map(|it| it.replace("URL", &prod.url));
        let table = current.kres(&options).stdout;
        assert_eq!(offered(&table, "see "), command, "{table}");
        let pasted = current.kres(&command);
        assert!(pasted.stdout.contains("shop/"), "{command}\n{pasted}");
    }
    assert!(current.requests("/").is_empty());
}

#[test]
fn the_hint_of_an_error_keeps_the_source() {
    let sandbox = Sandbox::new();
    let refusal = sandbox.kres("fit deploy/report -n shop --demo=incident");
    let pasted = sandbox.kres(offered(&refusal.stderr, "try: "));
    assert!(pasted.stdout.contains("report"), "{refusal}\n{pasted}");
}

#[test]
fn the_live_view_keeps_the_source() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.process();
    command.args(["--watch", "--demo=incident"]);
    let mut terminal = Terminal::start(command, 200, 40).unwrap();
    let flag = "see kres --demo=incident why node/worker-1";
    terminal.wait_for(flag).unwrap();
}

#[test]
fn prometheus_is_repeated_unless_that_takes_a_secret() {
    let prometheus = crate::prometheus::serving(|it| crate::prometheus::healthy(it, &[]));
    let sandbox = Sandbox::with_dump([node("worker-1", "4", "8Gi"), pod("a/b", "", "9", "1Gi")]);
    sandbox.write("token", "s3cret");
    let (url, with_login) = (
        &prometheus.url,
        prometheus.url.replace("//", "//me:s3cret@"),
    );
    let table = |options: &str| -> Ran { sandbox.kres(&format!("--from dump {options}")) };

    let options =
        format!("--prometheus {url} --prometheus-selector cluster=a --prometheus-token-file token");
    assert_eq!(
        offered(&table(&options).stdout, "see "),
        format!(
            "--from dump {} why",
            options.replace("cluster=a", r#"'cluster="a"'"#)
        )
    );
    for options in [
        format!("--prometheus {with_login}"),
        format!("--prometheus {url} --prometheus-basic-auth me:s3cret"),
        format!("--prometheus {url} --prometheus-header X-Key:s3cret"),
    ] {
        assert_eq!(offered(&table(&options).stdout, "see "), "--from dump why");
    }
}

#[test]
fn standard_input_is_not_replaced_by_the_current_cluster() {
    let dump = format!("{}{}", node("a", "4", "8Gi"), pod("a/b", "", "9", "1Gi"));
    let sandbox = Sandbox::new();
    let output = sandbox
        .command()
        .args(["--from", "-"])
        .write_stdin(dump)
        .output();
    assert_eq!(
        offered(&Ran::from(output.unwrap()).stdout, "see "),
        "--from FILE why"
    );
}
