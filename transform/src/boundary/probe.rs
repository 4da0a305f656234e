//! Calls to the harness's runtime, which times a region and captures its arguments.

use super::entry::Prechecks;
use super::extremes::scanned;
use super::overlap::tested_preloads;
use super::params::Tests;
use super::scalars::Passing;
use super::site::LocalScalar;
use super::{Boundary, in_memory};
use crate::ast::{BinaryOp, Storage};
use crate::front::quote;
use crate::model::{Action, ArrayId, BlockSize, Kernel, Object, Op, Role, Source, Value};
use crate::print::Support;
use crate::types;

pub const DECLARATIONS: &str = "\
int nestune_enter(int);
int nestune_enter_passes(int);
int nestune_join(int);
int nestune_generate(int);
void nestune_observe(int, const long long *);
void nestune_parameter(int, long long);
void nestune_array(const char *, int, int, int, const void *, int, const long long *);
void nestune_state(const void *, long long);
void nestune_accept(const void *, long long);
int nestune_again(void);
int nestune_begin(int);
void nestune_end(int);

";

const WRITTEN: u8 = 1;
const UNBOUNDED: u8 = 2;
const PLAIN_DATA: u8 = 4;
/// The kind of an array that is restored between runs, and not compared.
const STATE: char = 's';

impl Boundary<'_> {
    /// Copies of the function's own scalars for the harness to see, since their addresses would slow the loops that it
    /// is timing.
    fn observed<'a>(&self, scalars: &[LocalScalar<'a>]) -> Vec<LocalScalar<'a>> {
        let observed = |scalar: &LocalScalar<'a>| LocalScalar {
            copy: format!("{}_seen", scalar.copy),
            passing: Passing::CopyInAndOut,
            ..*scalar
        };
        scalars.iter().map(observed).collect()
    }

    pub(super) fn probe_start(&self, region: usize, prechecks: &Prechecks, scalars: &[LocalScalar]) -> String {
        let (nt, observed) = (self.unit.prefix(), self.observed(scalars));
        let copies: String = observed.iter().map(|scalar| self.copy_declaration(scalar)).collect();
        let is_lasting = |storage| matches!(storage, Storage::FileScope | Storage::StaticLocal);
        let assigned = self.kernel.assigned.iter().map(|&id| &self.unit[id]);
        let mut state: Vec<_> =
            assigned.filter(|variable| is_lasting(variable.storage)).map(|variable| &variable.name).collect();
        state
            .extend(self.kernel.guard.preloaded.iter().filter(|(_, is_assigned)| *is_assigned).map(|(place, _)| place));
        state.sort();
        state.dedup();
        let state: String =
            state.iter().map(|place| format!("        nestune_state(&({place}), sizeof({place}));\n")).collect();
        let state = state + &self.base_captures();
        let call = self.call(prechecks, &observed, "report");
        let report = format!("if ({call}) {{\n{state}        nestune_accept(&{nt}call, sizeof {nt}call);\n    }}\n");
        // The first report has scanned and sampled zeros, if it is what made up the data.
        let reads_data = !scanned(self.kernel).is_empty() || self.kernel.skip_condition().is_some();
        let again = if reads_data { format!("    if (nestune_again()) {report}") } else { String::new() };
        // The number of calls must not depend on the size of the team.
        let enter = match self.kernel.worksharing.as_ref().map(|construct| &construct.blocks) {
            Some(BlockSize::OnePerThread) => format!("{nt}at ? nestune_join({region}) : nestune_enter({region})"),
            _ if self.spans_calls => format!("nestune_enter_passes({region})"),
            _ => format!("nestune_enter({region})"),
        };
        format!(
            "{copies}int {nt}is_tuned;\nif ({enter}) {{\n    struct {} {nt}call = {{0}};\n    {report}{again}}}\n\
             {nt}is_tuned = nestune_begin({region});\n{{\n",
            self.name("arguments"),
        )
    }

    /// Has the harness generate data for the whole of a loop, before threads share it.
    pub(super) fn data_generation(&self, region: usize, support: &Support) -> String {
        let (nt, observed) = (self.unit.prefix(), self.observed(&self.scalars()));
        let copies: String = observed.iter().map(|scalar| self.copy_declaration(scalar)).collect();
        format!(
            "while (nestune_generate({region})) {{\n{copies}struct {} {nt}call = {{0}};\n\
             if ({})\n    nestune_accept(&{nt}call, sizeof {nt}call);\n}}\n",
            self.name("arguments"),
            self.call(&self.prechecks(support), &observed, "report"),
        )
    }

    pub(super) fn probe_end(&self, region: usize, scalars: &[LocalScalar]) -> String {
        let copy = |scalar: &LocalScalar| format!("{} = {};\n", scalar.copy, scalar.variable);
        format!("}}\n{}nestune_end({region});\n", self.observed(scalars).iter().map(copy).collect::<String>())
    }

    /// A function that runs the guard, and then describes the call.
    pub(super) fn report(&self, support: &Support) -> String {
        let nt = self.unit.prefix();
        let mut tests = Tests::new(self, support);
        let is_verifiable = self.kernel.unverifiable_array().is_none();
        let values: Vec<_> =
            observed(self.kernel, nt).into_iter().map(|(_, value)| format!(", (long long){value}")).collect();
        tests.add(format!("const int {nt}passes = {} && {}({nt}call);", u8::from(is_verifiable), self.name("guard")));
        tests.add(format!("nestune_observe({}, (long long[]){{{nt}passes{}}});", values.len() + 1, values.concat()));
        tests.add(format!("if (!{nt}passes)\n    return 0;"));
        for (number, param) in self.kernel.params.iter().enumerate() {
            if param.role != Role::Unused && !param.ty.is_float() {
                tests.add(format!("nestune_parameter({number}, {nt}call->{nt}p{number});"));
            }
        }
        if self.density(support).is_some() {
            tests.add(format!("nestune_parameter({}, {}({nt}call));", self.kernel.params.len(), self.name("density")));
        }
        let plain = if has_plain_data(self.kernel) { PLAIN_DATA } else { 0 };
        for (array, _) in self.in_memory() {
            tests.add(tests.array_report(array, plain));
        }
        tests.finish("report", |_| false).text
    }
}

