//! Reads a few known objects, one request each and several at a time.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, mpsc};
use std::thread;

use super::client::Client;
use super::fault::Fault;
use super::request::Request;
use crate::model::{Kind, ObjectKey};
use crate::source::access::lock;
use crate::source::backend::Sink;
use crate::source::decode::json::Scanner;
use crate::source::decode::{Encoded, protobuf};
use crate::source::link::{Ask, Verb, is_protobuf};
use crate::source::list::MOST_ATTEMPTS;

const MOST_AT_ONCE: usize = 8;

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
) -> Result<(), Fault> {
    let queue = Mutex::new(keys.iter());
    let next = || lock(&queue).next();
    thread::scope(|scope| {
        let (sender, answers) = mpsc::channel();
        for _ in 0..keys.len().min(MOST_AT_ONCE) {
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
    answers: mpsc::Receiver<Result<Fetched, Fault>>,
    sink: &mut dyn Sink,
) -> Result<(), Fault> {
    let (mut is_served, mut doubt) = (false, None);
    for answer in answers {
        sink.still_answering();
        match answer {
            Ok(Fetched::Protobuf(bytes)) => sink.accept(Encoded::Protobuf(&bytes))?,
            Ok(Fetched::Json(bytes)) => sink.accept(Encoded::Json(&bytes))?,
            Err(Fault::Refused(refusal)) if refusal.code == 404 => {
                if !refusal.names_object {
                    doubt = Some(Fault::Refused(refusal));
                    continue;
                }
            }
            Err(fault) => return Err(fault),
        }
        is_served = true;
    }
    doubt.filter(|_| !is_served).map_or(Ok(()), Err)
}

fn fetch(client: &Client, kind: Kind, key: &ObjectKey) -> Result<Fetched, Fault> {
    let request = Request::new(&Ask::new(Verb::Get(&key.name), kind, Some(&key.namespace)));
    let attempt = || {
        let mut body = client.get(&request)?.into_content()?;
        if is_protobuf(&mut body)? {
            return Ok(Fetched::Protobuf(protobuf::read_object(body, kind.name())?));
        }
        let object = Scanner::new(&mut body).value()?.to_vec();
        // Only a connection that is read to its end can be used again.
        io::copy(&mut body, &mut io::sink())?;
        Ok(Fetched::Json(object))
    };
    (1..MOST_ATTEMPTS)
        .map(|_| attempt())
        .find(|outcome| !matches!(outcome, Err(Fault::Cut)))
        .unwrap_or_else(attempt)
}
