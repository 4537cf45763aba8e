//! Runs a kubeconfig's `exec` login plugin, as EKS, GKE and AKS use. It follows client-go's
//! `plugin/pkg/client/auth/exec/exec.go`.

use std::io::{self, IsTerminal, Read};
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::credentials::{ClientCert, Credentials, authorization};
use super::error::OpenError;
use super::kubeconfig::given;
use super::target::ApiTarget;
use crate::error::Error;
use crate::source::access::children::ChildSet;

const VERSIONS: [&str; 2] = [
    "client.authentication.k8s.io/v1",
    "client.authentication.k8s.io/v1beta1",
];
const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredential {
    api_version: String,
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// A plugin that fails is final: kubectl would only ask the same questions again.
pub fn run(
    exec: &ExecConfig,
    target: &ApiTarget,
    children: &ChildSet,
) -> Result<Credentials, OpenError> {
    let version = given(&exec.api_version).unwrap_or("with no apiVersion");
    if !VERSIONS.contains(&version) {
        let feature = format!("the login plugin {version}");
        return Err(OpenError::NeedsKubectl(feature));
    }
    let name = given(&exec.command).unwrap_or_default();
    let failure = |cause: &str| {
        let server = target.shown();
        let message = format!("cannot log in to {server}: the plugin {name} {cause}");
        Error::unreadable(message)
    };
    let interactive = match (&exec.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Never), _) => false,
        (Some(ExecInteractiveMode::Always), false) => {
            return Err(OpenError::Fatal(failure("needs a terminal on stdin")));
        }
        (_, terminal) => terminal,
    };
    let mut request = json!({
        "kind": "ExecCredential",
        "apiVersion": version,
        "spec": {"interactive": interactive},
    });
    if exec.provide_cluster_info {
        request["spec"]["cluster"] = cluster_info(target)?;
    }
    let mut command = command(name, exec, interactive);
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    let output = output(&mut command, children).map_err(|error| {
        OpenError::Fatal(if error.kind() == io::ErrorKind::NotFound {
            let hint = given(&exec.install_hint).unwrap_or("install it, or correct the kubeconfig");
            let lines = hint.lines().filter(|line| !line.trim().is_empty());
            lines.fold(failure("is not installed"), Error::hint)
        } else {
            failure(&format!("failed: {error}"))
        })
    })?;
    // The output is never quoted: however wrong its form, it may hold a token.
    credentials(&output, version)
        .ok_or_else(|| OpenError::Access(failure(&format!("printed no credential of {version}"))))
}

fn command(name: &str, exec: &ExecConfig, interactive: bool) -> Command {
    let mut command = Command::new(name);
    command.args(exec.args.iter().flatten());
    for variable in exec.env.iter().flatten() {
        if let Some(name) = variable.get("name") {
            command.env(name, variable.get("value").map_or("", String::as_str));
        }
    }
    if !interactive {
        command.stdin(Stdio::null());
    }
    command.stdout(Stdio::piped());
    command
}

fn output(command: &mut Command, children: &ChildSet) -> io::Result<Vec<u8>> {
    let mut child = children.spawn(command)?;
    let mut output = Vec::new();
    let stdout = child.stdout.take().expect("stdout is piped");
    if stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)? as u64 == MAX_OUTPUT_BYTES {
        return Err(io::Error::other("it printed 1 MiB or more"));
    }
    match child.wait()? {
        status if status.success() => Ok(output),
        status => Err(io::Error::other(status.to_string())),
    }
}

fn cluster_info(target: &ApiTarget) -> Result<Value, OpenError> {
    let cluster = &target.cluster;
    let mut extensions = cluster.extensions.iter().flatten();
    let config = extensions.find(|extension| extension.name == CLUSTER_EXTENSION);
    let mut info = json!({
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": target.authority()?.map(|pem| STANDARD.encode(pem)),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": config.map(|config| &config.extension),
    });
    if let Some(fields) = info.as_object_mut() {
        fields.retain(|name, value| name == "config" || !value.is_null());
    }
    Ok(info)
}

fn credentials(output: &[u8], version: &str) -> Option<Credentials> {
    let answer: ExecCredential = serde_json::from_slice(output).ok()?;
    let status = answer.status;
    let token = given(&status.token).map(|token| authorization("Bearer", token.trim()));
    let pair = given(&status.client_certificate_data).zip(given(&status.client_key_data));
    if answer.api_version != version || (token.is_none() && pair.is_none()) {
        return None;
    }
    Some(Credentials {
        authorization: token.transpose().ok()?,
        client_cert: pair.map(|(certificate, key)| ClientCert {
            certificate: certificate.into(),
            key: key.into(),
        }),
        expires: status.expiration_timestamp,
    })
}
