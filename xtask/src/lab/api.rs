//! A small JSON client for a lab's API server.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{Method, Request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::objects::{With, collection_path, object, object_path};
use crate::wait;

const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

/// Calls take a path such as `/api/v1/nodes/a`, or an object whose own fields give the path.
#[derive(Clone)]
pub struct Api {
    agent: Agent,
    server: String,
    token: String,
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Api {
    pub fn new(server: &str, authority_pem: &str, token: &str) -> Result<Self> {
        let authority = Certificate::from_pem(authority_pem.as_bytes())?;
        #[expect(deprecated, reason = "ring is the provider that kres builds already")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::new_with_certs(&[authority]))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(8)
            .timeout_global(Some(wait::PATIENCE))
            .build();
        Ok(Self {
            agent: config.into(),
            server: server.into(),
            token: token.into(),
        })
    }

    /// One request. Any HTTP status is a reply, not an error.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let request = Request::builder()
            .method(&method)
            .uri(format!("{}{path}", self.server))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", content_type)
            .header("User-Agent", "xtask")
            .body(body.map(Value::to_string).unwrap_or_default())?;
        let mut reply = self
            .agent
            .run(request)
            .with_context(|| format!("{method} {path}"))?;
        let body = reply
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_string()?;
        Ok(Reply {
            status: reply.status().as_u16(),
            body,
        })
    }

    /// The body at `path`, whatever its format.
    pub fn text(&self, path: &str) -> Result<String> {
        self.send(Method::GET, path, "text/plain", None)?.text(path)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.find(path)?
            .with_context(|| format!("{path} does not exist"))
    }

    /// The object at `path`, or `None` for a 404.
    pub fn find(&self, path: &str) -> Result<Option<Value>> {
        let reply = self.send(Method::GET, path, "application/json", None)?;
        (reply.status != 404).then(|| reply.json(path)).transpose()
    }

    /// The items of the list at `path`.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        serde_json::from_value(self.get(path)?["items"].take())
            .with_context(|| format!("{path} is no list"))
    }

    /// Hands each event after `version` to `handle`, until the server ends the watch.
    pub fn watch(&self, path: &str, version: &str, mut handle: impl FnMut(Value)) -> Result<()> {
        let query = format!("watch&allowWatchBookmarks=true&resourceVersion={version}");
        let request = (self.agent.get(format!("{}{path}?{query}", self.server)))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("User-Agent", "xtask");
        let reply = request.config().timeout_global(None).build().call()?;
        ensure!(reply.status() == 200, "{path}: HTTP {}", reply.status());
        for line in BufReader::new(reply.into_body().into_reader()).lines() {
            let event: Value = serde_json::from_str(&line?)?;
            ensure!(event["type"] != "ERROR", "{path}: {event}");
            handle(event);
        }
        Ok(())
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(Method::POST, path, "application/json", Some(body))?
            .json(path)
    }

    /// Creates an object. A pod's `status`, which creation ignores, is then set as a kubelet would.
    pub fn create(&self, object: &Value) -> Result<Value> {
        let created = self.post(&collection_path(object), object)?;
        match object.get("status") {
            Some(status) if object["kind"] == "Pod" => self.set_status(&created, status),
            _ => Ok(created),
        }
    }

    pub fn create_all<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        objects
            .into_iter()
            .try_for_each(|object| self.create(object).map(drop))
    }

    /// Adds a custom resource that takes any fields, and waits until the server lists it.
    pub fn define(&self, api_version: &str, plural: &str, kind: &str, scope: &str) -> Result<()> {
        let (group, version) = api_version
            .split_once('/')
            .context("a custom resource needs a group")?;
        let name = format!("{plural}.{group}");
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.create(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name).with(json!({
            "metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"plural": plural, "kind": kind},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        })))?;
        // The answer is 404 and then 429 while the server sets up.
        let path = format!("/apis/{api_version}/{plural}?resourceVersion=0");
        wait::until(&path, || {
            Ok((self.send(Method::GET, &path, "text/plain", None)?.status == 200).then_some(()))
        })
    }

    /// A JSON merge patch, in which a list replaces the old one.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send(Method::PATCH, path, MERGE_PATCH, Some(patch))?
            .json(path)
    }

    /// A strategic merge patch, in which containers and conditions merge by name.
    pub fn strategic_patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send(Method::PATCH, path, STRATEGIC_PATCH, Some(patch))?
            .json(path)
    }

    pub fn set_status(&self, object: &Value, status: &Value) -> Result<Value> {
        self.patch(
            &format!("{}/status", object_path(object)),
            &json!({"status": status}),
        )
    }

    /// An ordinary deletion. With no kubelet to finish it, a pod on a node stays terminating.
    pub fn delete(&self, path: &str) -> Result<Value> {
        self.send(Method::DELETE, path, "application/json", None)?
            .json(path)
    }

    /// A deletion with a grace period. With 0 seconds a pod goes at once.
    pub fn delete_within(&self, path: &str, seconds: u32) -> Result<Value> {
        self.delete(&format!("{path}?gracePeriodSeconds={seconds}"))
    }

    /// Waits for the object or list at `path` to exist and pass `test`, and returns it.
    pub fn wait_until(&self, path: &str, mut test: impl FnMut(&Value) -> bool) -> Result<Value> {
        let mut last = None;
        wait::until(path, || {
            last = self.find(path)?;
            Ok(last.take_if(|object| test(object)))
        })
        .with_context(|| format!("last seen: {}", last.unwrap_or_default()))
    }

    pub fn wait_until_gone(&self, path: &str) -> Result<()> {
        wait::until(&format!("{path} to go"), || {
            Ok(self.find(path)?.is_none().then_some(()))
        })
    }

    /// Waits until the server's cache of a collection, such as `/api/v1/pods`, has every write so far.
    /// kres reads from that cache, so a test calls this between changing the cluster and running kres.
    pub fn wait_for_cache(&self, collection: &str) -> Result<()> {
        let versions = |path: &str| -> Result<BTreeSet<String>> {
            let items = self.list(path)?;
            Ok(items
                .iter()
                .map(|item| item["metadata"]["resourceVersion"].to_string())
                .collect())
        };
        wait::until(&format!("the cache of {collection}"), || {
            let cached = versions(&format!("{collection}?resourceVersion=0"))?;
            Ok((cached == versions(collection)?).then_some(()))
        })
    }
}

impl Reply {
    fn text(self, path: &str) -> Result<String> {
        ensure!(
            self.status < 300,
            "{path}: HTTP {}: {}",
            self.status,
            self.body
        );
        Ok(self.body)
    }

    fn json(self, path: &str) -> Result<Value> {
        serde_json::from_str(&self.text(path)?)
            .with_context(|| format!("{path} did not answer in JSON"))
    }
}
