//! The model in the user's words, for `explain` and refusals.

use super::{Element, Index, Kernel};
use crate::emit::{Formulas, Support};
use crate::geometry::Var;
use crate::target::{Fp, Isa, Settings};

impl Kernel {
    pub fn describe_index(&self, index: &Index) -> String {
        let name = |var| match var {
            Var::Loop(counter) => self.counters[counter as usize].name.clone(),
            Var::Param(param) => self.params[param as usize].name.clone(),
            _ => "?".into(),
        };
        if index.data().next().is_some() {
            return "?".into();
        }
        Formulas::new(&Support::new("", Settings { isa: Isa::Portable, fp: Fp::Exact }), &name).index(index).to_string()
    }

    pub fn describe_element(&self, element: &Element) -> String {
        let subscripts = element.subscripts.iter().map(|at| format!("[{}]", self.describe_index(at)));
        self[element.array].name.clone() + &subscripts.collect::<String>()
    }

    pub fn describe_iteration(&self, statement: usize, value: &dyn Fn(Var) -> i64) -> String {
        let each = self.statements[statement].loops.iter().map(|&var| format!(" {}={}", self.describe_index(&var.into()), value(var)));
        format!("S{} at{}", statement + 1, each.collect::<Vec<_>>().join(","))
    }
}
