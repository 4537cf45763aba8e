//! Running many situations side by side, and comparing what kres said with what happened.

use std::fmt::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use xtask::lab::Lab;
use xtask::lab::mirror::{Mirror, State, count, items, name, node_of, text};
use xtask::lab::pool::{Pool, STALL};
use xtask::run::Run;

use super::situation;

/// A drain mostly sleeps between kubectl's retries, so many more run than there are cores.
const SIDE_BY_SIDE: usize = 25;
/// Longer than the scheduler's longest backoff.
const LONG_STALL: Duration = Duration::from_secs(15);

/// What kres said, and the pool that it saw.
pub struct Forecast {
    pub report: Value,
    pub before: State,
    command: String,
}

pub struct Trial {
    pub forecast: Forecast,
    pub after: State,
    pub is_certain: bool,
    /// Whether it really was safe, or really preempted.
    pub outcome: bool,
    pub faults: Vec<String>,
    /// What kubectl printed.
    pub log: String,
}

impl Forecast {
    /// Asks about a settled pool. `verdict` is the field that decides the exit code.
    pub fn ask(pool: &Pool, args: &[&str], verdict: &str) -> Result<Self> {
        Self::ask_exiting(
            pool,
            args,
            |report| if report[verdict] == true { 0 } else { 4 },
        )
    }

    pub fn ask_exiting(pool: &Pool, args: &[&str], code: impl Fn(&Value) -> i32) -> Result<Self> {
        loop {
            let before = pool.settle(STALL)?;
            let ran = pool.lab.kres(args).args(["-o", "json"]).run()?;
            let report = match ran.json() {
                Ok(report) => report,
                Err(error) => {
                    let saved = save_state(&pool.name, "before.json", &before)?;
                    return Err(error.context(format!("the pool is in {saved}")));
                }
            };
            ran.exits(code(&report))?;
            if pool.state()?.changed == before.changed {
                pool.reset_lowest();
                return Ok(Self {
                    report,
                    before,
                    command: format!("kres {}", args.join(" ")),
                });
            }
        }
    }

    pub fn is_certain(&self) -> bool {
        self.report["certain"] == true
    }

    /// The fault, if kres was certain of another value for `field`.
    pub fn check(&self, field: &str, real: bool) -> Option<String> {
        let said = &self.report[field];
        (self.is_certain() && *said != real).then(|| format!("{field}: said {said}, was {real}"))
    }

    /// The faults in `workloads`. `lowest` is a bound only when kres is certain, and `after` is exact
    /// only where the verdict implies it.
    pub fn check_counts(&self, after: &State) -> Vec<String> {
        let is_surely_safe = self.is_certain() && self.report["safe"] == true;
        let mut faults = Vec::new();
        for workload in self.before.workloads() {
            let (app, namespace) = (name(workload), &workload["metadata"]["namespace"]);
            let before = self.before.ready(app);
            let lowest = after.lowest.get(app).copied().unwrap_or_default();
            let real = [before, lowest, after.ready(app)];
            let row = items(&self.report["workloads"])
                .find(|row| row["namespace"] == *namespace && row["name"] == app);
            let holds = match row {
                _ if workload["kind"] == "DaemonSet" => true,
                Some(row) => {
                    let is_implied = is_surely_safe && row["wanted"] == before;
                    row["before"] == before
                        && (!self.is_certain() || count(&row["lowest"]) <= lowest)
                        && (!is_implied || row["after"] == after.ready(app))
                }
                None => !is_surely_safe || lowest == before,
            };
            if !holds {
                let said = row.unwrap_or(&Value::Null);
                faults.push(format!(
                    "{app}: before, lowest and after were {real:?}, said {said}"
                ));
            }
        }
        faults
    }
}

/// Judges the settled pool. A fault counts only if it outlasts a long wait, since a busy machine can look like a stall.
pub fn judge<T>(pool: &Pool, faults: impl Fn(&State) -> Vec<T>) -> Result<(State, Vec<T>)> {
    let mut state = pool.settle(STALL)?;
    if !faults(&state).is_empty() {
        state = pool.settle(LONG_STALL)?;
    }
    let faults = faults(&state);
    Ok((state, faults))
}

/// How many situations there were, how many were certain, and how many had the outcome.
pub struct Tally {
    pub total: usize,
    pub certain: usize,
    pub positive: usize,
}

/// Like [`tally`], for a verdict that must mostly be certain and often go each way.
pub fn run(
    topic: &str,
    outcome: &str,
    seeds: u64,
    situation: impl Fn(&mut Pool, &mut Rng) -> Result<Trial> + Sync,
) -> Result<()> {
    let Some(Tally {
        total,
        certain,
        positive,
    }) = tally(topic, outcome, seeds, situation)?
    else {
        return Ok(());
    };
    // Pools differ from run to run, since the scheduler breaks ties at random. These floors leave
    // room for that, and together come to over 80%.
    let floor = if topic == "apply" { 70 } else { 85 };
    ensure!(certain * 100 >= total * floor, "under {floor}% are certain");
    let rarer = positive.min(total - positive);
    ensure!(rarer * 5 >= total, "one outcome is under 20%");
    Ok(())
}

