//! Moved to the model.

pub use crate::model::names::{Identity, Names};
