//! What the cost model counts, against what the loops plainly do.

use nestune_transform::cost::{Cache, Call, Constants, Event, Work};
use nestune_transform::{Fp, Isa, Recipe, Settings};

use crate::common;

const CACHES: [Cache; 2] = [Cache { bytes: 32 << 10, line: 64 }, Cache { bytes: 512 << 10, line: 64 }];
const PRODUCT: &str = "void kernel(int n, float c[n][n], float a[n][n], float b[n][n]) {
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}";
const TRANSPOSE: &str = "void kernel(int n, double b[n][n], double a[n][n]) {
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j][i] = a[i][j];
}";
const PASSES: &str = "void kernel(int n, float *out, float *half, const float *in) {
    for (int i = 0; i < n; i++) half[i] = in[i] * 2;
    for (int i = 0; i < n; i++) out[i] = half[i] + in[i];
}";

/// Every parameter has the same value.
fn work_of(source: &str, size: u32, recipe: &str, statements: Option<&[usize]>) -> Work {
    let program = common::analyse_kernel(source);
    let (region, steps) = (&program.regions()[0], recipe.parse::<Recipe>().unwrap().sections.remove(0).1);
    let settings = Settings { isa: Isa::Avx2, fp: Fp::Exact };
    region.check(&steps, settings).unwrap();
    let all: Vec<_> = (0..region.kernel().statements.len()).collect();
    let parameters = vec![size.into(); region.kernel().params.len()];
    region
        .work(&steps, settings, statements.unwrap_or(&all), Call { parameters: &parameters, caches: &CACHES })
        .unwrap()
}

fn count(source: &str, size: u32, recipe: &str, event: Event) -> f64 {
    work_of(source, size, recipe, None).count(event)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found / expected - 1.0).abs() <= tolerance, "{found} is not near {expected}");
}

#[test]
fn operations_follow_the_vectors_and_their_remainders() {
    assert_near(count(PRODUCT, 100, "unroll k 1", Event::Multiplication), 1e6, 1e-6);
    // Twelve whole vectors and one of four lanes.
    assert_near(count(PRODUCT, 100, "vectorize j", Event::Multiplication), 13e4, 1e-6);
    assert_near(count(PRODUCT, 100, "tile i=32 j=48 k=64; vectorize j", Event::Multiplication), 13e4, 0.05);
}

#[test]
fn a_triangle_has_its_own_number_of_iterations_in_any_order() {
    let source = "void kernel(int n, float c[n][n], float a[n][n]) {
        for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) for (int k = 0; k < j; k++) c[i][j] += a[i][k] * a[j][k];
    }";
    for recipe in ["unroll k 1", "order j i k", "order k j i; tile j=32 i=32"] {
        assert_near(count(source, 300, recipe, Event::Multiplication), 300.0 * 299.0 * 298.0 / 6.0, 0.1);
    }
}

#[test]
fn a_register_tile_shares_loads_and_chains_until_it_spills() {
    let [one, tile, too_large] = ["vectorize j", "jam i 4; vectorize j; jam j 2", "jam i 8; vectorize j; jam j 3"]
        .map(|recipe| work_of(PRODUCT, 480, recipe, None));
    assert_near(one.count(Event::Load) / tile.count(Event::Load), 2.0 / (6.0 / 8.0), 0.02);
    assert_near(one.count(Event::Latency) / tile.count(Event::Latency), 8.0, 0.02);
    assert_eq!(tile.count(Event::Spill), 0.0);
    assert!(too_large.count(Event::Spill) > 0.0);
    let cycles = |work: &Work| work.cycles(&Constants::fitted());
    assert!(cycles(&tile) < cycles(&one) && cycles(&tile) < cycles(&too_large));
}

#[test]
fn a_recurrence_through_memory_is_a_chain() {
    let sweep = |read: &str| {
        let source = format!("void kernel(int n, float *x) {{ for (int i = 1; i < n; i++) x[i] = x[{read}] * 3; }}");
        count(&source, 10_000, "unroll i 1", Event::Latency)
    };
    assert!(sweep("i - 1") >= 4.0 * 9_999.0 && sweep("i + 1") == 0.0);
}

#[test]
fn tiles_leave_only_the_misses_that_bring_the_data_in() {
    // Each line of `a` comes in, and each of `b` comes in and goes back.
    let (size, least) = (1000, 3.0 * 1000.0 * 1000.0 / 8.0);
    assert!(count(TRANSPOSE, size, "unroll j 1", Event::Transfer1) > 4.0 * least);
    assert_near(count(TRANSPOSE, size, "tile i=40 j=24", Event::Transfer1), least, 0.2);
    assert_eq!(count(TRANSPOSE, 100, "unroll j 1", Event::Transfer2), 0.0);
}

#[test]
fn rows_of_a_power_of_two_crowd_the_cache() {
    let conflicts = |size| count(TRANSPOSE, size, "tile i=64 j=32", Event::Conflict1);
    assert!(conflicts(1024) > 1e6 && conflicts(1001) == 0.0);
}

#[test]
fn blocks_keep_what_one_pass_hands_the_next() {
    let lines = 4e6 / 64.0;
    assert_near(count(PASSES, 1_000_000, "at S1; unroll i 1", Event::Transfer2), 7.0 * lines, 0.05);
    assert_near(count(PASSES, 1_000_000, "block both=2048 S1:i S2:i", Event::Transfer2), 5.0 * lines, 0.05);
}

#[test]
fn an_excerpt_has_only_its_own_statements() {
    assert_near(work_of(PASSES, 1000, "at S1; unroll i 1", Some(&[1])).count(Event::Load), 2000.0, 1e-6);
}

#[test]
fn threads_share_the_work() {
    assert_near(count(PRODUCT, 96, "tile i=24; parallel i.1 4", Event::Multiplication), 96_f64.powi(3) / 4.0, 1e-6);
}
