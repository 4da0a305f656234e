//! What the flags, attributes and pragmas make of a region: the freedoms that they give, or why it must be left alone.

use std::collections::BTreeSet;

use super::decline::DeclineReason;
use super::pragmas;
use super::region_finder::span_of;
use super::syntax::{parts, walk, walk_expressions};
use crate::ast::{BinaryOp, Expr, Function, Span, Stmt, StmtKind, UnaryOp};
use crate::front::{CompilerOptions, FastMath, InheritedOptions, Override, Unit, switch};
use crate::model::{ArrayId, Kernel, Op, Statement, Value};
use crate::settings::{Fp, FpFreedom, Reordering};
use crate::types::Scalar;

/// Values of `arch=` whose processors have no fused multiply-add.
const UNFUSED_PROCESSORS: &str = "x86-64 x86-64-v2 nocona core2 nehalem corei7 westmere sandybridge corei7-avx \
    ivybridge core-avx-i atom bonnell silvermont slm goldmont goldmont-plus tremont k8 opteron athlon64 amdfam10 \
    barcelona btver1 btver2";

pub struct Semantics {
    /// What the user's compiler may do to the original.
    pub original: FpFreedom,
    /// What the added code may do if no mode is asked for.
    pub default: FpFreedom,
    /// What the added code may do in the freest mode.
    pub allowed: FpFreedom,
    pub inherited: InheritedOptions,
    /// Whether the source asks for fusing, which `-ffp-contract=off` then does not stop.
    pub insists_on_fusing: bool,
    /// Whether the region's `reduction` clauses apply because of `-fopenmp`.
    relies_on_openmp: bool,
    /// Whether another compiler would read an attribute or a pragma otherwise.
    relies_on_dialect: bool,
}

impl Semantics {
    /// Constant C conditions that fail in a build which gives the region's arithmetic other freedoms than this one.
    pub fn build_checks(&self, unit: &Unit, kernel: &Kernel, fp: Fp) -> Vec<String> {
        let nt = unit.prefix().to_ascii_uppercase();
        let is_unsafe = ["__FAST_MATH__", "__ASSOCIATIVE_MATH__", "__RECIPROCAL_MATH__"].map(|it| unit.is_macro(it));
        let is_unsafe = is_unsafe.contains(&true);
        let is_free = fp == Fp::Fast && self.allowed.reorders == Reordering::All;
        let is_finite = unit.macro_text("__FINITE_MATH_ONLY__") == Some("1");
        let checks = [
            (is_unsafe && is_free, format!("{nt}HAS_UNSAFE_MATH")),
            (!is_unsafe && !is_free, format!("!{nt}HAS_UNSAFE_MATH")),
            (!is_finite && !is_free, format!("!{nt}HAS_FINITE_MATH")),
            (self.relies_on_openmp && fp == Fp::Fast && !is_free, format!("{nt}HAS_OPENMP")),
            (
                kernel.arrays.iter().any(|array| array.element == Scalar::LongDouble),
                format!("(sizeof(long double) == {})", unit.model.long_double),
            ),
        ];
        let checks = checks.into_iter().filter(|(applies, _)| *applies && kernel.has_floating_point());
        let dialect = format!("{}{nt}IS_CLANG", if unit.options.is_clang { "" } else { "!" });
        checks.map(|(_, check)| check).chain(self.relies_on_dialect.then_some(dialect)).collect()
    }
}

/// The options in force at one place.
struct OptionScope<'a> {
    unit: &'a Unit,
    function: &'a Function,
    overrides: Vec<&'a Override>,
    /// The command's options, followed by the overrides that this compiler obeys.
    options: CompilerOptions,
}

