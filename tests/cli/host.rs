//! `kres which` and `kres ps`, on nodes that the tests build and on the real `/proc`.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::scripted::sandbox_for;
use crate::support::{Ran, Sandbox, merged, pod};

const UID: &str = "0a1b2c3d-1111-4222-8333-abcdefabcdef";
const KERNEL_THREAD: u32 = 0x0020_0000;
const EXITING: u32 = 0x4;

fn id() -> String {
    "c4".repeat(32)
}

/// As seen from a debug pod, whose cgroup namespace hides the start of the path.
fn pod_cgroup(id: &str) -> String {
    let uid = UID.replace('-', "_");
    format!(
        "/../../../kubepods-burstable.slice/kubepods-burstable-pod{uid}.slice/cri-containerd-{id}.scope"
    )
}

/// A node's files, in the folder `host` of a sandbox.
struct Host(Sandbox);

impl Host {
    fn new() -> Self {
        let host = Self(Sandbox::new());
        host.0.write("host/etc/hostname", "worker-7\n");
        host.0.write(
            "host/proc/meminfo",
            "MemTotal: 8388608 kB\nMemAvailable: 2097152 kB\n",
        );
        host.0.write("host/proc/stat", cpu_times([0; 8]));
        host.process(2, "kthreadd", "/../../../..", 0);
        host.stat(2, "kthreadd", KERNEL_THREAD, [0, 0, 1]);
        host.0.write("host/proc/2/status", "Name:\tkthreadd\n");
        host.process(40, "auditd", "/../../../../system.slice/auditd.service", 64);
        host.process(50, "pause", &pod_cgroup(&"ee".repeat(32)), 1);
        host.process(51, "java", &pod_cgroup(&id()), 900);
        host.0
            .write("host/proc/51/cmdline", "java\0--password=hunter2\0");
        host.process(60, "kres", "/", 5);
        host
    }

    fn with_log_folders(self) -> Self {
        let log = format!("var/log/pods/shop_web-1_{UID}/app-server/0.log");
        self.0.write(&format!("host/{log}"), "");
        let links = self.0.path().join("host/var/log/containers");
        fs::create_dir_all(&links).unwrap();
        let link = links.join(format!("web-1_shop_app-server-{}.log", id()));
        symlink(format!("/{log}"), link).unwrap();
        self
    }

    fn process(&self, pid: u32, name: &str, cgroup: &str, mebibytes: u64) {
        self.stat(pid, name, 0, [1000, 0, pid]);
        let status = format!("Name:\t{name}\nVmRSS:\t  {} kB\n", mebibytes << 10);
        self.0.write(&format!("host/proc/{pid}/status"), status);
        self.0
            .write(&format!("host/proc/{pid}/cgroup"), format!("0::{cgroup}\n"));
    }

    /// Every process is a child of pid 40.
    fn stat(&self, pid: u32, name: &str, flags: u32, [ticks, reaped, started]: [u32; 3]) {
        let stat = format!(
            "{pid} ({name}) S 40 1 1 0 -1 {flags} 0 0 0 0 {ticks} 0 {reaped} 0 20 0 1 0 {started} 0 0\n"
        );
        self.0.write(&format!("host/proc/{pid}/stat"), stat);
    }

    fn remove(&self, path: &str) {
        fs::remove_dir_all(self.0.path().join("host").join(path)).unwrap();
    }

    /// `proc/stat` is a pipe that opens each sample, so `change` runs exactly between the two.
    fn ps(&self, arguments: &str, ticks: [u32; 8], change: impl FnOnce() + Send) -> Ran {
        let [stat, next] = ["host/proc/stat", "next"].map(|name| self.0.path().join(name));
        fs::remove_file(&stat).unwrap();
        assert!(
            Command::new("mkfifo")
                .args([&stat, &next])
                .status()
                .unwrap()
                .success()
        );
        let open = || fs::OpenOptions::new().write(true).open(&stat).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut first = open();
                fs::rename(&next, &stat).unwrap();
                first.write_all(cpu_times([0; 8]).as_bytes()).unwrap();
                drop(first);
                let mut second = open();
                change();
                second.write_all(cpu_times(ticks).as_bytes()).unwrap();
            });
            self.0
                .kres(&format!("ps --root host --interval 100ms {arguments}"))
        })
    }
}

