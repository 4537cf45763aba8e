//! The server's version, in each form that a server or kubectl gives it.

use serde::Deserialize;

use crate::model::Version;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VersionInfo {
    git_version: String,
    /// Support bundles call it `info`.
    #[serde(alias = "info")]
    server_version: Option<Box<VersionInfo>>,
}

/// From `/version` or `kubectl version -o json`.
pub fn from_json(json: &[u8]) -> Option<Version> {
    let answer: VersionInfo = serde_json::from_slice(json).ok()?;
    Version::parse(
        &answer
            .server_version
            .as_deref()
            .unwrap_or(&answer)
            .git_version,
    )
}

/// From a line of `kubectl version` or `oc version`, old or new. kubectl prints it in
/// `pkg/cmd/version/version.go`.
pub fn from_line(line: &str) -> Option<Version> {
    let mut labels = ["Server Version: ", "Kubernetes Version: "].into_iter();
    let rest = labels.find_map(|label| line.trim().strip_prefix(label))?;
    let rest = rest.split_once("GitVersion:\"").map_or(rest, |(_, it)| it);
    // OpenShift's own number, on its `Server Version` line, has no `v`.
    Version::parse(rest.split('"').next()?.strip_prefix('v')?)
}

/// From all that kubectl printed.
pub fn from_text(text: &str) -> Option<Version> {
    from_json(text.as_bytes()).or_else(|| text.lines().find_map(from_line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_version_is_taken() {
        for text in [
            r#"{"major":"1","gitVersion":"v1.5.2+43a9be4"}"#,
            r#"{"clientVersion":{"gitVersion":"v1.9.0"},"serverVersion":{"gitVersion":"v1.5.2"}}"#,
            "Client Version: v1.9.0\r\nServer Version: v1.5.2\r\n",
            "Server Version: 4.14.1\nKubernetes Version: v1.5.2+abc",
            r#"Server Version: version.Info{Major:"1", GitVersion:"v1.5.2", Compiler:"gc"}"#,
        ] {
            assert_eq!(from_text(text), Some(Version::new(1, 5, 2)), "{text}");
        }
        assert_eq!(
            from_text(r#"{"clientVersion":{"gitVersion":"v1.9.0"}}"#),
            None
        );
    }
}