pub fn of(unit: &Unit, function: &Function, statements: &[Stmt], kernel: &Kernel) -> Result<Semantics, DeclineReason> {
    let helpers = || kernel.helpers.iter().map(|&id| (&unit[id], std::slice::from_ref(&unit[id].body)));
    let codes: Vec<_> = std::iter::once((function, statements)).chain(helpers()).collect();
    let site = OptionScope::at(unit, function, span_of(statements).start);
    if let Some(reason) = unfit_target(unit) {
        return Err(reason);
    }
    helpers().try_for_each(|(helper, _)| require_final(unit, helper))?;
    codes.iter().flat_map(|&(_, code)| code).try_for_each(|statement| require_no_bool_sum(statement, kernel))?;
    let mut floating = Vec::new();
    for &(function, code) in &codes {
        OptionScope::at(unit, function, span_of(code).start).check_any_code()?;
        floating.extend(floating_tokens(unit, code).into_iter().map(|token| OptionScope::at(unit, function, token)));
    }
    floating.retain(|_| kernel.has_floating_point());
    let has_fma = site.has_fma();
    floating.iter().try_for_each(|context| context.check_floating_point(kernel, has_fma))?;
    let first = floating.first().unwrap_or(&site);
    let state = |context: &OptionScope| (context.fuses(has_fma), context.fast_math());
    if let Some(other) = floating.iter().find(|other| state(other) != state(first)) {
        let differs = |a: &OptionScope, b: &OptionScope| {
            a.overrides.iter().rfind(|it| !b.overrides.contains(it)).copied().cloned()
        };
        let cause = differs(other, first).or_else(|| differs(first, other)).map(|it| it.written);
        let cause = cause.as_deref().unwrap_or("an option");
        return Err(DeclineReason::new(format!(
            "{cause} gives part of the nest other floating-point rules than the rest"
        )));
    }

    let (fuses, math) = state(first);
    let reduced: BTreeSet<_> = codes.iter().flat_map(|&(_, code)| reduced_arrays(unit, code, kernel)).collect();
    let relies_on_openmp = !reduced.is_empty() && !math.reorders && unit.is_macro("_OPENMP");
    let reorders =
        |all: bool| if all { Reordering::All } else { Reordering::of_arrays(reduced.iter().map(|(array, _)| array.0)) };
    let may_fuse = floating.iter().all(|context| context.forbids_fusing().is_none());
    let may_reorder = floating.iter().all(|context| context.forbids_reordering().is_none());
    let contracts = first.options.value("-ffp-contract=") != Some("off");
    let splits_products = unit.options.is_clang && contracts && !fuses && !math.reorders;
    if splits_products && first.options.is_on("rounding-math") && negates_product(kernel) {
        let cause =
            "under -frounding-math, clang rounds `a - b * c` as `a + -b * c`, which the added code cannot match";
        return Err(DeclineReason::new(cause).help("build with -ffp-contract=off, which rounds it as written"));
    }
    Ok(Semantics {
        original: FpFreedom { fuses, reorders: reorders(math.reorders) },
        default: FpFreedom {
            fuses: may_fuse && (fuses || math.reorders && contracts),
            reorders: reorders(math.reorders),
        },
        insists_on_fusing: fuses && floating.iter().any(|it| it.obeyed().any(|it| is_contraction(&it.option))),
        relies_on_openmp,
        relies_on_dialect: floating.iter().chain([&site]).any(OptionScope::ignores_override)
            || !math.reorders && reduced.iter().any(|&(_, is_clangs)| is_clangs),
        allowed: FpFreedom { fuses: may_fuse, reorders: reorders(may_reorder) },
        inherited: InheritedOptions::of(&site.own_options()),
    })
}

/// Declines a helper that may be interposed: in a shared library, gcc lets the program's function of the same name
/// replace an exported one.
fn require_final(unit: &Unit, helper: &Function) -> Result<(), DeclineReason> {
    let CompilerOptions { is_clang, .. } = unit.options;
    let may_be_interposed = unit.is_macro("__PIC__")
        && !unit.is_macro("__PIE__")
        && unit.options.state("semantic-interposition").unwrap_or(!is_clang)
        && unit.options.value("-fvisibility=").is_none_or(|visibility| visibility == "default");
    if !may_be_interposed || unit.linkage(helper).is_some_and(|linkage| linkage.is_static || linkage.is_inline) {
        return Ok(());
    }
    let cause = format!("under -fPIC, a function of another file may take the place of `{}`", helper.name);
    Err(DeclineReason::new(cause)
        .help("if none is meant to, make it `static`, or build with -fno-semantic-interposition"))
}

/// Declines a `reduction` that adds to a `_Bool`. gcc 12 adds the partial sums modulo 2, which the loops as written do
/// not.
fn require_no_bool_sum(statement: &Stmt, kernel: &Kernel) -> Result<(), DeclineReason> {
    let is_bool = |name: &&str| kernel.arrays.iter().any(|it| it.element == Scalar::Bool && it.name == **name);
    let mut found = None;
    walk(statement, &mut |inner| {
        if let StmtKind::Pragma(text) = &inner.kind
            && text.contains(['+', '-'])
            && let Some(name) = pragmas::reduced_variables(text).into_iter().find(is_bool)
        {
            let cause = format!("a `reduction` clause adds to the `_Bool` `{name}`, on which compilers disagree");
            found = Some(DeclineReason::new(cause).help("reduce it with `||`").at(inner.span));
        }
    });
    found.map_or(Ok(()), Err)
}