/// user, nice, system, idle, iowait, irq, softirq and steal, on two cores.
fn cpu_times(ticks: [u32; 8]) -> String {
    let ticks = ticks.map(|ticks| (ticks + 5000).to_string()).join(" ");
    format!("cpu  {ticks} 0 0\ncpu0 0\ncpu1 0\nctxt 1\n")
}

#[test]
fn ps_finds_the_host_service_that_burns_the_cpu() {
    let host = Host::new().with_log_folders();
    let ran = host.ps("", [120, 0, 60, 4, 6, 0, 4, 6], || {
        host.stat(40, "auditd", 0, [1140, 0, 40]);
        host.stat(51, "java", 0, [1030, 0, 51]);
        host.stat(2, "kthreadd", KERNEL_THREAD, [10, 0, 1]);
    });
    insta::assert_snapshot!(ran);
}

#[test]
fn ps_survives_processes_that_end_start_or_cannot_be_read() {
    let host = Host::new().with_log_folders();
    let ran = host.ps("-o json", [200, 0, 0, 0, 0, 0, 0, 0], || {
        // Pids 50 and 51 end, and their parent is credited with all that they ever used.
        host.remove("proc/50");
        host.stat(40, "auditd", 0, [1000, 2 * 1000 + 150, 40]);
        host.stat(51, "reused", 0, [20, 0, 900]);
        host.0.write("host/proc/70/stat", "70 (cut");
        host.0.write("host/proc/71/cgroup", "0::/\n");
    });
    let report = ran.json();
    assert_eq!(
        [&report["cpu"]["pods"], &report["cpu"]["unaccounted"]],
        [200, 1800]
    );
    assert_eq!(report["processCount"], 4);
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert!(
        message.ends_with("children of auditd (pid 40), see kres which 40"),
        "{ran}"
    );
    assert!(
        ran.stderr
            .contains("1 process folder in /proc could not be read"),
        "{ran}"
    );
}

#[test]
fn ps_does_not_take_a_process_without_a_cgroup_for_one_that_ended() {
    let host = Host::new().with_log_folders();
    fs::remove_file(host.0.path().join("host/proc/40/cgroup")).unwrap();
    let ran = host.ps("-o json", [200, 0, 0, 0, 0, 0, 0, 0], || {
        host.stat(40, "auditd", 0, [1200, 0, 40]);
    });
    let report = ran.json();
    assert_eq!(
        [&report["cpu"]["unknown"], &report["cpu"]["unaccounted"]],
        [2000, 0]
    );
    assert_eq!(report["findings"], json!([]));
}

#[test]
fn ps_does_not_blame_the_host_for_a_pods_process_that_is_exiting() {
    let own = pod_cgroup(&id());
    for (cgroups, owner) in [
        ("2:cpu:/\n1:memory:/\n".to_owned(), "unknown"),
        (
            "1:cpu:/\n0::/system.slice/containerd.service\n".to_owned(),
            "unknown",
        ),
        (format!("1:cpu:/\n0::{own}\n"), "pods"),
        (format!("0::{own} (deleted)\n"), "pods"),
    ] {
        let host = Host::new().with_log_folders();
        let ran = host.ps("-o json", [200, 0, 0, 0, 0, 0, 0, 0], || {
            host.stat(51, "java", EXITING, [1200, 0, 51]);
            host.0.write("host/proc/51/cgroup", &cgroups);
        });
        let report = ran.json();
        assert_eq!(report["cpu"][owner], 2000, "{cgroups}{ran}");
        assert_eq!(report["findings"], json!([]));
        let container = &report["processes"][0]["container"];
        assert_eq!(container == "app-server", owner == "pods", "{cgroups}{ran}");
        fs::remove_file(host.0.path().join("host/proc/stat")).unwrap();
        host.0.write("host/proc/stat", "");
        let which = host.0.kres("which 51 --root host");
        assert_eq!(
            which.stderr.contains("is exiting"),
            owner == "unknown",
            "{which}"
        );
    }
}

#[test]
fn ps_flags_stolen_time_and_waiting_for_a_disk() {
    let ran = Host::new().ps(
        "-o json --fail-on host-steal",
        [0, 0, 0, 100, 50, 0, 0, 50],
        || {},
    );
    let findings = &ran.json()["findings"];
    assert_eq!(
        [&findings[0]["kind"], &findings[1]["kind"]],
        ["host-iowait", "host-steal"]
    );
    assert_eq!(ran.code, 4);
}

