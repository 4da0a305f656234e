use std::{fs, thread};

use nestune_harness::{Agreement, ComparisonBudget, Error, Failure, Scratch};

use super::*;

#[test]
fn the_call_that_holds_the_time_is_captured() {
    let macros =
        ["NEST work_for(n == 12 ? 50000 : 0)", "MAIN update(4, a, x); update(12, a, x); update(8, a, x); return 5"];
    let mut workload = workload("rows.c", &macros);
    let profile = workload.profile(AMPLE).unwrap().timing;
    let region = profile.regions[&0];
    assert_eq!((region.calls, region.typical.ordinal, profile.exit_code), (3, 1, 5));
    assert_eq!(workload.capture(region.typical, AMPLE).unwrap().unwrap().parameters(), [(3, 12)]);
}

#[test]
fn many_short_calls_outweigh_one_long_one() {
    let main = "MAIN update(12, a, x); for (int i = 0; i < 200; i++) update(4, a, x)";
    assert_eq!(capture("rows.c", &["NEST work_for(n == 12 ? 20000 : 500)", main]).parameters(), [(3, 4)]);
}

#[test]
fn a_call_that_loses_the_processor_is_not_taken_for_a_long_one() {
    let main = "MAIN update(12, a, x); for (int i = 0; i < 100; i++) update(4, a, x)";
    assert_eq!(capture("rows.c", &["NEST n == 12 ? usleep(300000) : work_for(300)", main]).parameters(), [(3, 4)]);
}

#[test]
fn the_time_is_summed_by_shape_from_a_sample_of_the_calls() {
    let main = "MAIN for (int i = 0; i < 1200; i++) update(i < 1100 ? 4 : i % 2 ? 12 : 13, a, x)";
    let shapes = |guard| {
        let mut workload = workload("rows.c", &["NEST work_for(n == 4 ? 0 : 5)", main, guard]);
        let mut shapes = workload.profile(AMPLE).unwrap().timing.shapes;
        shapes.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Vec::from_iter(shapes.into_iter().map(|shape| (shape.first.ordinal, shape.parameters)))
    };
    assert_eq!(shapes("GUARD 1"), [(0, vec![(3, 4)]), (1116, vec![(3, 13)])]);
    assert_eq!(shapes("GUARD n == 4"), [(0, vec![(3, 4)])]);
}

#[test]
fn a_helpers_region_is_part_of_the_nest_around_it_unless_that_is_declined() {
    let nest = "NEST nestune_enter(1), nestune_begin(1), nestune_end(1)";
    let profile = |guard| workload("rows.c", &[nest, guard]).profile(AMPLE).unwrap().timing;
    let (whole, declined) = (profile("GUARD 1"), profile("GUARD 0"));
    assert_eq!((Vec::from_iter(whole.regions.into_keys()), whole.within.get(&1)), (vec![0], Some(&0)));
    assert_eq!((Vec::from_iter(declined.regions.into_keys()), declined.within.get(&1)), (vec![0, 1], None));
    assert_measurable(workload("rows.c", &[nest]), 1);
}

#[test]
fn the_shares_of_a_team_are_one_call() {
    let main = "MAIN update(20, a, x); nestune_join(0), nestune_begin(0), nestune_end(0)";
    assert_eq!(workload("rows.c", &[main]).time(AMPLE).unwrap().regions[&0].calls, 1);
}

/// Checks a right variant, and compares the program with itself.
fn assert_measurable(mut workload: Workload, calls: u64) {
    let region = workload.profile(AMPLE).unwrap().timing.regions[&0];
    assert_eq!(region.calls, calls);
    let mut capture = workload.capture(region.typical, AMPLE).unwrap().unwrap();
    assert!(capture.original_seconds() > 0.0);
    assert_eq!(capture.check(&variants::rows(""), Agreement::Exact, 100.0).unwrap(), Ok(()));
    capture.compare(&workload, Agreement::Exact, ComparisonBudget::minimal()).unwrap().unwrap();
}