/// Whether a floating-point product is subtracted or negated.
fn negates_product(kernel: &Kernel) -> bool {
    kernel.values().any(|value| match &value.op {
        Op::Binary(BinaryOp::Sub, _, operand) | Op::Unary(UnaryOp::Negate, operand) => {
            operand.ty.is_float() && matches!(operand.op, Op::Binary(BinaryOp::Mul, ..))
        }
        _ => false,
    })
}

fn is_contraction(option: &str) -> bool {
    option.starts_with("-ffp-contract=")
}

/// A token for each stretch of the code that has its own overrides and computes in floating point.
fn floating_tokens(unit: &Unit, code: &[Stmt]) -> BTreeSet<usize> {
    let changes: Vec<_> = unit.override_changes(span_of(code)).collect();
    let mut tokens = BTreeSet::new();
    let mut note = |expr: &Expr| {
        if expr.ty.real().is_some_and(|ty| ty.is_float()) {
            tokens.extend(changes[..changes.partition_point(|&token| token <= expr.span.start)].last());
        }
    };
    for statement in code {
        walk_expressions(statement, &mut note);
    }
    tokens
}

/// The arrays whose sums a pragma lets the compiler reorder, each with whether only clang reads the pragma that way.
fn reduced_arrays(unit: &Unit, code: &[Stmt], kernel: &Kernel) -> BTreeSet<(ArrayId, bool)> {
    let mut arrays = BTreeSet::new();
    for (at, statement) in code.iter().enumerate() {
        arrays.extend(match &statement.kind {
            StmtKind::Block(inner) => reduced_arrays(unit, inner, kernel),
            _ => (parts(statement).1.into_iter())
                .flat_map(|inner| reduced_arrays(unit, std::slice::from_ref(inner), kernel))
                .collect(),
        });
        let StmtKind::Pragma(text) = &statement.kind else { continue };
        let is_live = unit.is_macro("_OPENMP") || unit.options.is_on("openmp-simd") && pragmas::is_simd(text);
        let frees_all = unit.options.is_clang && (pragmas::forces_vectors(text) || is_live && pragmas::is_simd(text));
        let governed = code[at..].iter().find(|later| !matches!(later.kind, StmtKind::Pragma(_)));
        let Some(Span { start, end }) = governed.filter(|_| is_live || frees_all).map(|governed| governed.span) else {
            continue;
        };
        let lines = unit.locate(Span { start, end }).line..=unit.locate(Span { start: end - 1, end }).line;
        let names = pragmas::reduced_variables(text);
        let inside = kernel.statements.iter().filter(|statement| lines.contains(&statement.line));
        for Statement { action, .. } in inside {
            for target in action.writes().filter(|target| kernel[target.array].element.is_float()) {
                if is_live && names.contains(&&*kernel[target.array].name) {
                    arrays.insert((target.array, false));
                } else if frees_all && action.reads().any(|read| read == target) {
                    arrays.insert((target.array, true));
                }
            }
        }
    }
    arrays
}

/// Why a build could not compile the added code, if it could not.
fn unfit_target(unit: &Unit) -> Option<DeclineReason> {
    let lacks = |family, feature| unit.is_macro(family) && !unit.is_macro(feature);
    let is_pedantic = ["-pedantic", "-Wpedantic"].into_iter().any(|start| unit.options.value(start).is_some());
    let cause = if lacks("__x86_64__", "__SSE2__") || lacks("__aarch64__", "__ARM_FP") {
        "the flags rule out the vector registers, as -mgeneral-regs-only, -mno-sse and -mno-sse2 do"
    } else if unit.macro_text("__FLT_EVAL_METHOD__").is_some_and(|method| !matches!(method, "0" | "16")) {
        "the flags compute in excess precision, as -mfpmath=387 does, which the added code cannot match"
    } else if unit.is_c89() && (unit.is_macro("__STRICT_ANSI__") || is_pedantic) {
        "the flags hold the file to C89, as -ansi does or -std=gnu89 with -pedantic, and the added code needs more"
    } else {
        return None;
    };
    Some(DeclineReason::new(cause))
}

impl<'a> OptionScope<'a> {
    fn at(unit: &'a Unit, function: &'a Function, token: usize) -> Self {
        let overrides = unit.overrides_at(function, token);
        let mut this = Self { unit, function, overrides, options: CompilerOptions::default() };
        this.options = unit.options.followed_by(this.obeyed().map(|it| it.option.as_str()));
        this
    }