#[test]
fn ps_shows_a_command_line_only_when_asked() {
    let host = Host::new();
    let shows_secret = |options: &str| {
        let ran = host
            .0
            .kres(&format!("ps --root host --interval 100ms {options}"));
        assert!(ran.stdout.contains(UID), "{ran}");
        ran.to_string().contains("hunter2")
    };
    assert!(
        !["", "-o wide", "-o json", "-o csv"]
            .into_iter()
            .any(shows_secret)
    );
    assert!(shows_secret("--command-lines"));
}

#[test]
fn ps_says_when_it_cannot_see_the_host() {
    let host = Host::new().with_log_folders();
    host.remove("proc/2");
    let ran = host.0.kres("ps --root host --interval 100ms -o json");
    assert!(
        ran.stderr.contains("cannot see the host's processes"),
        "{ran}"
    );
    assert_eq!(ran.json()["processes"][0]["cpu"], Value::Null);
    let wrong = host.0.kres("ps --root host/proc");
    assert!(
        wrong.code == 1 && wrong.stderr.contains("the folder that holds proc"),
        "{wrong}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn ps_and_which_find_a_real_busy_child() {
    let mut child = Command::new("/bin/sh")
        .args(["-c", "while :; do :; done"])
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let (sandbox, pid) = (Sandbox::new(), child.id());
    let ps = sandbox.kres("ps --top 100000 -o json");
    let which = sandbox.kres(&format!("which {pid} -o json"));
    child.kill().unwrap();
    child.wait().unwrap();
    let report = ps.json();
    let mut rows = report["processes"].as_array().unwrap().iter();
    let row = rows.find(|row| row["pid"] == pid).unwrap();
    assert!(
        row["cpu"].as_i64() > Some(0) && row["residentBytes"].as_i64() > Some(0),
        "{row}"
    );
    assert_eq!(which.json()["matches"][0]["process"], "sh");
}

#[test]
fn which_needs_no_cluster_on_the_node() {
    let (host, id) = (Host::new().with_log_folders(), id());
    let arguments = [
        "51 40 2 999".to_owned(),
        pod_cgroup(&id),
        format!("{id} {} containerd://{id} {UID}", &id[..12]),
        format!("k8s_db_pg-0_data_{UID}_3 /kubepods.slice"),
    ];
    insta::assert_snapshot!(
        host.0
            .kres(&format!("which --root host {}", arguments.join(" ")))
    );
}

#[test]
fn which_takes_names_from_saved_pods_and_refuses_damaged_ones() {
    let ended = json!({"terminated": {"containerID": format!("cri-o://{}", id())}});
    let sandbox = Sandbox::with_dump([merged(
        pod("shop/web-1", "a", "1", "1Gi"),
        json!({"metadata": {"uid": UID}, "status": {"containerStatuses": [{"name": "app", "lastState": ended}]}}),
    )]);
    let ran = sandbox.kres(&format!("which {} --from dump -o json", &id()[..12]));
    let found = &ran.json()["matches"][0];
    let fields =
        ["podUid", "containerId", "namespace", "pod", "container"].map(|name| &found[name]);
    assert_eq!(fields, [UID, &id(), "shop", "web-1", "app"]);

    assert_eq!(sandbox.kres("which 0123456789ab --from dump").code, 1);
    assert_eq!(sandbox.kres("which web-1 --from dump").code, 2);
    sandbox.write(
        "cut",
        &fs::read(sandbox.path().join("dump")).unwrap()[..150],
    );
    assert_eq!(sandbox.kres(&format!("which {UID} --from cut")).code, 1);
}

#[test]
fn a_missing_or_silent_cluster_costs_only_the_names() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    for sandbox in [Sandbox::new(), sandbox_for(&url)] {
        let ran = sandbox.kres(&format!("which {} -o json", pod_cgroup(&id())));
        let found = &ran.json()["matches"][0];
        assert_eq!(
            (ran.code, &found["podUid"], &found["pod"]),
            (0, &json!(UID), &Value::Null)
        );
        assert!(ran.stderr.contains("some names are missing"), "{ran}");
    }
}
