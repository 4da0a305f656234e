//! The four terms of a function's estimate, from its blocks and their counts.

use std::collections::HashMap;

use super::instruction::{Instruction, REGISTERS, Registers};
use super::listing::{Block, Routine};

/// The first instruction cache holds 32 KB, and an instruction takes about 4 bytes.
const CACHED_INSTRUCTIONS: usize = 8192;
/// The core overlaps blocks, so only this fraction of the wait for a block's longest chain shows.
const EXPOSED: f64 = 0.25;
/// For a function whose code is not in the listing.
const LIBRARY_CALL_CYCLES: f64 = 20.0;
/// Callees are followed to this depth.
const DEEPEST_CALL: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Terms {
    /// One for each load latency, with perfect caches and branch prediction.
    pub cycles: Vec<f64>,
    pub instruction_cache: f64,
    pub loads: f64,
    pub mispredictions: f64,
}

impl Terms {
    fn add(&mut self, other: &Self, times: f64) {
        self.cycles.iter_mut().zip(&other.cycles).for_each(|(own, more)| *own += times * more);
        self.instruction_cache += times * other.instruction_cache;
        self.loads += times * other.loads;
        self.mispredictions += times * other.mispredictions;
    }
}

pub(super) struct Accountant<'a> {
    routines: &'a HashMap<&'a str, Routine>,
    latencies: &'a [f64],
    /// These have accounts of their own.
    hot: &'a [&'a str],
    /// `None` while it is being worked out, so that recursion ends.
    known: HashMap<&'a str, Option<Terms>>,
}

