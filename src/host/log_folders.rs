//! The kubelet names its log files after pods and containers, which makes them an index that
//! needs neither a cluster nor the runtime's socket. Only names are read, never a log.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::names::{Identity, Names};
use crate::model::{ContainerId, PodUid};

/// Returns a note for each folder that exists and cannot be listed.
pub fn learn(root: &Path, names: &mut Names) -> Vec<String> {
    let mut notes = Vec::new();
    let mut list = |folder: &str| {
        let folder = root.join(folder);
        entries(&folder).unwrap_or_else(|error| {
            if error.kind() == io::ErrorKind::PermissionDenied {
                let folder = folder.display();
                notes.push(format!(
                    "{folder} names this node's pods, but only root may list it."
                ));
            }
            Vec::new()
        })
    };
    let (pods, containers) = (list("var/log/pods"), list("var/log/containers"));
    let pods = pods.iter().filter_map(|path| pod_folder(name(path)?));
    let containers = containers.iter().filter_map(|path| container_link(path));
    pods.chain(containers).for_each(|seen| names.learn(seen));
    notes
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries.map(|entry| entry.path()).collect())
}

fn name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

/// `NAMESPACE_POD_UID` as in `pkg/kubelet/kuberuntime/helpers.go`, or a bare `UID` from old
/// kubelets.
fn pod_folder(name: &str) -> Option<Identity> {
    let mut parts = name.rsplitn(3, '_');
    Some(Identity {
        pod_uid: Some(PodUid::parse(parts.next()?)?),
        pod: parts.next().map(str::to_owned),
        namespace: parts.next().map(str::to_owned),
        ..Identity::default()
    })
}

/// `POD_NAMESPACE_CONTAINER-ID.log`, a link into the pod's folder. A long name cuts the id short.
/// Follows `pkg/kubelet/kuberuntime/legacy.go`.
fn container_link(path: &Path) -> Option<Identity> {
    let (names, id) = name(path)?.strip_suffix(".log")?.rsplit_once('-')?;
    let mut names = names.splitn(3, '_').map(str::to_owned);
    let target = fs::read_link(path).unwrap_or_default();
    let folder = target.iter().find_map(|name| pod_folder(name.to_str()?));
    Some(Identity {
        pod: Some(names.next()?),
        namespace: Some(names.next()?),
        container: Some(names.next()?),
        container_id: Some(ContainerId::parse(id)?),
        pod_uid: folder.and_then(|folder| folder.pod_uid),
    })
}
