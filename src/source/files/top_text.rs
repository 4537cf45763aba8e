//! Finds the tables of `kubectl top` among other lines of text. The headings are those of
//! kubectl's `pkg/metricsutil/metrics_printer.go`.

use crate::model::{Kind, NodeMetrics, PodMetrics};
use crate::source::decode::top::{PodColumns, add_pod_row, node_row};

#[derive(Default)]
pub struct TopTables {
    table: Option<TopTable>,
    pub nodes: Vec<NodeMetrics>,
    /// The namespace is empty where the table had no such column.
    pub pods: Vec<PodMetrics>,
}

#[derive(Clone, Copy)]
enum TopTable {
    Nodes,
    Pods(PodColumns<'static>),
}

impl TopTable {
    /// Tells the layout by the titles of the columns before the figures.
    fn of_pods(titles: &[&str]) -> Option<Self> {
        let (namespace, rest) = match titles {
            ["NAMESPACE", rest @ ..] => (None, rest),
            rest => (Some(""), rest),
        };
        matches!(rest, ["NAME"] | ["POD", "NAME"]).then_some(Self::Pods(PodColumns {
            namespace,
            containers: rest.len() == 2,
        }))
    }

    fn from_header(cells: &[&str]) -> Option<Self> {
        let figures = cells.iter().position(|cell| *cell == "CPU(cores)")?;
        match cells.split_at(figures) {
            (["NAME"], [_, "CPU%" | "CPU(%)", ..]) => Some(Self::Nodes),
            (titles, _) => Self::of_pods(titles),
        }
    }

    /// Guesses the layout after `--no-headers`. Two names are taken for a namespace and a pod.
    fn from_row(line: &str, cells: &[&str]) -> Option<Self> {
        if node_row(line).is_ok() {
            return Some(Self::Nodes);
        }
        let [names @ .., cpu, memory] = cells else {
            return None;
        };
        let titles: &[&str] = match names.len() {
            1 => &["NAME"],
            2 => &["NAMESPACE", "NAME"],
            3 => &["NAMESPACE", "POD", "NAME"],
            _ => return None,
        };
        Self::of_pods(titles).filter(|_| is_millicores(cpu) && memory.ends_with("Mi"))
    }
}

impl TopTables {
    /// The kind of usage on this line, if it belongs to a table.
    pub fn read(&mut self, line: &str) -> Result<Option<Kind>, String> {
        let cells: Vec<&str> = line.split_whitespace().collect();
        if let Some(table) = TopTable::from_header(&cells) {
            self.table = Some(table);
        } else if !cells.first().is_some_and(|cell| is_name(cell)) || is_total(&cells) {
            // A prompt ends the table. A warning in the middle does not.
            self.table = self.table.filter(|_| line.starts_with(['W', 'E']));
            return Ok(None);
        } else if !self.add(self.table, line) {
            let is_cut = cells.iter().any(|cell| is_millicores(cell))
                || !line.ends_with(['\n', '\r']) && cells.iter().all(|cell| is_name(cell));
            let table = TopTable::from_row(line, &cells);
            if self.add(table, line) {
                self.table = table;
            } else if self.table.take().is_some() && is_cut {
                return Err("this row of kubectl top is cut short or damaged".to_owned());
            }
        }
        Ok(self.table.map(|table| match table {
            TopTable::Nodes => Kind::NodeMetrics,
            TopTable::Pods(_) => Kind::PodMetrics,
        }))
    }

    fn add(&mut self, table: Option<TopTable>, line: &str) -> bool {
        match table {
            Some(TopTable::Nodes) => node_row(line).map(|node| self.nodes.push(node)).is_ok(),
            Some(TopTable::Pods(columns)) => add_pod_row(&mut self.pods, line, columns).is_ok(),
            None => false,
        }
    }
}

fn is_name(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_alphanumeric())
        && cell
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

fn is_millicores(cell: &str) -> bool {
    cell.strip_suffix('m')
        .is_some_and(|digits| digits.parse::<u64>().is_ok())
}

/// The last row of `--sum`.
fn is_total(cells: &[&str]) -> bool {
    matches!(cells, [cpu, memory, ..] if is_millicores(cpu) && memory.ends_with("Mi"))
}
