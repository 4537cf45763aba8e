//! Requests and usage laid over each other on one scale. The shapes need no colour.

use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::model::Amount;
use crate::tui::place::Gauge;

const USED: (&str, Color) = ("■", Color::Green);
const REQUESTED: (&str, Color) = ("□", Color::Cyan);
const BEYOND: (&str, Color) = ("▲", Color::Red);
const FREE: (&str, Color) = ("·", Color::DarkGray);

fn run((symbol, colour): (&str, Color), length: usize) -> Span<'static> {
    Span::styled(symbol.repeat(length), Style::new().fg(colour))
}

pub fn bar(gauge: &Gauge, width: usize) -> [Span<'static>; 4] {
    let length = |amount: Amount| match gauge.whole {
        ..=0 => 0,
        whole => ((2 * amount.clamp(0, whole) * width as Amount + whole) / (2 * whole)) as usize,
    };
    let (requested, used) = (length(gauge.requests), length(gauge.used.unwrap_or(0)));
    [
        run(USED, used.min(requested)),
        run(REQUESTED, requested.saturating_sub(used)),
        run(BEYOND, used.saturating_sub(requested)),
        run(FREE, width - used.max(requested)),
    ]
}

pub fn legend() -> Vec<Span<'static>> {
    vec![
        run(REQUESTED, 1),
        " requested  ".into(),
        run(USED, 1),
        " requested and used  ".into(),
        run(BEYOND, 1),
        " used beyond requests".into(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_figures_are_on_one_scale() {
        for (requests, used, whole, expected) in [
            (90, Some(31), 100, "■■■□□□□□□·"),
            (15, Some(70), 100, "■■▲▲▲▲▲···"),
            (40, None, 100, "□□□□······"),
            (250, Some(400), 100, "■■■■■■■■■■"),
            (5, Some(5), 0, "··········"),
        ] {
            let gauge = Gauge {
                requests,
                used,
                whole,
                is_partial: false,
            };
            assert_eq!(bar(&gauge, 10).map(|run| run.content).concat(), expected);
        }
    }
}
