//! Shares out all sizes among the variants that were tuned at a few.

use std::rc::Rc;

use nestune_transform::recipe::SizeRange;

use super::Session;
use super::region::Contest;

impl Session<'_> {
    /// Gives each contest the calls that are nearer to its size than to another's, by ratio.
    pub(super) fn divide_sizes(&self, contests: &mut [Contest]) {
        let [smallest, .., largest] = &self.subjects[..] else { return };
        for (index, region) in self.analysis.program.regions().iter().enumerate() {
            let mut own: Vec<_> = contests.iter_mut().filter(|contest| contest.hot.call.region == index).collect();
            let values = |number: usize| {
                let value = |contest: &&mut Contest| contest.parameters.iter().find(|it| it.0 == number).map(|it| it.1);
                own.iter().map(value).collect::<Option<Vec<_>>>().filter(|values| values.is_sorted_by(|a, b| a < b))
            };
            let mut rising: Vec<_> =
                region.size_words().into_iter().filter_map(|(number, word)| Some((word, values(number)?))).collect();
            rising.sort_by_key(|(word, _)| !self.varies(word));
            let Some((size, values)) = rising.into_iter().next() else {
                own.pop();
                let reason = "its parameters do not tell these sizes apart, so the largest size's variant is used";
                own.into_iter().for_each(|contest| contest.concede(reason.into()));
                continue;
            };
            for (at, contest) in own.into_iter().enumerate() {
                // Towards a size that was not searched, nothing is known.
                let end = |outermost| Some(values[at]).filter(|_| !Rc::ptr_eq(&contest.hot.subject, outermost));
                let first = at.checked_sub(1).map(|below| midway(values[below], values[at]) + 1).or(end(smallest));
                let last = values.get(at + 1).map(|&above| midway(values[at], above)).or(end(largest));
                contest.range = Some(SizeRange { size: size.clone(), first, last });
            }
        }
    }

    fn varies(&self, word: &str) -> bool {
        let mut sizes = self.tuning.further_sizes.iter().flatten();
        sizes.any(|size| size.0 == word && !self.input.sizes.contains(size))
    }
}

/// At least `smaller`, and less than `larger`.
fn midway(smaller: i64, larger: i64) -> i64 {
    ((smaller.max(0) as f64 * larger.max(0) as f64).sqrt() as i64).clamp(smaller, larger - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_part_at_their_geometric_mean() {
        assert_eq!([midway(64, 512), midway(7, 8), midway(0, 9), midway(-5, -2)], [181, 7, 0, -3]);
    }
}
