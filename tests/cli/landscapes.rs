//! `sweep` and `replay`.

use super::*;

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_sweep_resumes_and_its_landscape_replays_without_a_compiler() {
    let folder = Folder::with(&[("k.c", KERNEL)]);
    let sweep = |options: &str| {
        let report = folder
            .json(&format!("sweep k.c --size n=24 --space paper --fix tile=8 --fix unroll=2 -o k.json {options}"));
        assert_eq!((&report["complete"], &report["defects"]), (&true.into(), &Value::Array(Vec::new())));
        assert!(
            report["noise_floor"].is_number()
                && report["best_recipe"].as_str().unwrap().contains("tile i=8 j=8 k=8; unroll k 2")
        );
        ["points", "reused"].map(|field| report[field].as_u64().unwrap())
    };
    assert_eq!([sweep("--sample 3"), sweep("")], [[3, 0], [11, 3]]);

    let output =
        folder.command("replay k.json --strategy exhaustive --evals 99 --json").env("PATH", "").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&report["points"], &report["evaluations"], &report["gap"]["p90"]),
        (&11.into(), &11.into(), &0.0.into())
    );
}