/// Runs `situation` for each seed below `seeds`. `outcome` says what [`Trial::outcome`] means.
/// Seeds chosen by hand give no tally, since no floor applies to them.
pub fn tally(
    topic: &str,
    outcome: &str,
    seeds: u64,
    situation: impl Fn(&mut Pool, &mut Rng) -> Result<Trial> + Sync,
) -> Result<Option<Tally>> {
    let start = Instant::now();
    let lab = (Lab::builder().scheduler().controllers())
        .api_server_flag("--default-unreachable-toleration-seconds=1")
        .controller_flag("--pvclaimbinder-sync-period=2s")
        .start()?;
    lab.api().create_all(&situation::priority_classes())?;
    let mirror = Mirror::start(lab.api())?;
    let chosen = env::var("KRES_SEEDS").ok();
    let seeds: Vec<u64> = match &chosen {
        Some(list) => list.split(',').map(str::parse).collect::<Result<_, _>>()?,
        None => (0..seeds).collect(),
    };
    let one = |seed: u64| -> Result<Trial> {
        let mut pool = Pool::create(&lab, &mirror, format!("{topic}-{seed}"))?;
        let trial = situation(&mut pool, &mut Rng::with_seed(seed));
        pool.clear()?;
        let trial = trial?;
        if !trial.is_certain || !trial.faults.is_empty() {
            let saved = save(&pool.name, &trial)?;
            ensure!(
                trial.faults.is_empty(),
                "{}{saved}",
                trial.faults.join("; ")
            );
        }
        Ok(trial)
    };
    let (queue, results) = (Mutex::new(seeds.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().ok()?.next().copied();
    thread::scope(|scope| {
        for _ in 0..SIDE_BY_SIDE {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let result = one(seed).map(|trial| (trial.is_certain, trial.outcome));
                    if let Err(error) = &result {
                        println!("{topic}, KRES_SEEDS={seed}: {error:#}\n");
                    }
                    results.lock().expect("no panic").push((seed, result));
                }
            });
        }
    });

    let (mut uncertain, mut positive, mut failed) = (Vec::new(), 0, Vec::new());
    for (seed, result) in results.into_inner()? {
        match result {
            Ok((is_certain, outcome)) => {
                uncertain.extend((!is_certain).then_some(seed));
                positive += usize::from(outcome);
            }
            Err(_) => failed.push(seed),
        }
    }
    uncertain.sort_unstable();
    failed.sort_unstable();
    let total = seeds.len();
    let certain = total - uncertain.len() - failed.len();
    println!(
        "{topic}: {total} situations in {:.0?}, {positive} {outcome}, {certain} certain and right (uncertain: {uncertain:?}), {} failed",
        start.elapsed(),
        failed.len(),
    );
    ensure!(failed.is_empty(), "these seeds failed: {failed:?}");
    Ok(chosen.is_none().then_some(Tally {
        total,
        certain,
        positive,
    }))
}

/// Saves a trial, and says how to ask again. The scheduler breaks ties at random, so a seed alone may not bring a fault back.
fn save(pool: &str, trial: &Trial) -> Result<String> {
    let Forecast {
        report,
        before,
        command,
    } = &trial.forecast;
    let saved = save_state(pool, "before.json", before)?;
    save_state(pool, "after.json", &trial.after)?;
    keep(pool, "report.json", &format!("{report:#}"))?;
    keep(pool, "kubectl.log", &trial.log)?;
    let mut out = format!("\n  {command} --from {saved}");
    for (when, state) in [("before", before), ("after", &trial.after)] {
        write!(out, "\n  {when}:")?;
        for pod in state.all("Pod") {
            let node = text(&pod["spec"]["nodeName"]);
            write!(out, " {}@{}", name(pod), node.trim_start_matches(pool))?;
        }
    }
    Ok(out)
}

fn save_state(pool: &str, file: &str, state: &State) -> Result<String> {
    let classes = situation::priority_classes();
    let objects: Vec<_> = state.objects().chain(&classes).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    keep(pool, file, &format!("{list:#}"))
}

pub fn write_manifest(pool: &Pool, manifest: &Value) -> Result<String> {
    keep(&pool.name, "manifest.json", &format!("{manifest:#}"))
}

/// Writes a file where it outlasts the lab, so that a fault's command can be run again.
fn keep(pool: &str, file: &str, content: &str) -> Result<String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(pool);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(file), content)?;
    Ok(folder.join(file).display().to_string())
}

/// Whether a Deployment or a StatefulSet, other than those in `except`, has fewer ready pods than it had.
pub fn any_short(before: &State, after: &State, except: &[&str]) -> bool {
    let apps = before.workloads().filter(|it| it["kind"] != "DaemonSet");
    apps.map(name)
        .any(|app| !except.contains(&app) && after.ready(app) < before.ready(app))
}

/// Whether every workload has as many pods ready, and as many on a node, as it had. A pod that had only
/// just become unready has to get a node again too.
pub fn all_are_back(before: &State, after: &State) -> bool {
    let bound = |state: &State, app| {
        state
            .pods_of(app)
            .filter(|it| !node_of(it).is_empty())
            .count()
    };
    let mut apps = before.workloads().map(name);
    !any_short(before, after, &[]) && apps.all(|app| bound(after, app) >= bound(before, app))
}
