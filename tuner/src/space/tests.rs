use std::fs;

use nestune_harness::Cache;
use nestune_transform::{Fp, Isa, Program};

use super::*;
use crate::analysis::Analysis;
use crate::{Input, lattice};

const SETTINGS: Settings = Settings { isa: Isa::Avx2, fp: Fp::Exact };

fn with_space<T>(source: &str, sizes: &[(&str, i64)], work: impl FnOnce(&Program, Machine, Space) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernel.c");
    fs::write(&file, source).unwrap();
    let program = Analysis::of(&Input::new(file)).unwrap().program;
    let region = &program.regions()[0];
    let cache = |bytes, ways| Cache { bytes, ways, line: 64 };
    let caches = Caches { l1: cache(32 << 10, 8), l2: cache(512 << 10, 8), l3: Some(cache(32 << 20, 16)) };
    let sizes: Vec<_> = sizes.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    let machine = Machine {
        settings: SETTINGS,
        caches: &caches,
        resources: Resources::default(),
        space: SpaceName::Auto,
        is_brief: false,
    };
    work(&program, machine, Space::new(region, machine, &sizes_by_name(region, &sizes)))
}

fn first_seed(structures: &[Structure], structure: usize) -> Point {
    Point { structure, coordinates: structures[structure].seeds[0].coordinates.clone() }
}

/// The description of each structure of the first part, after checking that its first seed gives code.
fn descriptions(source: &str, sizes: &[(&str, i64)]) -> Vec<String> {
    with_space(source, sizes, |program, _, space| {
        let structures = &space.parts()[0];
        for (structure, each) in structures.iter().enumerate() {
            let steps = space.steps(0, &first_seed(structures, structure));
            program.trial(0, &steps, SETTINGS).unwrap_or_else(|error| panic!("{}: {error}", each.description));
        }
        structures.iter().map(|structure| structure.description.clone()).collect()
    })
}

/// The recipe of each post-pass of the first part's first seed, and of all together, after checking that it gives code.
fn finished(source: &str, sizes: &[(&str, i64)]) -> Vec<String> {
    with_space(source, sizes, |program, machine, space| {
        let region = &program.regions()[0];
        let post_passes = space.post_passes(region, machine, space.steps(0, &first_seed(&space.parts()[0], 0)));
        let recipe = |point: &Point| {
            let steps = space.for_any_size(region, machine, post_passes.steps(point));
            program.trial(0, &steps, SETTINGS).unwrap();
            steps.iter().map(|step| format!("{step}; ")).collect()
        };
        let coordinates = post_passes.structures[0].axes.iter().map(|axis| axis.values.len() - 1).collect();
        lattice::seeds(&post_passes.structures)
            .iter()
            .chain([&Point { structure: 0, coordinates }])
            .map(recipe)
            .collect()
    })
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
fn a_product_that_is_unrolled_by_hand_packs_one_panel_of_its_weights() {
    let filetest = include_str!("../../../tests/filetests/element-held-for-an-inner-loop.c");
    let kernel = &filetest[filetest.find("void kernel").unwrap()..filetest.find("static void call").unwrap()];
    let found = descriptions(kernel, &[("blocks", 64), ("outputs", 256), ("inputs", 256)]);
    assert_among(&found[..2], &["vectorize o", "pack weights"]);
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

#[test]
fn short_rows_are_also_written_out_for_the_compilers_vectorizer() {
    let source = "void fold(int n, short a[n][8][8]) {
        for (int b = 0; b < n; b++) {
            a[b][0][0] = 1;
            for (int r = 0; r < 8; r++)
                a[b][r][0] += a[b][r][1];
            for (int c = 0; c < 8; c++)
                a[b][0][c] -= a[b][1][c];
        }
    }";
    assert_among(&finished(source, &[("n", 1000)]), &["unroll r@S2 8; unroll c@S3 8; autovectorize"]);
}

#[test]
fn nests_that_share_a_large_array_are_fused_with_the_least_lag() {
    let source = "void blur(int n, float out[n][n], float half[n][n], float in[n][n]) {
        for (int y = 0; y < n; y++)
            for (int x = 1; x < n; x++)
                half[y][x] = in[y][x] + in[y][x - 1];
        for (int x = 1; x < n; x++)
            for (int y = 0; y < n - 2; y++)
                out[y][x] = half[y][x] + half[y + 2][x];
    }";
    let large = finished(source, &[("n", 2000)]);
    ["S1:y S2:y+2", "autovectorize"].iter().for_each(|phrase| assert_among(&large, &[phrase]));
    assert_among(&large, &["align", "prefetch"]);
    assert!(
        finished(source, &[("n", 100)]).iter().all(|recipe| !recipe.contains("fused") && recipe.contains("least 32;"))
    );
}