impl<'a> Accountant<'a> {
    pub(super) fn new(routines: &'a HashMap<&'a str, Routine>, latencies: &'a [f64], hot: &'a [&'a str]) -> Self {
        Self { routines, latencies, hot, known: HashMap::new() }
    }

    /// With its share of what it calls, so that inlining moves no cost. `None` if any of that has no counts.
    pub(super) fn terms(&mut self, name: &'a str, depth: usize) -> Option<Terms> {
        let routine = self.routines.get(name).filter(|routine| routine.is_counted)?;
        self.known.insert(name, None);
        let mut terms = own_terms(routine, self.latencies);
        for (callee, calls) in calls(routine).filter(|&(callee, calls)| calls > 0.0 && !self.hot.contains(&callee)) {
            let Some(called) = self.routines.get(callee) else {
                terms.cycles.iter_mut().for_each(|cycles| *cycles += calls * LIBRARY_CALL_CYCLES);
                continue;
            };
            if !self.known.contains_key(callee) && depth < DEEPEST_CALL {
                self.terms(callee, depth + 1)?;
            }
            if let Some(Some(theirs)) = self.known.get(callee) {
                let recursions: f64 = self::calls(called).filter(|it| it.0 == callee).map(|it| it.1).sum();
                let entries = called.blocks().map(|block| block.entries).sum::<f64>() - recursions;
                terms.add(theirs, calls / entries.max(calls));
            }
        }
        self.known.insert(name, Some(terms.clone()));
        Some(terms)
    }
}

fn calls(routine: &Routine) -> impl Iterator<Item = (&str, f64)> {
    routine
        .blocks()
        .flat_map(|block| block.instructions.iter().filter_map(|it| Some((it.callee.as_deref()?, block.count))))
}

fn own_terms(routine: &Routine, latencies: &[f64]) -> Terms {
    let weighted =
        |each: &dyn Fn(&Block) -> f64| routine.blocks().filter(|it| it.count > 0.0).map(|it| it.count * each(it)).sum();
    let missed = |block: &Block| {
        let counts = || block.edges.iter().map(|(_, count)| *count);
        1.0 - (counts().fold(0.0, f64::max) / counts().sum::<f64>()).min(1.0)
    };
    Terms {
        cycles: latencies.iter().map(|&latency| weighted(&|block| height(block, latency))).collect(),
        instruction_cache: routine.symbols.iter().map(|blocks| overflow(blocks)).sum(),
        loads: weighted(&|block| block.instructions.iter().filter(|it| it.load.is_some()).count() as f64),
        mispredictions: weighted(&missed),
    }
}

/// The cycles that a pass through the block adds. In a loop of one block, only chains that go round it hold it up.
fn height(block: &Block, load_latency: f64) -> f64 {
    let issue: f64 = block.instructions.iter().map(|instruction| instruction.issue).sum();
    let mut ready = [0.0; REGISTERS];
    let mut pass = || block.instructions.iter().map(|it| finish(it, &mut ready, load_latency)).fold(0.0, f64::max);
    let first = pass();
    if block.edges.iter().any(|(successor, _)| *successor == block.number) {
        let second = pass();
        issue.max(pass() - second)
    } else {
        issue + EXPOSED * (first - issue).max(0.0)
    }
}

/// When its results are ready, if nothing but its operands holds it up.
fn finish(instruction: &Instruction, ready: &mut [f64; REGISTERS], load_latency: f64) -> f64 {
    let members = |set: Registers| (0..REGISTERS).filter(move |at| set >> at & 1 == 1);
    let latest = |set| members(set).map(|at| ready[at]).fold(0.0, f64::max);
    let loaded = instruction.load.map_or(0.0, |address| latest(address) + load_latency);
    let end = latest(instruction.reads).max(loaded) + instruction.latency;
    members(instruction.writes).for_each(|at| ready[at] = end);
    end
}

/// How many cachefuls each loop and the whole function have, by how often they run. A loop is what a jump back spans.
fn overflow(blocks: &[Block]) -> f64 {
    let (mut starts, mut length, mut overflow) = (HashMap::new(), 0, 0.0);
    for block in blocks {
        starts.insert(block.number, length);
        length += block.instructions.len();
        let back = block.edges.iter().filter_map(|(successor, count)| Some((starts.get(successor)?, count)));
        overflow += back.map(|(start, count)| ((length - start) / CACHED_INSTRUCTIONS) as f64 * count).sum::<f64>();
    }
    overflow + (length / CACHED_INSTRUCTIONS) as f64 * blocks.iter().map(|block| block.entries).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::super::instruction::Architecture;
    use super::super::listing;
    use super::*;

    fn terms(assembly: &str, architecture: Architecture) -> Option<Terms> {
        Accountant::new(&listing::read(assembly, architecture), &[1.0, 10.0], &["f"]).terms("f", 0)
    }

    fn looping(body: &str, mark: &str) -> String {
        format!(
            "f:\n{mark} BLOCK 3, count:100 (precise) seq:1\n.L2:\n{body}\
             {mark} SUCC: 3 [90.0%]  count:90 (precise) (DFS_BACK) 4 [10.0%]  count:10 (precise) (FALLTHRU)\n"
        )
    }

    #[test]
    fn only_a_load_that_the_next_pass_needs_makes_a_loop_wait() {
        for (chasing, summing, mark, architecture) in [
            ("\tmovq\t(%rax), %rax\n", "\taddq\t(%rax), %rdx\n", "#", Architecture::X86),
            ("\tldr\tx0, [x0]\n", "\tldr\tx1, [x0]\n\tadd\tx2, x2, x1\n", "//", Architecture::Arm),
        ] {
            let [chasing, summing] = [chasing, summing].map(|body| terms(&looping(body, mark), architecture).unwrap());
            assert_eq!([chasing.cycles, summing.cycles], [[100.0, 1000.0], [100.0, 100.0]]);
            assert_eq!((summing.loads, summing.mispredictions.round(), summing.instruction_cache), (100.0, 10.0, 0.0));
        }
    }

    #[test]
    fn a_loop_pays_for_each_cacheful() {
        let long = looping(&"\tnop\n".repeat(2 * CACHED_INSTRUCTIONS + 5), "#");
        assert_eq!(terms(&long, Architecture::X86).unwrap().instruction_cache, 180.0);
    }

    #[test]
    fn a_caller_pays_its_share_of_a_callee_that_has_counts() {
        let callee = "g.isra.0:\n# BLOCK 2, count:400 (precise)\n# PRED: ENTRY [always]  count:400 (precise)\n\tmovl\t(%rdi), %eax\n";
        let both = looping("\tcall\tg.isra.0\n", "#") + callee;
        assert_eq!(terms(&both, Architecture::X86).unwrap().loads, 100.0);
        assert_eq!(terms(&both.replace("400 (precise)", "9 (estimated locally)"), Architecture::X86), None);
    }
}
