//! Regions across calls.

use serde_json::Value;

use super::Folder;

const PASSES: &str = "#include <stdlib.h>
void scale(int h, int w, const float *in, float *to)
{
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) to[y * w + x] = in[y * w + x] * 3;
}
void blur(int h, int w, const float *in, float *to)
{
    for (int y = 1; y < h - 1; y++)
        for (int x = 0; x < w; x++) to[y * w + x] = in[(y - 1) * w + x] + in[(y + 1) * w + x];
}
void both(int h, int w, const float *in, float *out)
{
    float *middle = malloc(sizeof(float) * h * w);
    scale(h, w, in, middle);
    blur(h, w, middle, out);
    free(middle);
}
";

fn names(report: &Value) -> Vec<&str> {
    report["regions"].as_array().unwrap().iter().map(|region| region["name"].as_str().unwrap()).collect()
}

#[test]
fn a_named_function_takes_in_those_that_it_calls() {
    let folder = Folder::with(&[("k.c", PASSES)]);
    assert_eq!(names(&folder.json("explain k.c --function both")), ["scale", "blur", "both"]);
    assert_eq!(names(&folder.json("explain k.c --function blur")), ["blur"]);
}

#[test]
fn a_loop_that_repeats_a_noinline_kernel_is_left_to_that() {
    let regions = |attribute: &str| {
        let source = format!(
            "{attribute} void halve(int n, float *x) {{ for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[i * n + j] /= 2; }}
             void repeat(int n, float *x) {{ for (int round = 0; round < n; round++) halve(n, x); }}"
        );
        names(&Folder::with(&[("k.c", &source)]).json("explain k.c")).join(" ")
    };
    assert_eq!([regions(""), regions("__attribute__((noinline))")], ["halve repeat", "halve"]);
}

#[test]
fn the_first_candidate_for_large_arrays_folds_the_intermediate() {
    let report = Folder::with(&[("k.c", PASSES)]).json("explain k.c --function both --size h=4000 --size w=4000");
    let region = report["regions"][2].to_string();
    assert!(region.contains("fold middle") && region.contains("block fused="), "{region}");
}

#[test]
fn passes_without_a_main_are_checked_and_timed_together() {
    let folder = Folder::with(&[("k.c", PASSES)]);
    folder.outcome("tune k.c --function both --size h=700 --size w=700 --evals 3 --results results");
    let files = std::fs::read_dir(folder.path("results")).unwrap().map(|file| file.unwrap().path());
    let journals = files.filter(|path| path.to_string_lossy().ends_with(".journal.jsonl"));
    let lines: String = journals.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(lines.lines().any(|line| line.contains("fold middle") && line.contains("\"timed\"")), "{lines}");
}
