//! Whose history a file is, and where each cluster's file is kept by default.

use std::path::PathBuf;
use std::{fmt, fs};

use etcetera::BaseStrategy;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rusqlite::Connection;

use super::rows::query_one;

const EXTENSION: &str = "db";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// A cluster, or one namespace of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedCluster {
    /// The UID of `namespace`, or else of kube-system. `None` if the account may not read that.
    pub uid: Option<String>,
    /// Such as `context prod`. Two clusters can share it, so it counts only where a UID is missing.
    pub name: String,
    pub namespace: Option<String>,
}

impl RecordedCluster {
    pub fn is(&self, other: &Self) -> bool {
        self.namespace == other.namespace
            && match (&self.uid, &other.uid) {
                (Some(one), Some(other)) => one == other,
                _ => self.name == other.name,
            }
    }

    pub(super) fn stored_in(connection: &Connection) -> rusqlite::Result<Option<Self>> {
        let query = "SELECT cluster_uid, cluster_name, namespace FROM recording";
        query_one(connection, query, [], |row| {
            Ok(Self {
                uid: row.get(0)?,
                name: row.get(1)?,
                namespace: row.get(2)?,
            })
        })
    }
}

impl fmt::Display for RecordedCluster {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(formatter, "namespace {namespace} of ")?;
        }
        let uid = self.uid.as_ref().map(|uid| format!(" ({uid})"));
        write!(formatter, "{}{}", self.name, uid.unwrap_or_default())
    }
}

/// The place of kres in the user's data folder.
pub struct DataFolder(PathBuf);

impl DataFolder {
    /// `None` for a user with no home.
    pub fn find() -> Option<Self> {
        let folders = etcetera::choose_base_strategy().ok()?;
        Some(Self(folders.data_dir().join("kres")))
    }

    pub fn histories(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        (entries.map(|entry| entry.path()))
            .filter(|path| path.extension().is_some_and(|it| it == EXTENSION))
    }

    pub fn file_for(&self, cluster: &RecordedCluster) -> PathBuf {
        let stem = match (&cluster.uid, &cluster.namespace) {
            (Some(uid), _) => uid.clone(),
            (None, Some(namespace)) => format!("{}/{namespace}", cluster.name),
            (None, None) => cluster.name.clone(),
        };
        let stem = utf8_percent_encode(&stem, ESCAPED);
        self.0.join(format!("{stem}.{EXTENSION}"))
    }
}
