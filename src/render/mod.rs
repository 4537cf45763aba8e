//! Turns a report into bytes: a document as text or HTML, or CSV, JSON and YAML.

mod answer;
mod canvas;
pub mod cells;
mod csv;
mod destination;
mod document;
pub mod html;
mod patches;
mod prefix;
mod printer;
mod table;
mod table_text;
mod text;

mod wrap;

pub use self::answer::{Answer, AnyReport, Encoding, Format};
pub use self::canvas::Canvas;
pub use self::csv::{CsvColumns, CsvTable};
pub use self::destination::Destination;
pub use self::document::{Extent, Flow, Layout, Page};
pub use self::patches::Patches;
#[cfg(test)]
pub use self::prefix::Next;
pub use self::prefix::{CommandPrefix, InstalledAs};
pub use self::printer::Printer;
pub use self::table::{Cell, Column, NONE, TOTAL, Table, TableColumns};
pub use self::text::TextRenderer;
pub use self::wrap::wrap;
