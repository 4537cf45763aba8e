//! What `kres what-if shrink` takes from Prometheus: OpenCost's prices, and the suggested requests.

use xtask::lab::objects::{self, container};
use xtask::run::Run;

use super::*;

/// Each has one pod, and no room for a second.
const BUSY: [&str; 3] = ["busy-0", "busy-1", "busy-2"];
const IDLE: [&str; 2] = ["idle-0", "idle-1"];

#[test]
fn removable_nodes_have_a_price_and_suggestions_free_more() -> Result<()> {
    let lab = Lab::builder().start()?;
    let (api, mut pods) = (lab.api(), Vec::new());
    for name in BUSY {
        api.create(&objects::node(name, "4", "16Gi"))?;
        let deployment = objects::deployment("default", name, 1, &[container("app", "3", "1Gi")]);
        let place = |pod: Value| pod.with(json!({"spec": {"nodeName": name}}));
        pods.push(start_pod(&lab, &api.create(&deployment)?, place)?);
    }
    // These are too small for the pods as they are, so they are the ones to go.
    let add_idle = |name| {
        api.create(&objects::node(name, "2", "16Gi"))
            .and_then(|_| lab.settle())
    };
    IDLE.into_iter().try_for_each(add_idle)?;
    let price = |writer: &mut Writer| {
        let prices = BUSY
            .map(|it| (it, 2.0))
            .into_iter()
            .chain(IDLE.into_iter().zip([0.5, 0.25]));
        for (node, hourly) in prices {
            // Each replica of OpenCost reports every node.
            for instance in ["10.0.0.1:9003", "10.0.0.2:9003"] {
                let labels = format!(r#"node="{node}",instance="{instance}""#);
                writer.scrape("node_total_hourly_cost", &labels, DAY, &|_| hourly)?;
            }
        }
        Ok(())
    };
    let prometheus = measure(&pods, |_| 200, price)?;
    let shrink = |more: &[&str]| {
        let mut command = lab.kres(&["what-if", "shrink", "-o", "json"]);
        command
            .args(["--prometheus", &prometheus.url])
            .args(more)
            .json()
    };
    let worth = |report: &Value| {
        let worth = &report["worth"];
        (
            worth["monthly"].as_f64(),
            worth["atLeast"].as_f64(),
            worth["unpriced"].as_u64(),
        )
    };
    let monthly = 0.75 * 730.0;

    let report = shrink(&[])?;
    assert_eq!(items(&report["removable"]).count(), 2, "{report:#}");
    assert_eq!(worth(&report), (Some(monthly), Some(monthly), Some(0)));
    assert_eq!(report["removableAfterSuggestions"], Value::Null);
    // At 200m each, the pods fit on one node.
    assert_eq!(shrink(&["--peak", "2d"])?["removableAfterSuggestions"], 4);

    add_idle("unpriced")?;
    assert_eq!(worth(&shrink(&[])?), (None, Some(monthly), Some(1)));
    Ok(())
}
