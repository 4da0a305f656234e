//! A trial that runs a captured call at other sizes, and charges the time of each to a part of its own.

use super::{Boundary, BoundaryError, support};
use crate::model::CallShape;
use crate::print::{Purpose, Support, list};
use crate::schedule::Schedule;
use crate::settings::Settings;

impl Boundary<'_> {
    /// A trial that times each shape as a part, and the warm-ups as one more part after those. The guard is timed only
    /// if `pays_for_guard`.
    pub fn shapes_trial(
        &self,
        schedule: &Schedule,
        settings: Settings,
        shapes: &[CallShape],
        pays_for_guard: bool,
    ) -> Result<String, BoundaryError> {
        let (nt, support) = (self.unit.prefix(), Support::new(self.unit.prefix(), settings));
        let fast = self.fast(0, schedule, Purpose::Output, &support)?.text;
        let (arguments, guard, run, count) =
            (self.name("arguments"), self.name("guard"), self.fast_name(0), shapes.len());
        let numbers = shapes.first().map_or(&[][..], |shape| &shape.sizes).iter().map(|&(number, _)| number);
        let row =
            |shape: &CallShape| format!("{{{}, {}}}", shape.repeats, list(shape.sizes.iter().map(|(_, value)| value)));
        let sizes: String =
            (1..).zip(numbers).map(|(at, number)| format!("{nt}own.{nt}p{number} = {nt}shape[{at}]; ")).collect();
        let (width, pays) = (shapes.first().map_or(0, |shape| shape.sizes.len()) + 1, u8::from(pays_for_guard));
        let code = format!(
            "{}{}{fast}
__attribute__((__visibility__(\"default\")))
int nestune_trial(const void *{nt}call, void (*{nt}lap)(int))
{{
    static const long {nt}shapes[][{width}] = {{{}}};
    int {nt}part;
    for ({nt}part = 0; {nt}part < {count}; {nt}part++) {{
        const long *{nt}shape = {nt}shapes[{nt}part];
        struct {arguments} {nt}own = *(const struct {arguments} *){nt}call;
        long {nt}left;
        {sizes}
        {nt}left = {guard}(&{nt}own) && {run}(&{nt}own) ? {nt}shape[0] : 0;
        {nt}lap({count});
        while ({nt}left-- > 0 && (!{pays} || {guard}(&{nt}own)))
            {run}(&{nt}own);
        {nt}lap({nt}part);
    }}
    {nt}lap({count});
    return 1;
}}
",
            self.arguments(),
            self.guard(true, &support),
            list(shapes.iter().map(row)),
        );
        Ok(support::shielded(self.unit, &format!("{}{}\n{code}", support::helpers(nt, &code), support.text())))
    }
}
