//! `explore` and `train`, and what `tune` shares with them.

use super::*;

const SUM: &str = "\
#include \"sum.h\"
unsigned sum(const unsigned *values, int count)
{
    unsigned total = 0;
    for (int i = 0; i < count; i++)
        total += values[i] ^ MASK;
    return total;
}

void cold(unsigned *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = i;
}
";

const HEADER: &str = "#define MASK 5\nunsigned sum(const unsigned *, int);\nvoid cold(unsigned *, int);\n";

const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include "lib/sum.h"
int main(int argc, char **argv)
{
    static unsigned values[8000];
    unsigned seed = 0, total = 0;
    if (argc < 2 || scanf("%u", &seed) != 1)
        return fputs("no input\n", stderr), 4;
    cold(values, 8000);
    values[0] = seed;
    for (int round = 0; round < 40000; round++)
        total = sum(values, atoi(argv[1]));
    printf("%s %s %u\n", __FILE__, argv[0], total);
    return 0;
}
"#;

const SMALL_TREE: &str = r#"{"format": 1, "trained": {"processor": "", "compiler": "", "programs": 0, "functions": 0},
    "estimator": {"cycles": 1, "instruction_cache": 0, "loads": 0, "mispredictions": 0, "load_latency": 4},
    "children": [{"configuration": "no-ivopts", "children": [{"configuration": "tracer"}]},
                 {"configuration": "O3", "children": [{"configuration": "O3 no-vectorize"}]}]}"#;

fn two_files() -> Folder {
    Folder::with(&[
        ("src/main.c", DRIVER),
        ("src/lib/sum.c", SUM),
        ("src/lib/sum.h", HEADER),
        ("in", "7"),
        ("tree.json", SMALL_TREE),
    ])
}

fn printed(folder: &Folder, root: &str) -> Vec<u8> {
    let script = "gcc -O2 -Wall -Wextra -Werror main.c lib/sum.c -o ../program && ../program 7001 < ../in";
    let output = Command::new("sh").args(["-c", script]).current_dir(folder.path(root)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_program_of_several_files_is_explored_and_builds_as_before() {
    let folder = two_files();
    let report = folder.json("explore src/main.c src/lib/sum.c --stdin in --tree tree.json --out-dir out -- 8000");
    let [function] = &report["functions"].as_array().unwrap()[..] else { panic!("{report}") };
    let facts = [&report["evaluation"], &function["function"], &function["proposed"], &function["compilations"]];
    assert_eq!(facts, [&Value::from("estimated"), &"sum".into(), &"O3".into(), &4.into()]);
    // A function whose samples are missed would have no figure, or an absurd one.
    assert!(function["sampled_speedup"].as_f64().is_some_and(|speedup| speedup < 50.0), "{function}");
    assert_eq!(folder.read("out/main.c"), folder.read("src/main.c"));
    assert_eq!(printed(&folder, "out"), printed(&folder, "src"));

    let recipe = report["files"][1]["recipe"].as_str().unwrap_or("v1");
    assert_eq!(report["changed"], recipe.contains("compile sum O3"));
    folder.json(&format!("apply src/lib/sum.c --recipe '{recipe}' -o again.c"));
    assert_eq!(folder.read("again.c"), folder.read("out/lib/sum.c"));
}

/// Its result shows whether the compiler has unrolled its inner loop.
const IS_UNROLLED: &str = r#"
    __attribute__((noinline)) int is_unrolled(const int *values, int count) {
        int known = 0;
        for (int i = 0; i < count; i++)
            for (int j = 0; j < 3; j++)
                known |= __builtin_constant_p(j) + values[i + j] % 7;
        return known;
    }"#;

#[test]
fn a_setting_that_changes_the_output_is_left_out() {
    let source = r#"
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            static int values[90003];
            int known = 0;
            for (volatile int count = 90000; clock() < CLOCKS_PER_SEC / 20;)
                known = is_unrolled(values, count);
            printf("%d\n", known);
            fflush(stdout);
            _exit(0);
        }"#;
    let folder = Folder::with(&[("p.c", &[IS_UNROLLED, source].concat()), ("tree.json", SMALL_TREE)]);
    let report = folder.json("explore p.c --tree tree.json --out-dir out --budget 12s");
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("wrote no counts") && report["evaluation"] == "timed", "{warnings}");
    assert!(
        warnings.contains("`O3` is left out for `is_unrolled`, because the program printed something else"),
        "{warnings}"
    );
    assert_eq!(folder.output_of("out/p.c"), b"0\n");
}