impl Tests<'_> {
    fn array_report(&self, id: ArrayId, flags: u8) -> String {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let array = &kernel[id];
        let size = kernel.model.bytes(array.element);
        let is_used = kernel.statements.iter().flat_map(|it| &it.accesses).any(|access| access.element.array == id);
        let kind = match array.element {
            // The original writes a scratch array that the new code may leave alone.
            _ if !is_used && array.memory().is_some_and(|memory| memory.is_scratch) || kernel.may_be_folded(id) => {
                STATE
            }
            types::Scalar::Bool => 'b',
            element if element.is_float() => 'f',
            element if kernel.model.is_unsigned(element) => 'u',
            _ => 'i',
        };
        let dims = array.dims.iter().enumerate().map(|(at, dim)| {
            let range = dim.range.as_ref()?;
            let bytes = if array.dims[at..].iter().any(|later| later.is_table) { kernel.model.pointer } else { size };
            let (first, last, stride) =
                (self.bound(&range.first), self.bound(&range.last), self.polynomial(&dim.stride));
            Some(format!("{first}, {last}, ({stride}) * {bytes}L, {}, ", u8::from(dim.is_table)))
        });
        let dims: Option<Vec<_>> = dims.collect();
        let flags = flags | if array.written { WRITTEN } else { 0 } | if dims.is_none() { UNBOUNDED } else { 0 };
        let dims = dims.unwrap_or_default();
        format!(
            "nestune_array({}, '{kind}', {size}, {flags}, {nt}call->{nt}a{}, {}, (long long[]){{{}0}});",
            quote(array.name.as_bytes()),
            id.0,
            dims.len(),
            dims.concat(),
        )
    }
}

impl Kernel {
    /// An array that is written at places which cannot be listed, so that two results cannot be compared.
    pub(crate) fn unverifiable_array(&self) -> Option<&str> {
        let is_unlisted =
            |array: &&crate::model::Array| array.memory().is_some() && array.written && !array.is_bounded();
        self.arrays.iter().find(is_unlisted).map(|array| array.name.as_str())
    }
}

/// What a probe reports of a call after the guard's verdict: each value's text in the source, and its member of the arguments.
pub fn observed(kernel: &Kernel, nt: &str) -> Vec<(String, String)> {
    let params = kernel.params.iter().enumerate().filter_map(|(number, param)| match &param.source {
        Source::Text(text) if param.role != Role::Unused && !param.ty.is_float() => {
            Some((text.clone(), format!("p{number}")))
        }
        _ => None,
    });
    let arrays =
        in_memory(kernel).map(|(array, _)| (kernel.address_text(Object::Array(array)), format!("a{}", array.0)));
    let preloaded = |number| (kernel.address_text(Object::Preloaded(number)), format!("w{number}.{nt}begin"));
    let all = params.chain(arrays).chain(tested_preloads(kernel).into_iter().map(preloaded));
    all.map(|(text, member)| (text, format!("{nt}call->{nt}{member}"))).collect()
}

/// Whether no value from memory is a subscript, bound, divisor or shift count.
fn has_plain_data(kernel: &Kernel) -> bool {
    use BinaryOp::{Div, Rem, Shl, Shr};
    let has_loaded_divisor_or_shift = |value: &&Value| match &value.op {
        Op::Binary(Div | Rem | Shl | Shr, _, right) => !right.ty.is_float() && right.reads_memory(),
        _ => false,
    };
    kernel.statements.iter().map(|statement| &statement.action).all(|action| {
        !action.flattened().iter().any(|part| matches!(part, Action::Repeat(..)))
            && action.indices().all(|index| index.data().next().is_none())
            && !action.values().iter().any(has_loaded_divisor_or_shift)
    })
}
