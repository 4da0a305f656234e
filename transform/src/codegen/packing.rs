//! Copies what a loop reads into a buffer, in the order in which the loop will read it.
//!
//! ```text
//! for i for k { .. b[k][j] .. }  =>  for k { b_packed[k] = b[k][j] }; for i for k { .. b_packed[k] .. }
//! ```

use super::error::{CopyRefusal, Error};
use super::lowering::{CopyNest, Lowering};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Var};
use crate::ir::Role;
use crate::model::{Access, Action, Element, Index, NOTE_ERRNO, Op, Rewrite, Value, conflicts};
use crate::schedule::{LoopHeader, Node, Origin, Pack, UnrollFactor, lanes};

/// Rows that a transposing copy reads at once. More would overflow a cache set when their stride is a power of two.
const MOST_STREAMS: i64 = 8;

pub fn run(lowering: &mut Lowering) -> Result<(), Error> {
    lowering.pack_within(&lowering.schedule.body, &[])
}

impl Lowering<'_> {
    fn pack_within(&mut self, nodes: &[Node], outer: &[usize]) -> Result<(), Error> {
        for (place, node) in nodes.iter().enumerate() {
            let Node::Loop(head, body) = node else { continue };
            let path = [outer, &[place]].concat();
            for pack in &head.packs {
                let copies = self.pack(pack, &path)?;
                self.before.entry(path.clone()).or_default().extend(copies);
            }
            self.pack_within(body, &path)?;
        }
        Ok(())
    }

    /// The copies to put before the loop at `path`.
    fn pack(&mut self, pack: &Pack, path: &[usize]) -> Result<Vec<CopyNest>, Error> {
        let kernel = self.kernel;
        let mut copies = Vec::new();
        for statement in 0..self.sites.len() {
            let leaf = self.sites[statement].leaf;
            if !self.sites[statement].path.starts_with(path) || !self.runs(statement) {
                continue;
            }
            for read in kernel.statements[statement].accesses.iter().filter(|access| !access.writes) {
                let element = read.element.substitute(&|var| leaf.counter(var).as_ref().map(Index::from));
                if pack.covers(&element) && self.actions[statement].reads().any(|known| *known == element) {
                    let copy =
                        self.check_packable(statement, read, path).and_then(|()| self.copy(statement, element, path));
                    let shown = || kernel.describe_element(&read.element);
                    copies.push(copy.map_err(|cause| Error::CannotPack { element: shown(), cause })?);
                }
            }
        }
        Ok(copies)
    }

    fn check_packable(&self, statement: usize, read: &Access, path: &[usize]) -> Result<(), CopyRefusal> {
        if !read.certain || read.element.data().next().is_some() {
            return Err(CopyRefusal::DataDependent);
        }
        let reader = &self.sites[statement];
        // A statement that reads back its own write does so in one iteration, which no dependence records.
        let own = &self.kernel.statements[statement].action;
        let reaches = |array| array == read.element.array || self.kernel.may_alias_unchecked(array, read.element.array);
        if !matches!(own, Action::Assign(..)) && own.writes().any(|target| reaches(target.array)) {
            return Err(CopyRefusal::Written(statement));
        }
        for (other, writer) in self.sites.iter().enumerate().filter(|(_, site)| site.path.starts_with(path)) {
            for write in self.kernel.statements[other].accesses.iter().filter(|access| access.writes) {
                for (pairs, _) in conflicts(self.kernel, (other, write), (statement, read)) {
                    let outer = reader.loops[..path.len() - 1].iter();
                    let pairs = outer.fold(writer.leaf.pairs_with(reader.leaf, &pairs), |pairs, head| {
                        pairs.with_zero(Affine::from(head.var) - head.var.other())
                    });
                    if !pairs.is_empty() {
                        return Err(CopyRefusal::Written(other));
                    }
                }
            }
        }
        Ok(())
    }

    fn copy(&mut self, statement: usize, element: Element, path: &[usize]) -> Result<CopyNest, CopyRefusal> {
        let (kernel, site) = (self.kernel, self.sites[statement].clone());
        let (outer, inner) = site.loops.split_at(path.len() - 1);
        let counts_tiles_of = |head: &LoopHeader, test: &dyn Fn(Var) -> bool| {
            let tiled = |var: &Var| match site.loops.iter().find(|head| head.var == *var)?.origin {
                Origin::Tiles(tiled) => Some(tiled),
                Origin::Source | Origin::Block => None,
            };
            std::iter::successors(Some(head.var), tiled).any(test)
        };
        let mut loops: Vec<&LoopHeader> =
            inner.iter().copied().filter(|head| counts_tiles_of(head, &|var| element.mentions(var))).collect();
        loops.sort_by_key(|head| (head.unroll.width() > 1, head.unroll.is_vector()));

        let mut fixed: Vec<Var> = outer.iter().map(|head| head.var).collect();
        let is_kept = |var: Var| var.is_param() || fixed.contains(&var) || loops.iter().any(|head| head.var == var);
        let (domain, exact) = site.leaf.domain.project(&is_kept);
        if !exact {
            return Err(CopyRefusal::Gaps);
        }
        let (mut subscripts, mut extents) = (Vec::new(), Vec::new());
        for head in &loops {
            let window = self.buffers.window(&[(head.var.into(), domain.clone())], &fixed, &kernel.context);
            let window = window.ok_or(CopyRefusal::UnknownSize)?;
            subscripts.push(Index::from(head.var) - &window.origin);
            extents.push(window.extent);
            fixed.push(head.var);
        }
        let streams = extents.last().and_then(Index::as_constant).map_or(MOST_STREAMS, |rows| rows.min(MOST_STREAMS));

        let source = &kernel[element.array];
        let load = Value::new(source.element, Op::Load(element.clone()));
        let value = Some(packed_value(&self.actions[statement], load.clone()));
        let value = value.filter(|value| kernel.model.bytes(value.ty) <= self.lane_bytes(&site)).unwrap_or(load);
        let buffer = self.buffers.buffer(format!("{}_packed", source.name), value.ty, extents);
        let target = Element { array: self.buffers.add(buffer), subscripts };
        self.locals.entry(path[..path.len() - 1].to_vec()).or_default().push(target.array);
        self.actions[statement] = self.actions[statement].rewrite(&mut Replace(&value, &target));
        let action = Action::Assign(target, value);

        // The copy walks the source along its rows, whatever order the buffer is in.
        let along_row = |head: &&LoopHeader| element.subscripts.last().is_some_and(|last| last.mentions(head.var));
        let (row, last) =
            (loops.iter().copied().rfind(along_row).map(|head| head.var), loops.last().map(|head| head.var));
        loops.sort_by_key(|head| counts_tiles_of(head, &|var| Some(var) == row));
        let unroll = |var: Var| match (Some(var) == last, Some(var) == row) {
            (true, true) => UnrollFactor::Lockstep {
                copies: 1,
                lanes: lanes(std::slice::from_ref(&action), var, kernel, self.settings),
            },
            (true, false) if streams > 1 => UnrollFactor::Lockstep { copies: streams as u32, lanes: 1 },
            _ => UnrollFactor::PLAIN,
        };
        let loops = loops.iter().map(|head| (head.var, head.name.to_string(), unroll(head.var))).collect();
        Ok(CopyNest { role: Role::Packing, loops, domain, action })
    }
}

/// The load, with the arithmetic on it that involves nothing else that changes: `alpha * a[i][k]` is packed whole.
fn packed_value(action: &Action, load: Value) -> Value {
    fn around<'a>(value: &'a Value, load: &Value) -> Option<&'a Value> {
        let is_foreign = |part: &Value| part != load && matches!(part.op, Op::Load(_) | Op::Index(_) | Op::Test(_));
        match &value.op {
            _ if !value.any(&|part| part == load) => None,
            Op::Select(..) | Op::Binary(BinaryOp::And | BinaryOp::Or, ..) | Op::Call(NOTE_ERRNO, _) => None,
            Op::Binary(..) | Op::Call(..) | Op::Unary(..) if !value.any(&is_foreign) => Some(value),
            _ => value.operands().into_iter().find_map(|operand| around(operand, load)),
        }
    }
    match action {
        Action::Assign(_, value) => around(value, &load).cloned().unwrap_or(load),
        _ => load,
    }
}

struct Replace<'a>(&'a Value, &'a Element);

impl Rewrite for Replace<'_> {
    fn value(&mut self, value: Value) -> Value {
        if value == *self.0 { Value::new(value.ty, Op::Load(self.1.clone())) } else { value }
    }
}
