//! The node, pod and holder tables.

mod holders;
mod nodes;
mod patch;
mod pods;
mod sizing;

use crate::analysis::note::Note;
use crate::model::text::count;

pub fn left_out(rows: usize, noun: &str) -> Option<Note> {
    let more = count(rows, &format!("more {noun}"));
    (rows > 0).then(|| format!("{more} left out by --top.").into())
}
