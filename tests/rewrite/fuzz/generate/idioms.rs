//! Nests with the control flow, types, subscripts and pointers of library code. All arithmetic is unsigned.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// In all the texts, `$` is the case's number, `@` the type of an element, and `?n` a digit below n.
const DECLARATIONS: &str = "#include <assert.h>
#include <setjmp.h>
#undef NOTHING
#define NOTHING
struct state$ { int rows, columns; unsigned sum; union { unsigned whole; int part; }; struct { @ low, high; }; };
struct __attribute__((packed)) packed$ { unsigned char tag; unsigned count; unsigned char flag; };
struct __attribute__((aligned(16))) aligned$ { unsigned x, y; };
struct fields$ { unsigned low : 3, high : 9; int sign : 4; };
enum mode$ { FIRST$, SECOND$, THIRD$ };
static jmp_buf recovery$;
UNUSED static __attribute__((noreturn)) void fail$(void) { longjmp(recovery$, 1); }
static unsigned twice$(unsigned x) { return 2 * x + 1; }
static unsigned half$(unsigned x) { return x >> 1; }
UNUSED static unsigned bits$(float x) { union { float f; unsigned u; } cast = {x}; return cast.u; }
UNUSED static float real$(unsigned x) { float f; x = (x & 0x807fffffu) | 0x3f000000u; memcpy(&f, &x, sizeof f); return f; }
UNUSED static void add$(unsigned *to, const @ *from, int count) { for (int k = 0; k < count; k++) to[0] += from[k]; }
UNUSED static unsigned pick$(int how, unsigned x) { switch (how) { case 0: return x; case 2: x ^= 9; break; default: x++; } return x + 1; }
static APART long kernel$(int n, int m, UNUSED int step, UNUSED enum mode$ mode, @ *out, UNUSED const @ *a, UNUSED @ *b,
    UNUSED const int *small, UNUSED struct state$ *s, UNUSED unsigned (*op)(unsigned), UNUSED struct packed$ *packed,
    UNUSED struct aligned$ *aligned, UNUSED const struct fields$ *fields, UNUSED const unsigned *table, UNUSED @ **rows)
{
    UNUSED @ *p = out, *q = out + m, *tail = b + step;
    UNUSED const @ *in = a;
    UNUSED unsigned char byte = 250;
    UNUSED int i = -1, k = 0;
    UNUSED struct { int at, end; } cursor;
    UNUSED unsigned words[2] = {1, 2};
    UNUSED const unsigned char *bytes = (const unsigned char *)&words[0];
    UNUSED @ *middle = b + 4 * n;
    unsigned total = 0;
";

const CALLER: &str = "    if (n < 0) goto done;
    total += 7;
done:
    return total + 3L * i + 5 * (p - out) + 7 * (in - a) + 11 * (q - out) + 13 * byte + 17 * k + 19 * (middle - b);
}

static void call$(int n, int m, int size)
{
    long count = 4L * (n + 2) * (m + 2) + n * n + 64;
    @ *out = shared_array(TYPE(@), count), *b = shared_array(TYPE(@), count);
    const @ *a = size % 4 == 3 ? out : shared_array(TYPE(@), count);
    struct state$ *s = own_array(TYPE(int), sizeof *s / sizeof(int));
    struct packed$ *packed = own_array(TYPE(char), (m + 1) * sizeof *packed);
    struct aligned$ *aligned = own_array(TYPE(int), (m + 1) * sizeof *aligned / sizeof(int));
    const struct fields$ *fields = own_array(TYPE(int), 2);
    const unsigned *table = own_array(TYPE(int), 256);
    const int *small = indices(count, 8);
    @ **rows = row_table(TYPE(@), 8, m + 1);
    s->rows = n, s->columns = m;
    begin_call(0);
    if (!setjmp(recovery$))
        note(kernel$(n, m, size % 3 ? 1 + size % 2 : size % 4, (enum mode$)(size % 5), out, a, b, small, s,
                     size % 4 ? twice$ : half$, packed, aligned, fields, table, rows));
    end_call();
}
";

