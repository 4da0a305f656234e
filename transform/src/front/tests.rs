use std::io::Write;
use std::path::Path;
use std::process::Command;

use super::*;
use crate::ast::{Expr, ExprKind, StmtKind};
use crate::types::{Scalar, Type};

fn gcc(text: &[u8]) -> Result<Vec<u8>, String> {
    let mut file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    file.write_all(text).unwrap();
    let output = Command::new("gcc").args(["-E", "-dD"]).arg(file.path()).output().unwrap();
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn try_parse(source: &str) -> Result<Unit, FrontError> {
    stacker::grow(64 << 20, || Unit::parse(Path::new("test.c"), FileKind::Compiled, source.into(), &gcc))
}

fn parse(source: &str) -> Unit {
    try_parse(source).unwrap()
}

fn statements(unit: &Unit) -> &[crate::ast::Stmt] {
    let StmtKind::Block(statements) = &unit.functions.last().unwrap().body.kind else { panic!("a body is a block") };
    statements
}

fn expressions(unit: &Unit) -> Vec<&Expr> {
    statements(unit)
        .iter()
        .filter_map(|statement| if let StmtKind::Expr(expr) = &statement.kind { Some(expr) } else { None })
        .collect()
}

/// The first loop of the last function.
fn nest(unit: &Unit) -> Span {
    statements(unit).iter().find(|statement| matches!(statement.kind, StmtKind::For { .. })).unwrap().span
}

fn variable(unit: &Unit, name: &str) -> VarId {
    VarId(unit.variables.iter().rposition(|variable| variable.name == name).unwrap())
}

/// The compiler is the oracle: it must accept an assertion of each type that was worked out.
#[test]
fn expressions_have_the_types_that_gcc_gives_them() {
    let operands = ["b", "c", "us", "i", "u", "l", "ull", "f", "d", "1", "0x80000000", "2147483648", "1.f", "'a'", "E"];
    let mut texts = Vec::new();
    for (a, is_float) in operands.map(|a| (a, ["f", "d", "1.f"].contains(&a))) {
        texts.extend([format!("-{a}"), format!("!{a}")]);
        texts.extend(
            operands.iter().flat_map(|b| [format!("{a} + {b}"), format!("i ? {a} : {b}"), format!("{a} < {b}")]),
        );
        texts.extend((!is_float).then(|| format!("{a} << l")));
    }
    let head = "enum { E }; void test(_Bool b, char c, unsigned short us, int i, unsigned u, long l, \
                unsigned long long ull, float f, double d)";
    let unit = parse(&format!("{head} {{ {}; }}", texts.join("; ")));
    let types: Vec<_> = expressions(&unit).iter().map(|expr| expr.ty.scalar().unwrap().spelling()).collect();
    assert_eq!(types.len(), texts.len());
    let claim =
        |(text, ty)| format!("_Static_assert(__builtin_types_compatible_p(__typeof__({text}), {ty}), \"{text}\");\n");
    let mut file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    write!(file, "{head} {{ {} }}", texts.iter().zip(types).map(claim).collect::<String>()).unwrap();
    let output = Command::new("gcc").args(["-fsyntax-only", "-w"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_typedef_can_be_shadowed_by_a_variable() {
    let unit = parse("typedef float t; void f(t x) { x * 2; int t = 1; t * 2; }");
    let types: Vec<_> = expressions(&unit).iter().map(|expr| expr.ty.clone()).collect();
    assert_eq!(types, [Type::Scalar(Scalar::Float), Type::Scalar(Scalar::Int)]);
}

#[test]
fn a_macro_keeps_its_name_only_if_it_is_a_whole_expression() {
    let unit = parse("#define WHOLE (10 + 2)\n#define PART 10 + 2\nvoid f(int i) { i * WHOLE; i * PART; }");
    let is_named = |expr: &&Expr| matches!(&expr.kind, ExprKind::Binary(_, _, right) if matches!(right.kind, ExprKind::Named { value: 12, .. }));
    assert_eq!(expressions(&unit).iter().map(is_named).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn headers_and_extensions_elsewhere_block_nothing() {
    let vectors = if cfg!(target_arch = "x86_64") { "immintrin.h" } else { "arm_neon.h" };
    let unit = parse(&format!(
        "#include <{vectors}>\n#include <omp.h>\n#include <complex.h>\n#include <stdatomic.h>\n#include <stdint.h>\n\
         [[maybe_unused]] static __int128 wide;\n\
         int odd(int x) {{ void *to = &&end; goto *to; end: return x ?: ({{ x + 1; }}); }}\n\
         void f(int n, uint8_t *a) {{ for (int i = 0; i < n; i++) a[i] = 0; }}"
    ));
    assert!(!format!("{:?}", statements(&unit)).contains("Unsupported"));
    assert_eq!(unit.locate(nest(&unit)).to_string(), "test.c:8:29");
}

#[test]
fn an_address_taken_in_unparsed_code_counts() {
    let unit = parse("void f(int x, int y, int *p) { p = p ?: &x; y++; }");
    assert!(unit[variable(&unit, "x")].address_taken);
    assert!(!unit[variable(&unit, "y")].address_taken);
}

#[test]
fn invalid_files_are_errors() {
    assert!(
        matches!(try_parse("#include \"absent.h\"\n"), Err(FrontError::Preprocessor(log)) if log.contains("absent.h"))
    );
    assert!(
        matches!(try_parse("void f(void) {\n (]"), Err(FrontError::Unbalanced { location, .. }) if location.line == 2)
    );
}

#[test]
fn damaged_files_never_panic() {
    use rand::{Rng, SeedableRng};
    let source = "# define N 3 \n struct s { int a [ N ] , * p ; } g = { { 1 } , 0 } ; typedef long t ; enum { E = sizeof ( t ) } ; \
                  static int f ( int n , t v [ n ] ) { for ( int i = 0 ; i < n ; i ++ ) if ( v [ i ] ) g . a [ i ] += ( t ) 1.5f ; \
                  else switch ( n ) { case E : return n ? * g . p : 'a' ; } do n -- ; while ( f ( n , v ) ) ; }";
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let words: Vec<_> = source.split(' ').filter(|word| !word.is_empty()).collect();
    let parsed = (0..100).filter(|_| {
        let mut words = words.clone();
        for _ in 0..rng.random_range(1..4) {
            let (to, from) = (rng.random_range(0..words.len()), rng.random_range(0..words.len()));
            words[to] = if rng.random() { words[from] } else { "" };
        }
        try_parse(&words.join(" ")).is_ok()
    });
    assert!(parsed.count() > 20);
}

#[test]
fn text_that_another_build_compiles_is_noticed() {
    let unit = parse(
        "#define NDEBUG\n#include <assert.h>\n#ifdef LOUD\n#define SHOW(e) print(c, e)\n#else\n#define SHOW(e)\n#endif\n\
         void f(int a, int b, int c, int d, int e) {\nfor (;;) {\n#if 0\nd++;\n#endif\n}\n\
         assert(a);\n#if 0\nprint(b);\n#endif\nSHOW(1); d = e; }",
    );
    let unseen =
        ["a", "b", "c", "d", "e"].map(|name| unit.is_mentioned_in_skipped_code(variable(&unit, name), nest(&unit)));
    assert_eq!(unseen, [true, true, true, false, false]);
}

#[test]
fn a_name_that_another_build_reaches_through_macros_or_files_is_noticed() {
    let is_noticed = |macros: &str, after: &str| {
        let unit = parse(&format!("{macros}\nvoid f(int t1) {{\nfor (;;) {{}}\n{after}\n}}"));
        unit.is_mentioned_in_skipped_code(variable(&unit, "t1"), nest(&unit))
    };
    let when_loud = |body: &str| format!("#ifdef LOUD\n#define SHOW(k) {body}\n#else\n#define SHOW(k)\n#endif");
    assert!(is_noticed(&when_loud("print(t##k)"), "SHOW(1);"));
    assert!(is_noticed(&format!("#define ALL t1\n{}", when_loud("print(ALL)")), "SHOW(1);"));
    assert!(is_noticed("#define ALL t1", "#ifdef LOUD\nprint(ALL);\n#endif"));
    assert!(is_noticed("", "#ifdef LOUD\n#include \"show.inc\"\n#endif"));
    assert!(!is_noticed(&when_loud("print(u##k)"), "SHOW(1);"));
    assert!(!is_noticed("#define ALL t1", "ALL = 0;"));
}

#[test]
fn only_an_array_whose_layout_is_unseen_can_be_padded() {
    let can_pad = |usage: &str| {
        let unit = parse(&format!("static int a[4][8];\nvoid f(int *p) {{ a[1][2] = 0;\n{usage}\n}}"));
        unit.can_pad(variable(&unit, "a"))
    };
    assert!(can_pad("*p = a[0][1];"));
    for usage in ["p = a[0];", "p = &a[0][0];", "*p = sizeof a;", "#if 0\np = *a;\n#endif"] {
        assert!(!can_pad(usage), "{usage}");
    }
}

#[test]
fn a_loop_that_is_part_of_a_macro_call_cannot_be_wrapped() {
    let unit = parse("#define TWO(a) for (;;) a++; a--\nvoid f(int a) { TWO(a); }");
    assert_eq!(unit.can_wrap(nest(&unit)), Err(splice::WrapError::InsideMacroCall));
}

#[test]
fn compiled_branches_become_conditions() {
    let unit = parse("void f(int a) { for (;;) {\n#ifdef A\na++;\n#elif B > 1\na--;\n#else\na = 0;\n#endif\n} }");
    assert_eq!(unit.compiled_conditions(nest(&unit)), ["!(B > 1)", "!(defined A)"]);
}

#[test]
fn the_prefix_is_new_to_the_file() {
    assert_eq!(parse("int count;").prefix(), "nt_");
    assert_eq!(parse("int nt_a;\n#if 0\nNT1_B\n#endif\n").prefix(), "nt2_");
}

#[test]
fn a_driver_names_missing_and_unknown_sizes() {
    let unit = parse("#pragma nestune size(m=3)\nvoid f(int n, int m, double *a) { a[n] = m; }");
    let driver = |name: &str| unit.driver(&[FunctionId(0)], &[(name.to_owned(), 5)]);
    assert!(driver("n").unwrap().contains("((int)5, (int)3, "));
    assert_eq!(driver("m").unwrap_err().to_string(), "`f` needs a value for `n`; give --size n=N");
    assert!(matches!(driver("q"), Err(DriverError::UnknownSize { .. })));
}
