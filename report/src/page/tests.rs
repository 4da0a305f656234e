use std::fs;
use std::process::Command;

use nestune_transform::{Fp, Isa, Program, Recipe, Selection, Settings};

use super::*;
use crate::history::{Attempt, AttemptOutcome, Axis, History, Origin, Point, Setback, Structure};
use crate::{Place, Stop, Trace, TunedRegion};

pub(super) const HOSTILE: &str = "</pre><script>alert(\"x\")</script>";

fn place() -> Place {
    Place { function: "f".into(), file: HOSTILE.into(), line: 3, column: 5 }
}

fn batch_page<I: Iterator<Item = BatchEntry>>(entries: impl Fn() -> I) -> String {
    let mut page = Vec::new();
    write_batch(&mut page, HOSTILE, entries).unwrap();
    String::from_utf8(page).unwrap()
}

#[test]
fn a_batch_shows_every_ending_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kept"), "<p>a section</p>").unwrap();
    let tuned = |estimate: f64, section: &str| Ending::Tuned {
        changed: estimate > 1.0,
        speedup: Speedup { estimate, low: estimate.sqrt(), high: estimate * estimate },
        evaluations: 7,
        seconds: 45.0,
        section: folder.path().join(section),
    };
    let page = batch_page(|| {
        let declined = vec![Refusal { place: place(), cause: format!("it calls `{HOSTILE}`"), help: None }];
        let endings = [
            tuned(9.0, "kept"),
            tuned(1.0, "lost"),
            Ending::NothingToTune { message: HOSTILE.into(), declined },
            Ending::Failed { message: format!("it crashed\n{HOSTILE}") },
            Ending::NotStarted,
            Ending::NothingToTune { message: "nothing to tune in a: b.c: no loops".into(), declined: Vec::new() },
            Ending::Failed { message: "it is rejected:\nIn function f:\nk.c:1: error: a typo\n  ^".into() },
        ];
        endings.into_iter().map(|ending| BatchEntry { name: HOSTILE.into(), ending })
    });
    let expected = [
        "3.00×</strong><p>Geometric mean over the 2 files",
        "14 evaluations in 1.5 min",
        "3.00× to 81.00×",
        "<p>a section</p>",
        "The details are missing",
        "it calls <code>&lt;/pre&gt;&lt;script&gt;",
        ">it crashed</td>",
        ">no loops</td>",
        ">k.c:1: error: a typo</td>",
        "not started",
    ];
    assert_eq!(expected.into_iter().find(|text| !page.contains(text)), None, "{page}");
    assert!(!page.contains("<script") && page.ends_with(CLOSING));
    for number in 1..=7 {
        let uses = |attribute: &str| page.matches(&format!("{attribute}file-{number}\"")).count();
        assert_eq!([uses("href=\"#"), uses("id=\"")], [1, 1]);
    }
}

#[test]
fn an_empty_batch_claims_no_speedup() {
    let page = batch_page(std::iter::empty);
    assert!(page.contains("No file was searched") && !page.contains("NaN"));
}

fn structure(lengths: &[u32]) -> Structure {
    let axis =
        |(number, length): (usize, &u32)| Axis { name: format!("axis{number}"), values: (1..=*length).collect() };
    Structure { description: "tile".into(), axes: lengths.iter().enumerate().map(axis).collect() }
}

/// The coordinates of every point, with the last axis moving fastest.
fn all_points(structure: &Structure) -> Vec<Vec<usize>> {
    structure.axes.iter().fold(vec![Vec::new()], |starts, axis| {
        starts.iter().flat_map(|start| (0..axis.values.len()).map(|at| [&start[..], &[at]].concat())).collect()
    })
}

#[test]
fn the_heat_map_takes_the_axes_that_matter() {
    let structure = structure(&[4, 3, 1, 4]);
    let all = all_points(&structure);
    let points: Vec<_> = all.iter().map(|at| (&at[..], Ok(1.0 + at[3] as f64 + 0.1 * at[1] as f64))).collect();
    assert_eq!(heat::telling_axes(&structure, &points), [3, 1, 0]);
    let map = heat::heat_map(&structure, &points, None).0;
    assert!(map.contains("axis3 = 4\naxis1 = 2\n4.10×, 4 points") && map.contains("Not shown: <code>axis0"), "{map}");
}

