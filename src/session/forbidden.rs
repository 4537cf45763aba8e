//! The one policy for what an account may not read.
//!
//! Data that an answer needs is an error, which says how to ask about one namespace. A name with no
//! namespace is looked for in the context's own. Data that an answer can do without is a note.

use super::opened::Reader;
use crate::error::{Error, ErrorKind, Result};
use crate::model::text::join_and;
use crate::model::{Action, Kind, Message};

pub fn is_forbidden(error: &Error) -> bool {
    error.kind == ErrorKind::Forbidden
}

impl Reader<'_> {
    /// For data without which there is no answer, in one namespace or in all.
    pub fn needs_cluster<T>(self, read: Result<T>) -> Result<T> {
        read.map_err(|error| match is_forbidden(&error) {
            true => error.hint(Message::offer(
                "this view needs every namespace. With rights to one, run:",
                Action::kres(&["-n"]).operand_or(self.own_namespace(None).as_deref(), "NAMESPACE"),
            )),
            false => error,
        })
    }

    /// For data without which there is no answer, read from `tried`. `-n` would need fewer rights.
    pub fn needs<T>(self, tried: Option<&str>, read: Result<T>) -> Result<T> {
        read.map_err(|error| {
            if !is_forbidden(&error) || self.session.namespace().is_some() {
                return error;
            }
            let named = self.own_namespace(tried);
            let own = named.as_deref().unwrap_or("NAMESPACE");
            error.hint(if self.session.settings.all_namespaces {
                format!("with rights to one namespace, give -n {own} in place of -A")
            } else if tried.is_some() && named.is_none() {
                "name a namespace that this account may read, with -n NAMESPACE".to_owned()
            } else {
                format!("with rights to one namespace, add -n {own}")
            })
        })
    }

    /// Reads in `namespace`. With none, everywhere, or if that is forbidden in the context's own.
    /// Also returns where it read.
    pub fn within_reach<T>(
        self,
        namespace: Option<&str>,
        mut read: impl FnMut(Option<&str>) -> Result<T>,
    ) -> Result<(T, Option<String>)> {
        match read(namespace) {
            Err(error) if is_forbidden(&error) && namespace.is_none() => {
                let own = self.default_namespace();
                // The second refusal names the smaller right, unless `default` was only a guess.
                let again = match read(own.as_deref()) {
                    Err(again) if is_forbidden(&again) && self.own_namespace(None).is_none() => {
                        self.needs(None, Err(error))
                    }
                    again => self.needs(own.as_deref(), again),
                };
                Ok((again?, own))
            }
            read => Ok((read?, namespace.map(str::to_owned))),
        }
    }

    /// Data that is forbidden or was never saved limits the answer. Data that is damaged ends it.
    pub fn optional<T>(
        self,
        kind: Kind,
        read: Result<T>,
        note: impl FnOnce(&Error) -> String,
    ) -> Result<Option<T>> {
        match read {
            Err(error) if !error.is_withheld() => Err(error),
            read => Ok(self.best_effort(kind, read, note)),
        }
    }

    /// Like [`Self::optional`], where the answer itself says what it could not judge.
    pub fn unless_withheld<T>(self, kind: Kind, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if !error.is_withheld() => Err(error),
            read => Ok(self.unnoted(kind, read)),
        }
    }

    /// Names those of these kinds that the answer has done without.
    pub fn note_not_judged(self, kinds: &[Kind]) {
        let unread = kinds.iter().filter(|kind| self.account().is_unread(**kind));
        let (plurals, settings) = (
            join_and(&Vec::from_iter(unread.map(|it| it.plural()))),
            &self.session.settings,
        );
        // A sample is a whole cluster, so what it lacks does not exist.
        if !plurals.is_empty() && !settings.is_sample() {
            let cause = settings.cause_of_unread();
            self.account()
                .note(format!("not judged: {plurals}, which {cause}."));
        }
    }

    /// For data that only adds to an answer, so that no failure ends it.
    pub fn best_effort<T>(
        self,
        kind: Kind,
        read: Result<T>,
        note: impl FnOnce(&Error) -> String,
    ) -> Option<T> {
        read.map_err(|error| self.account().missed(kind, &error, [note(&error)]))
            .ok()
    }

    /// Like [`Self::best_effort`], where the answer itself says what it could not judge.
    pub fn unnoted<T>(self, kind: Kind, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.account().missed(kind, &error, None::<Message>))
            .ok()
    }

    /// The context's namespace, if it names one that is worth a try.
    fn own_namespace(self, tried: Option<&str>) -> Option<String> {
        self.default_namespace()
            .filter(|own| own != "default" && Some(own.as_str()) != tried)
    }
}
