//! Where the lanes are in different rows and the copies go along them, moves rows whole and transposes them in registers.
//!
//! ```text
//!    load a[j + lane, k]; load a[j + lane, k + 1]; load a[j + lane, k + 2]; load a[j + lane, k + 3]
//! => %r0 = load a[j, k + lane]; ..; %r3 = load a[j + 3, k + lane]; a.2[..] = shuffles of these; load a.2[lane]; ..
//! ```
//!
//! Each 16-byte piece of the vectors is a square of its own, so no element crosses between pieces. Vectors of four
//! shorts make one square, with two of its rows in each register.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::context::Context;
use super::elements::{along_row, in_lane};
use crate::geometry::{Affine, Var};
use crate::ir::{Array, Block, Builder, Function, Instr, LANE, Op, Type, Value};
use crate::model::{Element, Index};
use crate::targets::NARROWEST_REGISTER;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| is_candidate(function, instr)) {
        let context = Context::of(function);
        function.rebuild(|builder, instr| visit(builder, instr, &context));
    }
}

fn visit(builder: &mut Builder, mut instr: Instr, context: &Context) {
    if !matches!(instr.op, Op::For(_)) || instr.blocks[0].all_instrs().any(|inner| inner.op.is_loop()) {
        return context.descend(builder, instr, &mut visit);
    }
    let tiles = tiles(builder, &instr.blocks[0], &context.inside(&instr.op));
    if !tiles.is_empty() {
        instr.blocks[0] = with_tiles(builder, std::mem::take(&mut instr.blocks[0]), &tiles);
    }
    builder.push(instr);
}

/// Whether an access is to a column of the user's array, in a vector that holds whole squares.
fn is_candidate(function: &Function, access: &Instr) -> bool {
    let Some(element) = access.op.element().filter(|_| function.ty(access.accessed()).is_vector()) else {
        return false;
    };
    let (array, bytes) = (&function[element.array], function.bytes(access.accessed()));
    let is_four_shorts = 2 * bytes == NARROWEST_REGISTER && function.lane_bytes(access.accessed()) == 2;
    !array.is_private()
        && function.lane_bytes(access.accessed()) > 1
        && ((NARROWEST_REGISTER..=function.target().register_bytes).contains(&bytes) || is_four_shorts)
        && access.operands.len() == usize::from(access.op.writes())
        && array.strides.last().is_some_and(|stride| !stride.is_table && stride.length.as_constant() == Some(1))
        && !matches!(function.step(element, LANE).and_then(|step| step.as_constant()), Some(1 | -1))
}

/// The accesses of a loop's body whose elements differ only by a constant in the last subscript, their column.
#[derive(Default)]
struct Row {
    /// For each column, the places in the body of the first and last instruction that touch it.
    spans: BTreeMap<i64, (usize, usize)>,
    written: BTreeSet<i64>,
    /// The columns that every trip reads in a way that suits this pass.
    surely_read: BTreeSet<i64>,
    surely_written: BTreeSet<i64>,
}

/// The element of column zero, and the number of lanes.
type RowKey = (Element, u32);

/// Neighbouring columns, as many as fill a piece, that a variable stands in for while the body uses them.
struct Tile {
    first: Element,
    ty: Type,
    side: u32,
    is_written: bool,
    span: (usize, usize),
}

fn rows(function: &Function, body: &Block) -> BTreeMap<RowKey, Row> {
    let mut rows: BTreeMap<RowKey, Row> = BTreeMap::new();
    for (place, outermost) in body.instrs.iter().enumerate() {
        let certain = if let Op::Statement(_) = outermost.op { &outermost.blocks[0].instrs[..] } else { &[] };
        for access in outermost.all_instrs() {
            let Some(element) = access.op.element().filter(|it| !function[it.array].is_private()) else { continue };
            let column = element.subscripts.last().map_or(0, Index::constant_term);
            let row = rows.entry((along_row(element, -column), function.ty(access.accessed()).lanes)).or_default();
            row.spans.entry(column).or_insert((place, place)).1 = place;
            row.written.extend(access.op.writes().then_some(column));
            if certain.as_ptr_range().contains(&std::ptr::from_ref(access)) && is_candidate(function, access) {
                if access.op.writes() { &mut row.surely_written } else { &mut row.surely_read }.insert(column);
            }
        }
    }
    rows
}

