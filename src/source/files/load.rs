//! Takes the objects out of each file, and decides what a damaged file means.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::mem;

use super::batch::Batch;
use super::gaps::{Gaps, ListMetadata};
use super::identify;
use super::inspect::is_manifest;
use super::split::{Document, Fault, List, Receiver, split};
use super::spool::{Spool, SpoolRange};
use super::store::{Record, Store};
use super::top_text::TopTables;
use super::walk::Entry;
use crate::error::{Error, Result};
use crate::model::{Kind, PodMetrics, Time, Version};
use crate::source::decode::version;

/// A file that was only found is unrelated if it starts with more lines of other text than this.
const MAX_STRAY_LINES: usize = 20;
const FORMATS: &str = "--from reads the output of `kubectl get nodes,pods -A -o json`, cluster dumps and kres snapshots.";

#[derive(Default)]
pub struct Loader {
    store: Store,
    pub gaps: Gaps,
    pod_rows: Vec<PodMetrics>,
    /// How many files held something that kres reads.
    pub useful_files: usize,
}

impl Loader {
    pub fn read(&mut self, entry: &Entry, reader: &mut dyn Read) -> Result<()> {
        let mut file = FileLoad::new(self, entry);
        let outcome = split(reader, &mut file);
        file.finish(outcome)
    }

    /// A file that was only found. Its name is all that says how much that matters.
    pub fn could_not_read(&mut self, entry: &Entry, error: Error) {
        match identify::by_file_name(&entry.path) {
            Some(kind) => {
                self.useful_files += 1;
                self.store.mark_damaged(kind, error);
            }
            None => self.gaps.could_not_read(&error.message),
        }
    }

    pub fn finish(mut self) -> Result<(Store, Gaps)> {
        self.place_pod_rows()?;
        Ok((self.store, self.gaps))
    }

    /// `kubectl top pods` names no namespace without `-A`. A row then goes to the one pod of its name.
    fn place_pod_rows(&mut self) -> Result<()> {
        let mut rows = mem::take(&mut self.pod_rows);
        let unplaced = rows.iter().filter(|row| row.metadata.namespace.is_empty());
        let mut homes: HashMap<String, Vec<String>> = unplaced
            .map(|row| (row.metadata.name.clone(), Vec::new()))
            .collect();
        for (namespace, name) in self.store.keys(Kind::Pod) {
            homes
                .get_mut(name)
                .into_iter()
                .for_each(|homes| homes.push(namespace.to_owned()));
        }
        for row in &mut rows {
            if row.metadata.namespace.is_empty() {
                let [home] = &homes[&row.metadata.name][..] else {
                    continue;
                };
                row.metadata.namespace = home.clone();
            }
            self.store.add(Record::of(row))?;
        }
        Ok(())
    }
}

struct FileLoad<'a> {
    loader: &'a mut Loader,
    entry: &'a Entry,
    batch: Batch,
    top: TopTables,
    kinds: BTreeSet<Kind>,
    /// It holds Kubernetes objects, though perhaps none that kres reads.
    recognised: bool,
    strays: usize,
    pod_lists: usize,
    /// Those of them that are empty, and do not say what they were taken from.
    blank_pod_lists: usize,
    list: Group,
    /// The objects outside any list.
    loose: Group,
    /// Items that wait for the end of their list to learn their kind, with their lines.
    waiting: (Spool, Vec<(SpoolRange, usize)>),
    failure: Option<Error>,
}

/// Objects that were saved together.
#[derive(Default)]
struct Group {
    items: usize,
    last_kind: Option<Kind>,
    pod_namespaces: BTreeSet<String>,
}

impl<'a> FileLoad<'a> {
    fn new(loader: &'a mut Loader, entry: &'a Entry) -> Self {
        Self {
            loader,
            entry,
            batch: Batch::default(),
            top: TopTables::default(),
            kinds: BTreeSet::new(),
            recognised: false,
            strays: 0,
            pod_lists: 0,
            blank_pod_lists: 0,
            list: Group::default(),
            loose: Group::default(),
            waiting: Default::default(),
            failure: None,
        }
    }

    fn saw_kind(&mut self, kind: Kind) {
        self.recognised = true;
        self.kinds.insert(kind);
        self.loader.store.saw_kind(kind);
    }

