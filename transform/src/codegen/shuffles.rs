//! Composes shuffles, and writes each as instructions that the target has.
//!
//! ```text
//!    %even = shuffle [0, 2, 4, ..] (%a, %b); %odd = shuffle [1, 3, 5, ..] (%a, %b); shuffle [0, 16, 1, ..] (%even, %odd)
//! => %a
//! ```
//!
//! Each byte of a result is traced to its source, within its own 16-byte piece. Shuffles that feed each other are
//! either all kept or all composed, whichever takes fewer instructions, since some share their work.

use rustc_hash::{FxHashMap, FxHashSet};

use super::casts::uncast;
use super::common_subexpressions;
use crate::ast::BinaryOp;
use crate::ir::{Builder, Function, Op, Type, Value};
use crate::targets::{NARROWEST_REGISTER, Shuffles};
use crate::types::Scalar;

const PIECE: usize = NARROWEST_REGISTER as usize;

/// For each byte of a piece, the vector and the byte of its piece that it is, or else zero. All pieces are alike.
type Origins = [Option<(Value, usize)>; PIECE];

pub fn run(function: &mut Function) {
    let has_shuffles = function.body.all_instrs().any(|instr| matches!(instr.op, Op::Shuffle(_)));
    if function.target().shuffles < Shuffles::Zips || !has_shuffles {
        return;
    }
    common_subexpressions::run(function);
    let composed = worth_composing(function);
    function.rewrite(|builder, instr| {
        let Op::Shuffle(picks) = &instr.op else { return builder.push(instr) };
        let ty = builder.ty(instr.result());
        let origins = composed.get(&instr.result()).copied().or_else(|| direct(builder, picks, &instr.operands));
        let new = match origins.filter(|_| builder.target().shuffles >= Shuffles::OfOne) {
            Some(mut origins) => {
                origins.iter_mut().flatten().for_each(|(source, _)| builder.update(std::slice::from_mut(source)));
                Plan::of(builder, &origins).emitted(builder, &origins, ty)
            }
            None => {
                let bytes = builder.lane_bytes(instr.result()) as usize;
                let picks: Vec<_> =
                    picks.iter().flat_map(|&pick| (0..bytes).map(move |at| pick as usize * bytes + at)).collect();
                shuffle(builder, [instr.operands[0], instr.operands[1]], &picks, ty)
            }
        };
        let new = builder.bitcast(new, ty.scalar);
        builder.replace(instr.result(), new);
    });
}

/// The origins of a shuffle's bytes among its own operands, if it does the same in each piece.
fn direct(function: &Function, picks: &[u32], operands: &[Value]) -> Option<Origins> {
    let (each, lanes) = (function.lane_bytes(operands[0]) as usize, picks.len());
    let origin = |byte: usize| {
        let pick = picks[byte / each] as usize;
        let (source, from) = (uncast(function, operands[pick / lanes]), pick % lanes * each + byte % each);
        (from / PIECE == byte / PIECE).then(|| (function.constant(source) != Some(0)).then_some((source, from % PIECE)))
    };
    let all: Vec<_> = (0..each * lanes).map(origin).collect::<Option<_>>()?;
    let first: Origins = all.get(..PIECE)?.try_into().ok()?;
    all.chunks(PIECE).all(|piece| piece == first).then_some(first)
}

/// The origins of the shuffles that are cheaper to make straight from the first sources.
fn worth_composing(function: &Function) -> FxHashMap<Value, Origins> {
    // Each shuffle's first origins, and the cost of its own step.
    let (mut all, mut groups) = (FxHashMap::<Value, (Origins, u32)>::default(), Groups::default());
    let mut outputs = FxHashSet::default();
    for instr in function.body.all_instrs() {
        let own = if let Op::Shuffle(picks) = &instr.op { direct(function, picks, &instr.operands) } else { None };
        let Some(own) = own else {
            let is_cast = matches!(instr.results[..], [result] if uncast(function, result) != result);
            outputs.extend(instr.inputs().filter(|_| !is_cast).map(|&value| uncast(function, value)));
            continue;
        };
        let traced = own.map(|origin| {
            let (source, byte) = origin?;
            let Some((earlier, _)) = all.get(&source) else { return origin };
            groups.join(source, instr.result());
            earlier[byte]
        });
        all.insert(instr.result(), (traced, Plan::of(function, &own).cost()));
    }
    let mut savings = FxHashMap::<Value, i64>::default();
    for (&value, (origins, own)) in &all {
        let whole = if outputs.contains(&value) { Plan::of(function, origins).cost() } else { 0 };
        *savings.entry(groups.first(value)).or_default() += i64::from(*own) - i64::from(whole);
    }
    all.into_iter().filter(|(value, _)| savings[&groups.first(*value)] > 0).map(|(value, it)| (value, it.0)).collect()
}