#[test]
fn other_threads_cannot_disturb_a_stopped_call() {
    // Left running, the first thread would end the program.
    let on_thread = "#include <pthread.h>\nstatic int update(long, double *, double *);
        static void *run(void *x) { double a[20 * 24] = {0}; update(20, a, x); return 0; }\n";
    let main = "MAIN pthread_t thread; pthread_create(&thread, 0, run, x); \
        for (volatile int *done = &row; *done < 20;) { usleep(1000); if (++argc > 600) abort(); } pthread_join(thread, 0)";
    let text = [on_thread.as_bytes(), &program_text("rows.c", &[main])].concat();
    let mut workload = compiler().workload(&text, &[], &[]).unwrap();
    let call = workload.profile(AMPLE).unwrap().timing.regions[&0].typical;
    let mut capture = workload.capture(call, AMPLE).unwrap().unwrap();
    thread::sleep(Duration::from_secs(1));
    assert!(capture.original_seconds() > 0.0);
    assert_eq!(capture.check(&variants::rows(""), Agreement::Exact, 100.0).unwrap(), Ok(()));
}

#[test]
fn calls_in_forked_workers_are_counted_and_captured() {
    let main = "MAIN for (int i = 0; i < 3; i++) if (!fork()) { update(20, a, x); _exit(0); } while (wait(0) > 0)";
    let text = [b"#include <sys/wait.h>\n", &program_text("rows.c", &[main])[..]].concat();
    assert_measurable(compiler().workload(&text, &[], &[]).unwrap(), 3);
}

#[test]
fn calls_that_overlap_count_once_towards_the_run() {
    // Neither process can leave its nest before the other has entered.
    let nest = "NEST { char byte; write(ends[side][1], &byte, 1); read(ends[!side][0], &byte, 1); }";
    let main = "MAIN pipe(ends[0]); pipe(ends[1]); side = !fork(); update(20, a, x); wait(0)";
    let text = [b"#include <sys/wait.h>\nint ends[2][2], side;\n", &program_text("rows.c", &[nest, main])[..]].concat();
    let region = compiler().workload(&text, &[], &[]).unwrap().time(AMPLE).unwrap().regions[&0];
    assert!(region.calls == 2 && region.wall_seconds() < region.seconds, "{region:?}");
}

#[test]
fn one_overlap_does_not_shrink_the_calls_that_ran_alone() {
    let nest = "NEST if (n == 4) { char byte; write(ends[side][1], &byte, 1); read(ends[!side][0], &byte, 1); } else usleep(300000)";
    let main = "MAIN pipe(ends[0]); pipe(ends[1]); side = !fork(); update(4, a, x); if (wait(0) > 0) update(20, a, x)";
    let text = [b"#include <sys/wait.h>\nint ends[2][2], side;\n", &program_text("rows.c", &[nest, main])[..]].concat();
    let region = compiler().workload(&text, &[], &[]).unwrap().time(AMPLE).unwrap().regions[&0];
    // A sleep is never short.
    assert!(region.wall_seconds() > 0.29, "{region:?}");
}

#[test]
fn a_program_at_a_fixed_address_is_measured() {
    let compiler = compiler_with("-O1 -ffp-contract=off -fno-pie -no-pie", Cancel::default());
    assert_measurable(compiler.workload(&program_text("rows.c", &[]), &[], &[]).unwrap(), 1);
}

