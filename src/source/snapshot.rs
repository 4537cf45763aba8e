//! Writes all that kres reads from a source as one Kubernetes list.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use super::access::{is_usage, lock};
use super::files::SnapshotHeader;
use super::files::spool::{Spool, SpoolRange};
use super::handle::Source;
use super::query::Query;
use super::reading::PendingRead;
use crate::error::{Error, Result};
use crate::model::text::escaped;
use crate::model::{Kind, Object, with_object_type};

/// Everything is read before anything is written, so a failed read leaves no half snapshot.
pub struct Snapshot {
    spool: Arc<Mutex<Spool>>,
    kinds: Vec<(Kind, Vec<SpooledItem>)>,
    header: SnapshotHeader,
    /// The kinds that could not be read, with the reasons.
    pub left_out: Vec<(Kind, Error)>,
}

#[derive(Clone)]
struct SpooledItem {
    key: String,
    span: SpoolRange,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Typed<'a, T> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    object: &'a T,
}

impl Snapshot {
    pub fn take(source: &Source, namespace: Option<&str>) -> Result<Self> {
        let spool = Arc::default();
        let start = |kind: Kind| {
            let mut query = Query::all().in_namespace(namespace);
            query.per_container = kind == Kind::PodMetrics;
            let spool = Arc::clone(&spool);
            let reading = with_object_type!(kind, T => gather::<T>(source, query, spool));
            (kind, reading)
        };
        let readings: Vec<_> = Kind::ALL.iter().copied().map(start).collect();
        let version = source.server_version();
        let (mut kinds, mut left_out) = (Vec::new(), Vec::new());
        for (kind, reading) in readings {
            let outcome = match is_usage(kind) {
                true => reading.wait_briefly(),
                false => reading.wait(),
            };
            match outcome {
                Ok(items) => kinds.push((kind, items?)),
                Err(error) if source.has_none(kind, &error) => kinds.push((kind, Vec::new())),
                Err(error) if is_usage(kind) || kind != Kind::Pod && error.is_withheld() => {
                    left_out.push((kind, error));
                }
                Err(error) => return Err(error),
            }
        }
        if !source.backend.keeps_order() {
            for (_, items) in &mut kinds {
                items.sort_by(|a, b| a.key.cmp(&b.key));
            }
        }
        let stated = version.wait_briefly().ok().filter(|it| !it.inferred);
        let names = kinds.iter().map(|(kind, _)| kind.name().to_owned());
        let header = SnapshotHeader {
            time: Some(source.now()),
            server_version: stated.map(|server| server.version.to_string()),
            namespace: namespace.map(str::to_owned),
            kinds: names.collect(),
            missing_pod_notes: source.missing_pod_notes(namespace),
            has_empty_dirs: !source.may_lack_empty_dirs(),
        };
        Ok(Self {
            spool,
            kinds,
            header,
            left_out,
        })
    }

    pub fn counts(&self) -> impl Iterator<Item = (Kind, usize)> {
        self.kinds.iter().map(|(kind, items)| (*kind, items.len()))
    }

    /// One document with an item on each line: any cut shows, and both jq and grep work on it.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = serde_json::to_string(&self.header)?;
        write!(
            out,
            r#"{{"apiVersion":"v1","kind":"List","metadata":{{"kresSnapshot":{}}},"items":["#,
            escaped(&header)
        )?;
        let spool = lock(&self.spool);
        let mut replay = spool.replay();
        for (index, item) in self.kinds.iter().flat_map(|(_, items)| items).enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            out.write_all(replay.get(item.span).map_err(io::Error::other)?)?;
        }
        out.write_all(b"\n]}\n")?;
        out.flush()
    }
}

fn gather<T: Object>(
    source: &Source,
    query: Query,
    spool: Arc<Mutex<Spool>>,
) -> PendingRead<Result<Vec<SpooledItem>>> {
    let add = move |gathered: &mut Result<Vec<SpooledItem>>, object: T| {
        if let Ok(items) = gathered {
            match spool_object(&object, &spool) {
                Ok(item) => items.push(item),
                Err(error) => *gathered = Err(error),
            }
        }
    };
    source.fold(query, Ok(Vec::new()), add)
}

fn spool_object<T: Object>(object: &T, spool: &Mutex<Spool>) -> Result<SpooledItem> {
    let typed = Typed {
        api_version: T::KIND.api_version(),
        kind: T::KIND.name(),
        object,
    };
    let key = object.meta().key().to_string();
    let json = serde_json::to_string(&typed)
        .map_err(|error| Error::unreadable(format!("cannot save {key}: {error}")))?;
    let span = lock(spool).push(escaped(&json).as_bytes())?;
    Ok(SpooledItem { key, span })
}
