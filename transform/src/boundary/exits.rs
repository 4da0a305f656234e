//! The jumps that a call site makes for its region, and the pointers that it moves.
//!
//! ```text
//! int nt_exit = 0; int nt_result = 0;
//! if (run(&nt_call)) { if (nt_exit == 1) return nt_result; } else { the original }
//! ```
//!
//! A probe must see the end of every call, so it catches the jumps, the original's too, and makes them afterwards.

use super::Boundary;
use super::scalars::Passing;
use super::site::{LocalScalar, operand};
use crate::front::Unit;
use crate::types::Scalar;

/// How a region ends, beyond the variables that it assigns by name.
#[derive(Clone, Debug, Default)]
pub struct Exits {
    /// The jumps out of the region. Each has a code, from 1.
    pub jumps: Vec<Jump>,
    /// Whether a region that has jumps may also reach its end.
    pub falls_through: bool,
    pub pointers: Vec<MovedPointer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jump {
    Return,
    ReturnNumber(Scalar),
    /// Returns this C expression, evaluated before the region, plus the result.
    ReturnPointer(String),
    ReturnNull,
    Goto(String),
}

/// A pointer that ends at an offset from `base`, a C expression that is evaluated before the region.
#[derive(Clone, Debug)]
pub struct MovedPointer {
    pub variable: String,
    pub base: String,
}

/// A variable that the site declares and the model assigns. It starts as zero.
#[derive(Clone, Copy)]
pub enum SiteVariable {
    /// The code of the jump to make.
    Exit,
    Result,
    /// The offset of the moved pointer with this number.
    Offset(usize),
}

impl SiteVariable {
    pub fn name(self, unit: &Unit) -> String {
        match self {
            Self::Exit => format!("{}exit", unit.prefix()),
            Self::Result => format!("{}result", unit.prefix()),
            Self::Offset(number) => format!("{}offset{number}", unit.prefix()),
        }
    }
}

impl Exits {
    pub fn code_of(&mut self, jump: Jump) -> usize {
        1 + self.jumps.iter().position(|known| *known == jump).unwrap_or_else(|| {
            self.jumps.push(jump);
            self.jumps.len() - 1
        })
    }

    /// Whether the site must be told which way the region ended.
    pub fn needs_code(&self) -> bool {
        self.jumps.len() + usize::from(self.falls_through) > 1
    }

    pub fn is_empty(&self) -> bool {
        self.jumps.is_empty() && self.pointers.is_empty()
    }

    fn coded(&self) -> impl Iterator<Item = (usize, &Jump)> {
        (1..).zip(&self.jumps)
    }

    /// The base of the pointer that the region returns, with that jump's code.
    fn returned_base(&self) -> Option<(usize, &str)> {
        self.coded()
            .find_map(|(code, jump)| if let Jump::ReturnPointer(base) = jump { Some((code, &**base)) } else { None })
    }

    fn result_type(&self) -> Option<Scalar> {
        self.jumps.iter().find_map(|jump| match jump {
            Jump::ReturnNumber(ty) => Some(*ty),
            Jump::ReturnPointer(_) => Some(Scalar::Long),
            _ => None,
        })
    }

    /// The bases of the moved pointers, and then that of the returned one.
    fn bases(&self) -> impl Iterator<Item = &str> {
        self.pointers.iter().map(|pointer| pointer.base.as_str()).chain(self.returned_base().map(|(_, base)| base))
    }
}

impl Boundary<'_> {
    fn site_variable(&self, variable: SiteVariable) -> String {
        variable.name(self.unit)
    }

    pub(super) fn exit_declarations(&self, has_probe: bool) -> String {
        let (nt, exits) = (self.unit.prefix(), self.exits);
        let declare = |ty: &str, name: String| format!("{ty} {name} __attribute__((__unused__)) = 0;\n");
        let mut all =
            Vec::from_iter((!exits.jumps.is_empty()).then(|| declare("int", self.site_variable(SiteVariable::Exit))));
        all.extend(exits.result_type().map(|ty| declare(ty.spelling(), self.site_variable(SiteVariable::Result))));
        all.extend((0..exits.pointers.len()).map(|at| declare("long", self.site_variable(SiteVariable::Offset(at)))));
        if has_probe && !exits.is_empty() {
            let number = exits.result_type().filter(|_| exits.returned_base().is_none());
            all.push(declare(number.map_or("const volatile void *", Scalar::spelling), format!("{nt}caught")));
            all.extend((0..exits.bases().count()).map(|at| declare("unsigned long", format!("{nt}base{at}"))));
        }
        all.concat()
    }

