//! Writes all that kres reads from a source as one Kubernetes list.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use super::spool::{Span, Spool};
use crate::error::{Error, Result};
use crate::model::text::escaped;
use crate::model::{Kind, Object, with_object_type};
use crate::source::{Query, Reading, Source};

/// What the items cannot say. It stands in the list's metadata.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub time: Option<Timestamp>,
    pub server_version: Option<String>,
    /// The only namespace that was read.
    pub namespace: Option<String>,
    /// The kinds that were read, so that having none of a kind differs from not knowing.
    pub kinds: Vec<String>,
    pub missing_pod_notes: Vec<String>,
}

/// Everything is read before anything is written, so a failed read leaves no half snapshot.
pub struct Snapshot {
    spool: Arc<Mutex<Spool>>,
    kinds: Vec<(Kind, Vec<Item>)>,
    header: Header,
    /// The kinds that could not be read, with the reasons.
    pub left_out: Vec<(Kind, Error)>,
}

#[derive(Clone)]
struct Item {
    key: String,
    span: Span,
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
            (
                kind,
                with_object_type!(kind, T => gather::<T>(source, query, Arc::clone(&spool))),
            )
        };
        let readings: Vec<_> = Kind::ALL.iter().copied().map(start).collect();
        let version = source.server_version();
        let (mut kinds, mut left_out) = (Vec::new(), Vec::new());
        for (kind, reading) in readings {
            let is_usage = matches!(kind, Kind::NodeMetrics | Kind::PodMetrics);
            match if is_usage {
                reading.wait_briefly()
            } else {
                reading.wait()
            } {
                Ok(items) => kinds.push((kind, items?)),
                Err(error) if is_usage || kind != Kind::Pod && error.is_withheld() => {
                    left_out.push((kind, error));
                }
                Err(error) => return Err(error),
            }
        }
        if !source.backend.keeps_order() {
            kinds
                .iter_mut()
                .for_each(|(_, items)| items.sort_by(|a, b| a.key.cmp(&b.key)));
        }
        let header = Header {
            time: Some(source.now()),
            server_version: (version.wait_briefly().ok())
                .filter(|server| !server.inferred)
                .map(|server| server.version.to_string()),
            namespace: namespace.map(str::to_owned),
            kinds: kinds
                .iter()
                .map(|(kind, _)| kind.name().to_owned())
                .collect(),
            missing_pod_notes: source.missing_pod_notes(namespace),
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
        let spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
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
) -> Reading<Result<Vec<Item>>> {
    source.fold(
        query,
        Ok(Vec::new()),
        move |gathered: &mut Result<Vec<Item>>, object: T| {
            if let Ok(items) = gathered {
                match put_aside(&object, &spool) {
                    Ok(item) => items.push(item),
                    Err(error) => *gathered = Err(error),
                }
            }
        },
    )
}

fn put_aside<T: Object>(object: &T, spool: &Mutex<Spool>) -> Result<Item> {
    let typed = Typed {
        api_version: T::KIND.api_version(),
        kind: T::KIND.name(),
        object,
    };
    let key = object.meta().key().to_string();
    let json = serde_json::to_string(&typed)
        .map_err(|error| Error::unreadable(format!("cannot save {key}: {error}")))?;
    let span = spool
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(escaped(&json).as_bytes())?;
    Ok(Item { key, span })
}