#[test]
fn small_calls_skip_an_allocation() {
    assert_among(&finished(include_str!("../../../kernels/matmul.c"), &[("n", 1024)])[..1], &["pack", "least 256"]);
}

#[test]
fn a_solve_with_a_scalar_sum_gets_blocks_that_are_not_skewed() {
    let source = "void solve(int n, double L[n][n], double *x, double *b) {
        for (int i = 0; i < n; i++) {
            double rest = b[i];
            for (int j = 0; j < i; j++)
                rest -= L[i][j] * x[j];
            x[i] = rest / L[i][i];
        }
    }";
    assert_among(&finished(source, &[("n", 2000)]), &["S1:i S2:i S3:i; ", "S1:0 S2:j S3:i; "]);
}

#[test]
fn the_papers_models_pad_rows_that_share_their_sets() {
    let source = include_str!("../../../kernels/matmul.c");
    with_space(source, &[], |program, machine, _| {
        let (region, machine) = (&program.regions()[0], Machine { space: SpaceName::Paper, ..machine });
        let space = Space::new(region, machine, &sizes_by_name(region, &[("n".into(), 512)]));
        let steps = |seed: usize| {
            let point = Point { structure: 0, coordinates: space.parts()[0][0].seeds[seed].coordinates.clone() };
            space.steps(0, &point).iter().map(|step| format!("{step}; ")).collect::<String>()
        };
        assert_eq!(steps(0), "at S1; tile i=8 j=8 k=8; unroll k 4; ");
        assert!(steps(2).contains("pad B") && !steps(2).contains("=8 "), "{}", steps(2));
    });
}

#[test]
fn a_packed_product_keeps_its_tuned_depth_at_larger_sizes() {
    let first = &finished(include_str!("../../../kernels/matmul.c"), &[("n", 1000)])[0];
    let depth = first.split_once(" k=").and_then(|(_, rest)| rest.split([' ', ';']).next()?.parse::<u32>().ok());
    assert!(first.contains("pack B") && depth.is_some_and(|depth| depth <= 1024), "{first}");
}

#[test]
fn each_sweep_of_a_stencil_has_its_own_numbers() {
    with_space(include_str!("../../../kernels/jacobi2d.c"), &[("n", 1000), ("steps", 50)], |_, _, space| {
        let axes = &space.parts()[0][0].axes;
        let own = axes.iter().position(|axis| axis.name == "vectors j at S2").unwrap();
        let steps_at = |vectors: usize| {
            let coordinates = (0..axes.len()).map(|axis| if axis == own { vectors } else { 0 }).collect();
            space.steps(0, &Point { structure: 0, coordinates })
        };
        let (narrow, wide) = (steps_at(0), steps_at(2));
        assert_eq!((&wide[..narrow.len()], wide.last().unwrap().to_string()), (&narrow[..], "jam j 3".into()));
    });
}

#[test]
fn a_space_is_the_same_however_its_threads_take_turns() {
    let structures = || with_space(include_str!("../../../kernels/gram.c"), &[], |_, _, space| space.structures);
    assert_eq!(structures(), structures());
}

#[test]
fn a_table_of_edit_distances_leads_with_a_wavefront() {
    let found = descriptions(include_str!("../../../kernels/edit_distance.c"), &[("n", 2000)]);
    assert_among(&found[..1], &["skew j i 1", "vectorize i"]);
}

#[test]
fn a_body_too_long_to_write_out_still_gets_vectors() {
    let terms: String = (0..120).map(|at| format!("sum = sum * w[{at}] + x[i + k + {at}];")).collect();
    let source = format!(
        "void filter(int n, float *y, const float *x, const float *w) {{
            for (int i = 0; i < n; i++) for (int k = 0; k < 15; k++) {{ float sum = y[i]; {terms} y[i] = sum; }}
        }}"
    );
    with_space(&source, &[("n", 10_000)], |_, _, space| {
        assert!(space.parts()[0].iter().any(|structure| structure.description == "vectorize i"));
    });
}

