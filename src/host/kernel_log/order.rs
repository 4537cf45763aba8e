//! Puts the messages of a log that was saved newest first, as by `journalctl -r`, back in order.

use std::cmp::Ordering;

use super::records::Record;
use crate::model::oom::Message;

/// Files that were joined, and reboots, step back in time once each. This many steps are no accident.
const DECISIVE_LEAD: i32 = 16;
/// Bounds memory. A log that is newest first has its latest kills among these.
const MOST_HELD: usize = 100_000;
/// How many other machines' messages may lie between two that are compared.
const LOOK_BACK: usize = 64;

/// Holds messages back until they show which way the log runs. A forward log then passes through.
#[derive(Default)]
pub struct Order {
    held: Vec<Record>,
    /// Steps forward, less steps back.
    lead: i32,
}

impl Order {
    pub fn push(&mut self, record: Record, emit: &mut impl FnMut(Record)) {
        if self.lead >= DECISIVE_LEAD {
            return emit(record);
        }
        let mut latest = self.held.iter().rev().take(LOOK_BACK);
        if let Some(before) = latest.find(|it| it.prefix.host == record.prefix.host) {
            self.lead += step(before, &record) as i32;
        }
        self.held.push(record);
        if self.lead >= DECISIVE_LEAD || self.lead >= 0 && self.is_full() {
            self.lead = DECISIVE_LEAD;
            self.held.drain(..).for_each(emit);
        }
    }

    /// The log is newest first, and no more of it can be turned around.
    pub fn is_full(&self) -> bool {
        self.held.len() >= MOST_HELD
    }

    pub fn finish(mut self, emit: impl FnMut(Record)) {
        if self.lead < 0 {
            self.held.reverse();
        }
        self.held.into_iter().for_each(emit);
    }
}

/// `Greater` if the kernel wrote the second message after the first, and `Equal` if nothing tells.
fn step(first: &Record, second: &Record) -> Ordering {
    let by_time = second.prefix.stamp.compare(&first.prefix.stamp);
    let pid = |record: &Record| record.message.victim().map(|(pid, _)| pid);
    // A victim's line next to any other may be where one report ends and the next starts.
    match (place(&first.message), place(&second.message)) {
        (Some(one), Some(other)) if pid(first) == pid(second) => by_time.then(other.cmp(&one)),
        _ => by_time,
    }
}

/// Where a line stands in a report.
fn place(message: &Message) -> Option<u8> {
    Some(match message {
        Message::Invoked => 0,
        Message::InvokerCpuset(_) => 1,
        Message::InvokerPid(_) => 2,
        Message::TaskIn { .. } => 3,
        Message::Limit(_) => 4,
        Message::StatsFor(_) => 5,
        Message::TableHeader => 6,
        Message::TableRow { .. } => 7,
        Message::Summary { .. } => 8,
        Message::Chosen(_) => 9,
        Message::Killed(_) => 10,
        Message::Reaped(_) => 11,
        Message::Sharer(_) | Message::Group(_) => return None,
    })
}
