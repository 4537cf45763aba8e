//! `kres report`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::analysis::finding::FindingKind;
use crate::analysis::note::Note;
use crate::analysis::report::Report;
use crate::error::{Error, Result};
use crate::model::moment::Moment;
use crate::questions::examples;
use crate::questions::review::Review;
use crate::render::html::{Gist, Section, Tone};
use crate::render::{
    Answer, Cell, Column, CsvTable, Destination, Layout, Page, Printer, TableColumns,
};
use crate::session::Session;

/// Write one web page about the cluster, to look at and pass on
#[derive(clap::Args)]
#[command(after_long_help = examples(&[
    "{kres} report cluster.html",
    "{kres} report incident.html --since 6h --from support-bundle.tar.gz",
]))]
pub struct ReportArgs {
    /// Where to write it, such as cluster.html; - is standard output
    file: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    /// Start the timeline and the OOM kills here, such as 6h or 03:00 [default: a day of changes]
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
}

/// What the page says at its top.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Written {
    file: String,
    /// The only namespace that was read.
    namespace: Option<String>,
    verdict: String,
    sections: Vec<Summary>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Summary {
    /// The section's anchor in the page.
    id: &'static str,
    title: &'static str,
    #[serde(flatten)]
    gist: Gist,
}

impl ReportArgs {
    /// There is no answer if the page itself went to standard output.
    pub fn run(self, session: &Session, printer: &Printer) -> Result<Option<Answer>> {
        let file = Some(self.file.as_path()).filter(|file| *file != Path::new("-"));
        if file.is_none() && !printer.format.is_text() {
            return Err(Error::usage("a report on standard output is always HTML")
                .hint("leave out -o, or name a file"));
        }
        // Checked first, so that nobody waits for a large cluster only to be refused.
        let destination = Destination::check(file, self.force)?;
        let review = Review::read(session, self.since)?;
        let page = review.page();
        destination.write(|out| out.write_all(page.html(&printer.prefix).as_bytes()))?;

        let notes = Vec::from_iter(
            review
                .notes
                .iter()
                .cloned()
                .chain(page.sections.iter().filter_map(failure)),
        );
        let Some(file) = file else {
            printer.notes(&notes);
            return Ok(None);
        };
        let summary = |it: Section| Summary {
            id: it.id,
            title: it.title,
            gist: it.gist,
        };
        let written = Written {
            file: file.display().to_string(),
            namespace: review.namespace.clone(),
            verdict: page.verdict,
            sections: page.sections.into_iter().map(summary).collect(),
        };
        Ok(Some(Box::new(
            Report::new(review.origin.clone(), written).after_notes(notes),
        )))
    }
}

fn failure(section: &Section) -> Option<Note> {
    let error = section.parts.iter().find_map(|it| it.answer.err())?;
    Some(format!("the page lacks \"{}\": {error}", section.title).into())
}

impl Layout for Written {
    const FINDING_KINDS: &[FindingKind] = &[];

    fn heading(&self) -> String {
        let namespace = self.namespace.iter().map(|it| format!("namespace {it}, "));
        namespace
            .chain([format!("written to {}", self.file)])
            .collect()
    }

    fn draw(&self, page: &mut Page) {
        let mut table = TableColumns::of(&self.sections);
        table.add(Column::new("SECTION"), |it| it.title);
        table.add(Column::new("IN SHORT"), |Summary { gist, .. }| {
            Cell::from(format!("{} {}", gist.figure, gist.words))
                .flagged_if(gist.tone == Tone::Trouble)
        });
        page.table(table.done());
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.sections)
            .text("id", |it| Some(it.id))
            .text("title", |it| Some(it.title))
            .text("tone", |it| Some(it.gist.tone))
            .text("figure", |it| Some(&it.gist.figure))
            .text("words", |it| Some(&it.gist.words))
            .done()
    }
}

#[test]
fn the_published_schema_is_current() {
    crate::questions::schema::publish::<Written>("report", &["report page.html --force"]);
}