    /// The lines to put before and after those that assign the region's other results.
    pub(super) fn exit_results(&self, scalars: &[LocalScalar]) -> (Vec<String>, Vec<String>) {
        let (nt, exits) = (self.unit.prefix(), self.exits);
        let latest = |variable: SiteVariable| {
            let name = self.site_variable(variable);
            let copied = scalars.iter().find(|it| it.variable == name && it.passing != Passing::Address);
            copied.map_or(name, |scalar| scalar.copy.clone())
        };
        // Adding even zero to a null pointer is undefined.
        let moved = |base: &str, offset: String| format!("{offset} ? {0} + {offset} : {0}", operand(base));
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (at, MovedPointer { variable, base }) in exits.pointers.iter().enumerate() {
            before.push(format!(
                "__typeof__({variable}) {nt}moved{at} = (__typeof__({variable}))(__UINTPTR_TYPE__)({});",
                moved(base, latest(SiteVariable::Offset(at)))
            ));
            after.push(format!("{variable} = {nt}moved{at};"));
        }
        if let Some((code, base)) = exits.returned_base() {
            let is_taken =
                if exits.needs_code() { format!("{} == {code}", latest(SiteVariable::Exit)) } else { "1".into() };
            let pointer = moved(base, latest(SiteVariable::Result));
            before.push(format!("void *{nt}found = {is_taken} ? (void *)(__UINTPTR_TYPE__)({pointer}) : (void *)0;"));
        }
        let jumps = self.jumps(&self.site_variable(SiteVariable::Result), &format!("{nt}found"));
        // The function's result type has no name here, so a pointer is returned as `void *`.
        let quietly = |pragma: &str| exits.returned_base().map(|_| format!("#pragma GCC diagnostic {pragma}"));
        let opening = ["push", "ignored \"-Wc++-compat\""].into_iter().filter_map(quietly);
        after.extend(opening.chain(jumps).chain(quietly("pop")));
        (before, after)
    }

    /// The statements that make the jumps, given the C text of a returned number and of a returned pointer.
    fn jumps(&self, number: &str, pointer: &str) -> Vec<String> {
        let (exits, exit) = (self.exits, self.site_variable(SiteVariable::Exit));
        let line = |(code, jump): (usize, &Jump)| {
            let statement = match jump {
                Jump::Return => "return;".into(),
                Jump::ReturnNumber(_) => format!("return {number};"),
                Jump::ReturnPointer(_) => format!("return {pointer};"),
                Jump::ReturnNull => "return (void *)0;".into(),
                Jump::Goto(label) => format!("goto {label};"),
            };
            let is_sure = code == exits.jumps.len() && !exits.falls_through;
            if is_sure { statement } else { format!("if ({exit} == {code}) {statement}") }
        };
        exits.coded().map(line).collect()
    }

    /// Statements that note where the pointers start, for a call that the harness captures.
    pub(super) fn base_captures(&self) -> String {
        let capture =
            |(at, base)| format!("        {}base{at} = (unsigned long){};\n", self.unit.prefix(), operand(base));
        self.exits.bases().enumerate().map(capture).collect()
    }

    /// For a probe: the text that opens the block around the region, the text that closes it and sets the site's
    /// variables as the model would, and the jumps to make once the harness has seen those.
    pub(super) fn caught_exits(&self) -> [String; 3] {
        let (nt, exits) = (self.unit.prefix(), self.exits);
        let [exit, result] = [SiteVariable::Exit, SiteVariable::Result].map(|it| self.site_variable(it));
        let offset = |at: usize, pointer: &str, base: &str| {
            format!("(long)((unsigned long){pointer} - {nt}base{at}) / (long)sizeof *{}", operand(base))
        };
        let (mut opening, mut closing, mut labels) = (String::new(), String::new(), vec![format!("{nt}left")]);
        let returns: Vec<_> = exits.coded().filter(|(_, jump)| !matches!(jump, Jump::Goto(_))).collect();
        if let Some((code, jump)) = returns.first() {
            let keep = if **jump == Jump::Return { String::new() } else { format!(" {nt}caught =") };
            opening = format!("#define return for (;; __extension__({{ goto {nt}returned; }})){keep}\n");
            let null = returns.iter().find(|(_, jump)| **jump == Jump::ReturnNull).unwrap_or(&returns[0]).0;
            let settle = match exits.returned_base() {
                Some((code, base)) => format!(
                    "{exit} = {nt}caught ? {code} : {null}; {result} = {nt}caught ? {} : 0;",
                    offset(exits.pointers.len(), &format!("{nt}caught"), base)
                ),
                None if exits.result_type().is_some() => format!("{exit} = {code}; {result} = {nt}caught;"),
                None => format!("{exit} = {code};"),
            };
            closing = format!("#undef return\ngoto {nt}left;\n{nt}returned: {settle}\n");
            labels.push(format!("{nt}returned"));
        }
        for (code, jump) in exits.coded() {
            if let Jump::Goto(label) = jump {
                closing += &format!("goto {nt}left;\n{label}: {exit} = {code};\n");
                labels.push(label.clone());
            }
        }
        if !exits.jumps.is_empty() {
            opening = format!("__label__ {};\n{opening}", labels.join(", "));
            closing += &format!("{nt}left:;\n");
        }
        for (at, MovedPointer { variable, base }) in exits.pointers.iter().enumerate() {
            closing += &format!("{} = {};\n", self.site_variable(SiteVariable::Offset(at)), offset(at, variable, base));
        }
        let jumps = self.jumps(&format!("{nt}caught"), &format!("(void *)(__UINTPTR_TYPE__){nt}caught"));
        [opening, closing, jumps.iter().map(|jump| format!("{jump}\n")).collect()]
    }
}
