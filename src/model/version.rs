//! A release of Kubernetes.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u32,
    minor: u32,
    patch: u32,
}

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    /// Reads a git version, and ignores what a distribution adds: `v1.31.4-eks-2d5f260`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim_start_matches('v').split(['.', '-', '+']);
        let mut number = || parts.next()?.parse().ok();
        // A server that was built without a version calls itself v0.0.0.
        Some(Self::new(number()?, number()?, number()?)).filter(|version| version.major > 0)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "v{}.{}.{}", self.major, self.minor, self.patch)
    }
}

super::text::serialize_as_displayed!(Version);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ServerVersion {
    pub version: Version,
    /// It is the newest kubelet's version. The server may be newer, but not older.
    pub inferred: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_whatever_follows_them() {
        let parsed = ["v1.5.2+43a9be4", "1.10.0", "v1.31.4-eks-2d5f260"].map(Version::parse);
        assert_eq!(parsed[2], Some(Version::new(1, 31, 4)));
        assert!(parsed[0].is_some() && parsed.is_sorted());
        for text in ["", "v1.5", "v0.0.0-master+$Format:%H$", "latest"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}
