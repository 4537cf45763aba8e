//! Pod UIDs and container ids, as cgroup paths and logs on a node spell them.

use serde::Serialize;

use super::Pod;

/// Runtimes and `docker ps` shorten an id to this many digits.
const SHORT_ID: usize = 12;
const WHOLE_ID: usize = 64;

/// A pod's UID, or the 32-digit config hash that a static pod runs under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PodUid(String);

/// A container's id, whole or shortened, without the runtime's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ContainerId(String);

/// What a cgroup path, a log line or an argument says about a container or its pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ids {
    pub pod: Option<PodUid>,
    pub container: Option<ContainerId>,
}

impl PodUid {
    /// Also takes systemd's spelling, with underscores.
    pub fn parse(text: &str) -> Option<Self> {
        let groups = || text.split(['-', '_']);
        let has_shape = |lengths: &[usize]| groups().map(str::len).eq(lengths.iter().copied());
        ((has_shape(&[8, 4, 4, 4, 12]) || has_shape(&[32])) && groups().all(is_hex))
            .then(|| Self(text.to_ascii_lowercase().replace('_', "-")))
    }
}

impl ContainerId {
    /// Takes 12 to 64 digits, alone or as in `containerd://ID`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.split_once("://").map_or(text, |(_, digits)| digits);
        ((SHORT_ID..=WHOLE_ID).contains(&digits.len()) && is_hex(digits))
            .then(|| Self(digits.to_ascii_lowercase()))
    }

    pub fn short(&self) -> &str {
        &self.0[..SHORT_ID]
    }

    pub fn is_whole(&self) -> bool {
        self.0.len() == WHOLE_ID
    }

    /// Whether one is the other, or the other shortened.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }
}

impl Ids {
    pub fn is_empty(&self) -> bool {
        self.pod.is_none() && self.container.is_none()
    }
}

impl Pod {
    /// The UID in its cgroup path and log folder, which for a static pod is the config hash.
    pub fn uid_on_node(&self) -> Option<PodUid> {
        let hash = self.metadata.config_hash().and_then(PodUid::parse);
        hash.or_else(|| PodUid::parse(&self.metadata.uid))
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

super::text::display_as_serialized!(PodUid, ContainerId);
