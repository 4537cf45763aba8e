//! One cluster, opened once: its sources, its past, the clock, and what could not be read.

mod account;
mod forbidden;
pub mod history_file;
pub mod lookup;
pub mod names;
mod objects;
mod opened;
pub mod past;
mod sample_history;
pub mod scheduling;
mod settings;
mod sizing;
mod throttling;
pub mod usage;

pub use self::forbidden::is_forbidden;
pub use self::opened::{OwnedReader, Reader, Session};
pub use self::settings::Settings;
