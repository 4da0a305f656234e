//! The memory that a stream touches while some loops run, as equal runs of neighbouring bytes.

use super::addresses::Stream;

/// Addresses this far apart compete for one set, in every cache.
pub(super) const PAGE: f64 = 4096.0;

#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub runs: f64,
    run_bytes: f64,
    /// The least distance between runs.
    gap: Option<f64>,
    line: f64,
}

impl Footprint {
    /// `loops` has the stride and the trips of each. Bytes that are less than a line apart count as neighbours.
    pub fn of(stream: &Stream, mut loops: Vec<(f64, f64)>, line: f64) -> Self {
        loops.retain(|&(stride, trips)| stride > 0.0 && trips > 1.0);
        loops.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut starts: Vec<_> = stream.accesses.iter().map(|access| access.start).collect();
        starts.sort_by(f64::total_cmp);
        let mut run_bytes = stream.accesses.iter().map(|access| access.bytes).fold(0.0, f64::max);
        run_bytes += merge(&mut starts, 0.0, run_bytes + line / 2.0);
        let (mut runs, mut gap) = (1.0, None);
        // The outermost stride so far, the runs that each such step adds, and the bytes that they all span.
        let mut outermost: Option<(f64, f64, f64)> = None;
        for (stride, trips) in loops {
            let reach = stride * (trips - 1.0);
            match &mut outermost {
                // The inner loop of a tile is shorter than the tile on average, if the last one is cut short.
                None if stride < 2.0 * run_bytes + line => {
                    run_bytes += stride.min(run_bytes + line) * (trips - 1.0);
                    run_bytes += merge(&mut starts, 0.0, run_bytes);
                }
                Some((step, runs_in_step, span)) if stride < *span => {
                    runs += *runs_in_step * reach / *step;
                    *span += reach;
                }
                _ => {
                    let reach = reach + merge(&mut starts, stride - run_bytes, stride * trips);
                    outermost = Some((stride, runs, reach + stride));
                    runs *= 1.0 + reach / stride;
                    gap.get_or_insert(stride);
                }
            }
        }
        let gap = gap.or(starts.get(1).map(|second| second - starts[0]));
        Self { runs: runs * starts.len() as f64, run_bytes, gap, line }
    }

    /// A run seldom starts where a line does, and the next run of the loop finds half of those parts still there.
    pub fn lines_in_run(&self) -> f64 {
        (self.run_bytes / self.line + 0.5).max(1.0)
    }

    pub fn lines(&self) -> f64 {
        self.runs * self.lines_in_run()
    }

    /// The fraction of its room that it denies others, and does not use.
    pub fn crowding(&self) -> f64 {
        1.0 - self.lines() * self.line / self.room()
    }

    /// In bytes. Runs that fall in the same sets deny others the gaps between them too.
    pub fn room(&self) -> f64 {
        let alignment = self.gap.map_or(1, |gap| 1_u64 << (gap as u64 | PAGE as u64).trailing_zeros());
        self.runs * (self.lines_in_run() * self.line).max(alignment as f64)
    }
}

/// Drops each start whose distance from the one before is within the limits. Gives the mean length that those cover.
fn merge(starts: &mut Vec<f64>, least: f64, most: f64) -> f64 {
    let (mut covered, mut previous) = (0.0, f64::NEG_INFINITY);
    starts.retain(|&start| {
        let distance = start - std::mem::replace(&mut previous, start);
        let is_near = (least..=most).contains(&distance);
        covered += if is_near { distance } else { 0.0 };
        !is_near
    });
    covered / starts.len().max(1) as f64
}
