//! Reads a few known objects, one request each and several at a time.

use std::collections::BTreeSet;
use std::sync::{Mutex, mpsc};
use std::{io, thread};

use super::client::Client;
use super::error::HttpError;
use super::request::HttpRequest;
use crate::model::{Kind, ObjectKey};
use crate::source::access::lock;
use crate::source::backend::Sink;
use crate::source::decode::Encoded;
use crate::source::decode::json::JsonScanner;
use crate::source::decode::protobuf::{self, is_protobuf};
use crate::source::list::MAX_ATTEMPTS;
use crate::source::transport::{ApiRequest, Verb};

const MAX_CONCURRENT: usize = 8;

enum Fetched {
    Protobuf(Vec<u8>),
    Json(Vec<u8>),
}

/// Leaves out objects that do not exist. Fails with a 404 only if nothing shows that the API does.
pub fn read(
    client: &Client,
    kind: Kind,
    keys: &BTreeSet<ObjectKey>,
    sink: &mut dyn Sink,
) -> Result<(), HttpError> {
    let queue = Mutex::new(keys.iter());
    let next = || lock(&queue).next();
    thread::scope(|scope| {
        let (sender, answers) = mpsc::channel();
        for _ in 0..keys.len().min(MAX_CONCURRENT) {
            let sender = sender.clone();
            scope.spawn(move || {
                while next().is_some_and(|key| sender.send(fetch(client, kind, key)).is_ok()) {}
            });
        }
        drop(sender);
        collect(answers, sink)
    })
}

fn collect(
    answers: mpsc::Receiver<Result<Fetched, HttpError>>,
    sink: &mut dyn Sink,
) -> Result<(), HttpError> {
    let (mut is_served, mut bare_404) = (false, None);
    for answer in answers {
        sink.still_answering();
        match answer {
            Ok(Fetched::Protobuf(bytes)) => sink.accept(Encoded::Protobuf(&bytes))?,
            Ok(Fetched::Json(bytes)) => sink.accept(Encoded::Json(&bytes))?,
            Err(HttpError::Refused(response)) if response.code == 404 => {
                if !response.names_object {
                    bare_404 = Some(HttpError::Refused(response));
                    continue;
                }
            }
            Err(error) => return Err(error),
        }
        is_served = true;
    }
    bare_404.filter(|_| !is_served).map_or(Ok(()), Err)
}

fn fetch(client: &Client, kind: Kind, key: &ObjectKey) -> Result<Fetched, HttpError> {
    let request = HttpRequest::new(&ApiRequest::new(
        Verb::Get(&key.name),
        kind,
        Some(&key.namespace),
    ));
    let attempt = || {
        let mut body = client.get(&request)?.into_content()?;
        if is_protobuf(&mut body)? {
            return Ok(Fetched::Protobuf(protobuf::read_object(body, kind.name())?));
        }
        let object = JsonScanner::new(&mut body).value()?.to_vec();
        // Only a connection that is read to its end can be used again.
        io::copy(&mut body, &mut io::sink())?;
        Ok(Fetched::Json(object))
    };
    (1..MAX_ATTEMPTS)
        .map(|_| attempt())
        .find(|outcome| !matches!(outcome, Err(HttpError::Cut)))
        .unwrap_or_else(attempt)
}