    fn saw_version(&mut self, version: Option<Version>) {
        self.recognised |= version.is_some();
        let known = &mut self.loader.store.server_version;
        *known = version.max(*known);
    }

    fn keep_kubelet_page(&mut self, json: &[u8]) {
        if let Some(time) = self.loader.store.kubelets.keep(json, self.entry) {
            self.recognised = true;
            self.loader.useful_files += 1;
            self.loader.store.saw_time(time);
        }
    }

    fn add(&mut self, kind: Kind, document: &Document) -> Result<()> {
        if kind == Kind::Pod
            && !self.entry.is_named
            && !document.in_list
            && is_manifest(document.json)
        {
            return Ok(());
        }
        self.saw_kind(kind);
        self.batch.push(kind, document);
        if self.batch.is_full() {
            self.store_batch()
        } else {
            Ok(())
        }
    }

    fn store_batch(&mut self) -> Result<()> {
        let store = &mut self.loader.store;
        for decoded in self.batch.decode() {
            let group = if decoded.in_list {
                &mut self.list
            } else {
                &mut self.loose
            };
            group.last_kind = Some(decoded.kind);
            store.saw_time(decoded.heartbeat);
            match decoded.record {
                Ok(record) => {
                    if decoded.kind == Kind::Pod
                        && !group.pod_namespaces.contains(record.namespace())
                    {
                        group.pod_namespaces.insert(record.namespace().to_owned());
                    }
                    store.add(record)?;
                }
                Err(cause) => {
                    let message = format!("{}, line {}: {cause}", self.entry.path, decoded.line);
                    store.mark_damaged(decoded.kind, Error::unreadable(message));
                }
            }
        }
        Ok(())
    }

    fn add_waiting(&mut self, kind: Option<Kind>) -> Result<()> {
        let (spool, waiting) = mem::take(&mut self.waiting);
        let Some(kind) = kind else { return Ok(()) };
        let mut replay = spool.replay();
        waiting.into_iter().try_for_each(|(span, line)| {
            self.add(
                kind,
                &Document {
                    json: replay.get(span)?,
                    declared: Default::default(),
                    line,
                    in_list: true,
                    open_ended: false,
                },
            )
        })
    }

    /// kubectl writes every empty result alike, so only the file's name can tell of what.
    fn kind_of_empty_list(&self) -> Option<Kind> {
        identify::by_file_name(&self.entry.path).or(self.entry.is_named.then_some(Kind::Pod))
    }

    fn note_failure(&mut self, outcome: Result<()>) {
        self.failure = self.failure.take().or(outcome.err());
    }

    /// What is wrong with the file, and which kind it seems to have held besides those seen.
    fn diagnose(&self, outcome: Result<(), Fault>) -> Option<(Error, Option<Kind>)> {
        let path = &self.entry.path;
        let by_name = identify::by_file_name(path);
        let (message, hint, suspect) = match outcome {
            Err(fault) => {
                let is_plain_log = self.entry.is_log() && self.kinds.is_empty();
                let by_content = identify::by_excerpt(&fault.excerpt).filter(|_| !is_plain_log);
                (
                    format!("{path}, {fault}"),
                    "save or copy the file again.",
                    by_content.or(by_name),
                )
            }
            Ok(()) if self.recognised => return None,
            Ok(()) if self.strays == 0 => (format!("{path} is empty"), FORMATS, by_name),
            Ok(()) => {
                let error = Error::unreadable(format!("{path} holds no Kubernetes objects"));
                let of_logs = "a kernel log goes straight after kres oom, with no --from.";
                return Some((error.hint(FORMATS).hint(of_logs), None));
            }
        };
        Some((Error::unreadable(message).hint(hint), suspect))
    }

    fn finish(mut self, outcome: Result<(), Fault>) -> Result<()> {
        let stored = self.store_batch();
        self.note_failure(stored);
        let path = &self.entry.path;
        let damage = self.diagnose(outcome);
        self.kinds
            .extend(damage.as_ref().and_then(|(_, suspect)| *suspect));
        let loader = self.loader;
        loader.useful_files += usize::from(!self.kinds.is_empty() || self.failure.is_some());
        self.failure.map_or(Ok(()), Err)?;
        if let Some((error, _)) = damage {
            if self.entry.is_named {
                return Err(error);
            }
            for kind in &self.kinds {
                loader.store.mark_damaged(*kind, error.clone());
            }
            // Collectors leave an error message where they could not save the pods.
            if self.kinds.is_empty() && identify::by_file_name(path) == Some(Kind::Pod) {
                loader.gaps.could_not_read(&error.message);
            }
        }
        loader.gaps.saw_pods(self.loose.pod_namespaces);
        match (self.blank_pod_lists, self.pod_lists) {
            (1, 1) => loader.gaps.saw_empty_file(path),
            (lists, _) => loader.gaps.saw_empty_lists(lists),
        }
        loader.gaps.is_must_gather |= path.contains("cluster-scoped-resources");
        loader.pod_rows.append(&mut self.top.pods);
        self.top
            .nodes
            .iter()
            .try_for_each(|node| loader.store.add(Record::of(node)))
    }
}

