//! Hands a list or a watch the body of one answer.

use std::time::Duration;

use super::Api;
use super::fault::Fault;
use super::request::Request;
use crate::source::link::{Ask, BodyError, Break, Link, ReadBody};

impl Link for Api {
    fn stream(&self, ask: &Ask, read: ReadBody) -> Result<(), Break> {
        self.stream_body(ask, read).map_err(|fault| {
            fault.explain(&self.speaker(), ask.permission(), ask.kind, ask.namespace)
        })
    }

    fn speaker(&self) -> String {
        self.client.target.shown()
    }

    fn request_timeout(&self) -> Option<Duration> {
        self.client.target.request_timeout
    }
}

impl Api {
    fn stream_body(&self, ask: &Ask, read: ReadBody) -> Result<(), Fault> {
        let mut response = self.client.get(&Request::new(ask))?;
        let mut body = match ask.longest_silence() {
            Some(silence) => {
                response.allow_silence(silence);
                response.into_body()
            }
            None => response.into_content()?,
        };
        read(&mut *body).map_err(|error| match error {
            BodyError::Json(error) => error.into(),
            BodyError::Protobuf(error) => error.into(),
        })
    }
}