fn tiles(function: &Function, body: &Block, context: &Context) -> Vec<Tile> {
    if !body.all_instrs().any(|instr| is_candidate(function, instr)) {
        return Vec::new();
    }
    let (rows, mut tiles) = (rows(function, body), Vec::new());
    for (key @ (element, lanes), row) in &rows {
        let ty = Type { scalar: function[element.array].element, lanes: *lanes };
        let side = (NARROWEST_REGISTER / function.model.bytes(ty.scalar)).clamp(1, ty.lanes);
        let only_read: BTreeSet<_> = row.surely_read.difference(&row.written).copied().collect();
        for (columns, is_written) in [(&only_read, false), (&row.surely_written, true)] {
            let firsts = full_runs(columns, side.into());
            let is_apart = |(other_key, other): (&RowKey, &Row)| {
                let touched = if is_written { other.spans.keys().copied().collect() } else { other.written.clone() };
                match touched.is_empty() {
                    true => true,
                    false if other_key == key => has_row_for_each_lane(element),
                    false => !may_meet(function, (key, columns), (other_key, &touched), context),
                }
            };
            if !firsts.is_empty() && rows.iter().all(is_apart) {
                tiles.extend(firsts.into_iter().map(|first| {
                    let spans = row.spans.range(first..first + i64::from(side)).map(|(_, span)| *span);
                    let span =
                        spans.reduce(|all, more| (all.0.min(more.0), all.1.max(more.1))).expect("a run has columns");
                    Tile { first: along_row(element, first), ty, side, is_written, span }
                }));
            }
        }
    }
    tiles
}

/// The first column of each run of `length` neighbours, no two of which overlap.
fn full_runs(columns: &BTreeSet<i64>, length: i64) -> Vec<i64> {
    let mut firsts: Vec<i64> = Vec::new();
    for &first in columns {
        let is_free = firsts.last().is_none_or(|last| first >= last + length);
        if is_free && columns.range(first..first + length).count() as i64 == length {
            firsts.push(first);
        }
    }
    firsts
}

/// Whether two elements of the row are the same only if they have the same column and the same lane.
fn has_row_for_each_lane(element: &Element) -> bool {
    element
        .subscripts
        .split_last()
        .is_some_and(|(_, rows)| rows.iter().any(|row| row.as_affine().is_some_and(|row| row.mentions(LANE))))
}

/// Whether any lane of one row, between its first and last column, may be any lane of the other's.
fn may_meet(
    function: &Function,
    ours: (&RowKey, &BTreeSet<i64>),
    theirs: (&RowKey, &BTreeSet<i64>),
    context: &Context,
) -> bool {
    if ours.0.0.array != theirs.0.0.array {
        return function.may_overlap(ours.0.0.array, theirs.0.0.array);
    }
    let (mut facts, their_lane) = (context.facts.clone(), Var::OtherLocal(0));
    let mut spread = |((element, lanes), columns): (&RowKey, &BTreeSet<i64>), lane: Var, column: Var| {
        let (first, last) = columns.first().zip(columns.last()).expect("both rows have columns");
        facts = facts.with_all([lane.into(), -Affine::from(lane) + (i64::from(*lanes) - 1)]);
        facts = facts.with_all([Affine::from(column) - *first, -Affine::from(column) + *last]);
        along_row(element, column)
    };
    let (ours, theirs) = (spread(ours, LANE, Var::OtherLocal(1)), spread(theirs, their_lane, Var::OtherLocal(2)));
    !ours.alias_set(&theirs, &|value| value.replace(LANE, &their_lane.into()), &facts).is_empty()
}