/// A forest of the shuffles that feed each other.
#[derive(Default)]
struct Groups(FxHashMap<Value, Value>);

impl Groups {
    fn first(&self, mut value: Value) -> Value {
        while let Some(&earlier) = self.0.get(&value) {
            value = earlier;
        }
        value
    }

    fn join(&mut self, one: Value, other: Value) {
        let [one, other] = [one, other].map(|value| self.first(value));
        self.0.extend((one != other).then(|| (one.max(other), one.min(other))));
    }
}

/// How to make a vector from its sources.
enum Plan {
    Zero,
    Same(Value),
    /// One instruction on two vectors, of which a missing one is zero, with the byte of the two that each byte takes.
    Single([Option<Value>; 2], [usize; PIECE]),
    /// The sources need different bytes, so they are blended before one lookup.
    Blend(Vec<Value>),
    /// A lookup in each source.
    Lookups(Vec<Value>),
}

impl Plan {
    fn of(function: &Function, origins: &Origins) -> Self {
        let mut sources: Vec<Value> = Vec::new();
        origins
            .iter()
            .flatten()
            .for_each(|(source, _)| sources.extend(Some(*source).filter(|it| !sources.contains(it))));
        let has_zeros = origins.contains(&None);
        let pair = match (&sources[..], has_zeros) {
            ([], _) => return Self::Zero,
            (&[only], false) if (0..PIECE).all(|at| origins[at] == Some((only, at))) => return Self::Same(only),
            (&[only], _) => Some([Some(only), Some(only).filter(|_| !has_zeros)]),
            (&[first, second], false) => Some([Some(first), Some(second)]),
            _ => None,
        };
        let orders = pair.into_iter().flat_map(|[first, second]| [[first, second], [second, first]]);
        let is_free = function.target().shuffles == Shuffles::OfTwo && !has_zeros;
        if let Some(single) =
            orders.into_iter().find_map(|pair| Some(Self::Single(pair, single(origins, pair, is_free)?)))
        {
            return single;
        }
        let clashes =
            |&(source, byte): &(Value, usize)| origins.iter().flatten().any(|it| it.1 == byte && it.0 != source);
        if origins.iter().flatten().any(clashes) { Self::Lookups(sources) } else { Self::Blend(sources) }
    }

    fn cost(&self) -> u32 {
        match self {
            Self::Zero | Self::Same(_) => 0,
            Self::Single(..) => 1,
            Self::Blend(sources) => sources.len() as u32,
            Self::Lookups(sources) => 2 * sources.len() as u32 - 1,
        }
    }

