//! Reads a whole list, for a table or a watch, however many pages and attempts that takes.

use std::collections::HashSet;
use std::io::BufRead;
use std::thread;
use std::time::Duration;

use super::Query;
use super::access::is_usage;
use super::backend::Sink;
use super::decode::json::{self, ListMeta};
use super::decode::{Encoded, protobuf};
use super::link::{Ask, BodyError, Break, Cause, Link, Verb, is_protobuf};
use crate::error::Error;
use crate::model::Kind;

pub const MOST_ATTEMPTS: u32 = 4;
const BACKOFF: Duration = Duration::from_millis(100);
const PAGE_SIZE: u32 = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// One answer from the server's cache: the quickest, but it must arrive within 60 s.
    Cached,
    /// Pages of one consistent snapshot.
    Paged,
}

/// Returns the list's version. `sink` is restarted each time the server begins an answer to it.
pub fn read(
    link: &dyn Link,
    kind: Kind,
    query: &Query,
    mut manner: Manner,
    sink: &mut dyn Sink,
) -> Result<String, Break> {
    let mut attempt = 1;
    loop {
        let broken = match read_pages(link, kind, query, manner, sink) {
            Ok(version) => return Ok(version),
            Err(broken) => broken,
        };
        manner = match broken.cause {
            _ if attempt == MOST_ATTEMPTS => return Err(broken),
            Cause::Expired => manner,
            Cause::Cut => Manner::Paged,
            Cause::TooLong if manner == Manner::Cached && !is_usage(kind) => Manner::Paged,
            _ => return Err(broken),
        };
        thread::sleep(BACKOFF * attempt);
        attempt += 1;
    }
}

fn read_pages(
    link: &dyn Link,
    kind: Kind,
    query: &Query,
    manner: Manner,
    sink: &mut dyn Sink,
) -> Result<String, Break> {
    let (mut tokens, mut token) = (HashSet::new(), None);
    loop {
        let list = Ask::new(Verb::List, kind, query.namespace.as_deref())
            .with("fieldSelector", query.field_selector());
        let ask = match (&token, manner) {
            // The metrics API has neither a cache nor pages.
            (None, _) if is_usage(kind) => list,
            (None, Manner::Cached) => list.with("resourceVersion", Some(0)),
            _ => (list.with("limit", Some(PAGE_SIZE))).with("continue", token.as_ref()),
        };
        let mut meta = ListMeta::default();
        link.stream(&ask, &mut |body| {
            if token.is_none() {
                sink.restart();
            }
            sink.still_answering();
            meta = read_page(body, kind, sink)?;
            Ok(())
        })?;
        if meta.continue_token.is_empty() {
            return Ok(meta.resource_version);
        }
        if !tokens.insert(meta.continue_token.clone()) {
            let message = format!("{} sent pages that go round in a circle", link.speaker());
            return Err(Error::unreadable(message).into());
        }
        token = Some(meta.continue_token);
    }
}

fn read_page(
    body: &mut dyn BufRead,
    kind: Kind,
    sink: &mut dyn Sink,
) -> Result<ListMeta, BodyError> {
    Ok(if is_protobuf(body)? {
        protobuf::read_list(body, kind.name(), |item| {
            sink.accept(Encoded::Protobuf(item))
        })?
    } else {
        json::read_list(body, |item| sink.accept(Encoded::Json(item)))?
    })
}
