//! What each vector unit can do: tables of rules, each with a pattern, its sizes, its spelling and its cost.
//!
//! An operation that no rule covers is spelled with C's own operators, or taken apart by legalisation.
//!
//! An x86 table also serves the wider units, up to the sizes of its rows. A pattern matches the IR after the pass
//! `casts`, and the order of its operands counts. An idiom that spans several sizes of lane must first be an operation
//! of the IR, which narrowing makes where the table has a row for it. VNNI and NEON's dot products have no rows, since
//! no target requires them.

mod avx2;
mod avx512;
mod neon;
mod pattern;
mod portable;
mod sse2;

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::settings::Isa;
use crate::types::{DataModel, ValueType};
pub use pattern::{Pattern, TypeClass};

/// The size of the narrowest vector register of any unit, within which every unit shuffles cheaply.
pub const NARROWEST_REGISTER: u32 = 16;

/// The size of a cache line that code is written for.
pub const LINE_BYTES: u32 = 64;

/// The sizes of a rule that takes no vector.
const SCALAR: RangeInclusive<u32> = 0..=0;
/// The sizes of a rule that takes any vector that fits a register.
const ANY_VECTOR: RangeInclusive<u32> = 2..=64;

#[derive(Debug)]
pub struct Rule {
    /// No other rule has this name. It also starts the name of the rule's C function.
    pub name: &'static str,
    /// See [`Pattern`].
    pattern: &'static str,
    /// The sizes in bytes that the widest vector among its operands and result may have.
    pub bytes: RangeInclusive<u32>,
    /// Its reciprocal throughput in cycles, roughly.
    pub cost: u32,
    pub spelling: Spelling,
}

/// The body of a rule's C function. gcc and clang both take each form, and none needs a header.
#[derive(Debug)]
pub enum Spelling {
    /// The x86 instruction that the rule is named for, in its three-operand form.
    Vex,
    /// The same for an instruction that SSE2 has too. The rule has the name without its `v`.
    Sse,
    /// As [`Self::Vex`] for a widening conversion, which gcc would split in halves. clang needs no help.
    VexWidening,
    /// The NEON instruction that the rule is named for, up to any underscore.
    Neon,
    /// Statements. `$a` is the operand `a`, and any other `$word` a local name. `${a}` is the type of `a`, and `${r}`
    /// that of the result. `print/instructions.rs` lists further placeholders, such as `${a.mask}`.
    C(&'static str),
}

const fn rule(
    name: &'static str,
    pattern: &'static str,
    bytes: RangeInclusive<u32>,
    cost: u32,
    spelling: Spelling,
) -> Rule {
    Rule { name, pattern, bytes, cost, spelling }
}

impl Rule {
    /// The operation at the root of its pattern.
    pub fn operation(&self) -> &'static str {
        self.pattern.split([':', '(']).next().unwrap_or(self.pattern)
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// What one instruction can do to the lanes within each 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shuffles {
    /// Nothing is known, not even the order of a lane's bytes.
    Unknown,
    /// It can zip two vectors.
    Zips,
    /// It can also blend two, or take any bytes of one.
    OfOne,
    /// It can take any bytes of two.
    OfTwo,
}

pub struct Target {
    pub register_bytes: u32,
    /// An instruction on 8 bytes leaves the rest of its register alone.
    pub has_half_registers: bool,
    pub shuffles: Shuffles,
    /// One instruction can take any lanes of two whole registers, if the lanes have at least this size.
    pub least_permuted_bytes: Option<u32>,
    /// An aligned block of this many bytes can be read whole if any of it can.
    pub readable_block: u32,
    /// The constraint that asks inline assembly for a vector register.
    pub constraint: &'static str,
    /// By the operation at the root of the pattern. The largest patterns come first, and of those the cheapest.
    rules: FxHashMap<&'static str, Vec<(&'static Rule, Pattern)>>,
}

