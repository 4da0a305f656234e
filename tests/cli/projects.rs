//! `tune --out-dir`: whole projects, from their own builds and from lists of files.

use super::*;

/// It walks down the columns, which any of the models' first points mends many times over.
const COLUMNS: &str = "\
#ifndef SUMS_H
#define SUMS_H
static inline void column_sums(int n, int *sums, const unsigned char *pixels)
{
    for (int x = 0; x < n; x++)
        for (int y = 0; y < n; y++)
            sums[x] += pixels[y * n + x];
}
int weigh(int n, int *sums, const unsigned char *pixels);
#endif
";

const WEIGH: &str = "\
#include \"../include/sums.h\"
int weigh(int n, int *sums, const unsigned char *pixels)
{
    column_sums(n, sums, pixels);
    return sums[n / 2] % SCALE;
}
";

/// It prints a time that is rounded, and so the same in most runs of one build.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <sums.h>
int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 64, total = 0, *sums = calloc(n, sizeof *sums);
    unsigned char *pixels = calloc(n, n);
    for (int e = 0; e < n * n; e += 97)
        pixels[e] = e;
    for (int round = 0; round < 24; round++)
        total += weigh(n, sums, pixels);
    printf("%d %d\n", total, sums[n - 1]);
    if (argc < 3)
        printf("%ld\n", (long)clock() / (CLOCKS_PER_SEC / 50));
    return 0;
}
"#;

/// As a build does that is up to date, it makes nothing a second time. The hot file has a flag of its own, and its object
/// is left only in an archive.
const BUILD: &str = "\
set -e
[ -e app ] && exit
mkdir -p out && cd out
gcc -O2 -Wall -Werror -DSCALE=7 -MMD -c ../src/weigh.c
ar rc libweigh.a weigh.o && rm weigh.o
echo '-O2 -I../include' > flags
gcc @flags -c ../src/main.c -o main.o && rm flags
gcc main.o -L. -lweigh -o linked -Wl,-Map=map
cp linked ../app";

fn project() -> Folder {
    Folder::with(&[("include/sums.h", COLUMNS), ("src/weigh.c", WEIGH), ("src/main.c", DRIVER), ("build.sh", BUILD)])
}

