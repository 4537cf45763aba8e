//! The commands that the analyses advise, so that none of them spells an option.

use jiff::Timestamp;

use super::{ANY_NODE, Action, Chain};
use crate::model::{ObjectMeta, ResourceName, Target};

/// How [`Action::ps`] is run under [`Action::debug_node`].
pub const PS_IN_DEBUG_POD: &str =
    "copy a Linux kres into that pod with kubectl cp, and add --root /host";

pub const PS_ON_HOST: &str =
    "run it as root on the node, or under kubectl debug node/NAME with --root /host.";

impl Action {
    /// `kres why`, for everything or for one namespace.
    pub fn why_all(namespace: Option<&str>) -> Self {
        (namespace.into_iter()).fold(Self::kres(&["why"]), Self::in_namespace)
    }

    pub fn why(target: impl ToString) -> Self {
        Self::kres(&["why"]).operand(target)
    }

    pub fn why_node(node: &str) -> Self {
        Self::why(format!("node/{node}"))
    }

    /// In `A/B` a kind wins over a namespace of the same name.
    pub fn why_pod(namespace: &str, name: &str) -> Self {
        match Target::names_a_kind(namespace) {
            true => Self::why(format!("{namespace}/pod/{name}")),
            false => Self::why(format!("{namespace}/{name}")),
        }
    }

    /// A node's history from the whole hour that leads up to this time.
    pub fn history_around(node: &str, time: Timestamp) -> Self {
        let start =
            Timestamp::from_second((time.as_second() - 600).max(0) / 3600 * 3600).unwrap_or(time);
        Self::kres(&["history"]).operand(node).since(start)
    }

    pub fn since(self, start: Timestamp) -> Self {
        self.args(&["--since"]).operand(start.strftime("%FT%TZ"))
    }

    pub fn pods_on<'a>(node: impl Into<Option<&'a str>>) -> Self {
        Self::kres(&["--pods"]).operand_or(node.into(), ANY_NODE)
    }

    pub fn wide(self) -> Self {
        self.args(&["-o", "wide"])
    }

    pub fn with_resource(self, resource: &ResourceName) -> Self {
        self.args(&["--resource"]).operand(resource)
    }

    /// By the usage of a resource, or with none by cpu requests.
    pub fn sorted_by_usage(self, resource: Option<&ResourceName>) -> Self {
        match resource {
            None => self.args(&["--sort", "cpu"]),
            Some(ResourceName::Cpu) => self.args(&["--sort", "cpu-used"]),
            Some(_) => self.args(&["--sort", "mem-used"]),
        }
    }

    pub fn workloads_in(namespace: &str) -> Self {
        Self::kres(&["--by", "workload"]).in_namespace(namespace)
    }

    pub fn what_if_apply(files: &[std::path::PathBuf]) -> Self {
        let apply = Self::kres(&["what-if", "apply"]);
        files
            .iter()
            .fold(apply, |action, file| match file.as_os_str() == "-" {
                true => action.args(&["-f", "-"]),
                false => action.args(&["-f"]).path(file),
            })
    }

    pub fn quota(namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => Self::kres(&["quota"]).in_namespace(namespace),
            None => Self::kres(&["quota", "-A"]),
        }
    }

    pub fn oom_kills_on(node: Option<&str>) -> Self {
        Self::kres(&["oom", "--node"]).operand_or(node, ANY_NODE)
    }

    /// `kres oom`, on the log that this command prints.
    pub fn into_oom(self) -> Self {
        self.pipe(Self::kres(&["oom", "-"]))
    }

    pub fn read_kernel_log(node: Option<&str>) -> Self {
        Self::ssh(node, &["dmesg"]).into_oom()
    }

    /// The arguments that list a machine's processes, the heaviest users of a resource first.
    pub fn ps(resource: &ResourceName) -> &'static [&'static str] {
        match resource {
            ResourceName::Cpu => &["kres", "ps"],
            _ => &["kres", "ps", "--sort", "mem"],
        }
    }

    pub fn ps_briefly() -> Self {
        Self::local(&["kres", "ps", "--interval", "100ms"])
    }

    pub fn disk_waits() -> Self {
        Self::local(&["iostat", "-x", "1"])
    }

    pub fn find_disk_use(node: &str) -> Self {
        let run = |argv| Self::on_node(node, argv);
        let free = run(&["df", "-i"]).after(run(&["df", "-h"]), Chain::Sequence);
        run(&["du", "-xhd2", "/var"]).after(free, Chain::Sequence)
    }

    pub fn find_inode_use(node: &str) -> Self {
        Self::on_node(node, &["du", "--inodes", "-x", "/var"])
    }

    pub fn kubelet_log(node: &str) -> Self {
        Self::on_node(node, &["journalctl", "-u", "kubelet", "-n", "50"])
    }

    pub fn previous_boot_log(node: &str) -> Self {
        Self::on_node(node, &["journalctl", "-b", "-1", "-n", "50"])
    }

    pub fn debug_node(node: &str) -> Self {
        let debug = Self::kubectl_write(&["debug"]).operand(format!("node/{node}"));
        debug.args(&["-it", "--image=debian"])
    }

    pub fn describe(kind: &str, namespace: &str, name: &str) -> Self {
        let describe = Self::kubectl(&["describe"]).operand(kind.to_lowercase());
        describe.in_namespace(namespace).operand(name)
    }

    pub fn describe_node(node: &str) -> Self {
        Self::kubectl(&["describe", "node"]).operand(node)
    }

    pub fn describe_pod(pod: &ObjectMeta) -> Self {
        Self::describe("pod", &pod.namespace, &pod.name)
    }

    pub fn all_logs(pod: &ObjectMeta) -> Self {
        Self::kubectl(&["logs", "--all-containers"]).of(pod)
    }

    pub fn logs(pod: &ObjectMeta, container: &str) -> Self {
        let logs = Self::kubectl(&["logs"]).of(pod);
        logs.args(&["-c"]).operand(container)
    }

    pub fn previous_logs(pod: &ObjectMeta, container: &str) -> Self {
        Self::logs(pod, container).args(&["--previous"])
    }

    pub fn explain_field(field: &'static str) -> Self {
        Self::kubectl(&["explain", field])
    }

    pub fn taint_out_of_service(node: &str) -> Self {
        let taint = Self::kubectl_write(&["taint", "node"]).operand(node);
        taint.args(&["node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"])
    }

    pub fn undo_rollout(namespace: &str, deployment: &str) -> Self {
        let undo = Self::kubectl_write(&["rollout", "undo", "deployment"]);
        undo.in_namespace(namespace).operand(deployment)
    }

    pub fn delete_node(node: &str) -> Self {
        Self::kubectl_write(&["delete", "node"]).operand(node)
    }

    pub fn force_delete(namespace: &str, pods: &[&str]) -> Self {
        let delete = Self::kubectl_write(&["delete", "pod"]).in_namespace(namespace);
        let delete = pods.iter().fold(delete, Self::operand);
        delete.args(&["--force", "--grace-period=0"])
    }

    pub fn remove_finalizers(pod: &ObjectMeta) -> Self {
        let patch = Self::kubectl_write(&["patch", "pod"]).of(pod);
        patch.args(&["-p", r#"{"metadata":{"finalizers":null}}"#])
    }

    fn of(self, object: &ObjectMeta) -> Self {
        self.in_namespace(&object.namespace).operand(&object.name)
    }
}
