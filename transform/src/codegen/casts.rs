//! Joins the casts between vectors of one size, of which narrowing and the shuffles leave chains.
//!
//! ```text
//! %a: ushort8 = bitcast(%x: uchar16); %b: short8 = convert(%a)  =>  %b: short8 = bitcast(%x)
//! ```

use crate::ir::{Function, Op, Value};

pub fn run(function: &mut Function) {
    let is_chain = |function: &Function, value: Value| {
        function.ty(value).is_vector() && cast_of(function, value).is_some_and(|it| cast_of(function, it).is_some())
    };
    if !function.body.all_instrs().flat_map(|instr| &instr.results).any(|&result| is_chain(function, result)) {
        return;
    }
    function.rewrite(|builder, instr| {
        let result = instr.results.first().copied();
        builder.push(instr);
        if let Some(result) = result.filter(|&result| is_chain(builder, result)) {
            let cast = builder.bitcast(uncast(builder, result), builder.ty(result).scalar);
            builder.replace(result, cast);
        }
    });
}

/// The value that has the same bytes as this one, if this is a cast.
fn cast_of(function: &Function, value: Value) -> Option<Value> {
    match function.parts(value)? {
        (Op::Bitcast, &[operand]) => Some(operand),
        (Op::Convert, &[operand]) if function.uncast(value) != value => Some(operand),
        _ => None,
    }
}

/// A value without the casts around it.
pub fn uncast(function: &Function, value: Value) -> Value {
    cast_of(function, value).map_or(value, |operand| uncast(function, operand))
}
