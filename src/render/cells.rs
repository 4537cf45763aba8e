//! Figures and headings that several tables show alike.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::table::{Cell, NONE};
use crate::analysis::history::row::StayRow;
use crate::model::moment::Clock;
use crate::model::money::Worth;
use crate::model::sampled::Window;
use crate::model::units::amount;
use crate::model::{Amount, ResourceName, Span};

/// Follows a sum that the true figure may exceed.
pub const AT_LEAST: &str = "+";
pub const UNLIMITED_LEGEND: &str =
    "+ under limits: some containers have none, so the sum is no ceiling";

pub const WORTH_LEGEND: &str =
    "a month is 730 hours, and + leaves out what has no price or no sample";

/// Cpu, memory, then the other resources that were asked for.
pub fn shown(extras: &BTreeSet<ResourceName>) -> impl Iterator<Item = &ResourceName> {
    [&ResourceName::Cpu, &ResourceName::Memory]
        .into_iter()
        .chain(extras)
}

/// The heading over a resource's columns.
pub fn resource_title(resource: &ResourceName) -> String {
    match resource {
        ResourceName::Other(name) => name.to_string(),
        known => known.as_str().to_uppercase(),
    }
}

pub fn amount_cell(resource: &ResourceName, figure: Option<Amount>) -> Cell {
    marked_cell(resource, figure, false)
}

pub fn marked_cell(resource: &ResourceName, figure: Option<Amount>, is_partial: bool) -> Cell {
    let mark = if is_partial { AT_LEAST } else { "" };
    figure.map_or(NONE.into(), |figure| {
        format!("{}{mark}", amount(resource, figure)).into()
    })
}

/// A request or a limit of zero is none at all.
pub fn stated(figure: Amount) -> Option<Amount> {
    Some(figure).filter(|figure| *figure > 0)
}

pub fn used_title(peak: Option<Window>) -> &'static str {
    if peak.is_some() { "peak" } else { "used" }
}

/// The end of a header line.
pub fn peak_heading(peak: Option<Window>) -> String {
    peak.map_or(String::new(), |window| format!(", peak over {window}"))
}

/// Only cpu and memory are measured.
pub fn has_usage(resource: &ResourceName) -> bool {
    matches!(resource, ResourceName::Cpu | ResourceName::Memory)
}

/// `CPU` and `MEM`, for a column's own title.
pub fn short_title(resource: &ResourceName) -> &str {
    match resource {
        ResourceName::Cpu => "CPU",
        ResourceName::Memory => "MEM",
        other => other.as_str(),
    }
}

pub fn marked_time(clock: &Clock, time: Timestamp, context: Span, is_uncertain: bool) -> String {
    let mark = if is_uncertain { "~" } else { "" };
    format!("{mark}{}", clock.brief(time, context))
}

/// Why a stay ended.
pub fn left(row: &StayRow, is_wide: bool) -> String {
    let Some(cause) = row.cause else {
        return String::new();
    };
    let mark = if row.inferred { "*" } else { "" };
    let state = if row.to.is_none() { ", leaving" } else { "" };
    let detail = row
        .detail
        .as_ref()
        .filter(|_| is_wide)
        .map(|it| format!(" ({it})"));
    format!("{cause}{mark}{}{state}", detail.unwrap_or_default())
}

pub fn worth_cell(worth: Worth) -> Cell {
    let mark = if worth.monthly.is_some() {
        ""
    } else {
        AT_LEAST
    };
    worth
        .at_least
        .map_or(NONE.into(), |it| format!("{it}{mark}").into())
}
