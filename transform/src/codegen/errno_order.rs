//! Tags each call that may set `errno` with its place in the source's order, so that the last error can still win.
//!
//! ```text
//! log(a[i][j])  =>  note errno(log(a[i][j]), S1, i, S1, j, S2)
//! ```
//!
//! Before each counter stands the first statement of its loop, and the call's own statement comes last.

use crate::model::{Action, ErrnoSet, Index, Kernel, NOTE_ERRNO, Op, Rewrite, Value};
use crate::schedule::Leaf;
use crate::types::Scalar;

/// What the leaf does, with such tags if the region's calls may set `errno` to different values.
pub fn tagged(leaf: &Leaf, kernel: &Kernel) -> Action {
    if !kernel.errors().compete() {
        return leaf.action(kernel);
    }
    let mut place = Vec::new();
    for &counter in &kernel.statements[leaf.statement].loops {
        let first = kernel.statements.iter().take_while(|statement| !statement.loops.contains(&counter)).count();
        place.push(Index::from(first as i64));
        place.push(Index::from(counter).substitute(&|var| leaf.counter(var).as_ref().map(Index::from)));
    }
    place.push(Index::from(leaf.statement as i64));
    leaf.action(kernel).rewrite(&mut Tag(place))
}

struct Tag(Vec<Index>);

impl Rewrite for Tag {
    fn value(&mut self, value: Value) -> Value {
        if !ErrnoSet::of(&value).any() {
            return value;
        }
        let place = self.0.iter().map(|part| Value::new(Scalar::Long, Op::Index(part.clone())));
        Value::new(value.ty, Op::Call(NOTE_ERRNO, [value].into_iter().chain(place).collect()))
    }
}