const OUTER_LOOPS: [&str; 5] = [
    "for (i = 0; i < n; i++) {",
    "NOTHING for (i = 0; i < s->rows; i++) {",
    "for (cursor.at = 0; cursor.at < n; cursor.at++) { i = cursor.at;",
    "for (i = 0; i < (mode == SECOND$ ? n / 2 : n); i++) {",
    "for (i = n - 1; i >= 0; i--) {",
];
const INNER_LOOPS: [&str; 6] = [
    "for (int j = 0; j < m; j++) {",
    "for (int j = 0; j < s->columns; j++) {",
    "for (int j = 0; j < m; j += step + 1) {",
    "for (int j = 0; j < (step > 1 ? m : MIN(m, 8)); j++) {",
    "for (int j = 0; j < MIN(step, m); j++) {",
    "for (int j = 0; j <= MIN(i, m - 1); j++) {",
];
/// Conditions that seldom hold, outside the inner loop and in it.
const ROW_FAULTS: [&str; 6] = [
    "a[i] % 23 == 0",
    "out[i] % 29 == 0",
    "step == 3",
    "total % 31 == 5",
    "i == 9 + step",
    "small[i] + small[i + 1] == 0",
];
const ELEMENT_FAULTS: [&str; 4] = ["a[i * m + j] % 211 == 0", "v % 257 == 3", "mode == 4", "j > 14 + step"];
const EXITS: [&str; 6] = ["return -1;", "return i;", "goto done;", "break;", "fail$();", "{ b[i] = 1; return -2; }"];
const ROW_STATEMENTS: [&str; 15] = [
    "{ unsigned x = a[i], y = a[i + 1 + ?2]; for (int e = 0; e < m; e++) { unsigned z = a[i + e + 2]; total += x * 3 + y * z; x = y; y = z; } }",
    "memcpy(words, a + i, 8); for (int e = 0; e < 8; e++) total = total * 3 + bytes[e];",
    "if (mode == SECOND$) *middle-- = total; else *middle++ = a[i];",
    "assert(step < 4);",
    "assert(small[i] < 8 && m >= 0);",
    "b[i] += total;",
    "in = a;",
    "in += step;",
    "{ static const unsigned char shifts[4] = {1, 0, 3, 2}; total += a[i] >> shifts[i & 3]; }",
    "{ const int size = 3; unsigned part[size]; for (int e = 0; e < size; e++) part[e] = a[i + e]; total += part[1] - part[2]; }",
    "{ unsigned sum = ?9; add$(&sum, a + i, m); b[i] = sum; }",
    "*tail++ = a[i]; total += b[i];",
    "switch (mode) { case FIRST$: b[i] = 0; break; case THIRD$: continue; default: total++; }",
    "s->sum += s->whole + s->high;",
    "for (int e = 0; e < m; e++) out[e] ^= out[e + m];",
];
const READS: [&str; 23] = [
    "a[i * m + j]",
    "a[j * step]",
    "a[i + j * step]",
    "a[(i + j) % (step + 1)]",
    "a[j / (step + 1)]",
    "a[i * (i + 1) / 2 + j]",
    "in[j]",
    "out[j + step]",
    "p[j]",
    "q[j]",
    "b[j]",
    "table[(unsigned char)a[j]]",
    "table[byte++]",
    "table[(unsigned char)(byte + j)]",
    "rows[small[i]][j]",
    "op(a[j])",
    "pick$(mode, a[j])",
    "pick$(small[j], j)",
    "bits$(real$(a[j] * 99991u) * 3)",
    "packed[j].tag + packed[j].flag",
    "aligned[j].y",
    "fields[1].high + fields->sign",
    "s->low + s->part + fields->low",
];
const UPDATES: [&str; 12] = [
    "switch (mode) { case FIRST$: v += ?9; break; case SECOND$: v ^= #; __attribute__((fallthrough)); case THIRD$: v *= 3; }",
    "switch (v & 7) { default: v++; break; case 1: case 4: v = #; break; case 2: continue; case 5: case 6: v >>= 1; }",
    "switch (j % 3) { case 0: if (v & 1) break; v += 5; break; case 1: switch (step) { case 1: v += #; } }",
    "if (v & 4) goto skip%; v += #; skip%:;",
    "if (v & 1) { if (j & 1) goto odd%; v *= 5; goto end%; } v -= #; odd%: v ^= 3; end%:;",
    "if (step == ?3) goto next%; total += v; next%:;",
    "\n#define GAIN% ?7\nv = v * GAIN% + #;\n#undef GAIN%\n",
    "\n#ifdef NEVER\nv = missing(unknown);\n#else\nv += #;\n#endif\n",
    "assert(small[j] >= 0);",
    "{ union { unsigned u; int i; float f; } cast; cast.u = v; v = cast.i >> 3; }",
    "{ unsigned word; unsigned char parts[4] = {v, j, 1, i}; memcpy(&word, parts, 4); v = word; }",
    "v += #;",
];
const WRITES: [&str; 16] = [
    "out[i * m + j] = v;",
    "out[i * m + j] += v;",
    "out[j] += v;",
    "out[j * step] = v;",
    "out[i * step + j] = v;",
    "out[j * step] = v; out[j * step + 1] = v + 1; out[j * step + 2] = j;",
    "out[i * (i + 1) / 2 + j] = v;",
    "out[k++] = v;",
    "*p++ = v;",
    "p[j] = v;",
    "q[j] = v;",
    "b[j + i] = v;",
    "total += v;",
    "aligned[j].x += v;",
    "packed[j].flag = v;",
    "if (v & 1) out[i * m + j] = v;",
];
const ROW_ENDS: [&str; 7] = [
    "p = out;",
    "p = out + i;",
    "q += step;",
    "p = i & 1 ? out : out + m;",
    "q += m; if (q >= out + 3 * m) q = out;",
    "k = k ? 0 : m;",
    "byte += 3;",
];

