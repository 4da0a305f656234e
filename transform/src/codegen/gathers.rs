//! Loads and stores lane by lane where the data decides the subscripts.
//!
//! ```text
//!    %j: int8 = load index[i + lane]; %v: float8 = load x[$0] (convert(%j))
//! => %v: float8 = build(load x[$0] (convert(load index[i])), load x[$0] (convert(load index[i + 1])), ..)
//! ```
//!
//! Each lane computes its own subscript again, which is quicker than taking it out of a vector. Stores go in the order of
//! the lanes, so the last one wins as it does in the source.

use rustc_hash::FxHashMap;

use super::remarks::ScalarPart;
use super::strides::access_lane;
use super::{Error, Remarks, lookups};
use crate::ir::{Builder, Definition, Function, Instr, Op, Source, Value, Values};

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
    let Some(element) = instr.op.element().filter(|_| is_gather(builder, &instr)) else {
        let source = if let Op::Statement(statement) = &instr.op { statement.source } else { source };
        return builder.descend(instr, &mut |builder, inner| visit(builder, inner, source, remarks));
    };
    let name = builder[element.array].name.clone();
    if let Some(vector) = lookups::by_shuffle(builder, &instr, &|builder| by_lanes(builder, &instr)) {
        return builder.replace(instr.result(), vector);
    }
    remarks.partly_scalar(source, if instr.op.writes() { ScalarPart::Scatter(name) } else { ScalarPart::Gather(name) });
    let loaded = by_lanes(builder, &instr);
    builder.replace_all(&instr.results, &loaded);
}

/// Pushes an access lane by lane, and gives any vector that it loads.
fn by_lanes(builder: &mut Builder, access: &Instr) -> Values {
    let ty = builder.ty(access.accessed());
    let in_one_lane = |builder: &mut Builder, lane: u32| {
        let mut known = FxHashMap::default();
        // A store of an earlier lane may change what a subscript was loaded from.
        let each = |&value: &Value| in_lane(builder, value, lane, access.op.writes(), &mut known);
        let data: Values = access.data().iter().map(each).collect();
        access_lane(builder, access, lane, &data)
    };
    let lanes: Values = (0..ty.lanes).filter_map(|lane| in_one_lane(builder, lane)).collect();
    access.results.iter().map(|_| builder.op(Op::Build, ty, &lanes)).collect()
}

/// One lane of a value. No other store comes between a subscript's loads and its use, so they may be repeated.
fn in_lane(builder: &mut Builder, value: Value, lane: u32, stores: bool, known: &mut FxHashMap<Value, Value>) -> Value {
    let ty = builder.ty(value);
    if let Some(&scalar) = known.get(&value).or(Some(&value).filter(|_| !ty.is_vector())) {
        return scalar;
    }
    let scalar = match builder.definition(value).cloned().filter(|_| !ty.is_float()) {
        Some(Definition { op: Op::Splat, operands }) => operands[0],
        Some(Definition { op: Op::Build, operands }) => operands[lane as usize],
        Some(Definition { op: Op::Assume(_), operands }) => in_lane(builder, operands[0], lane, stores, known),
        Some(Definition { op, operands }) if is_repeatable(&op, &operands, stores) => {
            let operands: Vec<_> = operands.iter().map(|&it| in_lane(builder, it, lane, stores, known)).collect();
            builder.op(op.at_lane(lane), ty.scalar, &operands)
        }
        _ => builder.extract(value, lane),
    };
    known.insert(value, scalar);
    scalar
}

fn is_repeatable(op: &Op, operands: &[Value], stores: bool) -> bool {
    match op {
        Op::Load(access) => !stores && operands.len() == access.data,
        _ => !matches!(op, Op::Call(_) | Op::FirstLanes),
    }
}