fn with_tiles(builder: &mut Builder, Block { params, instrs, yields }: Block, tiles: &[Tile]) -> Block {
    let mut stand_ins = FxHashMap::default();
    let mut variable = |tile: &Tile| -> Vec<Element> {
        let array =
            Array::local(&builder[tile.first.array].name, tile.ty.scalar, &[tile.side.into(), tile.ty.lanes.into()]);
        let array = builder.add_array(array);
        let column = |column: i64| {
            let stand_in = Element { array, subscripts: vec![column.into(), LANE.into()] };
            stand_ins.insert((along_row(&tile.first, column), tile.ty.lanes), Arc::new(stand_in.clone()));
            stand_in
        };
        (0..tile.side.into()).map(column).collect()
    };
    let variables: Vec<_> = tiles.iter().map(&mut variable).collect();
    let body = builder.body(|builder| {
        for (place, instr) in instrs.into_iter().enumerate() {
            let each = || tiles.iter().zip(&variables);
            each()
                .filter(|(tile, _)| tile.span.0 == place)
                .for_each(|(tile, columns)| load_tile(builder, tile, columns));
            builder.rewrite(instr, &mut |builder, mut inner| {
                let key = inner.op.element().map(|element| (element.clone(), builder.ty(inner.accessed()).lanes));
                if let Some((access, stand_in)) = inner.op.access_mut().zip(key.and_then(|key| stand_ins.get(&key))) {
                    access.element = stand_in.clone();
                }
                builder.push(inner);
            });
            let finished = each().filter(|(tile, _)| tile.is_written && tile.span.1 == place);
            finished.for_each(|(tile, columns)| store_tile(builder, tile, columns));
        }
    });
    Block { params, yields, ..body }
}

/// The pieces of memory that make the vector for one row of the squares.
fn pieces(tile: &Tile, row: u32) -> impl Iterator<Item = Element> {
    let lanes = (row..tile.ty.lanes).step_by(tile.side as usize);
    lanes.map(|lane| along_row(&in_lane(&tile.first, lane), LANE))
}

fn load_tile(builder: &mut Builder, tile: &Tile, columns: &[Element]) {
    builder.effect(Op::Declare(columns[0].array), &[]);
    let row = |row| {
        let pieces: Vec<_> = pieces(tile, row).map(|piece| builder.load(piece, tile.side)).collect();
        builder.concat(&pieces)
    };
    let rows = (0..tile.side).map(row).collect();
    columns
        .iter()
        .zip(transposed(builder, tile, rows))
        .for_each(|(column, value)| builder.store(column.clone(), value));
}

fn store_tile(builder: &mut Builder, tile: &Tile, columns: &[Element]) {
    let columns = columns.iter().map(|column| builder.load(column.clone(), tile.ty.lanes)).collect();
    for (vector, row) in transposed(builder, tile, columns).into_iter().zip(0..) {
        for (piece, number) in pieces(tile, row).zip(0..) {
            let value = builder.part(vector, number, tile.ty.lanes / tile.side);
            builder.store(piece, value);
        }
    }
}

fn transposed(builder: &mut Builder, &Tile { ty, side, .. }: &Tile, vectors: Vec<Value>) -> Vec<Value> {
    if ty.bytes(&builder.model) >= NARROWEST_REGISTER {
        return zipped_in_rounds(builder, vectors, side, side.ilog2());
    }
    let pairs = vectors.chunks(2).map(|pair| builder.concat(pair)).collect();
    let pairs = zipped_in_rounds(builder, pairs, 2 * side, side.ilog2());
    pairs.into_iter().flat_map(|pair| [0, 1].map(|half| builder.part(pair, half, 2))).collect()
}

/// Each round interleaves, in every piece of so many lanes, the lower or the upper halves of two vectors.
fn zipped_in_rounds(builder: &mut Builder, mut vectors: Vec<Value>, piece: u32, rounds: u32) -> Vec<Value> {
    let (count, lanes) = (vectors.len(), builder.ty(vectors[0]).lanes);
    let zips = [0, piece / 2].map(|half| {
        let source = |lane: u32| lane % 2 * lanes + lane / piece * piece + lane % piece / 2 + half;
        Op::Shuffle((0..lanes).map(source).collect())
    });
    for _ in 0..rounds {
        let zipped = |at: usize| builder.same(zips[at % 2].clone(), &[vectors[at / 2], vectors[at / 2 + count / 2]]);
        vectors = (0..count).map(zipped).collect();
    }
    vectors
}
