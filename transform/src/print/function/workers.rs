//! Writes a parallel loop: a fixed number of workers take its iterations in turn. Without OpenMP the first takes all.
//!
//! A worker is a function of our own, since the one that clang outlines for OpenMP lacks the `target` attribute.

use super::{Lines, Printer};
use crate::geometry::Var;
use crate::ir::{Block, Op, Place, Runtime};
use crate::model::ArrayId;
use crate::print::{attributes, list};

/// A parameter of a worker's function.
struct Passed {
    ty: String,
    name: String,
    value: String,
}

impl Passed {
    fn same(ty: impl Into<String>, name: &str) -> Self {
        Self { ty: ty.into(), name: name.into(), value: name.into() }
    }
}

impl Printer<'_> {
    /// The workers are a loop of their own, so that each knows its scratch memory without OpenMP's header.
    pub(super) fn parallel(&mut self, threads: u32, share: &Block) {
        let (nt, scope, has_reals) = (&self.support.prefix, self.names.enter(), self.frame.has_floating_point);
        let [worker, caller, all, own, can_share] =
            ["worker", "caller", "all", "own", "can_share"].map(|it| self.names.fresh(it));
        let call = self.worker(share, &worker);
        self.out.open("");
        self.out.line(format_args!("long {nt}next = 0;"));
        // Workers compute in the caller's rounding mode, and the caller gets their exception flags.
        let mut lines = vec![call];
        if has_reals {
            self.out.line(format_args!("{nt}environment {caller}, {all};"));
            // Only OpenMP's pragma reads it.
            self.out.line(format_args!(
                "const int {can_share} __attribute__((__unused__)) = {nt}get_environment(&{caller});"
            ));
            self.out.line(format_args!("{all} = {caller};"));
            let entering = [format!("{nt}environment {own};"), format!("{nt}get_environment(&{own});")];
            lines.splice(0..0, entering.into_iter().chain([format!("{nt}set_environment({caller});")]));
            lines.push(format!("{nt}leave_environment({own}, &{all});"));
        }
        let condition = if has_reals { format!(" if({can_share})") } else { String::new() };
        let team = if self.frame.has_team { String::new() } else { format!(" num_threads({threads})") };
        let pragma = format!("#pragma omp parallel for{team} schedule(static, 1){condition}");
        self.out.text += &format!("#ifdef _OPENMP\n{pragma}\n#endif\n");
        self.out.open(format_args!("for (long {worker} = 0; {worker} < {threads}; {worker}++)"));
        lines.iter().for_each(|line| self.out.line(line));
        self.out.close();
        if has_reals {
            self.out.line(format_args!("{nt}set_environment({all});"));
        }
        self.out.close();
        self.names.leave(scope);
    }

    /// Defines a worker's function, and gives the statement that calls it.
    fn worker(&mut self, share: &Block, worker: &str) -> String {
        let (function, nt) = (self.function, &self.support.prefix);
        let has = |op: Op| share.all_instrs().any(|instr| instr.op == op);
        // A variable from outside that the loop assigns goes by its address.
        let assigned: Vec<_> =
            share.all_instrs().filter(|it| it.op.writes()).filter_map(|it| Some(it.op.element()?.array)).collect();
        let is_assigned = |array: ArrayId| function[array].is_variable() && assigned.contains(&array);
        let outer_names = self.arrays.clone();
        for (name, _) in self.arrays.iter_mut().zip(0..).filter(|&(_, array)| is_assigned(ArrayId(array))) {
            *name = name.as_ref().map(|name| format!("(*{name})"));
        }
        let (outer_used, outer_text) =
            (self.used.take(), std::mem::replace(&mut self.out, Lines { text: String::new(), depth: 1 }));
        self.nested(share, &[]);
        let (used, body) = (self.used.replace(outer_used), std::mem::replace(&mut self.out, outer_text).text);
        self.arrays = outer_names;

        let ty = |var| {
            if let Var::Param(number) = var { function.params[number as usize].ty.scalar.spelling() } else { "long" }
        };
        let vars = used.vars.into_iter().filter(|var| self.vars.contains_key(var));
        let mut passed: Vec<_> = vars.map(|var| Passed::same(ty(var), &self.var(var))).collect();
        let is_own = |array: ArrayId| matches!(function[array].place, Place::Stack(_)) && has(Op::Declare(array));
        for array in used.arrays.into_iter().filter(|&array| !is_own(array)) {
            let (name, pointer) = (self.array(array).to_owned(), format!("{} *", self.pointee(array)));
            passed.push(match self.share_of(array, worker) {
                Some(value) => Passed { ty: pointer, name, value },
                None if is_assigned(array) => Passed { ty: pointer, value: format!("&{name}"), name },
                None if function[array].is_variable() => Passed::same(self.pointee(array), &name),
                None => Passed::same(pointer, &name),
            });
        }
        passed.push(Passed { ty: "long *".into(), name: format!("{nt}next"), value: format!("&{nt}next") });
        passed.extend(
            has(Op::Runtime(Runtime::SaveErrno)).then(|| Passed::same(format!("{nt}errors *"), &format!("{nt}error"))),
        );
        let name = format!("{}_worker{}", self.name, self.workers.len() + 1);
        let aligns = attributes::realigning(self.support);
        let signature = format!(
            "{aligns} static void {name}({})",
            list(passed.iter().map(|it| format!("{} const {}", it.ty, it.name)))
        );
        self.workers.push(attributes::definition(self.frame, self.support, &signature, &body, false) + "\n");
        format!("{name}({});", list(passed.iter().map(|it| &it.value)))
    }
}
