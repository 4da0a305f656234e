//! The site of an OpenMP loop. The user's team shares blocks of its iterations, and each block has a site of its own.
//!
//! ```text
//!     if (the build is as it was, and the loops can be counted) {
//!         #pragma omp for CLAUSES
//!         for (each block)
//!             for (each box of iterations in it)
//!                 if (!(guard && fast)) { a copy of the loops, over the box }
//!     } else { the original construct }
//! ```
//!
//! The first condition is the same for every thread, so all meet the same construct. A guard may differ from thread to
//! thread, and reads only what its own box does.

use super::site::CallSite;
use super::{Boundary, RegionChange, support};
use crate::front::Wrap;
use crate::model::{BlockSize, LARGEST_PARAM, SharedLoop, Worksharing};
use crate::print::{Support, list};

/// `schedule(guided)` deals out about this many blocks, which is enough to balance a large team.
const GUIDED_BLOCKS: u32 = 512;

/// Indents every line but the directives, which stay at the start of their lines.
fn indented(text: &str) -> String {
    text.lines().map(|line| format!("{}{line}\n", if line.starts_with('#') { "" } else { "    " })).collect()
}

fn braced(head: &str, body: &str) -> String {
    format!("{head}{}{{\n{}}}\n", if head.is_empty() { "" } else { " " }, indented(body))
}

fn pragma(construct: &str, clauses: &[String]) -> String {
    format!("#pragma omp {construct}{}\n", clauses.iter().map(|clause| format!(" {clause}")).collect::<String>())
}

