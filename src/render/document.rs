//! A report as blocks, which know nothing of the width or the medium that they are drawn on.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::csv::CsvTable;
use super::patches::Patches;
use super::table::Table;
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::report::Report;
use crate::model::{Message, ResourceName};

const MAX_FINDINGS_OF_A_KIND: usize = 20;
const MAX_SCROLLED_ROWS: usize = 300;

pub struct Document {
    /// The source and what was read from it. `--quiet` has none.
    pub headline: Option<String>,
    pub blocks: Vec<Block>,
    /// The width that its tables and prose keep to where none is known.
    pub assumed_width: Option<usize>,
}

pub enum Block {
    /// `lead` starts the first line, and the others align after it.
    Text {
        lead: &'static str,
        text: Message,
        flow: Flow,
    },
    Table(Table),
    Finding(Message, Flow),
    Gap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// One line wherever there is room for it, so that grep finds it whole.
    Line,
    /// Broken at a width that is easy to read.
    Prose,
}

/// How much a document shows.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    /// `-o wide`: more columns, and lists that are not cut short.
    pub is_wide: bool,
    /// `--quiet`: no headline, legends or findings.
    pub is_quiet: bool,
    /// A web page or the live view, which have room for more rows.
    pub scrolls: bool,
}

/// How a report's body is laid out, as a document and as CSV.
pub trait Layout: Serialize {
    /// Every kind of finding that it can have.
    const FINDING_KINDS: &[FindingKind];
    /// Past this many of a kind, findings are counted. `-o wide` shows as many as a table does.
    const MAX_FINDINGS_OF_A_KIND: usize = MAX_FINDINGS_OF_A_KIND;
    const FINDING_FLOW: Flow = Flow::Line;

    /// What follows the source in the headline, such as `3 nodes`.
    fn heading(&self) -> String;

    fn draw(&self, page: &mut Page);

    /// What follows the findings, such as the next command to run.
    fn draw_ending(&self, _page: &mut Page) {}

    fn csv(&self) -> CsvTable;

    /// For rows that are too many to hold: tables with the same columns, written as one.
    fn csv_parts(&self) -> Box<dyn Iterator<Item = CsvTable> + '_> {
        Box::new(std::iter::once(self.csv()))
    }

    /// For `-o patch`.
    fn patches(&self) -> Option<Patches> {
        None
    }

    /// Whether a script should take the answer as a no.
    fn is_no(&self) -> bool {
        false
    }
}

/// A [`Document`] that a [`Layout`] is adding to.
pub struct Page<'a> {
    blocks: Vec<Block>,
    assumed_width: Option<usize>,
    extent: Extent,
    flagged: HashSet<(FindingKind, &'a str, Option<&'a ResourceName>)>,
}

impl Document {
    pub fn of<Body: Layout>(report: &Report<Body>, extent: Extent) -> Self {
        let findings = report.findings.iter();
        let flagged = findings.map(|it| (it.kind, it.subject.as_str(), it.resource.as_ref()));
        let mut page = Page {
            blocks: Vec::new(),
            assumed_width: None,
            extent,
            flagged: flagged.collect(),
        };
        report.body.draw(&mut page);
        if !extent.is_quiet {
            let most = match extent.is_wide {
                true => MAX_FINDINGS_OF_A_KIND,
                false => Body::MAX_FINDINGS_OF_A_KIND,
            };
            page.findings(&report.findings, most, Body::FINDING_FLOW);
            report.body.draw_ending(&mut page);
        }
        let headline = || format!("{}, {}", report.source, report.body.heading());
        Self {
            headline: (!extent.is_quiet).then(headline),
            blocks: page.blocks,
            assumed_width: page.assumed_width,
        }
    }
}

impl Page<'_> {
    pub fn is_wide(&self) -> bool {
        self.extent.is_wide
    }

    pub fn is_quiet(&self) -> bool {
        self.extent.is_quiet
    }

    pub fn assume_width(&mut self, width: usize) {
        self.assumed_width = Some(width);
    }

    /// `most`, unless `-o wide` has lifted every limit.
    pub fn limit(&self, most: usize) -> usize {
        if self.is_wide() { usize::MAX } else { most }
    }

    /// Like [`Self::limit`], for the rows of a table.
    pub fn rows(&self, most: usize) -> usize {
        self.limit(if self.extent.scrolls {
            most.max(MAX_SCROLLED_ROWS)
        } else {
            most
        })
    }

    /// Whether a finding speaks of this, so that its cell can be marked.
    pub fn is_flagged(
        &self,
        kind: FindingKind,
        subject: &str,
        resource: Option<&ResourceName>,
    ) -> bool {
        self.flagged.contains(&(kind, subject, resource))
    }

    pub fn line(&mut self, text: impl Into<Message>) {
        self.line_after("", text);
    }

    pub fn line_after(&mut self, lead: &'static str, text: impl Into<Message>) {
        let (text, flow) = (text.into(), Flow::Line);
        self.blocks.push(Block::Text { lead, text, flow });
    }

    pub fn paragraph(&mut self, lead: &'static str, text: impl Into<Message>) {
        let (text, flow) = (text.into(), Flow::Prose);
        self.blocks.push(Block::Text { lead, text, flow });
    }

    /// A line that `--quiet` leaves out, such as a legend.
    pub fn remark(&mut self, text: impl Into<Message>) {
        if !self.is_quiet() {
            self.line(text);
        }
    }

    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    pub fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }

    fn findings(&mut self, findings: &[Finding], most: usize, flow: Flow) {
        let mut seen: BTreeMap<FindingKind, usize> = BTreeMap::new();
        for finding in findings {
            let seen = seen.entry(finding.kind).or_default();
            *seen += 1;
            if *seen <= most {
                self.blocks
                    .push(Block::Finding(finding.message.clone(), flow));
            }
        }
        for (kind, seen) in seen.into_iter().filter(|(_, seen)| *seen > most) {
            let more = seen - most;
            let rest = format!("and {more} more of the kind {kind}, -o json lists them all");
            self.blocks.push(Block::Finding(rest.into(), flow));
        }
    }
}
