//! `kres snapshot`.

use std::fs;

use super::*;
use crate::support::{merged, node, pod};

#[test]
fn a_snapshot_reads_like_its_source() {
    let sandbox = Sandbox::new();
    sandbox.write("piped", sandbox.kres("snapshot - --demo").stdout);
    assert_eq!(sandbox.kres("--demo snapshot packed.gz").code, 0);
    assert!(
        fs::read(sandbox.path().join("packed.gz"))
            .unwrap()
            .starts_with(b"\x1f\x8b")
    );
    let report = sandbox.kres("snapshot plain --demo -o json").json();
    assert_eq!(report["kinds"][1], json!({"kind": "Pod", "objects": 8}));
    for file in ["piped", "packed.gz", "plain"] {
        for view in ["-o wide", "--pods k8s-worker-2 -o wide", "--by workload"] {
            let below_header = |ran: Ran| ran.to_string().split_once('\n').unwrap().1.to_owned();
            let [saved, sample] = [format!("--from {file} {view}"), format!("--demo {view}")]
                .map(|line| below_header(sandbox.kres(&line)));
            assert_eq!(saved, sample);
        }
    }
}

#[test]
fn nothing_private_and_no_escape_is_saved() {
    let private = json!({
        "metadata": {"annotations": {"token": "hunter2"}, "labels": {"odd": "\u{9b}2J"}},
        "spec": {"containers": [{"name": "app", "command": ["hunter2"], "args": ["hunter2"], "env": [{"name": "A", "value": "hunter2"}]}]},
    });
    let saved = Sandbox::with_dump([merged(pod("shop/web", "n", "1", "1Gi"), private)])
        .kres("snapshot - --from dump");
    assert_eq!(
        saved.json()["items"][0]["metadata"]["labels"]["odd"],
        "\u{9b}2J"
    );
    assert!(
        !saved.stdout.contains("hunter2") && !saved.stdout.contains('\u{9b}'),
        "{saved}"
    );
    assert!(
        saved.stderr.contains("the snapshot leaves out Node"),
        "{saved}"
    );
}

#[test]
fn a_file_is_replaced_only_by_force_and_only_by_a_whole_snapshot() {
    let sandbox = Sandbox::with_dump(sample("Node"));
    let kept = sandbox.write("kept", "precious");
    assert_refused(
        &sandbox.kres("snapshot kept --demo"),
        "kept already exists\nkres: add --force",
    );
    assert_refused(
        &sandbox.kres("snapshot kept --force --from dump"),
        "hold no pods",
    );
    assert_eq!(fs::read_to_string(kept).unwrap(), "precious");
    assert_refused(
        &sandbox.kres("snapshot . --force --demo"),
        "not a plain file",
    );
    assert_refused(
        &sandbox.kres("snapshot nowhere/file --demo"),
        "cannot write nowhere/file",
    );
    assert_eq!(sandbox.kres("snapshot kept --force --demo").code, 0);
    assert_whole(&sandbox.kres("--from kept -o json"));
    assert_eq!(
        fs::read_dir(sandbox.path()).unwrap().count(),
        2,
        "a draft was left behind"
    );
}

#[test]
fn one_namespace_never_passes_as_a_whole_node() {
    let sandbox = Sandbox::new();
    sandbox.kres("snapshot shop --demo -n shop");
    sandbox.kres("snapshot copy --from shop");
    for file in ["shop", "copy"] {
        let ran = sandbox.kres(&format!("--from {file} -o json"));
        assert_eq!(requests(&ran), json!([0, 1800, 0]));
        assert!(
            ran.stderr
                .contains("only from namespace shop, so the sums may be too low"),
            "{ran}"
        );
    }
    assert_eq!(sandbox.kres("--from shop -n shop").stderr, "");
}

#[test]
fn now_is_the_newest_moment_that_had_passed() {
    let leaving = |grace: u32| {
        let metadata = json!({"creationTimestamp": "2026-01-01T00:00:00Z", "deletionTimestamp": "2026-01-02T01:00:00Z", "deletionGracePeriodSeconds": grace});
        merged(
            pod("shop/web", "n", "1", "1Gi"),
            json!({"metadata": metadata}),
        )
    };
    let beat = json!({"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2026-01-02T00:10:00Z"}]}});
    for (grace, now) in [
        (3600, "2026-01-02T00:10:00Z"),
        (1800, "2026-01-02T00:30:00Z"),
    ] {
        let saved =
            Sandbox::with_dump([merged(node("n", "1", "1Gi"), beat.clone()), leaving(grace)])
                .kres("snapshot - --from dump");
        assert_eq!(saved.json()["metadata"]["kresSnapshot"]["time"], now);
    }
}

#[test]
fn one_namespace_does_not_speak_for_anothers_quotas() {
    let sandbox = Sandbox::new();
    sandbox.kres("snapshot billing --demo=incident -n billing");
    assert_refused(
        &sandbox.kres("quota -n shop --from billing"),
        "no resourcequotas of namespace shop",
    );
    let fit = sandbox.kres("fit --cpu 1 -n shop --from billing");
    assert!(
        fit.stderr
            .contains("resourcequotas, which the saved files do not hold"),
        "{fit}"
    );
    let own = sandbox.kres("quota -n billing --from billing");
    assert!(
        own.code == 0 && own.stderr.contains("has no quota"),
        "{own}"
    );
}
