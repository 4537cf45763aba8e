//! Decides which report each message belongs to. Reports can be cut anywhere, and old kernels
//! print several at once, so a victim is tied to a cgroup only on evidence.

use jiff::SignedDuration;

use super::draft::Draft;
use crate::model::Amount;
use crate::model::oom::{Killed, Lead, Message, Shortage, Stamp};

const MAX_OPEN_DRAFTS: usize = 6;
/// The longest pause between two lines of a report, which a serial console can stretch.
const PAUSE: SignedDuration = SignedDuration::from_secs(30);
/// Reports whose lines are this close may be interleaved.
const AT_ONCE: SignedDuration = SignedDuration::from_secs(2);
/// How long after its last line a report can get a victim that nothing else ties to it. Any later
/// it was cut, and the victim is from a report that the kernel's rate limit dropped.
const UNPROVEN: SignedDuration = SignedDuration::from_secs(5);

/// One machine's open reports, oldest first, at the moment of one line.
pub struct Desk<'a> {
    pub drafts: &'a mut Vec<Draft>,
    /// How many the whole log has had.
    pub opened: &'a mut usize,
    pub stamp: Stamp,
}

impl Desk<'_> {
    pub fn close_stale(&mut self) -> Vec<Draft> {
        let is_stale = |draft: &mut Draft| !draft.is_within(PAUSE, &self.stamp);
        self.drafts.extract_if(.., is_stale).collect()
    }

    pub fn close_surplus(&mut self) -> Option<Draft> {
        (self.drafts.len() > MAX_OPEN_DRAFTS).then(|| self.drafts.remove(0))
    }

    pub fn add(&mut self, message: Message) {
        match message {
            Message::Invoked => self.open().was_invoked = true,
            Message::InvokerCpuset(cpuset) => {
                if let Some(draft) = self.in_preamble(|it| it.invoker_cpuset.is_none()) {
                    draft.invoker_cpuset = Some(cpuset);
                }
            }
            Message::InvokerPid(pid) => {
                if let Some(draft) = self.in_preamble(|it| it.invoker_pid.is_none()) {
                    draft.invoker_pid = Some(pid);
                }
            }
            Message::TaskIn { cgroup, limit } => self.task_in(cgroup, limit),
            Message::Limit(bytes) => self.limit(bytes),
            Message::StatsFor(cgroup) => {
                // Old kernels go on to list the cgroups below it.
                if let Some(draft) = self.unnamed().filter(|it| it.report.limit_bytes.is_some()) {
                    draft.report.limit_cgroup.get_or_insert(cgroup);
                }
            }
            Message::TableHeader => self.table_header(),
            Message::TableRow {
                pid,
                process,
                pages,
                oom_score_adj,
            } => {
                self.latest_or_new(|_| true)
                    .add_row(pid, process, pages, oom_score_adj);
            }
            Message::Summary {
                shortage,
                limit,
                cgroup,
                victim,
            } => {
                let stamp = self.stamp;
                let draft =
                    self.latest_or_new(|it| it.report.cgroup.is_none() && it.allows(shortage));
                let report = &mut draft.report;
                if limit.is_some() && report.limit_cgroup.is_some() && limit != report.limit_cgroup
                {
                    report.limit_bytes = None;
                }
                report.shortage = shortage.or(report.shortage);
                report.limit_cgroup = limit.or(report.limit_cgroup.take());
                report.cgroup = cgroup;
                if let Some((pid, process)) = victim {
                    draft.name(
                        Killed {
                            pid,
                            process: Some(process),
                            ..Killed::default()
                        },
                        stamp,
                    );
                }
            }
            Message::Chosen(chosen) => {
                let at = self
                    .awaiting(chosen.pid)
                    .unwrap_or_else(|| self.owner(&chosen));
                self.drafts[at].may_sacrifice = true;
                self.drafts[at].name(chosen, self.stamp);
            }
            Message::Sharer(sharer) => {
                let at = self.drafts.iter().rposition(|it| !it.is_unnamed());
                let at = at.unwrap_or_else(|| self.open_at());
                self.drafts[at].confirm(sharer, self.stamp);
            }
            Message::Killed(killed) => self.killed(killed),
            Message::Group(cgroup) => self.group(cgroup),
            Message::Reaped(reaped) => {
                let at = (self.sacrificing(&reaped).or_else(|| self.grouping(&reaped)))
                    .unwrap_or_else(|| self.owner(&reaped));
                self.drafts[at].name(reaped, self.stamp);
            }
        }
    }

    fn open_at(&mut self) -> usize {
        let mut draft = Draft::default();
        (draft.number, draft.stamp) = (*self.opened, self.stamp);
        *self.opened += 1;
        self.drafts.push(draft);
        self.drafts.len() - 1
    }

    fn open(&mut self) -> &mut Draft {
        let at = self.open_at();
        &mut self.drafts[at]
    }

    /// The reports that still lack a victim and could be printing now. One that was overtaken by
    /// a report from a later moment has been cut.
    fn printing(&self) -> Vec<usize> {
        let Some(latest) = self.drafts.last() else {
            return Vec::new();
        };
        let is_printing = |at: &usize| {
            let draft = &self.drafts[*at];
            draft.is_unnamed() && draft.is_within(AT_ONCE, &latest.stamp)
        };
        (0..self.drafts.len()).filter(is_printing).collect()
    }

    fn in_preamble(&mut self, lacks: impl Fn(&Draft) -> bool) -> Option<&mut Draft> {
        let fits =
            |it: &Draft| it.was_invoked && !it.has_table && it.report.cgroup.is_none() && lacks(it);
        let at = self
            .printing()
            .into_iter()
            .find(|at| fits(&self.drafts[*at]))?;
        Some(&mut self.drafts[at])
    }

    fn unnamed(&mut self) -> Option<&mut Draft> {
        self.drafts.last_mut().filter(|it| it.is_unnamed())
    }

    fn latest_or_new(&mut self, fits: impl Fn(&Draft) -> bool) -> &mut Draft {
        let latest = self.printing().pop().filter(|at| fits(&self.drafts[*at]));
        let at = latest.unwrap_or_else(|| self.open_at());
        let stamp = &mut self.drafts[at].stamp;
        stamp.clock = self.stamp.clock.or(stamp.clock);
        stamp.uptime = self.stamp.uptime;
        &mut self.drafts[at]
    }

    fn task_in(&mut self, cgroup: String, limit: Option<String>) {
        let mut free = self.printing();
        free.retain(|at| self.drafts[*at].report.cgroup.is_none() && !self.drafts[*at].has_table);
        let invoked_there = |at: &&usize| {
            let cpuset = self.drafts[**at].invoker_cpuset.as_ref();
            cpuset.is_some_and(|cpuset| cgroup.ends_with(cpuset))
        };
        let certain = free
            .iter()
            .find(invoked_there)
            .or(free.first().filter(|_| free.len() == 1));
        let at = certain.copied().unwrap_or_else(|| {
            // It belongs to one of them, but their invokers must not vouch for it.
            if let Some(at) = free.iter().find(|at| !self.drafts[**at].is_spoken_for) {
                self.drafts[*at].is_spoken_for = true;
            }
            self.open_at()
        });
        let draft = &mut self.drafts[at];
        draft.stamp = self.stamp;
        draft.report.shortage = Some(Shortage::Cgroup);
        (draft.report.cgroup, draft.report.limit_cgroup) = (Some(cgroup), limit);
    }

    fn limit(&mut self, bytes: Amount) {
        let lacks = |it: &Draft| it.report.limit_bytes.is_none() && !it.has_table;
        let mut lacking = self.printing();
        lacking.retain(|at| lacks(&self.drafts[*at]) && self.drafts[*at].report.cgroup.is_some());
        let report = match lacking[..] {
            [] => &mut self.latest_or_new(lacks).report,
            [only] => &mut self.drafts[only].report,
            _ => return,
        };
        (report.shortage, report.limit_bytes) = (Some(Shortage::Cgroup), Some(bytes));
    }

    fn table_header(&mut self) {
        let mut lacking = self.printing();
        lacking
            .retain(|at| !self.drafts[*at].has_table && self.drafts[*at].report.cgroup.is_some());
        if lacking.len() > 1 {
            lacking
                .iter()
                .for_each(|at| self.drafts[*at].table_is_doubtful = true);
        }
        self.latest_or_new(|it| !it.has_table).has_table = true;
    }

    fn killed(&mut self, killed: Killed) {
        // A group kill names its first victim twice.
        let is_repeat = |draft: &Draft| {
            let same = draft.victim(killed.pid).filter(|it| it.is_confirmed);
            same.is_some_and(|it| draft.is_group_kill || it.anon_rss == killed.anon_rss)
        };
        let awaiting = self.awaiting(killed.pid);
        if awaiting.is_none() && self.drafts.last().is_some_and(is_repeat) {
            return;
        }
        let at = awaiting
            .or_else(|| self.sacrificing(&killed))
            .or_else(|| self.grouping(&killed))
            .unwrap_or_else(|| self.owner(&killed));
        self.drafts[at].may_sacrifice = false;
        self.drafts[at].confirm(killed, self.stamp);
    }

    /// The report that has announced this victim.
    fn awaiting(&self, pid: u32) -> Option<usize> {
        let awaits = |it: &Draft| it.victim(pid).is_some_and(|victim| !victim.is_confirmed);
        self.drafts.iter().rposition(awaits)
    }

    /// The report that chose this one's parent or thread, which it now replaces.
    fn sacrificing(&mut self, child: &Killed) -> Option<usize> {
        // Kernels that say why in the same line do not sacrifice children.
        let may = |it: &Draft| {
            it.may_sacrifice && child.shortage.is_none() && it.is_within(AT_ONCE, &self.stamp)
        };
        let namesake = |it: &Draft| {
            it.report
                .victims
                .iter()
                .any(|it| it.process == child.process)
        };
        let drafts = || self.drafts.iter();
        let at = (drafts().rposition(|it| may(it) && it.lists(child.pid)))
            .or_else(|| drafts().rposition(|it| may(it) && namesake(it)))
            .or_else(|| drafts().rposition(may))?;
        self.drafts[at].report.victims.clear();
        self.drafts[at].may_sacrifice = false;
        Some(at)
    }

    /// The group kill that this one is part of. A kill whose report was rate-limited looks much
    /// the same, but a container's processes share a score.
    fn grouping(&self, member: &Killed) -> Option<usize> {
        let draft = self.drafts.last().filter(|it| it.is_group_kill)?;
        let scores = (draft.report.victims.first())
            .and_then(|it| it.oom_score_adj.zip(member.oom_score_adj));
        let is_alike =
            draft.is_within(AT_ONCE, &self.stamp) && scores.is_none_or(|(own, other)| own == other);
        (draft.allows(member.shortage) && (draft.lists(member.pid) || is_alike))
            .then(|| self.drafts.len() - 1)
    }

    /// The report, so far without a victim, that this one is from.
    fn owner(&mut self, victim: &Killed) -> usize {
        let mut possible = self.printing();
        possible.retain(|at| {
            let draft = &self.drafts[*at];
            let knows_it = || draft.lists(victim.pid) || draft.invoker_pid == Some(victim.pid);
            draft.allows(victim.shortage) && (draft.is_within(UNPROVEN, &self.stamp) || knows_it())
        });
        let find = |test: &dyn Fn(&Draft) -> bool| {
            possible.iter().copied().rfind(|at| test(&self.drafts[*at]))
        };
        let placed = |it: &Draft| it.report.cgroup.is_some();
        let rivals: Vec<usize> = possible
            .iter()
            .copied()
            .filter(|at| placed(&self.drafts[*at]))
            .collect();
        let proven = find(&|it| it.lists(victim.pid)).or_else(|| {
            find(&|it| it.invoker_pid == Some(victim.pid) && (placed(it) || rivals.is_empty()))
        });
        match (proven, &rivals[..]) {
            (Some(at), _) | (None, &[at]) => at,
            (None, []) => possible.pop().unwrap_or_else(|| self.open_at()),
            (None, _) => self.contested(&rivals),
        }
    }

    fn contested(&mut self, rivals: &[usize]) -> usize {
        let cgroups: Vec<_> = rivals
            .iter()
            .filter_map(|at| self.drafts[*at].report.cgroup.clone())
            .collect();
        if cgroups.iter().all(|cgroup| *cgroup == cgroups[0]) {
            return rivals[0];
        }
        rivals
            .iter()
            .for_each(|at| self.drafts[*at].is_spoken_for = true);
        let at = self.open_at();
        self.drafts[at].report.leads = cgroups.into_iter().map(Lead::Interleaved).collect();
        at
    }

    /// This follows the first victim's line, and is not rate-limited as the rest of a report is.
    fn group(&mut self, cgroup: String) {
        let is_other = |it: &Draft| match &it.report.cgroup {
            Some(own) => !own.starts_with(&cgroup) && !cgroup.starts_with(own),
            None => false,
        };
        if self.drafts.last().is_none_or(is_other) {
            // Its first victim was taken for a member of the group before.
            let before = self
                .drafts
                .last_mut()
                .filter(|it| it.is_group_kill && it.report.victims.len() > 1);
            let (first, shortage) = before.map_or((None, None), |it| {
                (it.report.victims.pop(), it.report.shortage)
            });
            let report = &mut self.open().report;
            report.victims.extend(first);
            report.shortage = shortage;
        }
        if let Some(draft) = self.drafts.last_mut() {
            (draft.is_group_kill, draft.stamp) = (true, self.stamp);
            if draft
                .report
                .cgroup
                .as_ref()
                .is_none_or(|own| cgroup.starts_with(own))
            {
                draft.report.cgroup = Some(cgroup);
            }
        }
    }
}
