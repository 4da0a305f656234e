//! Shares out all sizes among the variants that were tuned at a few.

use std::collections::BTreeSet;

use nestune_transform::recipe::SizeRange;

use super::Session;
use super::region::SearchedRegion;

impl Session<'_> {
    /// Gives each search the calls that are nearer to its size than to another's, by ratio.
    pub(super) fn divide_sizes(&self, all_searched: &mut [SearchedRegion]) {
        for (index, region) in self.analysis.program.regions().iter().enumerate() {
            let mut own: Vec<_> =
                all_searched.iter_mut().filter(|searched| searched.hot.call.region == index).collect();
            let value =
                |searched: &SearchedRegion, number| searched.parameters.iter().find(|it| it.0 == number).map(|it| it.1);
            let distinct = |number: usize| {
                let mut values = own.iter().map(|searched| value(searched, number)).collect::<Option<Vec<_>>>()?;
                values.sort_unstable();
                values.is_sorted_by(|a, b| a < b).then_some(values)
            };
            let may_divide = |number| own.iter().all(|it| it.hot.dividing_size.is_none_or(|size| size == number));
            let sizes = region.named_sizes().into_iter().filter(|(number, _)| may_divide(*number));
            let telling = sizes.filter_map(|(number, word)| Some((number, word, distinct(number)?)));
            let Some((number, size, values)) =
                telling.min_by_key(|(_, word, _)| std::cmp::Reverse(self.given(word).len()))
            else {
                own.sort_by(|a, b| a.report.original_seconds.total_cmp(&b.report.original_seconds));
                own.pop();
                let reason = "no one parameter tells these sizes apart, so the slowest problem's variant is used";
                own.into_iter().for_each(|searched| searched.keep_original(reason.into()));
                continue;
            };
            own.sort_by_key(|searched| value(searched, number));
            let given = self.given(&size);
            for (at, searched) in own.into_iter().enumerate() {
                // Towards a size that was asked for and not searched, nothing is known.
                let end = |is_beyond: fn(&i64, &i64) -> bool| {
                    let is_unknown = given.is_empty() || given.iter().any(|other| is_beyond(other, &values[at]));
                    Some(values[at]).filter(|_| is_unknown && self.partly_searched.contains(&index))
                };
                let first = at.checked_sub(1).map(|below| midway(values[below], values[at]) + 1).or(end(i64::lt));
                let last = values.get(at + 1).map(|&above| midway(values[at], above)).or(end(i64::gt));
                searched.range = first.or(last).map(|_| SizeRange { size: size.clone(), first, last });
            }
        }
    }

    /// The distinct values that `--size` gives a parameter.
    fn given(&self, word: &str) -> BTreeSet<i64> {
        let sizes = self.subjects.iter().flat_map(|subject| subject.blueprint.sizes.iter().flatten());
        sizes.filter(|(name, _)| word == name || word.ends_with(&format!(".{name}"))).map(|(_, value)| *value).collect()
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
