//! The node, pod and holder tables.

mod holders;
mod nodes;
mod pods;
mod sizing;