impl Target {
    pub fn of(isa: Isa) -> &'static Self {
        static TARGETS: [OnceLock<Target>; Isa::ALL.len()] = [const { OnceLock::new() }; Isa::ALL.len()];
        TARGETS[isa as usize].get_or_init(|| {
            // AArch64 may tag each 16 bytes.
            let (constraint, shuffles, readable_block, tables): (_, _, _, &[&'static [Rule]]) = match isa {
                Isa::Portable => ("", Shuffles::Unknown, 1, &[]),
                Isa::Sse2 => ("x", Shuffles::Zips, 4096, &[sse2::RULES]),
                Isa::Avx2 => ("x", Shuffles::OfOne, 4096, &[avx2::RULES, sse2::RULES]),
                Isa::Avx512 => ("v", Shuffles::OfOne, 4096, &[avx512::RULES, avx2::RULES, sse2::RULES]),
                Isa::Neon => ("w", Shuffles::OfTwo, 16, &[neon::RULES]),
            };
            let mut rules: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for rule in tables.iter().copied().flatten().chain(portable::RULES) {
                let pattern = Pattern::parse(rule.pattern).expect("a table holds only well-formed patterns");
                rules.entry(pattern.root()).or_default().push((rule, pattern));
            }
            for candidates in rules.values_mut() {
                candidates.sort_by_key(|(rule, pattern)| (std::cmp::Reverse(pattern.size()), rule.cost));
            }
            let (register_bytes, has_half_registers) = (isa.vector_bytes() as u32, isa == Isa::Neon);
            // AVX-512 permutes bytes only with VBMI, which no target requires.
            let least_permuted_bytes = (isa == Isa::Avx512).then_some(2);
            Self {
                register_bytes,
                has_half_registers,
                shuffles,
                least_permuted_bytes,
                readable_block,
                constraint,
                rules,
            }
        })
    }

    /// The rules whose pattern ends in this operation, best first.
    pub fn rules_for(&self, operation: &str) -> &[(&'static Rule, Pattern)] {
        self.rules.get(operation).map_or(&[], Vec::as_slice)
    }

    pub fn rule_named(&self, name: &str) -> Option<&'static Rule> {
        self.rules.values().flatten().map(|(rule, _)| *rule).find(|rule| rule.name == name)
    }

    /// The best rule for one operation, or for its parts if they exceed a register. The last of the `operands` stands
    /// for any further ones.
    pub fn rule(
        &self,
        operation: &str,
        operands: &[ValueType],
        result: ValueType,
        model: &DataModel,
    ) -> Option<&'static Rule> {
        let widest = operands.iter().map(|ty| ty.bytes(model)).fold(result.bytes(model), u32::max);
        let fits = |(rule, pattern): &&(&Rule, Pattern)| {
            rule.bytes.contains(&widest.min(self.register_bytes)) && pattern.is_single(operands, result.scalar, model)
        };
        self.rules_for(operation).iter().find(fits).map(|(rule, _)| *rule)
    }

    /// Whether one instruction can load any choice of the lanes of a contiguous vector, and another store them.
    pub fn can_mask(&self, ty: ValueType, model: &DataModel) -> bool {
        self.rule("masked_load", &[ty], ty, model).is_some_and(|rule| rule.cost <= 2)
    }

    /// Whether a masked store costs no more than a whole one.
    pub fn masks_cheaply(&self) -> bool {
        self.rules_for("masked_store").iter().any(|(rule, _)| rule.cost <= 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_a_pattern_and_a_name_of_its_own() {
        let rules = [portable::RULES, sse2::RULES, avx2::RULES, avx512::RULES, neon::RULES].into_iter().flatten();
        let mut names = std::collections::HashSet::new();
        for rule in rules {
            assert!(Pattern::parse(rule.pattern).is_some(), "{}: {}", rule.name, rule.pattern);
            assert!(names.insert(rule.name), "two rules are called {}", rule.name);
        }
    }
}
