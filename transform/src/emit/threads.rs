//! A parallel loop: a fixed number of workers take its iterations in turn. Without OpenMP the first takes them all.

use super::scope::Scope;
use super::{Emitter, Expression};
use crate::lower::Loop;

impl Emitter<'_> {
    /// The workers are a loop of their own, so that each knows its scratch memory without OpenMP's header.
    pub(super) fn in_parallel(
        &mut self,
        this: &Loop,
        [first, end]: [&Expression; 2],
        scope: &Scope,
    ) -> Result<(), String> {
        let (name, threads) = (&scope.names[&this.var], this.threads);
        let (next, worker) = (self.names.fresh("next"), self.names.kept("(worker)"));
        self.out.open("");
        self.out.line(format!("long {next} = {first};"));
        self.out.directive("#ifdef _OPENMP");
        self.out.directive(format!("#pragma omp parallel for num_threads({threads}) schedule(static, 1)"));
        self.out.directive("#endif");
        self.out.open(format!("for (long {worker} = 0; {worker} < {threads}; {worker}++)"));
        for array in this.body.all_locals() {
            if let Some(shares) = self.shares.get(&array) {
                let (ty, own) = (self.lowered.store[array].element.spelling(), &self.arrays[array.0]);
                self.out.line(format!("{ty} *const {own} = (void *)({} + {worker} * {});", shares.start, shares.bytes));
            }
        }
        self.out
            .open(format!("for (long {name}; ({name} = __atomic_fetch_add(&{next}, 1, __ATOMIC_RELAXED)) < {end};)"));
        self.block(&this.body, scope)?;
        (0..3).for_each(|_| self.out.close());
        Ok(())
    }
}
