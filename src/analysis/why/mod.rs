//! Why a pod or a workload is in trouble, and what to do about it.

mod diagnosis;
mod ended;
mod events;
mod facts;
mod lost;
pub mod moved;
mod obstacle;
mod pending;
pub mod placement;
mod pod;
pub mod pod_groups;
mod report;
mod running;
mod symptom;
#[cfg(test)]
mod tests;
pub mod troubles;
pub mod uncreated;
mod waiting;

pub use self::diagnosis::Diagnosis;
pub use self::events::Events;
pub use self::facts::{Facts, SchedulerInputs};
pub use self::pod::explain;
pub use self::report::{Why, WhySubject};
pub use self::symptom::Symptom;
