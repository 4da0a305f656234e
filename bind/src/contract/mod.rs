//! What a whole function needs of its arguments, if it is to stay within its arrays and do nothing undefined.
//!
//! A region's model will not do for this: it covers only loop nests, and trusts what C promises. So the function is run
//! on symbols, from its first statement to its last. Each access and each operation that can go wrong leaves an
//! obligation, and the loops' counters are then eliminated from those. Whatever is not understood is refused.

mod execute;
mod extremes;
mod faults;
mod formula;
mod obligations;
mod polynomial;
mod prover;
mod signature;
mod symbols;
mod test;

use nestune_transform::ast::{Function, VarId};
use nestune_transform::front::{Location, Unit};
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::normalise::{self, Declined};

pub use self::formula::{Comparison, Formula};
pub use self::signature::{Kind, Record};

pub struct Contract {
    pub function: String,
    pub location: Location,
    pub parameters: Vec<Parameter>,
    pub returns: Option<Kind>,
    pub requirements: Vec<Requirement>,
    /// Signed arithmetic on the elements of arrays may overflow. It is taken to wrap.
    pub data_may_overflow: bool,
    /// The contract depends on whether plain `char` is signed.
    pub uses_char: bool,
}

pub struct Parameter {
    pub name: String,
    /// For a pointer, of the innermost elements.
    pub kind: Kind,
    pub passing: Passing,
}

pub enum Passing {
    Value,
    /// A pointer that is only ever used as `*p` or `p->member`.
    Single {
        is_written: bool,
    },
    /// It needs the greatest of the lengths that apply, or none.
    Array {
        is_written: bool,
        needs: Vec<Need>,
    },
}

pub struct Need {
    pub when: Vec<Comparison>,
    pub length: Formula,
}

pub struct Requirement {
    pub when: Vec<Comparison>,
    pub holds: Comparison,
    /// What would be wrong otherwise, as a clause.
    pub reason: String,
}

/// For the functions named, or with no names for all but `main`, in the order of the file. Needs a large stack.
pub fn contracts(unit: &Unit, names: &[String]) -> (Vec<Contract>, Vec<Declined>) {
    let is_ours = |name: &str| normalise::is_output(unit) && normalise::has_our_prefix(name);
    let is_selected =
        |name: &String| if names.is_empty() { name != "main" && !is_ours(name) } else { names.contains(name) };
    let (mut contracts, mut declined) = (Vec::new(), Vec::new());
    for function in unit.functions.iter().filter(|function| function.in_main_file && is_selected(&function.name)) {
        match contract(unit, function) {
            Ok(contract) => contracts.push(contract),
            Err(DeclineReason { span, cause, help, .. }) => {
                let location = unit.locate(span.unwrap_or(function.span));
                declined.push(Declined { function: function.name.clone(), location, cause, help });
            }
        }
    }
    declined.extend(unit.unparsed().iter().filter(|function| is_selected(&function.name)).map(|function| Declined {
        function: function.name.clone(),
        location: function.location.clone(),
        cause: format!("its definition has {}", function.cause),
        help: None,
    }));
    declined.sort_by(|a, b| a.location.cmp(&b.location));
    (contracts, declined)
}

fn contract(unit: &Unit, function: &Function) -> Result<Contract, DeclineReason> {
    if normalise::is_output(unit) {
        return Err(DeclineReason::new("this file was written by nestune, and its generated code is not analysed")
            .help("bind the original file: that wrapper holds for this one too"));
    }
    signature::require_linkable(unit, function)?;
    let (kinds, returns) = signature::kinds(unit, function)?;
    let run = execute::run(unit, function)?;
    let mut conclusions = run.solver.solve(&run.obligations)?;
    let parameter = |(position, (&id, kind)): (usize, (&VarId, Kind))| {
        let passing = match run.uses.get(&position) {
            None => Passing::Value,
            Some(&execute::Use { is_written, is_accessed: true, is_indexed: false }) => Passing::Single { is_written },
            Some(&execute::Use { is_written, .. }) => {
                Passing::Array { is_written, needs: conclusions.needs.remove(&position).unwrap_or_default() }
            }
        };
        Parameter { name: unit[id].name.clone(), kind, passing }
    };
    Ok(Contract {
        function: function.name.clone(),
        location: unit.locate(function.span),
        parameters: function.parameters.iter().zip(kinds).enumerate().map(parameter).collect(),
        returns,
        requirements: conclusions.requirements,
        data_may_overflow: run.data_may_overflow,
        uses_char: run.uses_char,
    })
}
