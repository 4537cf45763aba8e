//! A metrics API that fails, or is slow, costs only the usage.

use super::*;

const METRICS: &str = "/apis/metrics.k8s.io";

#[test]
fn a_broken_metrics_api_costs_only_the_usage() {
    let faults: [(Script, &str); 4] = [
        (
            |_| Reply::new(404, "text/plain", "404 page not found"),
            "no metrics API",
        ),
        (|it| it.status(403, "no", ""), "metrics"),
        (
            |_| Reply::new(503, "text/plain", "service unavailable"),
            "503",
        ),
        (
            |it| healthy(it).delivered(Delivery::Silent),
            "did not answer",
        ),
    ];
    for (script, note) in faults {
        for arguments in ["", "--pods a"] {
            for (_, ran) in with_fault(METRICS, script, arguments) {
                assert!(
                    ran.code == 0 && ran.stdout.contains("1Mi") != arguments.is_empty(),
                    "{ran}"
                );
                assert!(
                    ran.stdout.contains(" -\n") && ran.stderr.contains(note),
                    "{ran}"
                );
                assert_eq!(
                    ran.stderr.contains("install"),
                    note == "no metrics API",
                    "{ran}"
                );
            }
        }
    }
}

#[test]
fn request_timeout_is_how_long_usage_is_waited_for() {
    let server = faulty(Encoding::Json, METRICS, |it| {
        thread::sleep(Duration::from_secs(6));
        healthy(it)
    });
    let used = |report: &Value| report["nodes"][0]["cpu"]["used"].clone();
    thread::scope(|scope| {
        for option in ["--request-timeout 2m", "-- --request_timeout=0"] {
            let server = &server;
            scope.spawn(move || {
                assert_eq!(
                    used(&server.kres(&format!("-o json {option}")).json()),
                    1000
                )
            });
        }
        // A watch says that usage is late, and shows it when it comes.
        scope.spawn(|| {
            let ran = watch_until(&server.sandbox, "", |report| used(report) == 1000);
            assert_eq!(ran.json()["notes"], json!([]));
            assert!(ran.stderr.contains("did not answer in time"), "{ran}");
        });
        let ran = server.kres("-o json");
        assert!(
            used(&ran.json()).is_null() && ran.stderr.contains("--request-timeout"),
            "{ran}"
        );
    });
}

#[track_caller]
fn assert_first_pods_use(script: Script, expected: [Value; 2]) {
    for (_, ran) in with_fault(METRICS, script, "--pods a -o json") {
        let report = ran.json();
        assert_eq!(
            [0, 1].map(|row| report["pods"][row]["cpu"]["used"].clone()),
            expected
        );
        assert_eq!(report["notes"], json!([]));
    }
}

#[test]
fn a_pod_without_a_sample_is_not_an_absent_api() {
    assert_first_pods_use(
        |it| {
            if it.has("web-00") {
                it.status(404, "", "")
            } else {
                healthy(it)
            }
        },
        [json!(null), json!(7)],
    );
    assert_first_pods_use(
        |it| it.status(404, "not found", "web"),
        [json!(null), json!(null)],
    );
}

#[test]
fn an_account_that_may_only_list_usage_still_gets_it() {
    assert_first_pods_use(
        |it| {
            if it.has("web-") {
                it.status(403, "no", "")
            } else {
                healthy(it)
            }
        },
        [json!(9), json!(null)],
    );
}

#[test]
fn one_node_is_read_with_a_few_requests_at_a_time() {
    static OPEN: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let server = Scripted::start(Encoding::Protobuf, |request| {
        MOST.fetch_max(OPEN.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        thread::sleep(Duration::from_millis(200));
        OPEN.fetch_sub(1, Ordering::SeqCst);
        healthy(request)
    });
    assert_eq!(server.kres("--pods a").code, 0);
    assert!(server.requests(PODS)[0].has("spec.nodeName%3Da"));
    // The node's own sample is read beside those of its pods.
    assert_eq!(server.requests(METRICS).len(), 20 + 1);
    assert!((2..=8 + 1).contains(&MOST.load(Ordering::SeqCst)));
}
