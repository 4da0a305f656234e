use nestune_harness::{Agreement, Failure, RaceOptions, Variant};

use super::*;

fn variant(members: &str, body: &str) -> Variant {
    let code = format!(
        "#include <math.h>\n#include <stdlib.h>\nstruct arguments {{ {members} }};\n\
         int nestune_trial(const struct arguments *p, void (*lap)(int)) {{ {body}; return 1; }}"
    );
    compiler().variant(&code, far_off()).unwrap().unwrap()
}

/// The right answer to `rows.c`, and then `afterwards`.
pub(super) fn rows(afterwards: &str) -> Variant {
    let nest =
        "for (long j = 0; j < p->n; j++) for (long i = 0; i < p->n; i++) p->a[i * p->stride + j] += p->x[j] * p->x[i];";
    variant("long n, stride; double *a, *x;", &format!("{nest} {afterwards}"))
}

fn options(run_limit: f64) -> RaceOptions {
    RaceOptions { run_limit, deadline: far_off(), precise: false, agreement: Agreement::Exact }
}

#[test]
fn a_race_gives_paired_times_for_each_part() {
    let mut capture = capture("rows.c", &[]);
    let (lapped, plain) = (rows("lap(2); lap(0)"), rows(""));
    let samples = capture.race(&lapped, Some(&plain), options(100.0)).unwrap().unwrap();
    assert!(!samples.candidate.is_empty() && samples.candidate.len() == samples.reference.len());
    assert!(samples.candidate.iter().all(|run| run.len() == 3 && run[1] == 0.0 && run[2] > 0.0));
    assert!(samples.reference.iter().all(|run| run.len() == 1));
    assert!(capture.race(&plain, None, options(100.0)).unwrap().unwrap().reference.is_empty());
}

#[test]
fn each_fault_is_caught_and_costs_only_its_variant() {
    let mut capture = capture("rows.c", &[]);
    let faults = [
        ("p->a[3 * p->stride + 4] = 0.5", "left 0.5 in `a[3][4]`"),
        ("p->a[1] = nextafter(p->a[1], 9)", "`a[0][1]`"),
        ("p->a[5] = 1", "`a[0][5]`"),
        ("p->a[p->n] = 1", "in or next to"),
        ("p->a[19 * p->stride + p->n] = 1", "in or next to `a`"),
        ("p->x[-3] = 1", "in or next to"),
        ("double *volatile unset = malloc(1 << 20); p->a[0] += unset[99]; free(unset)", "`a[0][0]`"),
        ("*(volatile int *)0 = 1", "segmentation fault"),
        ("exit(3)", "exited with status 3"),
        ("return 0", "no scratch memory"),
        ("void nestune_absent(void); nestune_absent()", "nestune_absent"),
    ];
    for (fault, complaint) in faults {
        assert_says(capture.race(&rows(fault), None, options(100.0)).unwrap().unwrap_err(), complaint);
    }
    assert_eq!(capture.race(&rows("for (;;)"), None, options(0.05)).unwrap(), Err(Failure::TimedOut));

    for harmless in ["p->a[5] = -p->a[5]", "char *volatile scratch = malloc(100000); *scratch = 1; free(scratch)"] {
        assert_eq!(capture.check(&rows(harmless), Agreement::Exact, 100.0).unwrap(), Ok(()));
    }
}

#[test]
fn each_agreement_has_its_tolerance() {
    let mut capture = capture("rows.c", &[]);
    for (error, passes) in [("1e-12", [false, true, true]), ("1e-6", [false, false, true]), ("NAN", [false; 3])] {
        let variant = rows(&format!("p->a[19 * p->stride + 19] *= 1 + {error}"));
        let passed = |agreement| capture.check(&variant, agreement, 100.0).unwrap().is_ok();
        assert_eq!([Agreement::Exact, Agreement::Fused, Agreement::Reordered].map(passed), passes);
    }
}

#[test]
fn tables_and_members_are_verified() {
    let mut capture = capture("shapes.c", &[]);
    let mut check = |afterwards: &str| {
        let members = "double **rows; struct { float mass; int tag; } *bodies; int *index; double *source;";
        let nest = "for (int i = 0; i < 9; i++) {
            p->bodies[i].mass *= 1 / p->source[p->index[i]];
            double others = -p->rows[i][i];
            for (int j = 0; j < 9; j++) others += p->rows[i][j];
            p->rows[i][i] = sqrt(p->rows[i][i] - others) + 8 / p->index[i]; }";
        capture.check(&variant(members, &format!("{nest} {afterwards}")), Agreement::Exact, 100.0).unwrap()
    };
    assert_eq!(check(""), Ok(()));
    assert_says(check("p->rows[7][8] = 0").unwrap_err(), "`rows[7][8]`");
    assert_says(check("p->bodies[8].mass = 0").unwrap_err(), "`bodies.mass[8]`");
    assert_says(check("p->bodies[4].tag = 1").unwrap_err(), "next to `bodies.mass`");
    assert_says(check("p->index[9] = 1").unwrap_err(), "next to `index`");
}
