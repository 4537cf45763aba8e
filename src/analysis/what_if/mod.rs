//! What a drain, a lost node or a rollout would do.
//!
//! A [`World`] is the cluster as it was read. A scenario plays the controllers' and the scheduler's
//! rules on it in a `Run`, and puts it back. `proof.rs` then asks whether any other order or tie
//! could have ended otherwise.

mod advice;
mod answer;
mod apply;
mod budgets;
mod caveats;
mod census;
mod drain;
mod each;
mod every_way;
mod findings;
mod lose;
mod outcome;
mod proof;
mod remedies;
mod rollout;
mod rollout_proof;
mod run;
mod scale_down;
mod shrink;
mod stuck;
mod world;
mod zones;

pub use self::advice::Scenario;
pub use self::answer::{Addition, WhatIf, WorkloadEffect};
pub use self::apply::{Applied, Apply, Planned};
pub use self::census::{Census, Outline, is_evicted_by_drain};
pub use self::drain::{Blocker, Drain, Drained};
pub use self::each::{Each, Losses};
pub use self::findings::{Asked, Told, report};
pub use self::lose::{Lose, Lost};
pub use self::scale_down::HoldKind;
pub use self::shrink::{Kept, Requested, Shrink, Shrunk, Verdict as ShrinkVerdict};
pub use self::world::World;