    /// The result has the size of `ty`, and any lanes.
    fn emitted(self, builder: &mut Builder, origins: &Origins, ty: Type) -> Value {
        let bytes = Type { scalar: Scalar::UChar, lanes: ty.bytes(&builder.model) };
        let in_each_piece = |picks: [usize; PIECE]| -> Vec<usize> {
            let pick = |at: usize| {
                picks[at % PIECE] / PIECE * bytes.lanes as usize + at / PIECE * PIECE + picks[at % PIECE] % PIECE
            };
            (0..bytes.lanes as usize).map(pick).collect()
        };
        let lookup = |builder: &mut Builder, table: Value, only: Option<Value>| {
            let picks =
                origins.map(|origin| origin.filter(|it| only.is_none_or(|only| only == it.0)).map_or(128, |it| it.1));
            match picks {
                _ if (0..PIECE).all(|at| picks[at] == at) => table,
                _ if !picks.contains(&128) && unit(&picks) >= 4 => {
                    shuffle(builder, [table; 2], &in_each_piece(picks), ty)
                }
                _ => {
                    let table = builder.bitcast(table, bytes.scalar);
                    let picks = builder
                        .by_lanes(bytes, |builder, at| builder.int(bytes.scalar, picks[at as usize % PIECE] as i128));
                    builder.same(Op::Lookup, &[table, picks])
                }
            }
        };
        match self {
            Self::Zero => builder.int(ty, 0),
            Self::Same(source) => source,
            Self::Single(pair, picks) => {
                let pair = pair.map(|source| source.unwrap_or_else(|| builder.int(bytes, 0)));
                shuffle(builder, pair, &in_each_piece(picks), ty)
            }
            Self::Blend(sources) => {
                let blended = sources[1..].iter().fold(sources[0], |blended, &source| {
                    let takes = |at: usize| origins.contains(&Some((source, at)));
                    let picks = std::array::from_fn(|at| if takes(at) { PIECE + at } else { at });
                    shuffle(builder, [blended, source], &in_each_piece(picks), ty)
                });
                lookup(builder, blended, None)
            }
            Self::Lookups(sources) => {
                let parts: Vec<_> = sources.into_iter().map(|source| lookup(builder, source, Some(source))).collect();
                parts
                    .into_iter()
                    .reduce(|all, part| builder.binary(BinaryOp::BitOr, all, part))
                    .expect("there are sources")
            }
        }
    }
}

/// The bytes that one instruction takes from a pair to give these origins, if one does. Any will if it `is_free`.
fn single(origins: &Origins, pair: [Option<Value>; 2], is_free: bool) -> Option<[usize; PIECE]> {
    let gives = |picks: &[usize; PIECE]| {
        (0..PIECE).all(|at| pair[picks[at] / PIECE].map(|it| (it, picks[at] % PIECE)) == origins[at])
    };
    let zip = |unit: usize, start: usize| {
        std::array::from_fn(|at| at / unit % 2 * PIECE + start + at / unit / 2 * unit + at % unit)
    };
    let zips = [8, 4, 2, 1].into_iter().flat_map(|unit| [zip(unit, 0), zip(unit, PIECE / 2)]);
    let rotations = (1..PIECE).map(|by| std::array::from_fn(|at| at + by));
    let side = |at: usize| if origins[at].map(|it| it.0) == pair[0] { 0 } else { PIECE };
    let own: [usize; PIECE] = std::array::from_fn(|at| side(at) + origins[at].map_or(at, |it| it.1));
    let is_blend = (0..PIECE).all(|at| own[at] % PIECE == at);
    // `shufps` fills each half from one operand.
    let is_by_halves = unit(&own) >= 4 && (0..PIECE).all(|at| pair[0] == pair[1] || own[at] / PIECE == 2 * at / PIECE);
    zips.chain(rotations).find(gives).or((is_free || is_blend || is_by_halves).then_some(own))
}

/// The size of the widest lanes that some picks of bytes move whole.
fn unit(picks: &[usize]) -> usize {
    let is_whole = |unit: usize| {
        picks.iter().enumerate().all(|(at, pick)| pick % unit == at % unit && pick - at % unit == picks[at - at % unit])
    };
    [8, 4, 2].into_iter().find(|&unit| is_whole(unit)).unwrap_or(1)
}

/// Picks bytes of two vectors in the widest lanes that will do, which are those that compilers know best.
fn shuffle(builder: &mut Builder, pair: [Value; 2], picks: &[usize], like: Type) -> Value {
    let unit = unit(picks).min(picks.len() / 2);
    let scalar = match unit {
        8 if like.is_float() => Scalar::Double,
        4 if like.is_float() => Scalar::Float,
        _ => Scalar::signed_of(unit as u32).unsigned(),
    };
    let pair = pair.map(|source| builder.bitcast(source, scalar));
    builder.same(Op::Shuffle(picks.iter().step_by(unit).map(|pick| (pick / unit) as u32).collect()), &pair)
}
