//! Updates and keys in, frames out, with no terminal and no cluster.

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use serde_json::{Value, json};

use super::content::Content;
use super::draw::{self, Scene};
use super::held::{Among, HeldPods};
use super::mirror::{Feed, Loss, Mirror, Noted, Update};
use super::place::Ask;
use super::state::{Effect, State};
use super::subject::{Followed, WatchOptions};
use crate::analysis::listing::Listing;
use crate::analysis::nodes::Tally;
use crate::analysis::outside_pods::{Coverage, NodeUsage};
use crate::analysis::pods::{self, Detail, PodScope, PodTableInputs};
use crate::error::Error;
use crate::model::{Node, NodeMetrics, Origin, Pod, Selector};
use crate::source::{Query, Sample, Source, SourceSettings};
use crate::testing::{object, seeded};

struct Rig {
    mirror: Mirror,
    state: State,
    now: Timestamp,
}

fn node(name: &str, zone: &str) -> Node {
    object(json!({
        "metadata": {"name": name, "labels": {"zone": zone, "os": "linux"}},
        "status": {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": "110"}},
    }))
}

fn pod(name: &str, node: &str, millicores: u32) -> Pod {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": "1Gi"});
    object(json!({
        "metadata": {"namespace": "shop", "name": name},
        "spec": {"nodeName": node, "containers": [{"resources": {"requests": requests}}]},
    }))
}

impl Rig {
    /// Nodes a, b and c, of which a is full and idle, b is empty and busy, and c has no sample.
    fn new() -> Self {
        let subject = Followed::Nodes {
            selector: Selector::default(),
            by_label: None,
        };
        let mut mirror = Mirror::new(&subject, true);
        mirror.origin = Origin::Context("prod".into());
        let nodes = vec![node("c", "west"), node("a", "east"), node("b", "east")];
        mirror.apply(Update::Nodes(nodes));
        for pod in [
            pod("api", "a", 1800),
            pod("web", "b", 400),
            pod("new", "", 5),
        ] {
            mirror.apply(Update::Pod(Box::new(pod)));
        }
        let samples = [("a", "600m"), ("b", "1400m")].map(|(name, cpu)| {
            let sample: NodeMetrics = object(json!({"usage": {"cpu": cpu, "memory": "2Gi"}}));
            (name.to_owned(), sample.usage.rounded())
        });
        let (samples, notes) = (
            NodeUsage {
                by_name: samples.into(),
                takes_hostnames: false,
            },
            Vec::new(),
        );
        mirror.apply(Update::NodeUsage(Noted { samples, notes }));
        let sort = None;
        Self {
            mirror,
            state: State::new(&WatchOptions { subject, sort }),
            now: Timestamp::now(),
        }
    }

    fn content(&mut self) -> Content {
        self.mirror.pods.settle();
        let content = Content::new(&self.mirror, &self.state);
        self.state.level.follow(&content.rows);
        content
    }

    fn press(&mut self, keys: &str) -> Effect {
        let press = |_, key| {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                '$' => KeyCode::End,
                letter => KeyCode::Char(letter),
            };
            let rows = self.content().rows;
            self.state.press(code.into(), &rows)
        };
        keys.chars().fold(Effect::Draw, press)
    }

    fn sized(&mut self, width: u16, height: u16) -> String {
        let content = self.content();
        let scene = Scene {
            mirror: &self.mirror,
            content: &content,
            now: self.now,
            has_colour: true,
            prefix: &Default::default(),
        };
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let paint = |frame: &mut ratatui::Frame| draw::frame(frame, &scene, &mut self.state);
        terminal.draw(paint).unwrap();
        let rows = (terminal.backend().buffer().content).chunks(usize::from(width.max(1)));
        let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    #[track_caller]
    fn shows(&mut self, texts: &[&str]) {
        let frame = self.sized(80, 24);
        for text in texts {
            assert!(frame.contains(text), "no {text:?} in\n{frame}");
        }
    }
}

#[test]
fn each_table_fits_eighty_columns() {
    let mut rig = Rig::new();
    let mut frames = vec![rig.sized(80, 12), rig.sized(120, 12)];
    for keys in ["g", "\n", "\n", "\n"] {
        rig.press(keys);
        frames.push(rig.sized(80, 12));
    }
    insta::assert_snapshot!(frames.join("\n"));
}

#[test]
fn the_cursor_stays_on_its_node_and_survives_its_loss() {
    let mut rig = Rig::new();
    rig.press("js");
    rig.shows(&[">  b", "2/3", "sort cpu"]);
    (rig.mirror).apply(Update::Pod(Box::new(pod("big", "b", 1500))));
    rig.shows(&[">! b", "1/3", "\n! b has 95%"]);
    rig.mirror.apply(Update::NodeGone("b".into()));
    rig.shows(&[">! a", "1/2", "kres: no row counts 2 pods bound to b"]);
}

#[test]
fn an_untouched_cursor_keeps_the_head_of_the_table_in_sight() {
    let mut rig = Rig::new();
    rig.press("s");
    (rig.mirror).apply(Update::Pod(Box::new(pod("big", "c", 2000))));
    rig.shows(&[">! c", "1/3"]);
}

#[test]
fn a_filter_takes_a_name_or_labels_and_q_is_then_a_letter() {
    let mut rig = Rig::new();
    rig.press("/B\n");
    rig.shows(&[">  b", "1/1 of 3", "Esc clear /B"]);
    rig.press("\x1b/zone=west");
    rig.shows(&["prod, 1 node,", ">  c"]);
    assert_eq!(rig.press("\x1b/q"), Effect::Rebuild);
    rig.shows(&["no row matches"]);
    assert_eq!(rig.press("\nq"), Effect::Quit);
}

#[test]
fn a_pending_pod_is_explained_until_it_is_bound() {
    let mut rig = Rig::new();
    let key = pod("new", "", 5).metadata.key();
    assert_eq!(rig.press("p\n"), Effect::Explain(Ask::Why(key)));
    rig.shows(&["why shop/new", "reading..."]);
    rig.press("\x1b");
    rig.shows(&["1 pod Pending", ">  shop/new"]);
    rig.mirror.apply(Update::Pod(Box::new(pod("new", "c", 5))));
    rig.press("\x1b");
    rig.shows(&["0 Pending"]);
}

#[test]
fn rows_say_what_is_down_and_its_pods_are_not_called_running() {
    let mut rig = Rig::new();
    let mut lost = node("a", "east");
    lost.spec.unschedulable = true;
    lost.status.conditions =
        vec![serde_json::from_value(json!({"type": "Ready", "status": "Unknown"})).unwrap()];
    let mut running = pod("api", "a", 1800);
    running.status.phase = "Running".into();
    rig.mirror.apply(Update::Pod(Box::new(running)));
    rig.press("\n");
    rig.shows(&["Running\n"]);
    rig.mirror.apply(Update::Node(Box::new(lost)));
    rig.shows(&["NodeNotReady\n"]);
    rig.press("\x1b");
    rig.shows(&["STATE\n", "  NotReady,cordoned\n"]);
    rig.press("g\n");
    rig.shows(&["  1 NotReady\n"]);
}

#[test]
fn long_node_names_keep_the_part_that_differs() {
    let mut rig = Rig::new();
    let names = [
        "ip-10-0-12-34.eu-central-1.compute.internal",
        "ip-10-0-12-35.eu-central-1.compute.internal",
        "gke-payments-production-general-1a2b3c4d-x9k2",
        "gke-payments-production-general-1a2b3c4d-b7m4",
        "gke-payments-production-highmem-9f8e7d6c-x9k2",
    ];
    rig.mirror
        .apply(Update::Nodes(names.map(|it| node(it, "east")).into()));
    rig.shows(&[
        "ip-10-0-12-34",
        "ip-10-0-12-35",
        "general-1a2b3c4d-x9k2",
        "general-1a2b3c4d-b7m4",
        "highmem-9f8e7d6c-x9k2",
    ]);
}

#[test]
fn the_pending_list_has_ages_and_the_commonest_reason_first() {
    let mut rig = Rig::new();
    let mut waiting = pod("big", "", 3000);
    waiting.metadata.creation_timestamp = (rig.now - SignedDuration::from_mins(7)).into();
    let message = "0/12 nodes are available: 1 node(s) were unschedulable, 11 Insufficient cpu. \
        preemption: 0/12 nodes are available: 12 No preemption victims found for incoming pod.";
    let condition = json!({"type": "PodScheduled", "status": "False", "message": message});
    waiting.status.conditions = vec![serde_json::from_value(condition).unwrap()];
    rig.mirror.apply(Update::Pod(Box::new(waiting)));
    rig.press("p");
    rig.shows(&[
        "shop/big  7m   11 Insufficient cpu, 1 node(s) were unschedulable\n",
        "nothing yet",
        "requests 3.0 cpu and 1.0Gi memory",
    ]);
}

#[test]
fn keys_ask_for_the_troubles_and_for_the_drain_of_the_chosen_node() {
    let mut rig = Rig::new();
    assert_eq!(rig.press("t"), Effect::Explain(Ask::Troubles));
    let drain = || Effect::Explain(Ask::Drain("b".into()));
    assert_eq!(rig.press("\x1bjd"), drain());
    rig.shows(&["if b were drained", "reading..."]);
    assert_eq!(rig.press("r"), drain());
    assert_eq!(rig.press("\x1b\nd"), drain());
    assert_eq!(rig.press("\x1b\x1bg\nd"), Effect::Draw);
}

#[test]
fn a_lost_connection_shows_its_age_over_the_last_figures() {
    let mut rig = Rig::new();
    let loss = Loss {
        since: rig.now - SignedDuration::from_secs(42),
        error: Error::unreadable("connection refused"),
    };
    rig.mirror.apply(Update::Lost(Feed::Pods, loss));
    rig.mirror.apply(Update::NodeUsage(Noted::default()));
    let alarm = "STALE for 42s, trying again: connection refused";
    rig.shows(&[alarm, "stale\n", "90%  30%"]);
    rig.mirror.apply(Update::Resumed(Feed::Pods));
    assert!(!rig.sized(80, 24).contains("STALE"));
    rig.now += SignedDuration::from_mins(5);
    rig.shows(&["usage is 5m old"]);
}

#[test]
fn a_large_cluster_scrolls_and_its_flags_leave_room_for_rows() {
    let mut rig = Rig::new();
    for at in 0..100 {
        let name = format!("n{at:02}");
        (rig.mirror).apply(Update::Node(Box::new(node(&name, "east"))));
        (rig.mirror).apply(Update::Pod(Box::new(pod(&name, &name, 1900))));
    }
    rig.press("$");
    rig.shows(&[">! n99", " ! n90", "103/103", "\n! n99 has", "f shows them"]);
    rig.press("f$");
    rig.shows(&["! n99 has", "1 pod is Pending"]);
}

#[test]
fn text_from_the_cluster_stays_text() {
    let mut rig = Rig::new();
    let name = "\x1b[2J\n節";
    (rig.mirror).apply(Update::Node(Box::new(node(name, name))));
    (rig.mirror).apply(Update::Pod(Box::new(pod(name, name, 2000))));
    for keys in ["", "f", "\x1b\n", "\x1bg", "\n"] {
        rig.press(keys);
        rig.shows(&[r"\u{1b}[2J\n節"]);
        assert!(!rig.sized(80, 24).contains('\x1b'));
    }
}

#[test]
fn trimming_a_pod_changes_no_report() {
    let source = Source::open(&SourceSettings::Demo(Sample::Incident)).unwrap();
    let mut whole = source.list::<Pod>(Query::active_pods()).wait().unwrap();
    let resources = |cpu| json!({"requests": {"cpu": cpu}, "limits": {"cpu": "2"}});
    whole.push(object(json!({
        "spec": {
            "overhead": {"cpu": "7m"}, "resources": {"requests": {"memory": "1Gi"}},
            "containers": [{"name": "app", "resources": resources("900m")}],
            "initContainers": [{"restartPolicy": "Always", "resources": resources("50m")}],
        },
        "status": {
            "conditions": [{"type": "PodResizePending", "reason": "Infeasible"}],
            "containerStatuses": [{"name": "app", "resources": resources("300m")}],
        },
    })));
    let mut held = HeldPods::default();
    for (at, pod) in whole.iter().enumerate() {
        held.put(pod.clone(), at);
    }
    let trimmed: Vec<Pod> = held.among(&Among::All).into_iter().cloned().collect();
    let report = |pods: &[Pod]| -> Value {
        let (node, namespace) = (None, None);
        let set = PodTableInputs {
            counters: &Default::default(),
            origin: source.origin(),
            now: source.now(),
            scope: PodScope { node, namespace },
            node: None,
            node_usage: None,
            coverage: Coverage::Whole,
            peaks: None,
            pods: &Vec::from_iter(pods.iter().map(crate::model::Packed::of)),
            usage: &Default::default(),
        };
        json!(pods::report(&set, &Listing::default(), Detail::Containers))
    };
    assert_eq!(report(&trimmed), report(&whole));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn sums_kept_through_changes_equal_sums_made_afresh(
        steps in prop::collection::vec((0..6usize, 0..4u32, 1..900u32), 0..40),
    ) {
        let (mut held, mut truth) = (HeldPods::default(), <[Option<Pod>; 6]>::default());
        for (at, choice, size) in steps {
            let bound = truth[at].as_ref().and_then(|pod| pod.node());
            let node = bound.unwrap_or(["", "", "a", "b"][choice as usize]);
            let next = pod(&at.to_string(), node, size);
            if choice == 0 {
                held.remove(&next);
            } else {
                held.put(next.clone(), 0);
            }
            truth[at] = (choice != 0).then_some(next);
            held.settle();
            let mut fresh = Tally::default();
            truth.iter().flatten().for_each(|pod| fresh.add(pod));
            let figures = |tally: &Tally| {
                let sums = ["a", "b"].map(|node| tally.by_node.get(node).cloned());
                (tally.unscheduled, sums.map(|sum| sum.map(|sum| sum.requests)))
            };
            prop_assert_eq!(figures(held.tally()), figures(&fresh));
        }
    }

    #[test]
    fn any_keys_at_any_size_draw_a_frame_that_says_how_to_leave(
        keys in "[jk$ sSgpfrtd?/=\n\x1b]{0,12}", width in 0..130u16, height in 0..30u16,
    ) {
        let mut rig = Rig::new();
        for key in keys.chars() {
            rig.press(&key.to_string());
            let frame = rig.sized(width, height);
            let says = frame.contains("q quit") || frame.contains("Esc clears");
            prop_assert!(says || width < 60 || height == 0, "{}", frame);
        }
    }
}