#[test]
fn every_run_reads_the_same_standard_input() {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, "13").unwrap();
    let workload = workload("rows.c", &[r#"MAIN if (scanf("%d", &argc) == 1) update(argc, a, x)"#]);
    let mut workload = workload.with_input(Some(input.path())).unwrap();
    let call = workload.profile(AMPLE).unwrap().timing.regions[&0].typical;
    assert_eq!(workload.capture(call, AMPLE).unwrap().unwrap().parameters(), [(3, 13)]);
    assert_eq!(workload.time(AMPLE).unwrap().regions[&0].calls, 1);
}

#[test]
fn variants_get_the_programs_floating_point_environment_and_checks_do_not() {
    // Comparing the NaN in `a` with a tolerance is an invalid operation, and the sums depend on the rounding.
    let main = "MAIN fesetround(FE_UPWARD); feenableexcept(FE_INVALID | FE_OVERFLOW); update(20, a, x)";
    let text = [b"#define _GNU_SOURCE\n#include <fenv.h>\n", &program_text("rows.c", &[main])[..]].concat();
    let mut workload = compiler().workload(&text, &[], &[]).unwrap();
    let call = workload.profile(AMPLE).unwrap().timing.regions[&0].typical;
    let mut capture = workload.capture(call, AMPLE).unwrap().unwrap();
    assert_eq!(capture.check(&variants::rows(""), Agreement::Exact, 100.0).unwrap(), Ok(()));
    let not_a_number = variants::rows("p->a[0] = __builtin_nan(\"\");");
    assert_says(capture.check(&not_a_number, Agreement::Fused, 100.0).unwrap().unwrap_err(), "left nan in `a[0][0]`");
}

#[test]
fn a_declined_call_is_not_captured() {
    assert!(try_capture("rows.c", &["GUARD 0"]).is_none());
}

#[test]
fn a_program_that_skips_its_exit_handlers_is_still_profiled() {
    assert_eq!(capture("rows.c", &["MAIN update(20, a, x); _exit(0)"]).parameters(), [(3, 20)]);
}

#[test]
fn a_crashing_or_failing_original_is_named() {
    let error = |main| workload("rows.c", &[main]).profile(AMPLE).unwrap_err();
    assert_says(error("MAIN update(20, 0, x)"), "segmentation fault");
    let failed = error(r#"MAIN fputs("no input", stderr); return 2"#);
    assert_says(&failed, "status 2");
    assert_says(&failed, "no input");
    assert_says(error("MAIN while (getchar() == EOF) abort()"), "aborting");
}

#[test]
fn a_hanging_original_is_ended_with_its_children() {
    // A program's writes last only in nestune's own folders.
    let folder = Scratch::new().unwrap();
    let lock = folder.path().join("lock");
    // The child shares the lock, so it is free again only when both are dead.
    let main = format!(r#"MAIN flock(fileno(fopen({lock:?}, "w")), 2); fork(); for (;;) fputs("noise", stderr)"#);
    let text = [b"#include <sys/file.h>\n", &program_text("rows.c", &[&main])[..]].concat();
    let mut workload = compiler().workload(&text, &[], &[]).unwrap();
    while !lock.exists() {
        assert_says(workload.profile(Duration::from_millis(200)).unwrap_err(), "did not finish");
    }
    let waited = std::process::Command::new("flock").args(["-w", "100"]).arg(&lock).arg("true").status();
    assert!(waited.unwrap().success());
}

#[test]
fn cancelling_ends_a_wait() {
    let cancel = Cancel::default();
    let text = program_text("rows.c", &["MAIN for (;;) pause()"]);
    let mut workload = compiler_with("", cancel.clone()).workload(&text, &[], &[]).unwrap();
    let waiting = thread::spawn(move || workload.profile(Duration::MAX));
    thread::sleep(Duration::from_millis(50));
    cancel.cancel();
    assert!(matches!(waiting.join().unwrap(), Err(Error::Cancelled)));
}

#[test]
fn a_slow_original_runs_once_before_the_final_comparison() {
    let folder = Scratch::new().unwrap();
    let log = folder.path().join("log");
    let nest = format!("NEST log_run({log:?}); usleep(150000)");
    let mut capture = capture("rows.c", &[&nest]);
    assert_eq!(capture.check(&variants::rows(""), Agreement::Exact, 100.0).unwrap(), Ok(()));
    assert_eq!(fs::read(&log).unwrap().len(), 1);
    let speedup =
        capture.compare(&workload("rows.c", &[&nest, "TUNED 1"]), Agreement::Exact, ComparisonBudget::minimal());
    assert_eq!(fs::read(&log).unwrap().len(), 1 + speedup.unwrap().unwrap().pairs);
}

#[test]
fn data_that_differs_between_runs_convicts_nobody() {
    let macros = ["SEED getpid()", "NEST usleep(110000)", "TUNED 1"];
    let mut capture = capture("rows.c", &macros[..2]);
    assert_eq!(capture.check(&variants::rows(""), Agreement::Exact, 100.0).unwrap(), Ok(()));
    assert!(
        capture.compare(&workload("rows.c", &macros), Agreement::Exact, ComparisonBudget::minimal()).unwrap().is_ok()
    );
}

#[test]
fn the_final_comparison_checks_the_real_output() {
    let mut capture = capture("rows.c", &[]);
    let mut compare =
        |macros| capture.compare(&workload("rows.c", macros), Agreement::Exact, ComparisonBudget::minimal()).unwrap();
    let padded = compare(&["TUNED 1", "STRIDE 32"]).unwrap();
    assert!(padded.pairs >= 2 && padded.low <= padded.estimate && padded.estimate <= padded.high);
    assert_says(compare(&["TUNED 2"]).unwrap_err(), "left 7 in `a[1][2]`");
    assert_eq!(compare(&["GUARD 0"]), Err(Failure::GuardDeclined));
    assert!(matches!(compare(&["MAIN abort()"]), Err(Failure::Crashed(_))));
}

#[test]
fn a_region_may_run_on_any_thread_under_any_signal_settings() {
    let on_thread = "#include <pthread.h>\n#include <signal.h>\nstatic int update(long, double *, double *);
        static void *run(void *x) { double a[20 * 24] = {0}; update(20, a, x); return 0; }\n";
    let main = "MAIN signal(SIGCHLD, SIG_IGN); signal(SIGALRM, SIG_IGN); \
        pthread_t thread; pthread_create(&thread, 0, run, x); pthread_join(thread, 0)";
    let text = [on_thread.as_bytes(), &program_text("rows.c", &[main])].concat();
    let mut workload = compiler().workload(&text, &[], &[]).unwrap();
    let call = workload.profile(AMPLE).unwrap().timing.regions[&0].typical;
    let mut capture = workload.capture(call, AMPLE).unwrap().unwrap();
    assert_eq!(capture.check(&variants::rows(""), Agreement::Exact, 100.0).unwrap(), Ok(()));
    assert_eq!(capture.check(&variants::rows("for (;;)"), Agreement::Exact, 0.0).unwrap(), Err(Failure::TimedOut));
    assert!(capture.compare(&workload, Agreement::Exact, ComparisonBudget::minimal()).unwrap().is_ok());
}

#[test]
fn the_users_flags_do_not_break_the_runtime() {
    let flags = "-O2 -std=gnu99 -flto -static -fsanitize=address -fvisibility=hidden -ffp-contract=off -Wall -Werror -Dsite=1 -lm";
    let compiler = compiler_with(flags, Cancel::default());
    let mut workload = compiler.workload(&program_text("rows.c", &[]), &[], &[]).unwrap();
    let call = workload.profile(AMPLE).unwrap().timing.regions[&0].typical;
    let mut capture = workload.capture(call, AMPLE).unwrap().unwrap();
    let idle = compiler.variant("int nestune_trial(void *p, void *lap) { return 1; }", far_off()).unwrap().unwrap();
    assert_says(capture.check(&idle, Agreement::Exact, 100.0).unwrap().unwrap_err(), "left 0 in `a[0][0]`");
    assert!(capture.compare(&workload, Agreement::Exact, ComparisonBudget::minimal()).unwrap().is_ok());
}

#[test]
fn generated_data_is_harmless_or_says_so() {
    assert_eq!(capture("shapes.c", &[]).warning(), None);
    assert_says(capture("shapes.c", &["SCALE 1e-42"]).warning().unwrap(), "`bodies.mass`");
    assert_says(workload("shapes.c", &["N 100000000"]).profile(AMPLE).unwrap_err(), "smaller sizes");
}