#[test]
fn the_points_of_many_bodies_can_be_numbered() {
    let product = |to, from| {
        format!(
            "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) {to}[i][j] += {from}[i][k] * w[k][j];"
        )
    };
    let products = [("a", "d"), ("b", "a"), ("c", "b"), ("d", "c")].map(|(to, from)| product(to, from)).concat();
    let source = format!(
        "void chain(int n, float a[n][n], float b[n][n], float c[n][n], float d[n][n], float w[n][n]) {{
            for (int t = 0; t < 4; t++) {{ {products} }}
        }}"
    );
    with_space(&source, &[("n", 2000)], |_, _, space| {
        assert!(space.parts()[0].iter().all(|structure| structure.size() < u64::MAX));
    });
}

#[test]
fn a_stencil_on_a_ring_of_fixed_length_is_tiled_in_time() {
    let source = "void kernel(int steps, float *a, float *b) {
        for (int t = 0; t < steps; t++) {
            for (int i = 0; i < 4000000; i++) b[i] = a[(i + 3999999) % 4000000] + a[(i + 1) % 4000000];
            for (int i = 0; i < 4000000; i++) a[i] = b[i ? i - 1 : 3999999] - b[i];
        }
    }";
    assert_among(&descriptions(source, &[("steps", 100)]), &["periodic fused2"]);
}

#[test]
fn a_table_over_intervals_takes_finished_terms_in_vectors() {
    let source = "#define MAX(a, b) ((a) >= (b) ? (a) : (b))
    void kernel(int n, int best[n][n]) {
        for (int i = n - 2; i >= 0; i--)
            for (int j = i + 1; j < n; j++) {
                best[i][j] = MAX(best[i][j], best[i][j - 1]);
                for (int k = i + 1; k < j; k++) best[i][j] = MAX(best[i][j], best[i][k] + best[k + 1][j]);
            }
    }";
    assert_among(&descriptions(source, &[("n", 1500)])[..3], &["k_block", "vectorize j"]);
}

#[test]
fn a_second_body_is_also_tried_without_its_vectors() {
    let source = "void kernel(int n, float a[n][64], float b[n][64]) {
        for (int i = 1; i < n; i++) {
            for (int j = 0; j < 64; j++) a[i][j] += b[i - 1][63 - j];
            for (int k = 0; k < 64; k++) b[i][k] *= a[i][63 - k];
        }
    }";
    let recipes = finished(source, &[("n", 100)]);
    let vector_loops: Vec<_> = recipes.iter().map(|recipe| recipe.matches("; vectorize ").count()).collect();
    assert!(vector_loops[0] == 2 && vector_loops.contains(&1), "{recipes:#?}");
}

#[test]
fn whole_avx512_registers_are_also_tried_in_halves() {
    let source = "void scale(int n, float *y, const float *gain) { for (int i = 0; i < n; i++) y[i] *= gain[i]; }";
    with_space(source, &[("n", 5000)], |program, machine, _| {
        let halved = |isa: Isa| {
            let machine = Machine { settings: Settings { isa, ..SETTINGS }, ..machine };
            let region = &program.regions()[0];
            let space = Space::new(region, machine, &sizes_by_name(region, &[("n".into(), 5000)]));
            let post_passes = space.post_passes(region, machine, space.steps(0, &first_seed(&space.parts()[0], 0)));
            let recipe = |point: &Point| post_passes.steps(point).iter().map(|step| format!("{step}; ")).collect();
            let mut recipes: Vec<String> = lattice::seeds(&post_passes.structures).iter().map(recipe).collect();
            recipes.retain(|recipe| recipe.contains("vectorize i ") && !recipe.contains("vectorize i;"));
            recipes
        };
        let is_aligned = |recipe: &String| recipe.contains("vectorize i 8;").then(|| recipe.contains("align"));
        assert_eq!(Vec::from_iter(halved(Isa::Avx512).iter().map(is_aligned)), [Some(false), Some(true)]);
        assert_eq!(halved(Isa::Avx2), [""; 0]);
    });
}
