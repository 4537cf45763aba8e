//! A web page of several reports, in one file that loads nothing.
//!
//! maud escapes every name and message. Only the style sheet and the script, which are constants,
//! go in as they are, and the page's policy allows no others.

mod blocks;
mod node_bars;
mod pod_data;
mod timeline;
mod treemap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

use self::blocks::HtmlRenderer;
use super::answer::AnyReport;
use super::document::{Block, Document, Extent};
use super::prefix::CommandPrefix;
use crate::analysis::history::changes::Changes;
use crate::analysis::holders::Holders;
use crate::analysis::nodes::Nodes;
use crate::analysis::note::Note;
use crate::analysis::pods::PodsByNode;
use crate::error::Error;
use crate::model::Action;
use crate::model::text::{display_as_serialized, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub struct WebPage<'a> {
    /// The source, and the namespace if there is one.
    pub subject: String,
    pub time: String,
    /// The page's heading. The lines that open the first section move up under it.
    pub verdict: String,
    pub tone: Tone,
    pub sections: Vec<Section<'a>>,
    /// What limits the whole page.
    pub notes: &'a [Note],
    pub pods: Option<&'a PodsByNode>,
}

pub struct Section<'a> {
    pub id: &'static str,
    pub title: &'static str,
    /// What it shows, for a reader who does not run Kubernetes.
    pub about: &'static str,
    pub gist: Gist,
    pub picture: Option<Picture<'a>>,
    pub parts: Vec<Part<'a>>,
}

/// A section's answer in a few words. `words` follows `figure`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gist {
    pub tone: Tone,
    pub figure: String,
    pub words: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    Trouble,
    Warning,
    /// Something that it needs was not read.
    Unknown,
    Neutral,
    Fine,
}

display_as_serialized!(Tone);

#[derive(Clone, Copy)]
pub enum Picture<'a> {
    Nodes(&'a Nodes),
    Holders(&'a Holders),
    Changes(&'a Changes),
}

/// One command's answer.
pub struct Part<'a> {
    pub title: Option<&'static str>,
    pub command: Action,
    pub answer: Result<&'a dyn AnyReport, &'a Error>,
    pub is_wide: bool,
}

impl Part<'_> {
    fn document(&self) -> Option<Document> {
        let extent = Extent {
            is_wide: self.is_wide,
            is_quiet: false,
            scrolls: true,
        };
        Some(self.answer.ok()?.document(extent))
    }
}

impl Tone {
    /// A shape and a word say what the colour does.
    fn mark(self) -> Markup {
        let sign = match self {
            Self::Trouble => "×",
            Self::Warning => "!",
            Self::Unknown => "?",
            Self::Neutral => "i",
            Self::Fine => "✓",
        };
        html! { span class={ "mark " (self) } role="img" aria-label=(self) { (sign) } }
    }
}

impl WebPage<'_> {
    pub fn html(&self, prefix: &CommandPrefix) -> String {
        let renderer = HtmlRenderer { prefix };
        let documents =
            |section: &Section| Vec::from_iter(section.parts.iter().map(Part::document));
        let mut documents = Vec::from_iter(self.sections.iter().map(documents));
        let first = documents
            .iter_mut()
            .flatten()
            .next()
            .and_then(Option::as_mut);
        let opening = first.map(take_opening).unwrap_or_default();
        let subject = printable(&self.subject);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(policy());
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { "kres report: " (subject) ", " (self.time) }
                    // Without an icon of its own, a browser asks the server for one.
                    link rel="icon" href="data:,";
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    (hatching())
                    header {
                        p.source { b { "kres report" } span { (subject) } span { (self.time) } }
                        h1 { (self.tone.mark()) (self.verdict) }
                        div.opening { (renderer.blocks(&opening)) }
                        (renderer.notes(self.notes))
                        nav aria-label="Summary" { @for section in &self.sections { (section.card()) } }
                    }
                    main {
                        @for (section, documents) in self.sections.iter().zip(&documents) {
                            (section.markup(documents, &renderer))
                        }
                    }
                    footer {
                        "Made by kres " (env!("CARGO_PKG_VERSION")) ", which only reads. This file loads nothing from anywhere."
                    }
                    @if let Some(pods) = self.pods { (pod_data::markup(pods, &renderer)) }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        };
        page.into_string()
    }
}

impl Section<'_> {
    fn card(&self) -> Markup {
        let Gist {
            tone,
            figure,
            words,
        } = &self.gist;
        html! {
            a.card href={ "#" (self.id) } {
                span.topic { (tone.mark()) (self.title) }
                strong { (printable(figure)) }
                " "
                span { (printable(words)) }
            }
        }
    }

    fn markup(&self, documents: &[Option<Document>], renderer: &HtmlRenderer) -> Markup {
        html! {
            section id=(self.id) {
                h2 { (self.title) }
                p.about { (self.about) }
                @match self.picture {
                    Some(Picture::Nodes(nodes)) => (node_bars::draw(nodes)),
                    Some(Picture::Holders(holders)) => (treemap::draw(holders)),
                    Some(Picture::Changes(changes)) => (timeline::draw(changes)),
                    None => {}
                }
                @if documents.iter().all(|it| it.as_ref().is_some_and(|it| it.blocks.is_empty())) {
                    p { b { (self.gist.figure) " " (self.gist.words) "." } }
                }
                @for (part, document) in self.parts.iter().zip(documents) {
                    div.part {
                        @if let Some(title) = part.title { h3 { (title) } }
                        @if let Some(document) = document { (renderer.blocks(&document.blocks)) }
                        @match part.answer {
                            Ok(report) => (renderer.notes(report.notes())),
                            Err(error) => (renderer.error(error)),
                        }
                        p.again {
                            @if let Some(headline) = document.as_ref().and_then(|it| it.headline.as_ref()) {
                                span { (printable(headline)) }
                            }
                            span { "To ask again: " (renderer.command(&part.command)) }
                        }
                    }
                }
            }
        }
    }
}

fn take_opening(document: &mut Document) -> Vec<Block> {
    let lines = document
        .blocks
        .iter()
        .take_while(|it| matches!(it, Block::Text { .. }))
        .count();
    document.blocks.drain(..lines).collect()
}

fn policy() -> String {
    let [style, script] = [STYLE, SCRIPT].map(|text| {
        // A browser reads a Windows line break as a plain one, and Git may have put those in.
        let text = text.replace("\r\n", "\n");
        STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
    });
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         img-src data:; base-uri 'none'; form-action 'none'"
    )
}

/// Every picture marks what is unknown or down with this, which needs no colour.
fn hatching() -> Markup {
    html! {
        svg.defs aria-hidden="true" {
            pattern #hatch width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="1.5" height="6" {}
            }
        }
    }
}

/// Each entry is the class of a shape, and its meaning.
fn legend(entries: &[(&str, &str)]) -> Markup {
    html! {
        p.legend {
            @for (class, meaning) in entries {
                span { svg aria-hidden="true" { rect class=(class) width="100%" height="100%" {} } (meaning) }
            }
        }
    }
}

/// A picture is placed in percent of its box, so that it fits any width and its text keeps its size.
fn percent(fraction: f64) -> String {
    format!("{:.2}%", fraction.clamp(0.0, 1.0) * 100.0)
}
