//! The text form of every report: a header line, a body, then `!` lines.

use std::collections::{BTreeMap, HashSet};

use anstyle::{AnsiColor, Style};

use super::table::Table;
use super::{Format, View};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::report::Report;
use crate::model::ResourceName;
use crate::model::text::{printable, wrap};

pub const FLAGGED: Style = AnsiColor::Yellow.on_default().bold();
pub const MOST_FLAGS_OF_A_KIND: usize = 20;
pub const PROSE_WIDTH: usize = 88;

/// Whatever is put on a page is made safe for a terminal.
pub struct Page<'a> {
    text: String,
    format: Format,
    quiet: bool,
    prose_width: usize,
    flagged: HashSet<(FindingKind, &'a str, Option<&'a ResourceName>)>,
}

impl<'a> Page<'a> {
    pub(super) fn render<Body: View>(
        report: &'a Report<Body>,
        format: Format,
        quiet: bool,
        prose_width: usize,
    ) -> String {
        let flagged = report
            .findings
            .iter()
            .map(|flag| (flag.kind, flag.subject.as_str(), flag.resource.as_ref()));
        let mut page = Self {
            text: String::new(),
            format,
            quiet,
            prose_width,
            flagged: flagged.collect(),
        };
        page.remark(&format!("{}, {}", report.source, report.body.heading()));
        report.body.draw(&mut page);
        if !quiet {
            let most = if page.is_wide() {
                MOST_FLAGS_OF_A_KIND
            } else {
                Body::MOST_FLAGS_OF_A_KIND
            };
            page.flags(&report.findings, most);
            report.body.draw_ending(&mut page);
        }
        page.text
    }

    pub fn is_wide(&self) -> bool {
        self.format == Format::Wide
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Whether a `!` line speaks of this, so that its cell can be marked.
    pub fn is_flagged(
        &self,
        kind: FindingKind,
        subject: &str,
        resource: Option<&ResourceName>,
    ) -> bool {
        self.flagged.contains(&(kind, subject, resource))
    }

    pub fn line(&mut self, line: &str) {
        self.text += printable(line).trim_end();
        self.text.push('\n');
    }

    /// Prose, broken between words. `lead` starts the first line, and the others align after it.
    pub fn paragraph(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(lead.len());
        let lines = wrap(text, self.prose_width.saturating_sub(lead.len()));
        for (at, line) in lines.iter().enumerate() {
            self.line(&format!("{}{line}", if at == 0 { lead } else { &indent }));
        }
    }

    /// A line that `--quiet` leaves out, such as a legend.
    pub fn remark(&mut self, line: &str) {
        if !self.quiet {
            self.line(line);
        }
    }

    pub fn table(&mut self, table: &Table) {
        table.write(&mut self.text);
    }

    fn flags(&mut self, findings: &[Finding], most: usize) {
        let mut seen: BTreeMap<FindingKind, usize> = BTreeMap::new();
        for finding in findings {
            let seen = seen.entry(finding.kind).or_default();
            *seen += 1;
            if *seen <= most {
                self.flag(&finding.lines);
            }
        }
        for (kind, seen) in seen.into_iter().filter(|(_, seen)| *seen > most) {
            self.flag(&[format!(
                "and {} more of the kind {kind}, -o json lists them all",
                seen - most
            )]);
        }
    }

    fn flag(&mut self, lines: &[String]) {
        for (at, line) in lines.iter().enumerate() {
            self.text += &if at == 0 {
                format!("{FLAGGED}!{FLAGGED:#} ")
            } else {
                "  ".to_owned()
            };
            self.line(line);
        }
    }
}
