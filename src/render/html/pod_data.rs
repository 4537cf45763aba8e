//! Each node's pods, as text that `page.js` turns into a table when the node is opened.
//!
//! A line with one field starts a node. Each of its pods is the number of a shared start of names,
//! the rest of its name, and its figures. `printable` keeps tabs and line breaks out of the names.

use std::collections::HashMap;
use std::fmt::Write;

use maud::{Markup, html};

use super::blocks::HtmlRenderer;
use crate::analysis::pods::PodsByNode;
use crate::model::Action;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::text::printable;
use crate::render::cells::{amount_cell, stated};

pub fn markup(pods: &PodsByNode, renderer: &HtmlRenderer) -> Markup {
    let (mut numbers, mut starts, mut rows) = (HashMap::new(), String::new(), String::new());
    for (node, pods) in pods.iter() {
        let _ = writeln!(rows, "{}", printable(node));
        for pod in pods {
            // Replicas differ only after the last dash.
            let (start, rest) = pod
                .key
                .name
                .split_at(pod.key.name.rfind('-').map_or(0, |at| at + 1));
            let next = numbers.len();
            let number = numbers
                .entry((&pod.key.namespace, start))
                .or_insert_with(|| {
                    let _ = writeln!(
                        starts,
                        "{}/{}",
                        printable(&pod.key.namespace),
                        printable(start)
                    );
                    next
                });
            let _ = write!(rows, "{number}\t{}", printable(rest));
            for (resource, (requests, used)) in [Cpu, Memory].iter().zip(pod.figures) {
                let [requests, used] =
                    [stated(requests), used].map(|it| amount_cell(resource, it).text);
                let _ = write!(rows, "\t{requests}\t{used}");
            }
            rows.push('\n');
        }
    }
    html! {
        template #pod-names { (starts) }
        template #pod-rows { (rows) }
        dialog #pods aria-labelledby="pods-title" {
            div.top { h2 #pods-title {} button type="button" { "Close" } }
            div.table tabindex="0" role="region" aria-label="Table by pod" {
                table {
                    thead {
                        tr.groups { th {} th colspan="2" { "CPU" } th colspan="2" { "MEMORY" } }
                        tr { th.n { "POD" } @for title in ["requests", "used", "requests", "used"] { th { (title) } } }
                    }
                    tbody {}
                }
            }
            p.again { span { "To ask again: " (renderer.command(&Action::pods_on(None))) } }
        }
    }
}
