//! Draws the manual's picture from the live view's own screen.

use vt100::Color;

use crate::generated::assert_current;
use crate::support::Sandbox;
use crate::watch::demo;

#[test]
fn the_picture_in_the_docs_is_what_the_view_shows() {
    let sandbox = Sandbox::new();
    let mut terminal = demo(&sandbox, &[], 12);
    terminal.press("j").unwrap();
    let is_moved = |screen: &str| screen.contains("828Mi of 3.8Gi memory unrequested\n");
    terminal.wait_until("the second node", is_moved).unwrap();
    assert_current("docs/watch.svg", &svg(terminal.screen()));
}

const BACKGROUND: &str = "#16191f";
const CELL: (u16, u16) = (9, 20);

/// Each word is placed on the grid, so the picture holds with any font and any viewer.
fn svg(screen: &vt100::Screen) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) = ((columns + 4) * CELL.0, (rows + 1) * CELL.1);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='Menlo,Consolas,DejaVu Sans Mono,monospace' font-size='15'>\n\
         <title>kres --watch --demo</title>\n\
         <rect width='100%' height='100%' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..rows {
        let cells = (0..columns).filter_map(|at| Some((at, screen.cell(row, at)?)));
        let cells: Vec<_> = cells
            .filter(|(_, cell)| !cell.contents().trim().is_empty())
            .collect();
        let look = |cell: &vt100::Cell| (cell.fgcolor(), cell.bold(), cell.inverse());
        for run in cells.chunk_by(|a, b| a.0 + 1 == b.0 && look(a.1) == look(b.1)) {
            svg += &svg_run(row, run);
        }
    }
    svg + "</svg>\n"
}

fn svg_run(row: u16, run: &[(u16, &vt100::Cell)]) -> String {
    let (left, top) = (|at: u16| (at + 2) * CELL.0, row * CELL.1 + CELL.1 / 2);
    let (start, first) = run[0];
    let mut fill = match first.fgcolor() {
        Color::Idx(1) => "#f47067",
        Color::Idx(2) => "#6bc46d",
        Color::Idx(3) => "#e3b341",
        Color::Idx(6) => "#56d4dd",
        Color::Idx(8) => "#636e7b",
        _ => "#d5dbe3",
    };
    let mut svg = String::new();
    if first.inverse() {
        let (x, width, height) = (left(start), run.len() as u16 * CELL.0, CELL.1);
        svg +=
            &format!("<rect x='{x}' y='{top}' width='{width}' height='{height}' fill='{fill}'/>");
        fill = BACKGROUND;
    }
    let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    let weight = if first.bold() { "bold" } else { "normal" };
    let (x, y) = (left(start), top + 15);
    let length = run.len() as u16 * CELL.0;
    svg + &format!(
        "<text x='{x}' y='{y}' textLength='{length}' fill='{fill}' font-weight='{weight}'>{text}</text>\n"
    )
}
