//! Reads rows, and converts values to and from their columns.

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{ResourceName, Resources, Time};

pub fn query_all<T>(
    connection: &Connection,
    query: &str,
    values: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    let mut statement = connection.prepare_cached(query)?;
    statement.query_map(values, read)?.collect()
}

pub fn query_one<T>(
    connection: &Connection,
    query: &str,
    values: impl Params,
    read: impl FnOnce(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Option<T>> {
    let mut statement = connection.prepare_cached(query)?;
    statement.query_row(values, read).optional()
}

/// A time, in milliseconds since 1970.
#[derive(Clone, Copy)]
pub struct Ms(pub Timestamp);

impl Ms {
    pub fn of(time: Time) -> Option<Self> {
        time.get().map(Self)
    }

    pub fn time(stored: Option<Self>) -> Time {
        stored.map(|Self(time)| time.into()).unwrap_or_default()
    }
}

impl ToSql for Ms {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        column.assign_int(self.0.as_millisecond())
    }
}

impl FromSql for Ms {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let millis = value.as_i64()?;
        (Timestamp::from_millisecond(millis).map(Self))
            .map_err(|_| FromSqlError::OutOfRange(millis))
    }
}

/// An object as JSON text, under the API's own field names.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let failed =
            |error: serde_json::Error| rusqlite::Error::ToSqlConversionFailure(error.into());
        column.assign_transient_text(serde_json::to_string(&self.0).map_err(failed)?)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let object = serde_json::from_str(value.as_str()?);
        object.map(Self).map_err(FromSqlError::other)
    }
}

const COLUMNS: [ResourceName; 2] = [ResourceName::Cpu, ResourceName::Memory];

/// An amount too large for SQLite is null, and still exact in the JSON beside it.
pub fn amounts(resources: &Resources) -> [Option<i64>; 2] {
    COLUMNS.map(|name| resources.get(&name)?.try_into().ok())
}

pub fn resources(amounts: [Option<i64>; 2]) -> Resources {
    let named = COLUMNS.into_iter().zip(amounts);
    (named.filter_map(|(name, amount)| Some((name, amount?.into())))).collect()
}

pub fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
