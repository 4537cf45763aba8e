//! Collects the reports of every machine in a log, each kill once.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::desk::Desk;
use super::draft::Draft;
use super::prefix::Speaker;
use super::records::Record;
use crate::model::oom::{KernelLog, Message, OomReport, Stamp};

/// These three bound memory, whatever the log holds.
const MAX_VICTIMS: usize = 10_000;
const MAX_HOSTS: usize = 1000;
const REMEMBERED_VICTIMS: usize = 512;

#[derive(Default)]
pub struct Assembler {
    hosts: HashMap<Option<String>, Vec<Draft>>,
    drafts_opened: usize,
    /// The latest victims, whom the reaper and other programs mention again.
    recent: VecDeque<(u32, Option<String>, Speaker)>,
    reports: BTreeMap<usize, OomReport>,
    victims: usize,
    log: KernelLog,
}

impl Assembler {
    pub fn add(&mut self, Record { prefix, message }: Record) {
        if self.is_hearsay(&message, prefix.speaker) {
            return;
        }
        if self.hosts.len() >= MAX_HOSTS && !self.hosts.contains_key(&prefix.host) {
            self.close_all();
        }
        let mut desk = Desk {
            drafts: self.hosts.entry(prefix.host.clone()).or_default(),
            opened: &mut self.drafts_opened,
            stamp: prefix.stamp,
        };
        let mut closed = desk.close_stale();
        desk.add(message);
        closed.extend(desk.close_surplus());
        closed
            .into_iter()
            .for_each(|draft| self.close(draft, &prefix.host));
    }

    pub fn finish(mut self) -> KernelLog {
        self.close_all();
        // syslog and kern.log, given together, hold each line twice.
        let mut seen = HashSet::new();
        let is_new = |report: &OomReport| {
            let first = &report.victims[0];
            let place = match first.stamp {
                Stamp {
                    uptime: Some(uptime),
                    ..
                } => (Some(uptime), None, None),
                Stamp {
                    clock: Some(clock), ..
                } => (None, Some(clock), report.host.clone()),
                _ => return true,
            };
            seen.insert((first.pid, first.anon_rss, report.cgroup.clone(), place))
        };
        self.log.reports = self.reports.into_values().filter(is_new).collect();
        self.log
    }

    /// Whether this only repeats a kill, or is some program's own "Killed process".
    fn is_hearsay(&mut self, message: &Message, speaker: Speaker) -> bool {
        let Some((pid, process)) = message.victim() else {
            return false;
        };
        let mut earlier = self
            .recent
            .iter()
            .filter(|it| it.0 == pid && it.1.as_deref() == process);
        let is_hearsay = match message {
            Message::Reaped(_) => self.recent.iter().any(|it| it.0 == pid),
            Message::Killed(it) | Message::Chosen(it)
                if speaker == Speaker::Program
                    && it.anon_rss.is_none()
                    && it.shortage.is_none() =>
            {
                true
            }
            _ => speaker != Speaker::Kernel && earlier.any(|it| it.2 == Speaker::Kernel),
        };
        if !is_hearsay {
            self.recent.truncate(REMEMBERED_VICTIMS);
            self.recent
                .push_front((pid, process.map(str::to_owned), speaker));
        }
        is_hearsay
    }

    fn close_all(&mut self) {
        for (host, drafts) in std::mem::take(&mut self.hosts) {
            drafts
                .into_iter()
                .for_each(|draft| self.close(draft, &host));
        }
    }

    fn close(&mut self, draft: Draft, host: &Option<String>) {
        let (number, is_missed) = (draft.number, draft.was_invoked && !draft.is_spoken_for);
        let Some(report) = draft.finish() else {
            self.log.without_victim += usize::from(is_missed);
            return;
        };
        self.victims += report.victims.len();
        self.reports.insert(
            number,
            OomReport {
                host: host.clone(),
                ..report
            },
        );
        while self.victims > MAX_VICTIMS
            && self.reports.len() > 1
            && let Some((_, earliest)) = self.reports.pop_first()
        {
            self.victims -= earliest.victims.len();
            self.log.omitted += earliest.victims.len();
        }
    }
}
