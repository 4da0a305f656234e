//! Takes a vector loop's first iterations as it would its last, until the vectors of one element are aligned.

use super::widths::Width;
use super::{Nest, Scope, Splitter};
use crate::ast::{BinaryOp, UnaryOp};
use crate::codegen::context::statements;
use crate::codegen::hoisting::has_a_trip;
use crate::geometry::Var;
use crate::ir::{Access, Block, Builder, For, Function, Op, Role, Value};
use crate::model::Element;
use crate::types::Scalar;

impl Splitter<'_> {
    /// Gives the iteration at which the widest loop is to start.
    pub(super) fn run_to_alignment(
        &mut self,
        builder: &mut Builder,
        nest: Nest,
        widths: &[Width],
        [start, end]: [Value; 2],
        scope: &Scope,
    ) -> Value {
        let lanes = nest.this.group.lanes;
        let last = widths.last().filter(|last| last.is_masked || last.group.width() == 1);
        let Some((last, element)) = last.zip(to_align(builder, nest, scope)) else { return start };
        let bytes = builder.model.bytes(builder[element.array].element);
        let mut first: Vec<_> = scope.context.lockstep().map(|group| (group.counter, group.first())).collect();
        first.push((nest.this.counter, Var::Local(0).into()));
        let address = Op::Address(Access { data: 1, ..element.into() }).substitute(&first);

        let has_room = has_a_trip(builder, [start, end], lanes.into());
        let peeled = builder.block(|builder| {
            let address = builder.op(address, Scalar::ULong, &[start]);
            let negated = builder.unary(UnaryOp::Negate, address);
            let distance = builder.binary_with(BinaryOp::Rem, negated, (bytes * lanes).into());
            let count = builder.binary_with(BinaryOp::Div, distance, bytes.into());
            let count = builder.convert(count, Scalar::Long);
            let aligned = builder.binary(BinaryOp::Add, start, count);
            builder.set_name(aligned, "aligned");
            let head = For { role: Role::Alignment, ..last.head(nest.this) };
            [self.at_width(builder, nest, last, head, [start, aligned], scope)][..].into()
        });
        builder.branch(has_room, peeled, Block { yields: [start][..].into(), ..Block::default() })[0]
    }
}

/// The element to align, if the recipe asks for one: a contiguous one that is written, or else one that is read.
fn to_align(function: &Function, Nest { this, body }: Nest, scope: &Scope) -> Option<Element> {
    // Where a sum starts would decide its rounding.
    let has_sum = || body.all_instrs().any(|instr| matches!(instr.op, Op::Accumulate(..)));
    if !this.is_aligned || this.group.lanes == 1 || has_sum() {
        return None;
    }
    let unguarded = statements(body.instrs.iter()).filter(|(it, _)| scope.context.facts.implies_all(&it.domain));
    let accesses = unguarded.flat_map(|(_, statement)| &statement.blocks[0].instrs).filter(|it| it.data().is_empty());
    let elements = accesses.filter_map(|access| Some((access.op.element()?, access.op.writes())));
    let suited =
        elements.filter(|(it, _)| !function[it.array].is_private() && function.is_contiguous(it, this.counter));
    suited.min_by_key(|(_, writes)| !writes).map(|(element, _)| element.clone())
}