    fn obeyed(&self) -> impl DoubleEndedIterator<Item = &'a Override> {
        let is_obeyed = |it: &&Override| {
            // Under `-ffp-contract=fast`, clang's back end fuses whatever the source says.
            let is_overruled = self.unit.ignores_contraction_pragmas() && is_contraction(&it.option);
            it.only.is_none_or(|dialect| dialect == self.unit.dialect()) && !is_overruled
        };
        self.overrides.iter().copied().filter(is_obeyed)
    }

    /// Whether this compiler ignores an override that matters. The added code obeys those on contraction under any
    /// compiler, and those on speed change no result.
    fn ignores_override(&self) -> bool {
        let ignored = self.overrides.iter().filter(|it| it.only.is_some_and(|dialect| dialect != self.unit.dialect()));
        let options = CompilerOptions::default().followed_by(ignored.map(|it| it.option.as_str()));
        let starts =
            ["-ffp-exception-behavior=strict", "-ffp-eval-method=", "-O0", "-fno-builtin", "-fwrapv", "-ftrapv"];
        InheritedOptions::of(&options) != InheritedOptions::default()
            || starts.into_iter().any(|start| options.value(start).is_some())
    }

    fn own_options(&self) -> CompilerOptions {
        let none = CompilerOptions { list: Vec::new(), ..self.unit.options };
        none.followed_by(self.obeyed().map(|it| it.option.as_str()))
    }

    /// The attribute, pragma or flag behind the last option that begins with `start`.
    fn origin(&self, start: &str) -> String {
        match self.obeyed().rfind(|it| it.option.starts_with(start)) {
            Some(found) => format!("{} on `{}`", found.written, self.function.name),
            None => format!("{start}{}", self.options.value(start).unwrap_or_default()),
        }
    }

    fn refuse(&self, start: &str, effect: &str) -> Result<(), DeclineReason> {
        Err(DeclineReason::new(format!("{} {effect}", self.origin(start))))
    }

    fn check_any_code(&self) -> Result<(), DeclineReason> {
        let (all, own) = (&self.options, self.own_options());
        if all.is_on("trapv") {
            return self.refuse("-ftrapv", "makes signed overflow trap, which the added code would not do in order");
        } else if own.value("-O") == Some("0") {
            return self.refuse("-O0", "asks that it be left unoptimised");
        } else if all.value("-fexec-charset=").is_some_and(|name| !name.eq_ignore_ascii_case("utf-8")) {
            return self.refuse("-fexec-charset=", "changes the values of character constants");
        } else if all.value("-ffp-eval-method=").is_some_and(|method| method != "source") {
            return self.refuse("-ffp-eval-method=", "computes in excess precision, which the added code cannot match");
        } else if own.value("-mfpmath=").is_some_and(|unit| unit != "sse") {
            return self.refuse("-mfpmath=", "computes in excess precision, which the added code cannot match");
        }
        // The guard learns from the file's flags whether signed integers wrap.
        let wraps =
            |options: &CompilerOptions| options.is_on("wrapv") || options.state("strict-overflow") == Some(false);
        if wraps(&own) && !wraps(&self.unit.options) {
            let start = if own.is_on("wrapv") { "-fwrapv" } else { "-fno-strict-overflow" };
            return self.refuse(start, "lets signed integers wrap in one function only, which the guard cannot see");
        }
        for start in ["-mgeneral-regs-only", "-mno-sse", "-mno-avx", "-m+nosimd", "-m+nofp"] {
            if own.value(start).is_some() {
                return self.refuse(start, "rules out vector registers that the added code would use");
            }
        }
        match ["single-precision-constant", "short-enums", "pack-struct"].into_iter().find(|name| own.is_on(name)) {
            Some(name) => self.refuse(&format!("-f{name}"), "changes the types of one function only"),
            None if own.builtin_disabled_by("").is_some() => {
                self.refuse("-fno-builtin", "may give its calls another meaning")
            }
            None => Ok(()),
        }
    }

    fn check_floating_point(&self, kernel: &Kernel, has_fma: bool) -> Result<(), DeclineReason> {
        let has = |test: fn(&Value) -> bool| kernel.values().any(test);
        let (all, math, name) = (&self.options, self.fast_math(), &self.function.name);
        let ignored = |it: &Override, verb: &str, flag: &str| {
            Err(DeclineReason::new(format!(
                "the compiler ignores {} with these flags, and may {verb} in `{name}`",
                it.written
            ))
            .help(format!("build with {flag}, which makes it do as the source asks")))
        };
        if all.value("-ffp-exception-behavior=") == Some("strict") {
            let effect = "makes every operation depend on the floating-point environment";
            let hint = "clang takes -ftrapping-math and -ffp-model=strict to mean the same";
            self.refuse("-ffp-exception-behavior=", effect).map_err(|reason| reason.help(hint))
        } else if self.unit.fast_math().exceeds(math) {
            let cause = self.obeyed().rfind(|it| it.only.is_some()).map_or("an option", |it| &it.written);
            Err(DeclineReason::new(format!(
                "{cause} on `{name}` takes back some of the command's -ffast-math, which would apply to the added code"
            ))
            .help("give the function a file of its own, and build that without -ffast-math or -Ofast"))
        } else if let Some(forbidding) = self.forbids_fusing().filter(|_| self.fuses(has_fma)) {
            ignored(forbidding, "fuse multiply-adds", "-ffp-contract=off")
        } else if let Some(forbidding) = self.forbids_reordering().filter(|_| math.reorders) {
            ignored(forbidding, "reorder sums", "-fno-associative-math")
        } else if math.takes_reciprocals
            && !math.reorders
            && has(|value| value.ty.is_float() && matches!(value.op, Op::Binary(BinaryOp::Div, ..)))
        {
            self.refuse("-freciprocal-math", "leaves the bits of a division open, and no --fp mode allows just that")
        } else if all.value("-fno-strict-float-cast-overflow").is_some() {
            self.refuse("-fno-strict-float-cast-overflow", "makes conversions saturate, which vectors do not")
        } else if all.value("-fveclib=").is_some_and(|library| library != "none")
            && !math.reorders
            && has(|value| value.ty.is_float() && matches!(value.op, Op::Call(..)))
        {
            self.refuse("-fveclib=", "lets the compiler call functions that round otherwise than the C library's")
        } else {
            Ok(())
        }
    }

    fn fast_math(&self) -> FastMath {
        let own = self.own_options();
        if !self.obeyed().any(|it| it.only.is_some()) {
            self.unit.fast_math()
        } else if self.unit.attribute_resets_options() {
            let level = self.options.value("-O").map(|level| format!("-O{level}"));
            own.followed_by(level.as_deref().into_iter()).fast_math()
        } else {
            self.options.fast_math()
        }
    }

    fn has_fma(&self) -> bool {
        let gives_fma = |option: &String| match option.strip_prefix("-march=") {
            Some(processor) => !UNFUSED_PROCESSORS.split_whitespace().any(|unfused| unfused == processor),
            None => ["-mfma", "-mavx512", "-mavx10"].iter().any(|start| option.starts_with(start)),
        };
        let macros = ["__FMA__", "__FMA4__", "__AVX512F__", "__FP_FAST_FMA", "__ARM_FEATURE_FMA"];
        let own = self.own_options();
        let by_command = self.unit.fuses || macros.into_iter().any(|name| self.unit.is_macro(name));
        by_command && !own.forbids("fma") || own.list.iter().any(gives_fma)
    }

    /// Whether the compiler fuses multiply-adds here. An inlined helper has the instructions of its caller.
    fn fuses(&self, caller_has_fma: bool) -> bool {
        if self.obeyed().next().is_none() && (self.unit.fuses || self.has_fma() || !caller_has_fma) {
            return self.unit.fuses;
        }
        let contracts = match self.options.value("-ffp-contract=") {
            Some("on") => self.options.is_clang || self.unit.gcc_version() >= Some(14),
            Some(mode) => mode != "off",
            None => self.unit.fuses || !self.unit.is_macro("__STRICT_ANSI__"),
        };
        let is_optimised = self.options.value("-O").is_some_and(|level| !matches!(level, "" | "0" | "1" | "g"));
        (caller_has_fma || self.has_fma()) && contracts && (self.options.is_clang || is_optimised)
    }

    /// The override that turns contraction off, even if this compiler ignores it: another may build the output.
    fn forbids_fusing(&self) -> Option<&'a Override> {
        self.overrides.iter().copied().rfind(|it| is_contraction(&it.option)).filter(|it| it.option.ends_with("=off"))
    }

    fn forbids_reordering(&self) -> Option<&'a Override> {
        let state = |it: &'a Override| match switch(&it.option)? {
            ("fast-math" | "unsafe-math-optimizations" | "associative-math", is_on) => Some((it, is_on)),
            _ => None,
        };
        self.overrides.iter().rev().find_map(|it| state(it)).filter(|(_, is_on)| !is_on).map(|(it, _)| it)
    }
}
