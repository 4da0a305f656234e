//! Splits an inner loop whose bounds differ between the iterations of a group, as in a triangle.
//!
//! ```text
//!    group i copies=4 { loop j bounds=[0 <= j <= i] { B } }
//! => group i copies=4 { range j (0, i' + 1) { B }; for i edge (i', i' + 4) { range j (i' + 1, i + 1) { B } } }
//! ```

use super::{Ends, Nest, Scope, Splitter, counted_loop};
use crate::ast::BinaryOp;
use crate::codegen::context::Context;
use crate::geometry::{Affine, Bound, Polyhedron, Var};
use crate::ir::{Builder, For, Loop, Role};

impl Splitter<'_> {
    pub(super) fn split_at_edges(&mut self, builder: &mut Builder, nest: Nest, scope: &Scope) {
        let context = scope.context.knowing(nest.this.facts.constraints().iter().cloned());
        let uniform = nest.this.needs.constraints().iter().filter(|need| !context.diverges(need));
        let entry = uniform.cloned().collect::<Polyhedron>().gist(&context.facts);
        let this = &Loop { facts: nest.this.facts.and(&entry), ..nest.this.clone() };
        let scope = &scope.with(context.knowing(entry.constraints().iter().cloned()));
        if entry.constraints().is_empty() || !scope.context.facts.is_empty() {
            builder.within(&entry, |builder| self.stretches(builder, Nest { this, ..nest }, scope));
        }
    }

    fn stretches(&mut self, builder: &mut Builder, nest: Nest, scope: &Scope) {
        let (counter, context) = (nest.this.counter, &scope.context);
        let [bounds] = &nest.this.bounds[..] else {
            let all: Vec<_> = nest.this.bounds.iter().flat_map(Polyhedron::constraints).cloned().collect();
            return self.one_by_one(builder, &all, scope, &mut |this, builder, scope| {
                let each = nest.this.bounds.iter().map(|bounds| ends(bounds, counter, &scope.context));
                let (firsts, lasts) = each.map(|ends| (ends.first, ends.last)).unzip();
                let widest = Ends { first: Bound::Min(firsts), last: Bound::Max(lasts) };
                this.range(builder, nest, &widest, Polyhedron::default(), scope);
            });
        };
        // Only a group tells more than was known when the bounds were found.
        let bounds = &if context.groups.is_empty() { bounds.clone() } else { bounds.gist(&context.facts) };
        let shared = |side: Vec<&Affine>| -> Vec<Affine> {
            side.into_iter().filter(|bound| context.diverges(bound)).map(|bound| context.everywhere(bound)).collect()
        };
        let starts = shared(bounds.lower_bounds(counter).collect());
        let stops = shared(bounds.upper_bounds(counter).collect());
        if !starts.is_empty() {
            self.one_by_one(builder, bounds.constraints(), scope, &mut |this, builder, scope| {
                this.stretch(builder, nest, bounds.clone(), &starts, scope);
            });
        }
        self.stretch(builder, nest, bounds.map(|bound| context.everywhere(bound)), &[], scope);
        if !stops.is_empty() {
            self.one_by_one(builder, bounds.constraints(), scope, &mut |this, builder, scope| {
                this.stretch(builder, nest, bounds.with_all(starts.iter().cloned()), &stops, scope);
            });
        }
    }

    /// The iterations `within` some bounds that break at least one of the `outside` ones, or all if there is none.
    fn stretch(&mut self, builder: &mut Builder, nest: Nest, within: Polyhedron, outside: &[Affine], scope: &Scope) {
        let (counter, facts) = (nest.this.counter, &scope.context.facts);
        let within = if let [only] = outside { within.with(only.negated()) } else { within };
        if facts.and(&within).is_empty() {
            return;
        }
        let is_as_found = nest.this.bounds[0] == within;
        let mut ends = ends(&if is_as_found { within.clone() } else { within.gist(facts) }, counter, &scope.context);
        let beyond = outside.iter().map(Affine::negated);
        match outside {
            [] | [_] => {}
            [first, ..] if first.coefficient(counter) > 0 => {
                let latest = Bound::Max(beyond.map(|bound| Bound::greatest(&bound, counter)).collect());
                ends.last = Bound::Min(vec![ends.last, latest]);
            }
            _ => {
                let earliest = Bound::Min(beyond.map(|bound| Bound::least(&bound, counter)).collect());
                ends.first = Bound::Max(vec![ends.first, earliest]);
            }
        }
        self.range(builder, nest, &ends, within, scope);
    }

    /// Builds `body` in loops over the iterations of each group whose counter `constraints` mention.
    fn one_by_one(
        &mut self,
        builder: &mut Builder,
        constraints: &[Affine],
        scope: &Scope,
        body: &mut dyn FnMut(&mut Self, &mut Builder, &Scope),
    ) {
        let parted = scope.context.lockstep().find(|group| constraints.iter().any(|it| it.mentions(group.counter)));
        let Some(&group) = parted else { return body(self, builder, scope) };
        let mut inside = Scope { is_remainder: true, ..scope.clone() };
        inside.context.groups.retain(|known| known.counter != group.counter);
        let start = builder.index(&group.first());
        let end = match inside.live.take_if(|_| group.lanes > 1) {
            Some(count) => builder.binary(BinaryOp::Add, start, count),
            None => builder.index(&(group.last() + 1)),
        };
        let head = For::counted(group.counter, Role::Edge, group.holds(group.counter).into_iter().collect());
        counted_loop(builder, head, [start, end], |builder, _| self.one_by_one(builder, constraints, &inside, body));
    }
}

/// `bounds` must not differ within any group.
fn ends(bounds: &Polyhedron, counter: Var, Context { facts, .. }: &Context) -> Ends {
    let first = Bound::max(bounds.lower_bounds(counter).map(|bound| Bound::least(bound, counter)).collect(), facts);
    let last = Bound::min(bounds.upper_bounds(counter).map(|bound| Bound::greatest(bound, counter)).collect(), facts);
    let (first, last) = first.zip(last).expect("a loop that runs has a bound on each side");
    Ends { first, last }
}