#[test]
fn a_heat_map_fills_only_the_cells_that_were_tried() {
    let line = heat::heat_map(&structure(&[9]), &[(&[2], Ok(1.0)), (&[5], Err(Setback::TooSlow))], Some(&[2])).0;
    assert!(line.matches("<g ").count() == 2 && line.contains("axis0 = 6\ntoo slow to finish"), "{line}");
    let point = heat::heat_map(&structure(&[]), &[(&[], Ok(1.0))], Some(&[])).0;
    assert!(point.matches("<g ").count() == 1 && point.contains("no numbers to choose"), "{point}");
}

/// Its statement is on line 3.
fn program() -> Program {
    let preprocess = |text: &[u8]| {
        let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        fs::write(&file, text).unwrap();
        Ok(Command::new("cc").args(["-E", "-dD"]).arg(file.path()).output().unwrap().stdout)
    };
    let source = b"void f(int n, float *x) {\r\nfor (int i = 0; i < n; i++) /* \xe9 */\r\nx[i] *= 2;\r\n}\r\n";
    Program::analyse("kernel.c".as_ref(), source.into(), &preprocess, &Selection::Automatic).unwrap()
}

#[test]
fn thousands_of_evaluations_make_a_short_section() {
    const EVALUATIONS: u64 = 20_000;
    let structure = structure(&[100, 20, 10]);
    let attempt = |(index, coordinates): (u64, Vec<usize>)| Attempt {
        points: vec![(0, Point { structure: 0, coordinates })],
        outcome: match index % 10 {
            0 => AttemptOutcome::Untimed(Setback::TooSlow),
            _ => AttemptOutcome::Timed {
                times: vec![1.0 + (index * 7919 % 1009) as f64 / 500.0],
                code_bytes: 500 + index % 997,
            },
        },
        origin: Origin::ThisRun,
    };
    let attempts = (0..EVALUATIONS).zip(all_points(&structure)).map(attempt).collect();
    let search = History { parts: vec![vec![structure]], attempts, winner: None };
    let trace = Trace { search, post_passes: None, original: 9.0, is_shortened: false };
    let report = TunedRegion {
        name: "f".into(),
        place: place(),
        sizes: Default::default(),
        changed: false,
        recipe: String::new(),
        speedup: None,
        reason: None,
        remarks: Vec::new(),
        original_seconds: 9.0,
        original_cycles: None,
        tuned_cycles: None,
        evaluations: EVALUATIONS as usize,
        stop: Stop::Budget,
        front: Vec::new(),
    };
    let charts = curves::curves(&report, &trace).0 + &space::spaces(program().regions()[0].kernel(), &trace).0;
    assert!(charts.contains("2000 too slow to finish") && charts.contains("axis0 = 97 to 100"));
    assert!(charts.len() < 80_000, "{}", charts.len());
}

#[test]
fn the_source_is_shown_whatever_its_encoding_and_line_ends() {
    let (program, settings) = (program(), Settings { isa: Isa::Portable, fp: Fp::Exact });
    let output = program.rewrite(&"unroll i 2".parse().unwrap(), settings).unwrap();
    let sources = source::Sources::new(&program, &output);
    let shown = sources.of_region(&program.regions()[0]).0;
    assert!(
        shown.contains("<i></i>for (int i = 0; i &lt; n; i++) /* \u{fffd} */\n<i></i>x[i] *= 2;\n</pre>"),
        "{shown}"
    );
    assert!(shown.contains("x[i + 1]") && shown.ends_with("<i></i>}\n</pre></div>"), "{shown}");
    let rest = sources.difference().0;
    assert!(rest.contains("nt_f_1_guard") && !rest.contains("x[i + 1]") && !rest.contains("<del>"), "{rest}");
}

#[test]
fn every_step_has_a_sentence() {
    let text = "when n=..9; at S1; interchange i j; order k i j; tile i=8 j=4; block b=4 S1:2i+1; distribute i; \
        skew j i 1; unroll i 2; jam i 3; vectorize i; jam i 3; split i; align i; parallel i.1 4; scratch 9; least 5; \
        exact; autovectorize; optimize peel; prefetch i@S1 8; pack B before i.2 along j; pad A 8";
    let steps = &text.parse::<Recipe>().unwrap().sections[0].1;
    let explained = words::explained(steps, program().regions()[0].kernel());
    assert_eq!(explained.len(), steps.len());
    assert_eq!(explained[1].1, "Take the loops around the statement on line 3.");
    assert!(explained[9].1.starts_with("Run 3 iterations of loop `i` side by side"));
    assert_eq!(explained[11].1, "Take 3 vectors of loop `i` at a time.");
}
