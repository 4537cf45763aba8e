//! One layout for each report.

mod fit;
mod history;
mod holders;
mod moved;
mod node_health;
mod nodes;
mod oom;
mod pods;
mod processes;
mod quota;
mod saved;
mod sizing;
mod which;
mod why;
