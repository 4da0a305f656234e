//! Whatever a vector loop leaves scalar has a remark, with its line and its cause.

use nestune_transform::{Fp, Isa, Settings};

use crate::common;

/// The remarks on a loop over `i` whose body is in line 4.
fn remarks(isa: Isa, body: &str, recipe: &str) -> Vec<String> {
    let source = format!(
        "#include <math.h>\nvoid kernel(int n, float *restrict y, const float *restrict x, int *restrict k, char *restrict c, \
         long double *restrict l, float (*restrict m)[99]) {{\nfor (int i = 0; i < n; i++) {{\n{body}\n}}\n}}\n"
    );
    let (recipe, settings) = (recipe.parse().unwrap(), Settings { isa, fp: Fp::Exact });
    let (_, remarks) = common::analyse_kernel(source).rewrite_with_remarks(&recipe, settings).unwrap();
    assert!(remarks.iter().all(|remark| remark.line == 4), "{remarks:?}");
    remarks.into_iter().map(|remark| remark.message).collect()
}

#[test]
fn each_cause_is_named() {
    for (body, expected) in [
        ("l[i] *= 2;", "S1 stays scalar: there are no vectors of `long double`"),
        ("y[0] += x[i];", "S1 stays scalar: each iteration updates `y` in turn, and the order of its floating-point"),
        ("y[0] += x[i] / k[i];", "`y` is updated lane by lane, since the order of its floating-point operations"),
        ("y[0] += x[i] * m[i][0];", "S1 stays scalar: each iteration updates `y` in turn"),
        ("k[i] = k[i] ? 100 / k[i] : 1;", "S1 stays scalar: it divides integers under a condition"),
        ("y[i] = x[i] > 0 ? logf(x[i]) : 0;", "S1 stays scalar: it calls `logf` under a condition"),
        ("if (k[i]) y[i] = x[9 * i]; else k[i] = 1;", "S1 stays scalar: it reads `x` under a condition"),
        ("y[i] = expf(x[i]);", "`expf` is called lane by lane"),
        ("y[i] = x[k[i]];", "`x` is read lane by lane, since the data decides where"),
        ("y[k[i]] = x[i];", "`y` is written lane by lane, since the data decides where"),
        ("k[i] = 100 / k[i];", "its integers are divided lane by lane"),
        ("y[i] = x[30 * i];", "`x` is read lane by lane, since its elements are not next to each other"),
        ("m[i][0] = x[i];", "`m` is written lane by lane, since its elements are not next to each other"),
        ("if (c[i] > 0) c[i] = 0;", "`c` is written lane by lane where its condition differs"),
    ] {
        let got = remarks(Isa::Avx2, body, "vectorize i");
        assert!(matches!(&got[..], [only] if only.starts_with(expected)), "{body}: {got:?}");
    }
    let got = remarks(Isa::Avx2, "int j = 0; while (x[k[j]] > 0) j++; y[i] = j;", "search");
    assert!(matches!(&got[..], [only] if only.starts_with("S2 stays scalar: its loop is no search")), "{got:?}");
    let got = remarks(Isa::Avx2, "y[i] = x[i];", "tile i=3; vectorize i");
    assert_eq!(got, ["S1 stays scalar: `i` has too few iterations for a vector"]);
    let got = remarks(Isa::Avx2, "y[i + 1] = y[i] + x[i];", "vectorize i; split i");
    assert_eq!(got, ["S1 stays scalar: iterations of `i` that would share a vector depend on each other"]);
}

#[test]
fn vector_code_and_scalar_loops_get_none() {
    for (isa, body, recipe) in [
        (Isa::Avx2, "y[i] = x[i] > 0 ? sqrtf(x[i]) : 0;", "vectorize i"),
        (Isa::Avx2, "y[i] = x[i > 0 ? i - 1 : 0];", "vectorize i"),
        (Isa::Avx2, "float z = x[i]; while (z < 4 && z > 0) z *= 2; y[i] = z;", "vectorize i"),
        (Isa::Avx2, "int j = 0; while (j < n && x[j] < y[i]) j++; k[i] = j;", "search"),
        (Isa::Avx2, "if (x[i] > y[0]) y[0] = x[i], k[0] = i;", "vectorize i"),
        (Isa::Avx2, "if (k[i]) k[i] = c[i];", "vectorize i 32"),
        (Isa::Avx2, "y[2 * i] = x[3 * i], y[2 * i + 1] = x[3 * i + 2];", "vectorize i"),
        (Isa::Avx2, "k[0] += c[i];", "vectorize i"),
        (Isa::Avx2, "for (int j = 0; j < 96; j++) y[i] += m[i][j];", "vectorize i; unroll j 4"),
        (Isa::Avx2, "y[i] = expf(x[k[i]]);", "jam i 4"),
        (Isa::Avx512, "if (k[i]) k[i] = c[i];", "vectorize i"),
    ] {
        assert_eq!(remarks(isa, body, recipe), [""; 0], "{body}");
    }
}
