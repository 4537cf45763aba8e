//! `kres history` for the whole of each story's cluster.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xtask::run::Run;

use super::story::MI;
use super::{Setup, ask_each, deployed, kres, minutes_ago, rows, with_present};

#[test]
fn a_clusters_changes_need_no_cluster() -> Result<()> {
    let sandbox = with_present()?;
    let change = |it: &Value| json!([minutes_ago(&it["from"]), it["kind"], it["nodes"]]);
    for setup in Setup::all() {
        let report = kres(&sandbox, setup, "history -o json").json()?;
        let expected = json!([
            [601, "rollout", ["worker-1"]],
            [200, "oom-kills", ["worker-1"]],
            [120, "evictions", ["worker-1"]],
            [100, "oom-kills", ["worker-1"]],
            [70, "oom-kills", ["worker-1"]],
        ]);
        assert_eq!(rows(&report["changes"], change), expected, "{setup}");
    }
    for (setup, report) in ask_each(&sandbox, deployed::CLUSTER, "history")? {
        let changes = rows(&report["changes"], change);
        for expected in [
            json!([400, "nodes-joined", ["old"]]),
            json!([134, "nodes-removed", ["spare"]]),
            json!([100, "nodes-not-ready", ["halted"]]),
        ] {
            assert!(
                changes.as_array().is_some_and(|it| it.contains(&expected)),
                "{setup}: {changes}"
            );
        }
    }
    for (setup, report) in ask_each(&sandbox, "tidy", "history --from now.json")? {
        let last = report["usage"]
            .as_array()
            .and_then(|it| it.last())
            .with_context(|| format!("{setup}: no usage in {report}"))?;
        assert_eq!(
            json!([last["nodes"], last["used"], last["allocatable"]["cpu"]]),
            json!([2, {"cpu": 2000, "memory": 8192 * MI}, 8000]),
            "{setup}"
        );
    }
    Ok(())
}
