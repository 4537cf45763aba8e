//! Will it fit, where, and how many.

mod admission;
mod advice;
mod answer;
mod caveats;
mod judge;
pub mod manifest;
mod placement;
mod report;
mod resize;
mod rows;
mod subject;
#[cfg(test)]
mod tests;

pub use self::admission::Policies;
pub use self::answer::{Fit, FitAnswer};
pub use self::report::{NodeRows, report};
pub use self::rows::{Limit, NodeFit};
pub use self::subject::{FitSubject, Standing, Wanted, WorkloadPods};
