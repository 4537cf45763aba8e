//! The pod, container or systemd unit that a cgroup path names.
//! The kubelet's names follow `pkg/kubelet/cm/cgroup_manager_linux.go`.

use super::{ContainerId, Ids, PodUid};

const QOS_GROUPS: [&str; 2] = ["burstable", "besteffort"];

/// A cgroup's place in the kubelet's tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CgroupLevel {
    Container,
    /// A pod's own cgroup, or one in it that is no container's, such as CRI-O's monitor.
    Pod,
    /// All Burstable pods, or all BestEffort pods.
    Qos,
    AllPods,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cgroup {
    pub level: CgroupLevel,
    pub ids: Ids,
    /// The innermost systemd service or scope, or else slice, of a cgroup outside the pods.
    pub unit: Option<String>,
}

impl Cgroup {
    /// Takes a path as the kernel logs it, a line of `/proc/PID/cgroup`, or a path under
    /// `/sys/fs/cgroup`. Inner levels win, because a node can itself be a container.
    pub fn parse(path: &str) -> Self {
        let mut cgroup = Self::default();
        // The kernel adds this where a zombie has outlived its cgroup.
        let path = path.trim().trim_end_matches(" (deleted)");
        // The hierarchy's number and controllers come before the first slash.
        let path = path.find(":/").map_or(path, |at| &path[at + 1..]);
        // containerd can join the slice, its own name and the id with colons.
        for name in path.split(['/', ':']) {
            cgroup.descend(name);
        }
        cgroup
    }

    fn descend(&mut self, name: &str) {
        let in_pod = self.ids.pod.is_some();
        if let Some(uid) = pod_uid(name) {
            *self = Self::at(CgroupLevel::Pod);
            self.ids.pod = Some(uid);
        } else if let Some(level) = shared_level(name) {
            *self = Self::at(level);
        } else if let Some(id) = container_id(name) {
            // A runtime inside a container makes ids that Kubernetes has never heard of.
            if !(in_pod && self.level == CgroupLevel::Container) {
                self.level = CgroupLevel::Container;
                self.ids.container = Some(id);
                self.unit = None;
            }
        } else if !in_pod && self.is_unit(name) {
            *self = Self::at(CgroupLevel::Other);
            self.unit = Some(name.to_owned());
        }
    }

    fn at(level: CgroupLevel) -> Self {
        Self {
            level,
            ..Self::default()
        }
    }

    fn is_unit(&self, name: &str) -> bool {
        let is_slice = |name: &str| name.ends_with(".slice");
        let outranks_slice = [".service", ".scope", ".socket", ".mount"];
        outranks_slice.iter().any(|end| name.ends_with(end))
            || is_slice(name) && self.unit.as_deref().is_none_or(is_slice)
    }
}

fn shared_level(name: &str) -> Option<CgroupLevel> {
    let mut words = name.trim_end_matches(".slice").rsplit('-');
    match (words.next()?, words.next()) {
        ("kubepods", _) => Some(CgroupLevel::AllPods),
        (qos, Some("kubepods") | None) if QOS_GROUPS.contains(&qos) => Some(CgroupLevel::Qos),
        _ => None,
    }
}

/// `podUID`, or `kubepods-burstable-podU_I_D.slice`.
fn pod_uid(name: &str) -> Option<PodUid> {
    let (parents, uid) = name.trim_end_matches(".slice").rsplit_once("pod")?;
    PodUid::parse(uid).filter(|_| parents.is_empty() || parents.ends_with('-'))
}

/// `ID`, `RUNTIME-ID.scope` or `kata_ID`, but not the monitor in `crio-conmon-ID.scope`.
fn container_id(name: &str) -> Option<ContainerId> {
    let id = name.trim_end_matches(".scope").rsplit(['-', '_']).next()?;
    ContainerId::parse(id).filter(|id| id.is_whole() && !name.contains("conmon-"))
}

#[cfg(test)]
mod tests {
    use CgroupLevel::*;
    use proptest::prelude::*;

    use super::*;

    const UID: &str = "0a1b2c3d-1111-4222-8333-abcdefabcdef";
    const HASH: &str = "00112233445566778899aabbccddeeff";

