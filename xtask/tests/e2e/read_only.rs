//! Every command only reads, and the documented role is enough for all of them.

use anyhow::Result;
use rustix::process::Signal;
use xtask::cargo::workspace_root;
use xtask::lab::{Lab, manual, objects};
use xtask::pty::Terminal;
use xtask::run::Run;
use xtask::wait;

use crate::support::Via;

/// The commands that the schemas name, so that a new question is covered with no edit here.
fn published_commands() -> Result<Vec<String>> {
    let mut commands = Vec::new();
    for schema in std::fs::read_dir(workspace_root().join("docs/schema"))? {
        let schema: serde_json::Value = serde_json::from_slice(&std::fs::read(schema?.path())?)?;
        commands.extend(serde_json::from_value::<Vec<String>>(
            schema["x-commands"].clone(),
        )?);
    }
    let is_new = |command: &String| {
        let name = command.split(' ').next();
        !command.starts_with('-') && !COMMANDS.iter().any(|it| it.split(' ').next() == name)
    };
    Ok(commands.into_iter().filter(is_new).collect())
}

/// These name the objects of the lab.
const COMMANDS: [&str; 16] = [
    "-o wide",
    "--pods k8s-worker-2 --containers",
    "--by workload",
    "-n shop",
    "fit --cpu 100m -n shop",
    "fit deploy/cart -n shop",
    "why",
    "why shop/waiting",
    "why deploy/cart -n shop",
    "why node/k8s-worker-1",
    "quota -A",
    "oom",
    "which 0123456789ab",
    "history k8s-worker-1",
    "snapshot saved.json --force",
    "record --once --db history.db",
];

#[test]
fn every_command_only_reads_and_the_documented_role_is_enough() -> Result<()> {
    let lab = Lab::builder().audit_log().start()?;
    manual::load(&lab)?;
    let containers = [objects::container("app", "3", "1Gi")];
    lab.api()
        .create(&objects::pod("shop", "waiting", &containers))?;
    lab.api()
        .create(&objects::deployment("shop", "cart", 1, &containers))?;
    let role = workspace_root().join("deploy/reader-role.yaml");
    lab.kubectl(&["apply", "-f"]).arg(role).succeeds()?;
    lab.kubectl(&[
        "create",
        "clusterrolebinding",
        "reader",
        "--clusterrole=kres-reader",
        "--user=viewer",
    ])
    .succeeds()?;
    wait::until("the role to hold", || {
        Ok((lab
            .kubectl(&["auth", "can-i", "list", "nodes", "--as=viewer"])
            .run()?
            .code
            == Some(0))
        .then_some(()))
    })?;
    lab.settle()?;

    let published = published_commands()?;
    for via in Via::BOTH {
        for command in COMMANDS
            .into_iter()
            .chain(published.iter().map(String::as_str))
        {
            let words: Vec<_> = command.split(' ').collect();
            let as_admin = via.kres(&lab, &words).run()?;
            let as_viewer = via
                .kres(&lab, &words)
                .env("KUBECONFIG", lab.viewer_kubeconfig())
                .run()?;
            assert!(
                as_viewer.code == as_admin.code && as_viewer.code != Some(2),
                "{as_viewer}"
            );
            // Only the kubelet's figures need a right that the role leaves out.
            if !command.contains("node/") {
                assert!(
                    !as_viewer.stderr.contains("forbid") && !as_viewer.stderr.contains("may not"),
                    "{as_viewer}"
                );
                assert_eq!(
                    as_viewer.stderr.lines().count(),
                    as_admin.stderr.lines().count(),
                    "{as_viewer}\n{as_admin}"
                );
            }
        }
        let mut watch = via.kres(&lab, &["--watch"]);
        watch.env("KUBECONFIG", lab.viewer_kubeconfig());
        let mut terminal = Terminal::start(watch, 80, 24)?;
        terminal.wait_for("3 nodes, 1 Pending")?;
        let name = format!("seen-by-{via:?}").to_lowercase();
        lab.api()
            .create(&objects::pod("shop", &name, &containers))?;
        terminal.wait_for("3 nodes, 2 Pending")?;
        lab.api()
            .delete_within(&format!("/api/v1/namespaces/shop/pods/{name}"), 0)?;
        terminal.wait_for("3 nodes, 1 Pending")?;
        terminal.press("p\r")?;
        terminal.wait_for("no suitable node has 3.0 cpu free")?;
        terminal.signal(Signal::TERM)?;
        assert!(terminal.finish()?.success());
    }

    let events = lab.audit_events()?;
    let requests: Vec<_> = events
        .iter()
        .filter(|event| event["user"]["username"] == "viewer")
        .collect();
    assert!(
        requests.len() > 4 * COMMANDS.len(),
        "only {} requests were logged",
        requests.len()
    );
    for request in requests {
        assert!(
            ["get", "list", "watch"]
                .map(Some)
                .contains(&request["verb"].as_str()),
            "{request}"
        );
    }
    Ok(())
}
