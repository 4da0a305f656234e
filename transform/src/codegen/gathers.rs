//! Loads lane by lane where the data decides the subscripts.
//!
//! ```text
//!    %j: int8 = load index[i + lane]; %v: float8 = load x[$0] (convert(%j))
//! => %v: float8 = build(load x[$0] (convert(load index[i])), load x[$0] (convert(load index[i + 1])), ..)
//! ```
//!
//! Each lane computes its own subscript again, which is quicker than taking it out of a vector.

use rustc_hash::FxHashMap;

use super::remarks::ScalarPart;
use super::{Error, Remarks};
use crate::ir::{Builder, Definition, Function, Instr, Op, Source, Value};

pub fn run(function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    if function.body.all_instrs().any(|instr| is_gather(function, instr)) {
        function.rebuild(|builder, instr| visit(builder, instr, None, remarks));
    }
    Ok(())
}

fn is_gather(function: &Function, instr: &Instr) -> bool {
    instr.data().iter().any(|&value| function.ty(value).is_vector())
}

fn visit(builder: &mut Builder, instr: Instr, source: Option<Source>, remarks: &mut Remarks) {
    let (Op::Load(access), true) = (&instr.op, is_gather(builder, &instr)) else {
        let source = if let Op::Statement(statement) = &instr.op { statement.source } else { source };
        return builder.descend(instr, &mut |builder, inner| visit(builder, inner, source, remarks));
    };
    remarks.partly_scalar(source, ScalarPart::Gather(builder[access.element.array].name.clone()));
    let ty = builder.ty(instr.result());
    let vector = builder.by_lanes(ty, |builder, lane| {
        let mut known = FxHashMap::default();
        let data: Vec<_> = instr.operands.iter().map(|&value| in_lane(builder, value, lane, &mut known)).collect();
        builder.op(instr.op.at_lane(lane), ty.scalar, &data)
    });
    builder.replace(instr.result(), vector);
}

/// One lane of a value. No store comes between a subscript's loads and its use, so they may be repeated.
fn in_lane(builder: &mut Builder, value: Value, lane: u32, known: &mut FxHashMap<Value, Value>) -> Value {
    let ty = builder.ty(value);
    if let Some(&scalar) = known.get(&value).or(Some(&value).filter(|_| !ty.is_vector())) {
        return scalar;
    }
    let scalar = match builder.definition(value).cloned().filter(|_| !ty.is_float()) {
        Some(Definition { op: Op::Splat, operands }) => operands[0],
        Some(Definition { op: Op::Build, operands }) => operands[lane as usize],
        Some(Definition { op, operands }) if !matches!(op, Op::Call(_)) => {
            let operands: Vec<_> = operands.iter().map(|&operand| in_lane(builder, operand, lane, known)).collect();
            builder.op(op.at_lane(lane), ty.scalar, &operands)
        }
        _ => builder.extract(value, lane),
    };
    known.insert(value, scalar);
    scalar
}
