//! A list that is read from the cluster once, and then answers every query within it.

use std::sync::{Arc, Once, OnceLock};

use jiff::Timestamp;
use prost::Message;

use super::backend::{Backend, Sink};
use super::decode::{BadObject, Encoded, decode};
use super::files::spool::{Spool, SpoolRange};
use super::query::Query;
use crate::error::{Error, Result};
use crate::model::{Kind, Origin, Version, with_object_type};

pub struct HeldList {
    live: Arc<dyn Backend>,
    kind: Kind,
    whole: Query,
    announced: Once,
    objects: OnceLock<Result<Spooled>>,
}

struct Spooled {
    kind: Kind,
    spool: Spool,
    ranges: Vec<SpoolRange>,
    is_incomplete: bool,
}

impl HeldList {
    /// Nothing is read until the first query.
    pub fn new(live: Arc<dyn Backend>, kind: Kind, namespace: Option<&str>) -> Self {
        let mut whole = Query::all().in_namespace(namespace);
        whole.per_container = kind == Kind::PodMetrics;
        Self {
            live,
            kind,
            whole,
            announced: Once::new(),
            objects: OnceLock::new(),
        }
    }

    pub fn holds(&self, kind: Kind, query: &Query) -> bool {
        let scope = self.whole.namespace_for(kind);
        kind == self.kind && (scope.is_none() || scope == query.namespace_for(kind))
    }

    fn fetch(&self) -> Result<Spooled> {
        let mut spooled = Spooled {
            kind: self.kind,
            spool: Spool::default(),
            ranges: Vec::new(),
            is_incomplete: false,
        };
        self.live.read(self.kind, &self.whole, &mut spooled)?;
        Ok(spooled)
    }
}

impl Backend for HeldList {
    fn read(&self, kind: Kind, query: &Query, sink: &mut dyn Sink) -> Result<()> {
        let (spool, ranges) = match self.objects.get_or_init(|| self.fetch()) {
            // A read-only machine has no temporary file, and can still stream.
            Ok(spooled) if spooled.is_incomplete => return self.live.read(kind, query, sink),
            Ok(spooled) => (&spooled.spool, &spooled.ranges),
            Err(error) => return Err(error.clone()),
        };
        let mut replay = spool.replay();
        ranges.iter().try_for_each(|range| {
            let accepted = sink.accept(Encoded::Protobuf(replay.get(*range)?));
            accepted.map_err(|error| Error::unreadable(error.to_string()))
        })
    }

    fn announce(&self, kind: Kind, _: &Query) {
        (self.announced).call_once(|| self.live.announce(kind, &self.whole));
    }

    fn origin(&self) -> Origin {
        self.live.origin()
    }

    fn now(&self) -> Timestamp {
        self.live.now()
    }

    fn stated_version(&self) -> Option<Version> {
        self.live.stated_version()
    }

    fn keeps_order(&self) -> bool {
        self.live.keeps_order()
    }
}

impl Sink for Spooled {
    /// Only the fields that kres declares are kept, so no secret reaches a temporary file.
    fn accept(&mut self, object: Encoded) -> Result<(), BadObject> {
        if self.is_incomplete {
            return Ok(());
        }
        let slim = with_object_type!(self.kind, T => decode::<T>(object)?.encode_to_vec());
        match self.spool.push(&slim) {
            Ok(range) => self.ranges.push(range),
            Err(_) => self.is_incomplete = true,
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.ranges.clear();
    }
}