fn shell(folder: &Folder, line: &str) -> String {
    let output = Command::new("sh").args(["-c", line]).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_header_is_tuned_from_the_build_and_the_result_installs_replays_and_resumes() {
    let (folder, line) = (project(), "tune --build 'sh build.sh' --out-dir tuned --evals 2 --budget 30s -- ./app 1024");
    let tuned = folder.json(line);
    assert_eq!(tuned["defects"], Value::Array(Vec::new()));
    assert!(tuned["check"].as_str().unwrap().starts_with("the same status, output and files"));
    let header = tuned["files"].as_array().unwrap().iter().find(|it| it["file"] == "include/sums.h").expect("changed");
    assert_eq!(header["unit"], "src/weigh.c");
    assert_eq!([&tuned["functions"][0]["function"], &tuned["functions"][0]["outcome"]], ["weigh", "tuned"]);
    assert!(tuned["program_speedup"]["low"].as_f64().unwrap() > 1.0);
    assert_eq!(folder.read("include/sums.h"), COLUMNS);

    let recipe = header["recipe_file"].as_str().unwrap();
    folder.json(&format!("apply include/sums.h --unit src/weigh.c -DSCALE=7 --recipe @{recipe} -o replayed.h"));
    assert_eq!(folder.read("replayed.h"), folder.read("tuned/include/sums.h"));

    // The build now compiles nothing, and the stale file is an earlier run's own.
    shell(
        &folder,
        "cp tuned/include/sums.h tuned/stale.h; cp tuned/nestune-recipes/include/* tuned/nestune-recipes/stale.h.recipe",
    );
    assert_eq!(folder.json(line)["reused"], 2);
    assert!(!folder.path("tuned/stale.h").exists());

    let before = shell(&folder, "./app 333 quiet");
    assert_eq!(shell(&folder, "cp -r tuned/. . && rm -r app out && sh build.sh && ./app 333 quiet"), before);
    assert!(folder.read("include/sums.h").contains("nestune recipe"));

    // An installed result is not tuned again, and its recipe stays. `main` is restored, so something is left to tune.
    fs::write(folder.path("src/main.c"), DRIVER).unwrap();
    shell(&folder, "rm -r app out");
    let again = folder.run(&line.replace("30s", "8s").replace("1024", "6000"));
    assert!(again.err.contains("warning: include/sums.h is an output of nestune"), "{}", again.err);
    let told = again.out + &again.err;
    assert!(told.contains("its file is an output of nestune"), "{told}");
    assert!(folder.path(recipe).exists() && folder.path("tuned/nestune.patch").exists());
    assert!(folder.read(recipe).starts_with("# Replay with: nestune apply include/sums.h --unit src/weigh.c --recipe"));
}

/// Each run shows a microsecond in a few other timers, so plain reruns of the original never reveal them all.
#[test]
#[ignore = "needs many builds and timed runs"]
fn timers_around_no_work_are_not_taken_for_results() {
    let timers = r#"for (int timer = 0; timer < 400; timer++) {
        struct timeval start, end;
        gettimeofday(&start, 0), gettimeofday(&end, 0);
        printf("timer %d: %ld\n", timer, (end.tv_sec - start.tv_sec) * 1000000 + end.tv_usec - start.tv_usec);
    }
    return 0;"#;
    let driver = DRIVER.replace("return 0;", timers).replace("<time.h>", "<sys/time.h>\n#include <time.h>");
    let folder = Folder::with(&[("include/sums.h", COLUMNS), ("src/weigh.c", WEIGH), ("src/main.c", &driver)]);
    let tuned =
        folder.json("tune src/main.c src/weigh.c -I include -DSCALE=7 --out-dir tuned --evals 2 --budget 30s -- 1024");
    assert_eq!(tuned["defects"], Value::Array(Vec::new()));
    assert!(folder.read("tuned/include/sums.h").contains("nestune recipe"));
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_result_that_is_only_beside_a_time_checks_no_settings() {
    let driver = DRIVER.replace(r#""%d %d\n", total,"#, r#""%ld %d %d\n", (long)clock(), total,"#);
    let folder = Folder::with(&[("include/sums.h", COLUMNS), ("src/weigh.c", WEIGH), ("src/main.c", &driver)]);
    let line = "tune src/main.c src/weigh.c -I include -DSCALE=7 --out-dir tuned --evals 2 --budget 30s -- 1024 quiet";
    let tuned = folder.json(line);
    assert!(tuned["warnings"].to_string().contains("compiler settings cannot be checked"));
    assert!(tuned["check"].as_str().unwrap().ends_with("but for what differs between runs of the original"));
    assert!(!tuned["files"].to_string().contains("compile "));
    assert_eq!(tuned["changed"], true);
}

#[test]
fn a_build_that_is_of_no_use_gets_a_cause_and_a_remedy() {
    let folder = project();
    let tune = |build: &str, program: &str| format!("tune --build '{build}' --out-dir tuned -- {program}");
    folder.fails(&tune("echo no rule; false", "./app"), 1, "exited with status 1\nits last messages were:\nno rule");
    folder.fails(&tune("true", "./app"), 1, "compiled nothing\n  help: if it was up to date, clean it first");
    folder.fails(
        &tune("gcc -DSCALE=2 -c src/weigh.c", "./app"),
        1,
        "did not link ./app\n  help: if it was up to date, clean it first; or else give a command that links it",
    );
    folder.fails(&tune("sh build.sh", "sh run.sh"), 1, "not a script that runs it; the build made out/linked");
    folder.add_script("linked", "exec out/linked");
    folder.fails(&tune("sh build.sh", "./linked"), 1, "not a script that runs it");
    folder.fails(&tune("sh build.sh", ""), 2, "name the program that the build makes");
    folder.fails("tune --build make --out-dir tuned ./app 64", 2, "write `--` and then name the program");
    folder.fails(&tune("sh build.sh", "./app").replace(" -- ", " src/main.c -- "), 2, "list no files");
    folder.fails("tune --build make -- ./app", 2, "--out-dir");
    folder.fails("tune --build make --out-dir . -- ./app", 2, "the sources are never written to");
    folder.fails("tune --build make --out-dir tuned --cflags -O3 -- ./app", 2, "cannot be used with");
    assert!(!folder.path("tuned").exists());
}

#[test]
fn a_file_in_the_way_is_refused_before_the_search() {
    let folder = project();
    shell(&folder, "mkdir -p tuned/include && echo mine > tuned/include/sums.h");
    let line = "tune src/main.c src/weigh.c -I include -DSCALE=7 --out-dir tuned -- 1024";
    folder.fails(line, 1, "tuned/include/sums.h is in the way");
    assert_eq!(folder.read("tuned/include/sums.h"), "mine\n");
}

#[test]
#[ignore = "takes a minute"]
fn a_build_may_move_remake_and_strip_what_it_makes() {
    let folder = project();
    let build = "set -e; flags=\"-O2 -Iinclude -ffile-prefix-map=$PWD=.\"; mkdir -p objects
        gcc $flags -c src/main.c; mv main.o objects
        gcc $flags -DSCALE=7 -c src/weigh.c; gcc objects/main.o weigh.o -Wl,--gc-sections,-s -o app
        gcc $flags '-DSCALE=(n - n)' -w -c src/weigh.c; gcc objects/main.o weigh.o -o divides-by-zero";
    fs::write(folder.path("build.sh"), build).unwrap();
    shell(&folder, "mkdir copy && cp -r include src copy");
    let tuned = folder.json("tune --build 'sh build.sh' --out-dir copy --evals 2 --budget 40s -- ./app 1024");
    assert!(folder.read("copy/include/sums.h").contains("nestune recipe"), "{tuned}");
    assert_eq!(folder.read("copy/src/main.c"), DRIVER);
    assert!(folder.path("copy/src/weigh.c").exists());
}

#[test]
fn a_header_that_a_stricter_unit_includes_is_left_alone() {
    let folder = project();
    let build = "gcc -O2 -Iinclude -DSCALE=7 src/main.c src/weigh.c -o app && \
                 gcc -O2 -Iinclude -DSCALE=7 -ftrapv src/main.c src/weigh.c -o checked";
    let line = format!("tune --build '{build}' --out-dir tuned --function column_sums -- ./app 1024");
    folder.fails(&line, 3, "has its file too, and is built as if with -ftrapv, unlike src/weigh.c");
}

#[test]
#[ignore = "takes a minute"]
fn calls_of_unlike_sizes_are_searched_apart() {
    let source = "#include <stdio.h>
        static float a[1 << 20], b[1 << 20];
        __attribute__((noipa)) void mix(int rows, int width, float *out, const float *in)
        {
            for (int x = 0; x < width; x++)
                for (int y = 1; y < rows; y++)
                    out[y * width + x] = out[(y - 1) * width + x] * 0.5f + in[y * width + x];
        }
        int main(void)
        {
            for (int e = 0; e < 1 << 20; e++) b[e] = e % 7 + 1;
            for (int round = 0; round < 20; round++) {
                mix(1 << 10, 1 << 10, a, b);
                for (int again = 0; again < 100; again++) mix(1 << 14, 2, a, b);
            }
            printf(\"%a\\n\", a[77777]);
        }";
    let folder = Folder::with(&[("k.c", source)]);
    let tuned = folder.json("tune k.c --out-dir tuned --evals 8 --budget 60s");
    let mut regions = tuned["regions"].as_array().unwrap().iter();
    assert!(regions.any(|it| it["changed"] == true && it["sizes"].to_string().contains("1024")), "{tuned}");
    assert_eq!(tuned["defects"], Value::Array(Vec::new()));
    assert_eq!(folder.output_of("tuned/k.c"), folder.output_of("k.c"));
}

/// As in x264: a short kernel that is called through a pointer and also inlined, and a build with a wide stack.
#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs many builds and timed runs"]
fn a_short_kernel_is_tuned_though_its_callers_inline_it() {
    let source = "#include <stdio.h>
        #include <stdlib.h>
        typedef const unsigned char *pixels;
        static inline int distance(pixels a, pixels b, long stride)
        {
            int sum = 0;
            for (int y = 0; y < 16; y++)
                for (int x = 0; x < 32; x++)
                    sum += abs(a[32 * y + x] - b[y * stride + x]);
            return sum;
        }
        static int both(pixels a, pixels b, long stride) { return distance(a, b, stride) ^ distance(a, b + 1, stride); }
        int (*volatile measures[])(pixels, pixels, long) = {distance, both};
        int main(void)
        {
            static unsigned char frame[1 << 16];
            unsigned total = 0;
            for (int e = 0; e < 1 << 16; e++) frame[e] = e * e >> 5;
            for (int at = 0; at < 400000; at++) total += measures[at & 1](frame, frame + at % 9999, 640);
            printf(\"%u\\n\", total);
        }";
    let folder = Folder::with(&[("k.c", source)]);
    let flags = "--cflags '-O3 -fno-tree-vectorize -mpreferred-stack-boundary=6'";
    let tuned = folder.json(&format!("tune k.c {flags} --out-dir tuned --evals 12 --budget 30s"));
    assert_eq!(tuned["defects"], Value::Array(Vec::new()));
    assert_eq!([&tuned["functions"][0]["function"], &tuned["functions"][0]["outcome"]], ["distance", "tuned"]);
    assert!(tuned["regions"][0]["evaluations"].as_u64().unwrap() > 1, "{tuned}");
    assert_eq!(folder.output_of("tuned/k.c"), folder.output_of("k.c"));
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_filter_that_walks_rows_and_columns_gets_a_model_for_each() {
    let source = "#include <stdio.h>
        static void smooth(unsigned char *edge, int across, int along)
        {
            for (int i = 0; i < 64; i++, edge += along)
                edge[0] = (edge[-across] + 2 * edge[0] + edge[across] + 2) >> 2;
        }
        void (*volatile filter)(unsigned char *, int, int) = smooth;
        int main(void)
        {
            static unsigned char frame[300 * 300];
            for (int e = 0; e < 300 * 300; e++) frame[e] = e * 7 >> 3;
            for (int at = 0; at < 1000000; at++) {
                filter(frame + 301 + at % 199, 1, 300);
                filter(frame + 301 + at % 199 * 300, 300, 1);
            }
            printf(\"%d %d\\n\", frame[310], frame[3333]);
        }";
    let folder = Folder::with(&[("k.c", source)]);
    let tuned = folder.json("tune k.c --function smooth --out-dir tuned --evals 30 --budget 60s");
    assert_eq!(tuned["defects"], Value::Array(Vec::new()));
    assert_eq!(tuned["regions"].as_array().unwrap().len(), 2, "{tuned}");
    let recipe = folder.read("tuned/nestune-recipes/k.c.recipe");
    assert!(recipe.contains("assume along=1"), "{recipe}");
    folder.json("apply k.c --recipe @tuned/nestune-recipes/k.c.recipe -o replayed.c");
    assert_eq!(folder.read("replayed.c"), folder.read("tuned/k.c"));
    assert_eq!(folder.output_of("tuned/k.c"), folder.output_of("k.c"));
}

/// The original's side of the check with fusing off must have none in the other file either.
#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs many builds and timed runs"]
fn a_fused_helper_in_another_file_is_no_bug() {
    let main = "#include <stdio.h>
float blend(float a, float b);
static float x[4000], y[4000];
int main(void)
{
    for (int i = 0; i < 4000; i++) x[i] = 1.0f / (i + 3);
    for (int round = 0; round < 20000; round++) {
        for (int i = 0; i < 4000; i++)
            y[i] = blend(x[i], y[i]);
        if (round % 5000 == 0) printf(\"%.3f\\n\", y[7]);
    }
}
";
    let folder =
        Folder::with(&[("main.c", main), ("blend.c", "float blend(float a, float b) { return a + 0.3f * b; }\n")]);
    let tuned = folder.json("tune main.c blend.c --cflags '-O2 -mfma' --out-dir tuned --evals 3 --budget 30s");
    assert_eq!(tuned["defects"], Value::Array(Vec::new()));
    assert!(folder.read("tuned/nestune-recipes/main.c.recipe").contains("with blend.c"));
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_function_whose_loop_is_in_an_included_fragment_takes_settings() {
    let library = "void scale(int n, short *restrict y, const short *restrict x)\n{\n#include \"loop.inc\"\n}\n";
    let main = "#include <stdio.h>
        void scale(int n, short *y, const short *x);
        int main(void)
        {
            static short x[4000], y[4000];
            for (int round = 0; round < 60000; round++)
                x[round % 4000] = round, scale(4000, y, x);
            printf(\"%d\\n\", y[77]);
        }";
    let fragment = "for (int i = 0; i < n; i++)\n    y[i] += 3 * x[i];\n";
    let folder = Folder::with(&[("main.c", main), ("scale.c", library), ("loop.inc", fragment)]);
    let tuned = folder.json("tune main.c scale.c --out-dir tuned --budget 15s");
    assert_eq!([&tuned["functions"][0]["function"], &tuned["functions"][0]["outcome"]], ["scale", "tuned"]);
    assert!(folder.read("tuned/nestune-recipes/scale.c.recipe").contains("compile scale"));
}

#[test]
#[ignore = "needs CMake and git"]
fn a_cmake_project_with_a_static_library_gets_a_patch() {
    let folder = project();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(weigh STATIC src/weigh.c)\n\
                 target_compile_definitions(weigh PRIVATE SCALE=7)\ntarget_include_directories(weigh PUBLIC include)\n\
                 add_executable(app src/main.c)\ntarget_link_libraries(app weigh)\n\
                 add_executable(other src/main.c)\ntarget_link_libraries(other weigh)\n";
    fs::write(folder.path("CMakeLists.txt"), lists).unwrap();
    let build =
        "cmake -B b -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build b -j 2";
    let tuned = folder.json(&format!("tune --build '{build}' --out-dir tuned --evals 2 --budget 40s -- b/app 1024"));
    assert_eq!(tuned["patch"], "tuned/nestune.patch");
    let listed = folder.json("tune -p b --out-dir listed --evals 2 --budget 40s -- 1024");
    assert_eq!(listed["regions"][0]["name"], tuned["regions"][0]["name"]);

    let before = shell(&folder, "b/app 333 quiet");
    assert_eq!(shell(&folder, "git apply tuned/nestune.patch && cmake --build b >&2 && b/app 333 quiet"), before);
    assert_eq!(folder.read("include/sums.h"), folder.read("tuned/include/sums.h"));
}

#[test]
#[ignore = "needs many builds and timed runs"]
fn a_helper_in_another_file_is_inlined_and_both_files_replay() {
    let main = "#include <stdio.h>
unsigned char brighter(unsigned char pixel, int by);
static unsigned char image[40000];
int main(void)
{
    for (int round = 0; round < 3000; round++) {
        for (int i = 0; i < 40000; i++)
            image[i] = brighter(image[i], round % 7) ^ (unsigned char)i;
        if (round % 500 == 0) printf(\"%d\\n\", image[round]);
    }
}
";
    let helper =
        "unsigned char brighter(unsigned char pixel, int by) { return pixel + by > 255 ? 255 : pixel + by; }\n";
    let folder = Folder::with(&[("src/main.c", main), ("lib/pixel.c", helper)]);
    let tuned = folder.json("tune src/main.c lib/pixel.c --out-dir tuned --evals 3 --budget 30s");
    assert!(tuned["program_speedup"]["low"].as_f64().unwrap() > 1.0);
    for (file, clause) in [("src/main.c", "with ../lib/pixel.c"), ("lib/pixel.c", "export brighter")] {
        let recipe = format!("tuned/nestune-recipes/{file}.recipe");
        assert!(folder.read(&recipe).contains(clause), "{}", folder.read(&recipe));
        folder.json(&format!("apply {file} --recipe @{recipe} -o replayed.c"));
        assert_eq!(folder.read("replayed.c"), folder.read(&format!("tuned/{file}")));
    }
    let run = |files: &str| shell(&folder, &format!("gcc -O2 -Wall -Werror {files} -o app && ./app"));
    assert_eq!(run("tuned/src/main.c tuned/lib/pixel.c"), run("src/main.c lib/pixel.c"));
}