impl Receiver for FileLoad<'_> {
    fn object(&mut self, document: Document) -> Result<(), String> {
        self.strays += 1;
        if self.entry.is_log() && !document.in_list {
            return Ok(());
        }
        self.list.items += usize::from(document.in_list);
        let stated = &document.declared.kind;
        let is_declared =
            !stated.is_empty() && stated.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let kind = if is_declared {
            identify::by_type(&document.declared)
        } else {
            identify::by_shape(document.json)
                .map_err(|_| "the object that starts here is not valid JSON")?
        };
        let outcome = match kind {
            Some(kind) => self.add(kind, &document),
            None if !is_declared && document.in_list => {
                let (spool, waiting) = &mut self.waiting;
                spool
                    .push(document.json)
                    .map(|span| waiting.push((span, document.line)))
            }
            None if !is_declared => {
                self.saw_version(version::from_json(document.json));
                self.keep_kubelet_page(document.json);
                Ok(())
            }
            None => Ok(()),
        };
        self.note_failure(outcome);
        self.recognised |= is_declared
            && !document.declared.api_version.is_empty()
            && document.declared.kind != "Status";
        Ok(())
    }

    fn list_end(&mut self, list: &List) {
        let metadata: ListMetadata = list.metadata();
        let link = identify::by_list_link(&metadata.self_link);
        let is_typed = !list.item_type.kind.is_empty();
        let stated = if is_typed {
            identify::by_type(&list.item_type)
        } else {
            link.map(|(kind, _)| kind)
        };
        let outcome = self.add_waiting(stated).and_then(|()| self.store_batch());
        self.note_failure(outcome);
        let Group {
            items,
            last_kind,
            pod_namespaces,
        } = mem::take(&mut self.list);
        self.recognised |= is_typed;
        if let Some(header) = &metadata.kres_snapshot {
            self.saw_version(header.server_version.as_deref().and_then(Version::parse));
            header
                .kinds
                .iter()
                .filter_map(|name| identify::named(name))
                .for_each(|kind| self.saw_kind(kind));
            self.loader
                .store
                .saw_time(header.time.map(Time::from).unwrap_or_default());
            return self.loader.gaps.saw_snapshot(header);
        }
        let is_blank = list.is_empty && !is_typed && metadata.self_link.is_empty();
        let Some(kind) = stated
            .or(last_kind)
            .or_else(|| self.kind_of_empty_list().filter(|_| is_blank))
        else {
            return self.loader.gaps.saw_pod_list(pod_namespaces);
        };
        self.saw_kind(kind);
        let gaps = &mut self.loader.gaps;
        gaps.saw_page(kind, &metadata, items);
        gaps.saw_pod_list(pod_namespaces);
        self.pod_lists += usize::from(kind == Kind::Pod);
        match link {
            Some((Kind::Pod, namespace)) => gaps.saw_scope(namespace),
            _ if kind == Kind::Pod && items == 0 => self.blank_pod_lists += 1,
            _ => {}
        }
    }

    fn text(&mut self, line: &str) -> Result<(), String> {
        self.saw_version(version::from_line(line));
        for line in line.split_inclusive('\r').filter(|part| *part != "\n") {
            match self.top.read(line)? {
                Some(kind) => self.saw_kind(kind),
                None => self.strays += 1,
            }
        }
        Ok(())
    }

    fn wants_more(&self) -> bool {
        // A container's log may quote whole pods, so there only a list at the very start counts.
        let patience = if self.entry.is_log() {
            0
        } else {
            MAX_STRAY_LINES
        };
        self.failure.is_none()
            && (self.entry.is_named || self.recognised || self.strays <= patience)
    }
}
