//! Which history file a command means.

use std::path::PathBuf;

use super::opened::{Reader, Session};
use super::sample_history;
use crate::error::{Error, ErrorKind, Result};
use crate::model::text::shell_word;
use crate::model::{Namespace, ObjectKey, Origin};
use crate::source::{Sample, Source, SourceSettings};
use crate::store::{DataFolder, History, RecordedCluster};

/// It is made with its cluster and cannot be deleted, so its UID is the cluster's.
pub const SYSTEM_NAMESPACE: &str = "kube-system";
const MAX_OFFERED: usize = 5;

/// The file that `--db` names, or else the default one of the live cluster behind `source`.
/// The first needs no source. The second costs a request only if the user has some history.
pub fn find(session: &Session, source: Option<Reader>) -> Result<Option<History>> {
    let settings = &session.settings;
    if let Some(file) = &settings.db {
        return History::open(file).map(Some);
    }
    if let (SourceSettings::Demo(Sample::Incident), Some(source)) = (&settings.source, source) {
        return sample_history::record(&source).map(Some);
    }
    let (SourceSettings::Live(_), Some(source)) = (&settings.source, source) else {
        return Ok(None);
    };
    let Some(folder) = DataFolder::find().filter(|it| it.histories().next().is_some()) else {
        return Ok(None);
    };
    let own_namespace = || (settings.namespace.clone()).or_else(|| source.default_namespace());
    let namespaces = std::iter::once_with(own_namespace).flatten().map(Some);
    for namespace in std::iter::once(None).chain(namespaces) {
        // The command's own reads will say what is wrong with the cluster.
        let Ok(cluster) = identify(&source, namespace.as_deref()) else {
            break;
        };
        match History::open(&folder.file_for(&cluster)) {
            Err(error) if error.kind == ErrorKind::NotFound => {}
            opened => return opened.map(Some),
        }
    }
    Ok(None)
}

/// The cluster's UID picks its default file, so with the cluster down only the user can.
pub fn offer(error: Error, session: &Session) -> Error {
    let settings = &session.settings;
    let folder = DataFolder::find().filter(|_| {
        settings.is_live() && settings.db.is_none() && error.kind == ErrorKind::Unreadable
    });
    let hint = |path: PathBuf| {
        let cluster = History::open(&path).ok()?.cluster().ok()??;
        let file = path.display().to_string();
        let (name, file) = (cluster.name, shell_word(&file));
        Some(format!("for what was recorded of {name}, add: --db {file}"))
    };
    let files = folder.iter().flat_map(DataFolder::histories);
    let hints = files.filter_map(hint).take(MAX_OFFERED);
    hints.fold(error, Error::hint)
}

/// A URL or a context's name can come to mean another cluster, and a UID cannot.
pub fn identify(source: &Source, namespace: Option<&str>) -> Result<RecordedCluster> {
    let found = source.get::<Namespace>(&ObjectKey {
        namespace: String::new(),
        name: namespace.unwrap_or(SYSTEM_NAMESPACE).to_owned(),
    });
    let (name, is_saved) = match source.origin() {
        // Each dump of a cluster has a name of its own.
        Origin::Saved(_) => ("saved data".to_owned(), true),
        origin => (origin.to_string(), false),
    };
    let uid = match found {
        Ok(found) => Some(found.metadata.uid).filter(|uid| !uid.is_empty()),
        Err(error) if error.kind == ErrorKind::Forbidden => None,
        Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
        Err(mut error) => match namespace {
            Some(namespace) if !is_saved => {
                error.message = format!("no namespace {namespace} in {name}");
                return Err(error);
            }
            _ => None,
        },
    };
    Ok(RecordedCluster {
        uid,
        name,
        namespace: namespace.map(str::to_owned),
    })
}