/// Its work is in a thread of a child, and its result is in a file, beside a line and a name that change.
const BUSY: &str = r#"
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/wait.h>
    #include <time.h>
    #include <unistd.h>
    static void *work(void *known) {
        static int values[90003];
        for (volatile int count = 90000; clock() < CLOCKS_PER_SEC / 16;)
            *(int *)known = is_unrolled(values, count);
        return NULL;
    }
    int main(void) {
        int known = 0, status;
        char name[30];
        pthread_t thread;
        if (!fopen("lock", "wx") || usleep(10000))
            return 1;
        if (fork() > 0)
            return wait(&status) < 0 || status;
        pthread_create(&thread, NULL, work, &known);
        pthread_join(thread, NULL);
        sprintf(name, "result.%d", getpid());
        fprintf(fopen(name, "w"), "process %d\nknown %d\n", getpid(), known);
    }"#;

#[test]
fn a_setting_that_changes_a_written_file_is_left_out() {
    let folder = Folder::with(&[("p.c", &[IS_UNROLLED, BUSY].concat()), ("tree.json", SMALL_TREE)]);
    let report = folder.json("explore p.c --tree tree.json --evaluate timed --out-dir out --budget 5m");
    let warnings: Vec<_> = report["warnings"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    let left_out: Vec<_> = warnings.iter().filter(|warning| warning.contains("is left out")).collect();
    assert!(!left_out.is_empty() && left_out.iter().all(|it| it.contains(r#""known 1" for "known 0""#)), "{report}");
    assert!(warnings[0].contains("what differs between runs of the original is not compared"), "{report}");
    assert!(!folder.read("out/p.c").contains("O3") && !folder.path("lock").exists());
}

#[test]
fn an_unfit_program_is_told_what_would_help() {
    let folder = Folder::with(&[
        ("main.c", DRIVER),
        ("lib/sum.c", SUM),
        ("lib/sum.h", HEADER),
        ("lacking.c", "int absent(void);\nint main(void) { return absent(); }"),
        ("quick.c", "int main(void) { return 0; }"),
        ("crash.c", "void abort(void);\nint main(void) { abort(); }"),
        (
            "fickle.c",
            "#include <stdio.h>\n#include <unistd.h>\nint main(void) { printf(\"a\\npid %d\\n\", getpid()); }",
        ),
        ("endless.c", "int main(void) { for (;;); }"),
    ]);
    for (line, status, cause) in [
        (
            "main.c lib/sum.c",
            1,
            "exited with status 4; its last messages were:\nno input\n  help: its arguments go after `--`",
        ),
        ("main.c lib/sum.c", 1, "`--stdin FILE`; if that is how it should end, give `--status 4`"),
        ("main.c lib/sum.c --status 4", 1, "a profile needs 20 ms\n  help: give it more work"),
        ("main.c lib/sum.c --stdin absent", 1, "cannot read the program's input absent"),
        ("lib/sum.c", 1, "has no `main`"),
        ("lacking.c", 1, "undefined reference to `absent"),
        ("crash.c", 1, "crashed by aborting"),
        ("fickle.c", 1, "prints something else on each run: \"pid "),
        ("fickle.c --ignore-lines pid", 1, "a profile needs 20"),
        ("endless.c --budget 2s", 1, "raise --budget"),
        ("quick.c --tree quick.c", 1, "is not a tree"),
        ("quick.c --hot 0", 2, "from 1 to 100"),
    ] {
        folder.fails(&format!("explore {line} --out-dir out"), status, cause);
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn no_output_lands_on_an_input() {
    let folder = two_files();
    folder.fails("explore src/main.c src/lib/sum.c --stdin in --out-dir src -- 8000", 2, "never written to");
    folder.fails("explore src/main.c src/lib/sum.c --stdin in --out-dir out --function f -- 8000", 2, "goes to `sum`");
}

#[test]
fn headers_follow_their_sources_and_namesakes_are_told_apart() {
    let namesake = "static int sum(int a) { return a; }\nint backtrace(int a) { return sum(a); }\n";
    let main = DRIVER.replace("#include \"lib/sum.h\"", "#include <sum.h>\n#ifdef DEBUG\n#include \"debug.h\"\n#endif");
    let folder = Folder::with(&[
        ("src/main.c", &main),
        ("src/a=1.c", SUM),
        ("src/z.c", namesake),
        ("src/debug.h", ""),
        ("include/sum.h", HEADER),
        ("in", "7"),
        ("tree.json", &SMALL_TREE.replace("O3", "prefetch")),
    ]);
    let report = folder.json(
        "explore src/main.c src/a=1.c src/z.c -I include --stdin in --tree tree.json --out-dir out --budget 8s -- 8000",
    );
    assert_eq!(report["functions"][0]["file"], "src/a=1.c");
    assert!(["out/src/z.c", "out/src/debug.h", "out/include/sum.h"].iter().all(|name| folder.path(name).is_file()));
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn training_resumes_and_its_tree_is_walked() {
    let folder = two_files();
    for (from, to) in [("src/lib/sum.c", "src/sum.c"), ("src/lib/sum.h", "src/sum.h"), ("in", "src.stdin")] {
        fs::copy(folder.path(from), folder.path(to)).unwrap();
    }
    fs::write(folder.path("src.args"), "8000").unwrap();
    let train = || folder.json("train . -o own.json --keep 2 --rounds 2 --ways 1 --runs 1");
    let (first, second) = (train(), train());
    assert_eq!((&first["reused"], &first["rounds"][0]["candidates"]), (&0.into(), &24.into()));
    assert!(second["reused"].as_u64() >= Some(24) && second["tree"] == first["tree"], "{second}");
    assert!(first["tree"]["estimator"]["cycles"].is_number() && first["tree"]["trained"]["functions"] == 1);

    fs::write(folder.path("k.c"), KERNEL).unwrap();
    let report = folder.json("tune k.c --size n=40 --strategy tree --tree own.json");
    assert!((1..=2).contains(&report["evaluations"].as_u64().unwrap()), "{report}");
}

#[test]
fn the_shipped_tree_tunes_in_six_evaluations() {
    let report = Folder::with_program().json("tune p.c --strategy tree");
    assert!((3..=6).contains(&report["evaluations"].as_u64().unwrap()), "{report}");
    assert_eq!((&report["regions"][0]["stop"], &report["defects"]), (&"exhausted".into(), &Value::Array(Vec::new())));
}

#[test]
fn tune_leaves_the_nests_of_a_cold_function() {
    let source = [
        KERNEL,
        r#"
        #include <time.h>
        static double m[3][30][30];
        __attribute__((noinline)) void spin(void) {
            while (clock() < CLOCKS_PER_SEC / 2)
                for (volatile int i = 0; i < 100000; i++);
        }
        int main(void) { for (int i = 0; i < 30; i++) m[1][i][i] = 1; product(30, m[0], m[1], m[2]); spin(); return m[0][1][2] != 0; }"#,
    ];
    let folder = Folder::with(&[("p.c", &source.concat())]);
    folder.fails("tune p.c", 3, "in `main`: this function is not hot");
}

#[test]
#[ignore = "takes ten seconds"]
fn tune_takes_a_nest_whose_time_is_in_a_helper() {
    let source = r#"
        #include <time.h>
        static double a[4000], b[4000];
        __attribute__((noinline)) static double shape(double x) { return x / (1 + x / (2 + x / (3 + x / (4 + x)))); }
        __attribute__((noinline)) void smooth(void) { for (int i = 0; i < 4000; i++) b[i] = shape(a[i]); }
        int main(void) { while (clock() < CLOCKS_PER_SEC / 2) smooth(); return 0; }"#;
    let report = Folder::with(&[("p.c", source)]).json("tune p.c --evals 1 --hot 50");
    assert_eq!(report["regions"][0]["function"], "smooth");
}