impl Boundary<'_> {
    pub(super) fn worksharing_site(
        &self,
        construct: &Worksharing,
        change: &RegionChange,
        support: &Support,
    ) -> CallSite {
        let (nt, depth) = (self.unit.prefix(), construct.loops.len());
        // The conditions on the build are tested once, outside the construct.
        let mut build_checks = self.build_checks.clone();
        (build_checks.conditions, build_checks.as_written) = (Vec::new(), Vec::new());
        let inner = Boundary { build_checks, stem: self.stem.clone(), ..*self };
        let CallSite { wrap, functions } = inner.serial_site(change, support);
        let chunk = format!("{}\n{}{}\n", wrap.before, indented(&self.original_chunk(construct)), wrap.after);

        let mut shared = self.loop_over_blocks(construct, &chunk);
        if let Some(region) = change.probe.filter(|_| !construct.is_under_default_none) {
            let whole = format!("long {nt}at = 0, {nt}end = {nt}trips;\n{}", self.first_box(construct));
            let wrap = Wrap { before: inner.data_generation(region, support), ..Wrap::default() };
            let Wrap { before, after, .. } = support::shielded_site(self.unit, wrap, &inner.build_checks);
            shared = braced("", &format!("{whole}{before}{after}\n")) + &shared;
        }

        let tests = [format!("defined {}", support::enabled(self.unit)), "defined _OPENMP".into()];
        let tests = [&tests[..], &self.unit.compiled_conditions(self.span)].concat().join(" && ");
        // gcc takes its own count of a collapsed nest for unset, once the construct is under a condition.
        let for_gcc = |lines: &str| {
            if depth > 1 { format!("#if {tests} && !defined __clang__\n{lines}#endif\n") } else { String::new() }
        };
        let quiet = for_gcc("#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wmaybe-uninitialized\"\n");
        let after = format!("}}\n{}}}", for_gcc("#pragma GCC diagnostic pop\n"));
        let before = format!(
            "{{\n{quiet}#if {tests}\n{nt}loop {nt}loops[{depth}] = {{{}}};\nlong {nt}trips = 1, {nt}size = 0;\n{}\
             if ({nt}size > 0) {{\n{}}} else\n#endif\n{{",
            list(std::iter::repeat_n("{0, 0, 0}", depth)),
            self.counting(construct),
            indented(&shared),
        );
        CallSite { wrap: Wrap { span: self.span, before, after }, functions }
    }

    /// Sets the size of a block, if the loops run and the added code can count them.
    fn counting(&self, construct: &Worksharing) -> String {
        let nt = self.unit.prefix();
        let type_checks = construct.loops.iter().flat_map(|shared| shared.type_checks.clone());
        let counts = construct.loops.iter().enumerate().map(|(depth, shared)| self.count(depth, shared));
        let size = match &construct.blocks {
            BlockSize::OnePerThread => format!("{nt}trips"),
            BlockSize::Fixed(size) => format!("(long)({size})"),
            BlockSize::AtLeast(size) => format!("(long)({size}) + {nt}trips / {GUIDED_BLOCKS}"),
        };
        let tests: Vec<_> = type_checks.chain(counts).collect();
        let counting = format!("if ({})\n    {nt}size = {size};\n", tests.join("\n    && "));
        if self.build_checks.conditions.is_empty() {
            return counting;
        }
        // The user's text needs every macro in force, so it stands between the two shielded parts.
        let before = format!("if ({}) {{", self.build_checks.conditions.join("\n    && "));
        let Wrap { before, after, .. } = support::shielded_site(
            self.unit,
            Wrap { before, after: "}".into(), ..Wrap::default() },
            &self.build_checks,
        );
        format!("{}\n{}{after}\n", before.trim_end(), indented(&counting))
    }

    fn count(&self, depth: usize, shared: &SharedLoop) -> String {
        let (nt, SharedLoop { start, bound, step, ty, compared, .. }) = (self.unit.prefix(), shared);
        let [own, other] = [ty, compared].map(|&ty| self.kernel.model.range(ty));
        let (least, greatest) =
            (own.0.max(other.0).max((-LARGEST_PARAM).into()), own.1.min(other.1).min(LARGEST_PARAM.into()));
        format!(
            "{nt}count_loop(&{nt}loops[{depth}], &{nt}trips, (long)({}){start}, (long)({}){bound}, {}, (long){step}, {}, {}, \
             {least}L, {greatest}L)",
            ty.spelling(),
            compared.spelling(),
            u8::from(shared.includes_bound()),
            if shared.subtracts_step { -1 } else { 1 },
            if shared.rises() { 1 } else { -1 },
        )
    }

    fn loop_over_blocks(&self, construct: &Worksharing, chunk: &str) -> String {
        let nt = self.unit.prefix();
        let (blocks, function, divisor) = match construct.blocks {
            BlockSize::OnePerThread => (format!("{nt}busy_threads({nt}trips)"), "even_start", "blocks"),
            BlockSize::Fixed(_) | BlockSize::AtLeast(_) => {
                (format!("({nt}trips - 1) / {nt}size + 1"), "fixed_start", "size")
            }
        };
        let start = |block: &str| format!("{nt}{function}({nt}trips, {nt}{divisor}, {nt}{block})");
        let each_box = format!("{}{chunk}{nt}at += {nt}in_box;\n", self.first_box(construct));
        let each_block = format!(
            "long {nt}at = {};\nconst long {nt}end = {};\n{}",
            start("block"),
            start("block + 1"),
            braced(&format!("while ({nt}at < {nt}end)"), &each_box),
        );
        let body = format!(
            "const long {nt}blocks = {blocks};\nlong {nt}block;\n{}{}",
            pragma("for", &construct.loop_clauses),
            braced(&format!("for ({nt}block = 0; {nt}block < {nt}blocks; {nt}block++)"), &each_block),
        );
        match &construct.team_clauses {
            Some(clauses) => pragma("parallel", clauses) + &braced("", &body),
            None => body,
        }
    }

    /// Declares the chunk's parameters, for the largest box of iterations that starts at `at` and ends by `end`.
    fn first_box(&self, construct: &Worksharing) -> String {
        let (nt, depth) = (self.unit.prefix(), construct.loops.len());
        let mut text = format!(
            "{nt}loop {nt}box[{depth}];\nconst long {nt}in_box = {nt}take_box({nt}box, {nt}loops, {depth}, {nt}at, {nt}end);\n"
        );
        for (depth, shared) in construct.loops.iter().enumerate() {
            let ([first, count], ty) = (SharedLoop::chunk_variables(nt, depth), shared.ty.spelling());
            let own = format!("{nt}box[{depth}].{nt}");
            text += &format!("const long {count} = {own}trips;\nconst {ty} {first} = ({ty}){own}start;\n");
            text += &format!("const {ty} {nt}end{depth} = ({ty})({own}start + {count} * {own}step);\n");
        }
        text
    }

    /// The user's loops, over one box.
    fn original_chunk(&self, construct: &Worksharing) -> String {
        let nt = self.unit.prefix();
        let head = |(depth, shared): (usize, &SharedLoop)| {
            let (SharedLoop { counter, step, .. }, [first, _]) = (shared, SharedLoop::chunk_variables(nt, depth));
            let ty = if shared.declares_counter { format!("{} ", shared.ty.spelling()) } else { String::new() };
            let (relation, sign) =
                (if shared.rises() { '<' } else { '>' }, if shared.subtracts_step { '-' } else { '+' });
            let step = if step == "1" { format!("{sign}{sign}") } else { format!(" {sign}= {step}") };
            format!("for ({ty}{counter} = {first}; {counter} {relation} {nt}end{depth}; {counter}{step})")
        };
        let enclose = |body: String, head: String| match body.starts_with('{') {
            true => format!("{head} {body}"),
            false => braced(&head, &body),
        };
        let heads = construct.loops.iter().enumerate().map(head);
        let simd: String = construct.simd_clauses.iter().map(|clauses| pragma("simd", clauses)).collect();
        simd + &heads.rev().fold(construct.body.clone(), enclose)
    }
}
