//! The ends of a vector loop, where a vector is not full: its remainder, and the iterations before it is aligned.

use super::lanes::may_trap;
use super::scope::{LANE, Live, Scope, Together, at_lane};
use super::tiers::Tier;
use super::vector::varies;
use super::{Emitter, Expression};
use crate::geometry::{Affine, Polyhedron};
use crate::lower::{Item, Loop, Place, Work};
use crate::model::{Action, Element};
use crate::target::Isa;

impl Emitter<'_> {
    /// One vector for all that is left over, if that is quicker than narrower ones. `bounds` are the loop's.
    pub(super) fn masked_tier(&self, this: &Loop, bounds: &[&Affine], scope: &Scope) -> Option<Tier> {
        let together = Together { var: this.var, offset: 0, copies: 1, lanes: this.pace.lanes() };
        // Before AVX-512 a masked store is slow, and only a loop of work repays it.
        let repays = self.support.settings.isa == Isa::Avx512 || !this.body.loops().is_empty();
        if !this.pace.is_vector() || !this.hazards.is_empty() || !repays {
            return None;
        }
        let (inside, sums) = (scope.joined_by(together), self.divisible_sums(this, scope));
        let suits = |work: &&Work| {
            let action = work.action.substitute(&|var| (var == this.var).then(|| (&(together.first() + LANE)).into()));
            let is_maskable = |element: &Element| !element.mentions(LANE) || self.is_maskable(element, &inside);
            action.elements().all(is_maskable)
                && action.values().into_iter().all(|value| !(varies(value) && may_trap(value)))
                && action.flattened().into_iter().all(|part| !matches!(part, Action::Repeat(_)))
                && (action.writes().all(|target| target.mentions(LANE))
                    || sums.iter().any(|sum| std::ptr::eq(*sum, *work)))
        };
        let start = bounds.iter().map(|bound| bound.replace(this.var, &together.first()));
        let scope = Scope { is_edge: true, ..scope.knowing(start) };
        let tier = Tier { times: 1, together, condition: Polyhedron::default(), is_masked: true, scope };
        this.body.works().iter().all(suits).then_some(tier)
    }

    pub(super) fn masked_trip(
        &mut self,
        this: &Loop,
        tier: &Tier,
        sums: &[&Work],
        name: &str,
        end: &str,
    ) -> Result<(), String> {
        let mut inside = tier.scope.joined_by(tier.together);
        let spellings = self.spellings(&inside);
        self.out.open(format!("if ({name} < {end})"));
        let left = [Expression::loose(format!("{end} - {name}")), Expression::number(tier.stride())];
        let count = self.named("long", Expression::call(&self.support.min(), left), "count");
        let mask =
            spellings.ramp_mask(Expression::loose(format!("{count} - 1")), -1).ok_or("there are too many lanes")?;
        let live =
            Some(Live { count: count.clone(), mask: self.named(&spellings.mask(spellings.mask_type()), mask, "live") });
        sums.iter().for_each(|work| self.start_partials(work, &mut inside));
        self.group(this, tier, &Scope { partials: inside.partials.clone(), live, ..tier.scope.clone() })?;
        self.fold_partials(&inside);
        self.out.line(format!("{name} += {count};"));
        self.out.close();
        Ok(())
    }

    /// Takes the first iterations as it would the last, until the vectors of one element start on their boundary.
    pub(super) fn run_to_alignment(
        &mut self,
        this: &Loop,
        tiers: &[Tier],
        name: &str,
        end: &str,
        scope: &Scope,
    ) -> Result<(), String> {
        let Some(last) = tiers.last().filter(|_| this.is_aligned && this.pace.is_vector()) else { return Ok(()) };
        let works =
            this.body.items.iter().filter_map(Item::as_work).filter(|work| scope.context.implies_all(&work.domain));
        let elements = works.flat_map(|work| work.action.certain_elements()).filter(|(element, _)| {
            self.lowered.store[element.array].place == Place::Argument
                && element.data().next().is_none()
                && self.step(element, this.var) == Some(1.into())
        });
        let Some((element, _)) = elements.min_by_key(|(_, writes)| !writes) else { return Ok(()) };
        let inside = scope.joined_by(Together { copies: 1, lanes: 1, ..last.together });
        let first = element.substitute(&|var| inside.members()[0].index(var)).substitute(&at_lane(0));
        let (address, bytes) =
            (self.address(&first, scope), self.kernel.model.bytes(self.lowered.store[element.array].element));
        let (aligned, vector_bytes) = (self.names.fresh("aligned"), bytes * this.pace.lanes());
        self.out.line("/* The iterations before the first aligned vector. */");
        self.out.open(format!("if ({name} + {} <= {end})", this.pace.lanes()));
        self.out.line(format!(
            "const long {aligned} = {name} + (long)(-(unsigned long){address} % {vector_bytes} / {bytes});"
        ));
        if last.is_masked {
            self.masked_trip(this, last, &[], name, &aligned)?;
        } else if last.stride() == 1 {
            self.repeated(this, last, &[], &Expression::loose(format!("{name} < {aligned}")), &format!("{name}++"))?;
        }
        self.out.close();
        Ok(())
    }
}
