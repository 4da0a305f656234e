//! Searches of a simulated machine: no compiler, and no clock that matters.

use std::path::Path;

use nestune_harness::InnerLoop;

use super::*;
use crate::CodeSize;
use crate::fingerprint::Fingerprint;
use crate::report::history::{AttemptOutcome, Setback};
use crate::search::lattice::{Axis, Seed, Structure};
use crate::search::strategy::Method;

const PLAIN_SECONDS: f64 = 10.0;

/// A variant is its choice.
struct Simulation {
    /// The code of a choice, or why it has none.
    generate: fn(&Choice) -> Result<String, Failure>,
    /// From this position on, the code spills.
    spills_from: usize,
}

impl Builder for Simulation {
    type Variant = Choice;

    fn recipe(&self, choice: &Choice) -> String {
        format!("{:?}", positions(choice))
    }

    fn generate(&self, choice: &Choice) -> Result<String, Failure> {
        (self.generate)(choice)
    }

    /// Each position adds 100 bytes, and white space changes no machine code.
    fn compile(&self, _: &Choice, code: &str, _: Instant) -> Result<Result<Compiled<Choice>, Failure>, Error> {
        let variant: Choice = serde_json::from_str(code).unwrap();
        let position: usize = positions(&variant).into_iter().flatten().sum();
        let longest_loop = InnerLoop { instructions: 100, spills: if position < self.spills_from { 0 } else { 30 } };
        let (machine_code, code_bytes) = (Fingerprint::of([code.trim(), "compiled"]), 100 * (1 + position as u64));
        Ok(Ok(Compiled { variant, machine_code, code_bytes, longest_loop }))
    }
}

/// Each part is a valley with its floor at `floors[part]`. The machine's speed changes from race to race.
#[derive(Default)]
struct Machine {
    floors: Vec<usize>,
    /// Positions that compute a wrong value.
    wrong: Vec<usize>,
    /// A position that seems faster than it is, unless it is timed precisely.
    lucky: Option<usize>,
    raced: Vec<Vec<Option<usize>>>,
}

impl Racer<Choice> for Machine {
    fn race(&mut self, candidate: &Choice, reference: Option<&Choice>, terms: Terms) -> Result<Raced, Error> {
        self.raced.push(positions(candidate));
        let pace = [1.0, 1.7, 1.2][self.raced.len() % 3];
        let laps = |choice: &Choice, lucky: Option<usize>| -> Vec<f64> {
            let lap = |(at, floor): (Option<usize>, &usize)| match at {
                Some(at) => (1.0 + 0.05 * at.abs_diff(*floor) as f64) * if lucky == Some(at) { 0.85 } else { 1.0 },
                None => PLAIN_SECONDS,
            };
            positions(choice).into_iter().zip(&self.floors).map(|part| pace * lap(part)).collect()
        };
        let own = laps(candidate, self.lucky.filter(|_| !terms.precise));
        Ok(if positions(candidate).iter().flatten().any(|at| self.wrong.contains(at)) {
            Err(Failure::Defect("is wrong".into()))
        } else if total(&own) > terms.run_limit {
            Err(Failure::TooSlow)
        } else {
            Ok(Samples {
                candidate: vec![own],
                reference: reference.map(|choice| laps(choice, None)).into_iter().collect(),
            })
        })
    }
}

#[derive(Default)]
struct Log {
    evaluations: usize,
    interrupt_after: Option<usize>,
    defects: Vec<String>,
}

impl Observer for Log {
    fn progress(&mut self, evaluations: usize, _: Option<f64>) {
        self.evaluations = evaluations;
    }

    fn defect(&mut self, defect: Defect) {
        self.defects.push(defect.recipe);
    }

    fn warning(&mut self, warning: String) {
        panic!("{warning}");
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt_after.is_some_and(|limit| self.evaluations >= limit)
    }
}

fn positions(choice: &Choice) -> Vec<Option<usize>> {
    choice.iter().map(|point| Some(point.as_ref()?.coordinates[0])).collect()
}

struct Trial {
    builder: Simulation,
    machine: Machine,
    log: Log,
    time: Duration,
    evaluations: Option<usize>,
    ahead: usize,
    code_size: CodeSize,
}