struct Writer {
    dice: Dice,
    /// Numbers the labels and macros, which `%` stands for after a letter.
    lines: usize,
}

impl Writer {
    /// `#` before a space or a semicolon is a read.
    fn spell(&mut self, template: &str) -> Code {
        self.lines += 1;
        let (mut text, mut letters) = (String::new(), template.chars().peekable());
        while let Some(letter) = letters.next() {
            let limit = letters.peek().and_then(|next| next.to_digit(10));
            match (letter, limit) {
                ('?', Some(limit)) => {
                    letters.next();
                    text += &self.dice.below(limit as usize).to_string();
                }
                ('#', _) if letters.peek() == Some(&';') => text += &format!("({})", self.dice.pick(&READS)),
                ('%', _) if text.ends_with(char::is_alphabetic) => text += &self.lines.to_string(),
                _ => text.push(letter),
            }
        }
        Code::Line(text)
    }

    fn some_of(&mut self, options: &[&str], chance: usize) -> Vec<Code> {
        let mut lines = Vec::new();
        while lines.len() < 2 && self.dice.percent(chance) {
            let template = self.dice.pick(options);
            lines.push(self.spell(template));
        }
        lines
    }

    fn exit(&mut self, faults: &[&str], chance: usize) -> Vec<Code> {
        let line = format!("if ({}) {}", self.dice.pick(faults), self.dice.pick(&EXITS));
        Vec::from_iter(self.dice.percent(chance).then_some(Code::Line(line)))
    }

    fn inner_loop(&mut self) -> Code {
        let write = self.dice.pick(&WRITES);
        let body = [
            vec![self.spell("unsigned v = #;")],
            self.some_of(&UPDATES, 50),
            self.exit(&ELEMENT_FAULTS, 12),
            vec![self.spell(write)],
            self.some_of(&WRITES, 12),
        ];
        Code::Block(self.dice.mostly(50, &INNER_LOOPS).into(), body.concat(), "}".into())
    }
}

fn spelled(code: Code, spell: &impl Fn(&str) -> String) -> Code {
    match code {
        Code::Line(line) => Code::Line(spell(&line)),
        Code::Block(open, body, close) => {
            Code::Block(spell(&open), body.into_iter().map(|it| spelled(it, spell)).collect(), close)
        }
    }
}

pub fn idiom_case(number: u64) -> Case {
    let mut writer = Writer { dice: Dice::new(number), lines: 0 };
    let element = writer.dice.pick(&["unsigned char", "unsigned short", "unsigned"]);
    let mut rows =
        [writer.exit(&ROW_FAULTS, 20), writer.some_of(&ROW_STATEMENTS, 25), vec![writer.inner_loop()]].concat();
    rows.extend(writer.exit(&ROW_FAULTS, 10));
    if writer.dice.percent(20) {
        rows.extend(writer.some_of(&ROW_ENDS, 30));
        rows.push(writer.inner_loop());
    }
    rows.extend(writer.some_of(&ROW_ENDS, 30));
    let nest = Code::Block(writer.dice.mostly(50, &OUTER_LOOPS).into(), rows, "}".into());
    let spell = |text: &str| text.replace('$', &number.to_string()).replace('@', element);
    Case {
        number,
        head: spell(DECLARATIONS),
        body: vec![spelled(nest, &spell)],
        tail: spell(CALLER),
        largest_size: 37,
        ..Case::default()
    }
}