    fn parse(shape: &str) -> Cgroup {
        let path = shape
            .replace("U_I_D", &UID.replace('-', "_"))
            .replace("UID", UID)
            .replace("HASH", HASH)
            .replace("NODE", &"9".repeat(64))
            .replace("ID", &"c4".repeat(32));
        Cgroup::parse(&path)
    }

    fn ids(pod: &str, container: bool) -> Ids {
        Ids {
            pod: PodUid::parse(pod),
            container: ContainerId::parse(&"c4".repeat(32)).filter(|_| container),
        }
    }

    #[test]
    fn every_runtime_and_driver_gives_its_pod_and_container() {
        for shape in [
            "/kubepods/burstable/podUID/ID",
            "/kubepods/podUID/ID",
            "/kubepods/kubepods/besteffort/podUID/ID",
            "/kubepods/besteffort/podUID/crio-ID",
            "/kubepods/burstable/podUID/kata_ID",
            "/kubelet/kubepods/burstable/podUID/ID",
            "/docker/NODE/kubepods/podUID/ID",
            "/../../../burstable/podUID/ID",
            "4:cpu,cpuacct:/kubepods/podUID/ID\n",
            "1:name=systemd:/kubepods/podUID/ID",
            "/sys/fs/cgroup/cpu,cpuacct/kubepods/burstable/podUID/ID/cgroup.procs",
            "/kubepods.slice/kubepods-podU_I_D.slice/crio-ID.scope/container",
            "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_I_D.slice/docker-ID.scope",
            "0::/../../kubepods-besteffort-podU_I_D.slice/cri-containerd-ID.scope",
            "0::/system.slice/docker-NODE.scope/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-podU_I_D.slice/cri-containerd-ID.scope",
            "/system.slice/containerd.service/kubepods-burstable-podU_I_D.slice:cri-containerd:ID",
            "/kubepods/podUID/ID/docker/NODE",
            "/kubepods/podUID/ID/system.slice/cron.service",
        ] {
            let expected = Cgroup {
                level: Container,
                ids: ids(UID, true),
                unit: None,
            };
            assert_eq!(parse(shape), expected, "{shape}");
        }
    }

    #[test]
    fn each_level_is_told_apart() {
        for (shape, level, pod, container) in [
            ("/kubepods/podHASH/ID", Container, HASH, true),
            ("0::/../crio-ID.scope", Container, "", true),
            ("/system.slice/docker-ID.scope", Container, "", true),
            ("0::/kubepods/podHASH/ID (deleted)", Container, HASH, true),
            ("/kubepods/podHASH", Pod, HASH, false),
            ("/kubepods/burstable/podUID/", Pod, UID, false),
            (
                "/kubepods-podU_I_D.slice/crio-conmon-ID.scope",
                Pod,
                UID,
                false,
            ),
            ("/kubepods/burstable", Qos, "", false),
            ("/kubepods.slice/kubepods-besteffort.slice", Qos, "", false),
            ("/kubepods", AllPods, "", false),
            ("/docker/NODE/kubepods", AllPods, "", false),
            ("/kubelet.slice/kubelet-kubepods.slice", AllPods, "", false),
            ("/", Other, "", false),
            ("/tripodUID", Other, "", false),
        ] {
            let unit = None;
            let ids = ids(pod, container);
            assert_eq!(parse(shape), Cgroup { level, ids, unit }, "{shape}");
        }
    }

    #[test]
    fn a_host_process_has_its_innermost_unit() {
        for (shape, unit) in [
            ("0::/system.slice/kubelet.service", "kubelet.service"),
            (
                "/system.slice/systemd-udevd.service/udev",
                "systemd-udevd.service",
            ),
            (
                "/user.slice/user-0.slice/session-4.scope",
                "session-4.scope",
            ),
            ("/user.slice/user@0.service/app.slice", "user@0.service"),
            ("/system.slice/docker-NODE.scope/init.scope", "init.scope"),
            ("/../../../system.slice", "system.slice"),
        ] {
            let cgroup = parse(shape);
            assert_eq!((cgroup.level, cgroup.unit.as_deref()), (Other, Some(unit)));
            assert!(cgroup.ids.is_empty(), "{shape}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn what_lies_above_the_pod_changes_nothing(above in "\\PC{0,80}") {
            let cgroup = parse(&format!("{above}/kubepods/podUID/ID"));
            prop_assert_eq!(cgroup.ids, ids(UID, true));
        }
    }
}