impl Trial {
    fn new(floors: &[usize]) -> Self {
        Self {
            builder: Simulation {
                generate: |choice| Ok(serde_json::to_string(choice).unwrap()),
                spills_from: usize::MAX,
            },
            code_size: CodeSize::default(),
            machine: Machine { floors: floors.to_vec(), ..Machine::default() },
            log: Log::default(),
            time: Duration::from_secs(100_000),
            evaluations: None,
            ahead: 0,
        }
    }

    /// Every part has 40 positions, and its seed is the fourth.
    fn run(&mut self, journal: Option<&Path>) -> (Searched, Option<Vec<Option<usize>>>) {
        let axes = vec![Axis { name: "tile".into(), values: (0..40).collect() }];
        let seeds = vec![Seed { model: "test".into(), coordinates: vec![3] }];
        let parts = vec![vec![Structure { description: String::new(), axes, seeds }]; self.machine.floors.len()];
        let request = SearchRequest {
            parts: &parts,
            subject: Fingerprint::of(["region"]),
            original_seconds: PLAIN_SECONDS * parts.len() as f64,
            method: Method::default(),
            code_size: self.code_size,
            seed: 1,
            deadline: Instant::now() + self.time,
            evaluations: self.evaluations,
            ahead: self.ahead,
        };
        let mut journal = journal.map_or_else(Journal::default, |path| Journal::open(path).unwrap());
        let searched = search(&request, &self.builder, &mut self.machine, &mut journal, &mut self.log).unwrap();
        let winner = searched.winner.as_ref().map(|winner| positions(&winner.choice));
        (searched, winner)
    }
}

#[test]
fn pairing_finds_the_floor_on_a_machine_whose_speed_swings() {
    for ahead in [0, 2] {
        let mut trial = Trial { ahead, ..Trial::new(&[27]) };
        let (searched, winner) = trial.run(None);
        assert_eq!((searched.stop, winner), (Stop::Exhausted, Some(vec![Some(27)])));
    }
}

#[test]
fn the_spaces_of_parts_add() {
    let mut trial = Trial { evaluations: Some(30), ..Trial::new(&[27, 6, 15]) };
    let (searched, winner) = trial.run(None);
    assert_eq!(trial.machine.raced[..2], [[Some(3); 3], [None; 3]]);
    assert!(searched.counts.evaluations <= 30);
    assert_eq!(winner.unwrap(), [Some(27), Some(6), Some(15)]);
}

#[test]
fn the_evaluation_limit_is_exact_with_a_second_thread() {
    let (searched, _) = Trial { evaluations: Some(5), ahead: 2, ..Trial::new(&[27]) }.run(None);
    assert_eq!((searched.counts.evaluations, searched.stop), (5, Stop::Evaluations));
}

#[test]
fn a_wrong_variant_is_reported_and_never_wins() {
    let mut trial = Trial::new(&[27]);
    trial.machine.wrong = vec![3, 27, 28];
    let (_, winner) = trial.run(None);
    trial.log.defects.sort();
    assert_eq!(trial.log.defects, ["[Some(27)]", "[Some(28)]", "[Some(3)]"]);
    assert_eq!(winner.unwrap(), [Some(26)]);
}

#[test]
fn a_lucky_leader_loses_the_final() {
    let mut trial = Trial::new(&[27]);
    trial.machine.lucky = Some(28);
    assert_eq!(trial.run(None).1.unwrap(), [Some(27)]);
    assert!(trial.machine.raced.contains(&vec![Some(28)]));
}

#[test]
fn recipes_with_the_same_code_are_measured_once() {
    let mut trial = Trial::new(&[27]);
    const CODE: &str = r#"[{"structure": 0, "coordinates": [3]}]"#;
    trial.builder.generate = |_| Ok(CODE.into());
    assert_eq!(trial.run(None).0.counts.evaluations, 1);
    trial.builder.generate = |choice| Ok(" ".repeat(positions(choice)[0].unwrap()) + CODE);
    assert_eq!(trial.run(None).0.counts.evaluations, 1);
}

