//! kres foretells a seeded random situation, and then the real programs act it out.
//!
//! The situations of a test share a control plane, each in its own pool. `KRES_SEEDS=3,17` runs only those.

mod apply;
mod drain;
mod kubectl;
mod lose;
mod preempt;
mod shrink;
mod situation;
mod trial;
