//! What cannot be done is refused with its cause.

use super::*;

#[test]
fn bad_files_are_named() {
    let invalid = KERNEL.replace("B[k][j];", "D[k][j];");
    let folder = Folder::with(&[("invalid.c", &invalid), ("lost.c", "#include \"lost.h\"\n"), ("dir.c/x", "")]);
    for command in ["tune", "explain", "variants --out-dir v", "apply --recipe 'interchange i j'"] {
        folder.fails(&format!("{command} missing.c"), 1, "missing.c: No such file");
        folder.fails(&format!("{command} dir.c"), 1, "dir.c: Is a directory");
        folder.fails(&format!("{command} invalid.c"), 1, "invalid.c:6:");
        folder.fails(&format!("{command} lost.c"), 1, "lost.h");
    }
}

#[test]
fn wrong_usage_is_named() {
    let folder = Folder::with(&[("k.c", KERNEL), ("d.c", DIAGONAL)]);
    folder.fails("tune k.c", 2, "--size n=");
    folder.fails("tune k.c --size n=8,m=8", 2, "`m`");
    folder.fails("tune k.c --size n", 2, "n=512");
    folder.fails("tune k.c --function nothing", 2, "`nothing`");
    folder.fails("tune k.c --size n=8 --budget soon", 2, "--budget");
    folder.fails("tune k.c --size n=8 -o ./k.c", 2, "never written");
    folder.fails("tune k.c --size n=8 -- 5", 2, "no `main`");
    folder.fails("tune k.c --size n=8,9,10,m=1,2", 2, "give one, or as many");
    folder.fails("tune k.c --size n=8 --size n=9", 2, "twice");
    folder.fails("tune k.c --measure cachegrind --cache 24K:4:64,1M:8:64", 2, "power of two");
    folder.fails("explain k.c --size n=8,9", 2, "several values");
    folder.fails("tune k.c --strategy best", 2, "surrogate");
    folder.fails("tune k.c --cache 32K:8:64", 2, "two or three levels");
    folder.fails("tune k.c --cache 32K:0:64,1M:8:64", 2, "1 to 64 ways");
    folder.fails("tune k.c --max-code-size big", 2, "32K");
    folder.fails("tune k.c --measure cachegrind --threads 2", 2, "--threads");
    folder.fails("sweep k.c --size n=8 --space paper --fix skew=1 -o l", 2, "pad, tile, unroll");
    folder.fails("sweep k.c --size n=8 --space paper --fix pad=11 -o l", 2, "cannot be fixed at 11");
    folder.fails("replay k.c", 1, "not a landscape");
    folder.fails("apply k.c --recipe 'when m=1..; unroll k 2'", 2, "the sizes are n");
    folder.fails("apply k.c --recipe 'fold i'", 2, "fold");
    folder.fails("apply d.c --recipe 'interchange i j'", 2, "that order would be lost");
    assert_eq!(folder.read("k.c"), KERNEL);

    let error: Value = serde_json::from_str(&folder.run("tune k.c --json --no-such-option").out).unwrap();
    assert_eq!(error["status"], 2);
}

#[test]
fn nothing_to_tune_gives_the_reasons() {
    let folder = Folder::with(&[("g.c", PRINTING), ("empty.c", "")]);
    for command in ["tune", "explain", "variants --out-dir v"] {
        folder.fails(&format!("{command} g.c"), 3, "g.c:");
        folder.fails(&format!("{command} empty.c"), 3, "no loop");
    }
}

#[test]
fn a_broken_compiler_is_named() {
    let folder = Folder::with(&[("k.c", KERNEL)]);
    folder.fails("tune k.c --size n=8 --cc no-such-compiler", 1, "no-such-compiler");
    folder.fails("tune k.c --size n=8 --cc false", 1, "false");
    folder.fails("tune k.c --size n=8 --cflags=-fno-such-flag", 1, "-fno-such-flag");
}

#[test]
fn an_original_that_crashes_or_hangs_is_named() {
    let program = |statement| [KERNEL, &MAIN.replace("/* before */", statement)].concat();
    let folder = Folder::with(&[("crash.c", &program("abort();")), ("hang.c", &program("for (;;) rand();"))]);
    folder.fails("tune crash.c --function product", 1, "crashed by aborting");
    folder.fails("tune hang.c --function product --budget 2s", 1, "--budget");
}
