//! The session, and the handle through which a question reads its cluster.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::account::Account;
use super::settings::Settings;
use crate::analysis::note::Note;
use crate::error::Result;
use crate::model::Kind;
use crate::model::moment::Clock;
use crate::source::{Prometheus, Source, SourceSettings};

/// A clone shares the source and the account.
#[derive(Clone)]
pub struct Session {
    pub settings: Arc<Settings>,
    pub account: Arc<Account>,
    /// Opened by the first question that needs it, since standard input cannot be read twice.
    source: Arc<OnceLock<Result<Source>>>,
}

/// A session whose source is open.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub session: &'a Session,
    source: &'a Source,
}

#[derive(Clone)]
pub struct OwnedReader {
    session: Session,
    source: Source,
}

impl OwnedReader {
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            session: &self.session,
            source: &self.source,
        }
    }
}

impl Session {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Arc::new(settings),
            account: Arc::default(),
            source: Arc::default(),
        }
    }

    /// The same, for questions that would otherwise keep to the context's namespace.
    pub fn in_all_namespaces(&self) -> Self {
        let all_namespaces = self.namespace().is_none();
        let settings = Arc::new(Settings {
            all_namespaces,
            ..(*self.settings).clone()
        });
        Self {
            settings,
            ..self.clone()
        }
    }

    /// Gives `read` an account of its own, so that one question's notes do not reach another's report.
    pub fn noting<T>(&self, read: impl FnOnce(&Self) -> T) -> (T, Vec<Note>) {
        let own = Self {
            account: Arc::default(),
            ..self.clone()
        };
        (read(&own), self.account.absorb(&own.account))
    }

    pub fn reader(&self) -> Result<Reader<'_>> {
        self.open(Source::open)
    }

    /// For a question that can do without a cluster. It fails where none is set up.
    pub fn reader_if_configured(&self) -> Result<Reader<'_>> {
        self.open(Source::open_if_configured)
    }

    fn open(&self, open: fn(&SourceSettings) -> Result<Source>) -> Result<Reader<'_>> {
        let opened = self.source.get_or_init(|| open(&self.settings.source));
        let source = opened.as_ref().map_err(Clone::clone)?;
        Ok(Reader {
            session: self,
            source,
        })
    }

    pub fn prometheus(&self, reader: Option<Reader>) -> Result<Option<Prometheus>> {
        let open = |it| Prometheus::open(it, &self.settings.source, reader.as_deref());
        self.settings.prometheus.as_ref().map(open).transpose()
    }

    /// From `-n`.
    pub fn namespace(&self) -> Option<&str> {
        self.settings.namespace.as_deref()
    }

    /// This machine's time and zone. A source has its own idea of now, which for files is the past.
    pub fn clock(&self) -> Clock {
        Clock {
            now: Timestamp::now(),
            zone: TimeZone::system(),
        }
    }

    /// Stops every program that the source has started, even if a read still waits for one.
    pub fn close(&self) {
        if let Some(Ok(source)) = self.source.get() {
            source.close();
        }
    }
}

impl Reader<'_> {
    /// Like [`Session::noting`].
    pub fn noting<T>(self, read: impl FnOnce(Reader) -> T) -> (T, Vec<Note>) {
        self.session.noting(|session| {
            read(Reader {
                session,
                source: self.source,
            })
        })
    }

    /// For a thread that outlives the question.
    pub fn to_owned(self) -> OwnedReader {
        OwnedReader {
            session: self.session.clone(),
            source: self.source.clone(),
        }
    }

    /// For questions that share one list of each of these kinds, and so see one moment.
    pub fn read_once(self, namespace: Option<&str>, kinds: &[Kind]) -> OwnedReader {
        let source = self.source.read_once(namespace, kinds);
        let session = Session {
            source: Arc::new(OnceLock::from(Ok(source.clone()))),
            ..self.session.clone()
        };
        OwnedReader { session, source }
    }

    pub fn account(&self) -> &Account {
        &self.session.account
    }

    /// The namespace that kubectl would work in. `None` is all of them.
    pub fn namespace_or_default(self) -> Option<String> {
        let settings = &self.session.settings;
        let default = || {
            self.default_namespace()
                .filter(|_| !settings.all_namespaces)
        };
        settings.namespace.clone().or_else(default)
    }
}

impl Deref for Reader<'_> {
    type Target = Source;

    fn deref(&self) -> &Source {
        self.source
    }
}
