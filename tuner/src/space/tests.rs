use std::fs;

use nestune_harness::Cache;
use nestune_transform::{Fp, Isa};

use super::*;
use crate::Input;
use crate::analysis::Analysis;

const SETTINGS: Settings = Settings { isa: Isa::Avx2, fp: Fp::Exact };

/// The description of each structure of the first part, after checking that all its seeds give code.
fn descriptions(source: &str, sizes: &[(&str, i64)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernel.c");
    fs::write(&file, source).unwrap();
    let program = Analysis::of(&Input::new(file)).unwrap().program;
    let region = &program.regions()[0];
    let cache = |bytes, ways| Cache { bytes, ways, line: 64 };
    let caches = Caches { l1: cache(32 << 10, 8), l2: cache(512 << 10, 8), l3: Some(cache(32 << 20, 16)) };
    let sizes: Vec<_> = sizes.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    let space = Space::new(
        region,
        Machine { settings: SETTINGS, caches: &caches, resources: Resources::default() },
        &sizes_by_name(region, &sizes),
    );
    for (structure, each) in space.parts()[0].iter().enumerate() {
        let steps = space.steps(0, &Point { structure, coordinates: each.seeds[0].coordinates.clone() });
        program.trial(0, &steps, SETTINGS).unwrap_or_else(|error| panic!("{}: {error}", each.description));
    }
    space.parts()[0].iter().map(|structure| structure.description.clone()).collect()
}

fn assert_among(found: &[String], phrases: &[&str]) {
    assert!(
        found.iter().any(|each| phrases.iter().all(|phrase| each.contains(phrase))),
        "no {phrases:?} in {found:#?}"
    );
}

#[test]
fn a_product_leads_with_a_packed_register_tile() {
    let found = descriptions(include_str!("../../../kernels/matmul.c"), &[("n", 1024)]);
    assert_among(&found[..2], &["jam i", "vectorize j", "pack"]);
}

#[test]
fn a_sum_along_rows_is_vectorized_across_them() {
    let found = descriptions(include_str!("../../../kernels/fir.c"), &[("n", 100_000), ("taps", 64)]);
    assert_among(&found[..1], &["vectorize i"]);
    assert!(found.iter().all(|each| !each.contains("vectorize t")));
}

#[test]
fn both_sweeps_of_a_stencil_are_treated() {
    let found = descriptions(include_str!("../../../kernels/jacobi2d.c"), &[("n", 1000), ("steps", 50)]);
    assert_eq!(found[0].matches("vectorize j").count(), 2, "{found:#?}");
}

#[test]
fn a_recurrence_is_skewed_so_that_it_can_be_tiled() {
    let source = "void relax(int n, double u[n][n]) {
        for (int i = 1; i < n; i++)
            for (int j = 1; j < n - 1; j++)
                u[i][j] = u[i - 1][j + 1] + u[i][j - 1];
    }";
    assert_among(&descriptions(source, &[("n", 2000)]), &["skew j i", "tile"]);
}

#[test]
fn rows_that_crowd_the_cache_are_padded() {
    let source = include_str!("../../../kernels/transpose.c");
    assert_among(&descriptions(source, &[("n", 2048)]), &["pad"]);
    assert!(descriptions(source, &[("n", 2001)]).iter().all(|each| !each.contains("pad")));
}
