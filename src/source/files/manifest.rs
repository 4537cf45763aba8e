//! Reads manifests from files, folders and standard input.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::identify;
use super::split::{RawObject, Visitor, split};
use crate::error::{Error, Result};
use crate::input::{self, name_of};
use crate::model::manifest::{Autoscaler, Manifest, ManifestWorkload};
use crate::model::owners::Workload;
use crate::model::{Action, Kind, Message, Object, PodSet, with_workload_type};
use crate::source::decode::json::fields;
use crate::source::decode::{Encoded, decode};

/// Bounds the work, since each workload is judged against every node.
const MAX_WORKLOADS: usize = 1000;

#[derive(Default)]
struct ManifestReader {
    manifest: Manifest,
    /// How many workloads are from files before the one being read.
    earlier_workloads: usize,
    is_template: bool,
}

/// Each path is a file, a folder of files, or `-`.
pub fn read_manifest(paths: &[PathBuf]) -> Result<Manifest> {
    let mut reader = ManifestReader::default();
    paths.iter().try_for_each(|path| reader.read_path(path))?;
    if !reader.manifest.workloads.is_empty() {
        return Ok(reader.manifest);
    }
    let names = Vec::from_iter(paths.iter().map(|path| name_of(path))).join(", ");
    let error = Error::unreadable(format!("{names} holds no Pod and no workload"));
    let unknown = reader.manifest.unknown.iter().take(1);
    let hints = unknown.map(|object| format!("kres does not know how {object} makes its pods"));
    Err(hints.fold(error, Error::hint))
}

impl ManifestReader {
    fn read_path(&mut self, path: &Path) -> Result<()> {
        let failed = |cause| cannot_read(path, cause);
        if input::is_stdin(path) {
            return self.read_text(path, input::stdin("-f -")?);
        }
        if !path.is_dir() {
            return self.read_text(path, File::open(path).map_err(failed)?);
        }
        let listing = fs::read_dir(path).and_then(|all| all.map(|it| Ok(it?.path())).collect());
        let mut children: Vec<PathBuf> = listing.map_err(failed)?;
        children.sort();
        let is_manifest = |child: &&PathBuf| {
            let ending = child.extension().and_then(|ending| ending.to_str());
            child.is_file() && matches!(ending, Some("yaml" | "yml" | "json"))
        };
        let mut manifests = children.iter().filter(is_manifest);
        manifests.try_for_each(|child| self.read_path(child))
    }

    fn read_text(&mut self, path: &Path, text: impl Read) -> Result<()> {
        self.earlier_workloads = self.manifest.workloads.len();
        split(text, self).map_err(|cause| {
            let error = cannot_read(path, &cause);
            match self.is_template || cause.excerpt.contains("{{") {
                true => error.hint(render_first()),
                false => error,
            }
        })
    }

    /// The later of two objects with one name wins, as it does with `kubectl apply`.
    fn plan(&mut self, new: ManifestWorkload) -> Result<(), String> {
        let (kind, meta) = (new.kind().name(), new.meta());
        let containers = match &new {
            ManifestWorkload::Pod(pod) => &pod.spec.containers,
            ManifestWorkload::Set(set) => &set.template.spec.containers,
        };
        if containers.is_empty() {
            let name = &meta.name;
            let problem = format!("{kind} {name} has no containers; check its indentation");
            return Err(problem);
        }
        if self.manifest.workloads.len() == MAX_WORKLOADS {
            return Err(format!("there are more than {MAX_WORKLOADS} workloads"));
        }
        let workloads = &mut self.manifest.workloads;
        workloads.retain(|old| meta.name.is_empty() || !old.is(kind, &meta.namespace, &meta.name));
        workloads.push(new);
        Ok(())
    }

    fn other_kind(&mut self, document: &RawObject) -> Result<(), String> {
        let kind = &document.declared.kind;
        let has_containers = memchr::memmem::find(document.json, br#""containers""#).is_some();
        if has_containers && kind.is_empty() {
            return Err("this object has containers and no kind".to_owned());
        }
        // A repeated key starts another document. A file of a chart's values has no kind either.
        let is_objects = |key: &[u8]| matches!(key, br#""spec""# | br#""metadata""#);
        if kind.is_empty()
            && self.manifest.workloads.len() > self.earlier_workloads
            && fields(document.json).any(|(key, _)| is_objects(key))
        {
            return Err("this has no kind, or repeats a key of the object above".to_owned());
        }
        if kind == "HorizontalPodAutoscaler" {
            self.manifest.autoscalers.push(autoscaler(document));
        }
        if has_containers && kind != "CustomResourceDefinition" {
            let name = field(document, "/metadata/name");
            let name = name.as_str().unwrap_or_default();
            self.manifest.unknown.push(format!("{kind}/{name}"));
        }
        Ok(())
    }
}

fn autoscaler(document: &RawObject) -> Autoscaler {
    let object = field(document, "");
    let text = |path| object.pointer(path).and_then(Value::as_str).unwrap_or("");
    let (kind, name) = ("/spec/scaleTargetRef/kind", "/spec/scaleTargetRef/name");
    let min = object["spec"]["minReplicas"].as_u64();
    Autoscaler {
        target: Workload::new(text("/metadata/namespace"), text(kind), text(name)),
        min_replicas: min.and_then(|it| u32::try_from(it).ok()).unwrap_or(1) as usize,
    }
}

fn render_first() -> Message {
    let render = Action::local(&["helm", "template"]).placeholder("CHART");
    let fit = render.pipe(Action::kres(&["fit", "-f", "-"]));
    Message::offer("if this is a template, render it:", fit)
}

impl Visitor for ManifestReader {
    fn object(&mut self, document: RawObject) -> Result<(), String> {
        let Some(kind) = identify::by_type(&document.declared) else {
            return self.other_kind(&document);
        };
        if let Some(set) = with_workload_type!(kind, T => PodSet::from(parsed::<T>(&document)?)) {
            let replicas = field(&document, "/spec/replicas").as_i64();
            if replicas.is_some_and(i64::is_negative) {
                let name = &set.metadata.name;
                return Err(format!("{} {name} has negative replicas", kind.name()));
            }
            return self.plan(ManifestWorkload::Set(Box::new(set)));
        }
        match kind {
            Kind::Pod => self.plan(ManifestWorkload::Pod(Box::new(parsed(&document)?)))?,
            Kind::PersistentVolumeClaim => self.manifest.claims.push(parsed(&document)?),
            Kind::LimitRange => self.manifest.limit_ranges.push(parsed(&document)?),
            Kind::ResourceQuota => self.manifest.quotas.push(parsed(&document)?),
            Kind::RuntimeClass => self.manifest.runtime_classes.push(parsed(&document)?),
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, line: &str) -> Result<(), String> {
        self.is_template = line.trim_start().starts_with("{{");
        match self.is_template {
            true => Err("this is not YAML".to_owned()),
            false => Ok(()),
        }
    }
}

fn parsed<T: Object>(document: &RawObject) -> Result<T, String> {
    decode(Encoded::Json(document.json)).map_err(|error| error.to_string())
}

fn field(document: &RawObject, pointer: &str) -> Value {
    let object: Value = serde_json::from_slice(document.json).unwrap_or_default();
    object.pointer(pointer).cloned().unwrap_or_default()
}

fn cannot_read(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::unreadable(format!("cannot read {}: {cause}", name_of(path)))
}
