//! A machine's cpu and memory by owner and by process.

use crate::analysis::finding::FindingKind;
use crate::analysis::processes::{CpuSplit, ProcessRow, Processes};
use crate::model::Amount;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::text::count;
use crate::model::units::{Share, amount};
use crate::render::cells::amount_cell;
use crate::render::{Column, CsvTable, Layout, Page, Table};

impl Layout for Processes {
    const FINDING_KINDS: &[FindingKind] = &[
        FindingKind::NodeOutsidePods,
        FindingKind::HostShortLived,
        FindingKind::HostIowait,
        FindingKind::HostSteal,
    ];

    fn heading(&self) -> String {
        let mut parts = vec![count(self.cores, "core")];
        if let (Some(total), Some(available)) = (self.memory.total, self.memory.available) {
            let [total, available] = [total, available].map(|bytes| amount(&Memory, bytes));
            parts.push(format!("{available} of {total} memory available"));
        }
        let ending = if self.process_count == 1 { "" } else { "es" };
        parts.push(format!("{} process{ending}", self.process_count));
        parts.join(", ")
    }

    fn draw(&self, page: &mut Page) {
        let mut owners = Table::new(["OWNER", "KIND", "CPU", "RSS", "PROCESSES"].map(Column::new));
        for row in self.owners.iter().take(self.top) {
            owners.row([
                (&row.owner.name).into(),
                row.owner.kind.to_string().into(),
                amount_cell(&Cpu, row.cpu),
                amount_cell(&Memory, row.resident_bytes),
                row.process_count.to_string().into(),
            ]);
        }
        page.table(owners);
        if self.owners.len() > self.top {
            let rest = self.owners.len() - self.top;
            page.remark(format!("and {rest} more, --top N shows them"));
        }
        page.gap();
        page.table(process_table(&self.processes));
        if let Some(cpu) = &self.cpu {
            page.gap();
            page.line(split_line(cpu, self.cores));
        }
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.processes)
            .text("pid", |row| Some(row.pid))
            .text("name", |row| Some(&row.name))
            .number("cpu", |row| row.cpu)
            .number("resident_bytes", |row| row.resident_bytes)
            .text("owner_kind", |row| Some(row.owner.kind))
            .text("owner", |row| Some(&row.owner.name))
            .text("container", |row| row.container.as_ref())
            .text("command_line", |row| row.command_line.as_ref())
            .done()
    }
}

fn process_table(rows: &[ProcessRow]) -> Table {
    let has_commands = rows.iter().any(|row| row.command_line.is_some());
    let titles = ["PID", "PROCESS", "CPU", "RSS", "OWNER"].into_iter();
    let mut table = Table::new(
        titles
            .chain(has_commands.then_some("COMMAND"))
            .map(Column::new),
    );
    for row in rows {
        let owner = match &row.container {
            Some(container) => format!("{} ({container})", row.owner.name),
            None => row.owner.name.clone(),
        };
        table.row([
            row.pid.to_string().into(),
            (&row.name).into(),
            amount_cell(&Cpu, row.cpu),
            amount_cell(&Memory, row.resident_bytes),
            owner.into(),
            row.command_line.as_deref().unwrap_or_default().into(),
        ]);
    }
    table
}

fn split_line(cpu: &CpuSplit, cores: usize) -> String {
    let parts = [
        ("pods", cpu.pods),
        ("host", cpu.host),
        ("kernel", cpu.kernel),
        ("unknown", cpu.unknown),
        ("unaccounted", cpu.unaccounted),
        ("iowait", cpu.iowait),
        ("steal", cpu.steal),
        ("idle", cpu.idle),
    ];
    let shown = (parts.into_iter()).filter(|part| *part != ("unknown", 0));
    let parts = shown.map(|(name, used)| {
        let percent = Share::new(used, 1000 * cores as Amount).map_or(0, Share::percent);
        format!("{name} {percent}%")
    });
    format!("cpu: {}", Vec::from_iter(parts).join(", "))
}
