//! Manifests: objects that no server has seen yet.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::identify;
use super::split::{RawObject, Visitor, split};
use crate::error::{Error, Result};
use crate::input::{self, name_of};
use crate::model::{Action, Message};
use crate::model::{
    Kind, LimitRange, Object, ObjectMeta, PersistentVolumeClaim, Pod, PodSet, ResourceQuota,
    RuntimeClass, with_workload_type,
};
use crate::source::decode::json::fields;
use crate::source::decode::{Encoded, decode};

/// Bounds the work, since each workload is judged against every node.
const MAX_WORKLOADS: usize = 1000;

#[derive(Default)]
pub struct Manifest {
    /// In the order of the text.
    pub planned: Vec<ManifestWorkload>,
    pub claims: Vec<PersistentVolumeClaim>,
    pub limit_ranges: Vec<LimitRange>,
    pub quotas: Vec<ResourceQuota>,
    pub runtime_classes: Vec<RuntimeClass>,
    pub autoscalers: Vec<Autoscaler>,
    /// `Kind/name` of objects that have containers, but are of no kind that kres knows.
    pub unknown: Vec<String>,
    /// How many of `planned` are from files before the one being read.
    planned_earlier: usize,
    is_template: bool,
}

/// The workload that a HorizontalPodAutoscaler scales, and its `minReplicas`.
pub struct Autoscaler {
    /// Empty where the manifest names none.
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub least: usize,
}

impl Autoscaler {
    fn of(document: &RawObject) -> Self {
        let object = field(document, "");
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (spec, target) = (&object["spec"], &object["spec"]["scaleTargetRef"]);
        let least = spec["minReplicas"].as_u64();
        Self {
            namespace: text(&object["metadata"]["namespace"]),
            kind: text(&target["kind"]),
            name: text(&target["name"]),
            least: least.and_then(|it| u32::try_from(it).ok()).unwrap_or(1) as usize,
        }
    }
}

pub enum ManifestWorkload {
    Pod(Box<Pod>),
    Set(Box<PodSet>),
}

impl ManifestWorkload {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Pod(_) => Kind::Pod,
            Self::Set(set) => set.kind,
        }
    }

    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Pod(pod) => &pod.metadata,
            Self::Set(set) => &set.metadata,
        }
    }

    fn is(&self, kind: &str, namespace: &str, name: &str) -> bool {
        let meta = self.meta();
        self.kind().name() == kind && meta.namespace == namespace && meta.name == name
    }
}

impl Manifest {
    /// Each path is a file, a folder of files, or `-`.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut manifest = Self::default();
        for path in paths {
            manifest.read_path(path)?;
        }
        if manifest.planned.is_empty() {
            let names: Vec<String> = paths.iter().map(|path| name_of(path)).collect();
            let error =
                Error::unreadable(format!("{} holds no Pod and no workload", names.join(", ")));
            return Err(match manifest.unknown.first() {
                Some(object) => {
                    error.hint(format!("kres does not know how {object} makes its pods"))
                }
                None => error,
            });
        }
        Ok(manifest)
    }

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
        self.planned_earlier = self.planned.len();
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
        if self.planned.len() == MAX_WORKLOADS {
            return Err(format!("there are more than {MAX_WORKLOADS} workloads"));
        }
        self.planned
            .retain(|old| meta.name.is_empty() || !old.is(kind, &meta.namespace, &meta.name));
        self.planned.push(new);
        Ok(())
    }

    /// Whether another object here makes this one, as in the output of `kubectl get all`.
    pub fn is_derived(&self, planned: &ManifestWorkload) -> bool {
        let meta = planned.meta();
        let mut all = self.planned.iter();
        meta.controller()
            .is_some_and(|owner| all.any(|it| it.is(&owner.kind, &meta.namespace, &owner.name)))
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
            && self.planned.len() > self.planned_earlier
            && fields(document.json).any(|(key, _)| is_objects(key))
        {
            return Err("this has no kind, or repeats a key of the object above".to_owned());
        }
        if kind == "HorizontalPodAutoscaler" {
            self.autoscalers.push(Autoscaler::of(document));
        }
        if has_containers && kind != "CustomResourceDefinition" {
            let name = field(document, "/metadata/name");
            let name = name.as_str().unwrap_or_default();
            self.unknown.push(format!("{kind}/{name}"));
        }
        Ok(())
    }
}

fn render_first() -> Message {
    let render = Action::local(&["helm", "template"]).placeholder("CHART");
    Message::offer(
        "if this is a template, render it:",
        render.pipe(Action::kres(&["fit", "-f", "-"])),
    )
}

impl Visitor for Manifest {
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
            Kind::PersistentVolumeClaim => self.claims.push(parsed(&document)?),
            Kind::LimitRange => self.limit_ranges.push(parsed(&document)?),
            Kind::ResourceQuota => self.quotas.push(parsed(&document)?),
            Kind::RuntimeClass => self.runtime_classes.push(parsed(&document)?),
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