#[test]
fn code_that_spills_or_passes_the_size_limit_is_never_run() {
    let limited = Trial { code_size: CodeSize { most_bytes: Some(2000), weight: 0.0 }, ..Trial::new(&[27]) };
    let mut spilling = Trial::new(&[27]);
    spilling.builder.spills_from = 20;
    for mut trial in [limited, spilling] {
        let (searched, winner) = trial.run(None);
        assert_eq!(winner.unwrap(), [Some(19)]);
        assert!(searched.counts.pruned > 0 && trial.machine.raced.iter().all(|raced| raced[0] < Some(20)));
    }
}

#[test]
fn size_counts_by_its_weight_and_the_front_shows_the_trade() {
    let (searched, _) = Trial::new(&[27]).run(None);
    let front = searched.front.0;
    assert!(front.len() > 3 && front.is_sorted_by(|a, b| a.code_bytes < b.code_bytes && a.time > b.time));
    assert_eq!(positions(&front.last().unwrap().variant), [Some(27)]);
    let mut weighted = Trial { code_size: CodeSize { most_bytes: None, weight: 1.0 }, ..Trial::new(&[27]) };
    assert_eq!(weighted.run(None).1.unwrap(), [Some(0)]);
}

#[test]
fn refusals_are_neither_evaluations_nor_defects() {
    let mut trial = Trial::new(&[27]);
    trial.builder.generate = |_| Err(Failure::Refused("illegal".into()));
    let (searched, winner) = trial.run(None);
    assert_eq!(
        (searched.counts.evaluations, searched.stop, winner, trial.log.defects.len()),
        (0, Stop::Exhausted, None, 0)
    );
}

#[test]
fn an_interrupt_keeps_the_leader_and_runs_nothing_more() {
    let mut trial = Trial::new(&[3]);
    trial.log.interrupt_after = Some(4);
    let (searched, winner) = trial.run(None);
    assert_eq!((searched.stop, trial.machine.raced.len(), winner), (Stop::Interrupted, 4, Some(vec![Some(3)])));
}

#[test]
fn with_no_time_nothing_is_tried() {
    let (searched, winner) = Trial { time: Duration::ZERO, ..Trial::new(&[3]) }.run(None);
    assert_eq!((searched.stop, searched.counts.evaluations, winner), (Stop::Budget, 0, None));
}

#[test]
fn a_resumed_search_goes_on_from_the_journal_but_checks_its_winner_afresh() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal.jsonl");
    let mut first = Trial::new(&[27]);
    first.log.interrupt_after = Some(8);
    let leader = first.run(Some(&journal)).1.unwrap();

    let mut second = Trial { evaluations: Some(8), ..Trial::new(&[27]) };
    second.machine.wrong = leader.iter().flatten().copied().collect();
    let (searched, winner) = second.run(Some(&journal));
    assert_eq!((searched.counts.reused, searched.counts.evaluations), (8, 8));
    assert_ne!(winner.unwrap(), leader);

    let mut third = Trial::new(&[27]);
    let (searched, winner) = third.run(Some(&journal));
    assert_eq!((searched.counts.reused, winner), (8, Some(vec![Some(27)])));
    assert!(searched.counts.evaluations > 8);
    assert!(!third.machine.raced.contains(&vec![Some(3)]), "the seed was measured again");
}

#[test]
fn a_resumed_search_has_its_whole_history() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal.jsonl");
    let history = |evaluations| {
        let mut trial = Trial { evaluations: Some(evaluations), ..Trial::new(&[27]) };
        trial.machine.wrong = vec![3];
        trial.run(Some(&journal)).0.history
    };
    let (first, resumed) = (history(4), history(7));
    let origins: Vec<_> = resumed.attempts.iter().map(|attempt| attempt.origin).collect();
    assert_eq!(origins, [[Origin::Journal; 4].as_slice(), &[Origin::ThisRun; 3]].concat());
    assert!(first.of_part(0).eq(resumed.of_part(0).take(4)));
    assert_eq!(resumed.attempts[0].outcome, AttemptOutcome::Untimed(Setback::Defect));
}
