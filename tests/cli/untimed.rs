//! The commands that run nothing.

use super::*;

#[test]
fn variants_are_distinct_repeatable_and_right() {
    let folder = Folder::with_program();
    let draw = |out: &str, seed: u32| {
        folder.json(&format!("variants p.c --function product --sample 3 --seed {seed} --out-dir {out}"));
        [1, 2, 3].map(|number| folder.read(&format!("{out}/p-00{number}.c")))
    };
    let first = draw("a", 7);
    assert!(first[0] != first[1] && first[1] != first[2] && first[0] != first[2]);
    assert_eq!(draw("b", 7), first);
    assert_ne!(draw("c", 8), first);
    let expected = folder.output_of("p.c");
    for name in ["a/p-001.c", "a/p-002.c", "a/p-003.c"] {
        assert_eq!(folder.output_of(name), expected, "{name}");
    }
}

#[test]
fn explain_shows_the_models_and_the_refusals() {
    let folder = Folder::with(&[("k.c", &[KERNEL, PRINTING].concat())]);
    let answer = folder.run("explain k.c --size n=300");
    assert_eq!(answer.status, Some(0), "{}", answer.err);
    for expected in ["k.c:3:5", "dependences", "Lam-Rothberg-Wolf", "Coleman-McKinley", "BLIS", "left alone", "puts"] {
        assert!(answer.out.contains(expected), "no `{expected}` in {}", answer.out);
    }
    let report = folder.json("explain k.c");
    let recipe = report["regions"][0]["parts"][0][0]["proposals"][0]["recipe"].as_str().unwrap();
    assert_eq!(folder.json(&format!("apply k.c --recipe '{recipe}'"))["changed"], true);
}

#[test]
fn the_papers_space_has_its_three_axes_where_they_are_legal() {
    let folder = Folder::with(&[("k.c", KERNEL), ("d.c", DIAGONAL)]);
    let structure =
        |file: &str| folder.json(&format!("explain {file} --space paper"))["regions"][0]["parts"][0][0].take();
    let [product, diagonal] = ["k.c", "d.c"].map(structure);
    assert_eq!(
        (&product["description"], &product["points"]),
        (&"unroll, tile i j k, pad A B C".into(), &22_000.into())
    );
    assert_eq!((&diagonal["description"], &diagonal["points"]), (&"unroll, pad A".into(), &220.into()));
}
