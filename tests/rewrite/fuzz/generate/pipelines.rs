//! Chains of calls that pass arrays along, with or without a time loop. No pass reads an element that has no value.

use crate::fuzz::builds::Build;
use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// `$` is the case's number, `T` the type of the elements, and `k` the width of the border that a pass leaves alone.
const PASSES: &str = "\
#define EACH$(k) for (int y = k; y < h - k; y++) for (int x = k; x < w - k; x++)
typedef struct { T part[3]; } site$;
typedef struct { T mass, speed; int tag; } body$;
UNUSED static void *allocate$(size_t bytes) { void *p = malloc(bytes); if (!p) abort(); return p; }
UNUSED static void point$(int h, int w, int k, const T *a, const T *b, T *to) { EACH$(k) to[y * w + x] = a[y * w + x] * 3 - b[y * w + x]; }
UNUSED static void cross$(int h, int w, int k, const T *a, T *to)
{ EACH$(k) { const T *p = a + y * w + x; to[y * w + x] = p[-w] + p[1] * 2 - p[-1] + p[w]; } }
UNUSED static void box$(int h, int w, int k, const T *a, T *to)
{ EACH$(k) { T sum = 0; for (int v = -1; v <= 1; v++) for (int u = -1; u <= 0; u++) sum += a[(y + v) * w + x + u]; to[y * w + x] = sum; } }
UNUSED static void below$(int h, int w, int k, const T *a, T *to) { EACH$(k) to[y * w + x] = a[(y + 1) * w + x] - a[y * w + x]; }
UNUSED static void clamped$(int h, int w, const T *a, T *to)
{ EACH$(0) to[y * w + x] = a[MAX(y - 1, 0) * w + x] + a[y * w + MIN(x + 2, w - 1)]; }
UNUSED static void around$(int h, int w, const T *a, T *to)
{ EACH$(0) to[y * w + x] = a[(y + 1) % h * w + x] - a[y * w + (x ? x - 1 : w - 1)]; }
UNUSED static void flat$(int n, T scale, const T *a, T *to) { for (int s = 0; s < n; s++) to[s] = a[s] + scale; }
UNUSED static void running$(int h, int w, int k, T *a) { EACH$(k) a[y * w + x] += a[y * w + x - 1]; }
UNUSED static void some$(int h, int w, int k, const int *mask, const T *a, T *to) { EACH$(k) if (mask[y * w + x]) to[y * w + x] = a[y * w + x]; }
UNUSED static T total$(int h, int w, int k, const T *a) { T sum = 0; EACH$(k) sum += a[y * w + x]; return sum; }
UNUSED static T quarters$(int h, int w, const int *mask, const T *a)
{ T sum = 0; EACH$(0) if (mask[y * w + x] || x > 3) { T part = 0; for (int d = 0; d < 2; d++) part += a[y * w + x]; sum += part / 4; } return sum; }
UNUSED static T dot$(int n, const T *a, const T *b) { T sum = 0; for (int s = 0; s < n; s++) sum += a[s] - b[s]; return sum; }
UNUSED static void drive$(int h, int w, T level, T *a) { a[h / 2 * w + w / 3] += level; }
UNUSED static void edge$(int h, int w, T *a) { if (h > 1) for (int x = 0; x < w; x++) a[x] = a[w + x]; }
UNUSED static void hop$(int h, int w, const site$ *a, site$ *to)
{ EACH$(0) { to[y * w + x].part[0] = a[y * w + (x + 1) % w].part[0]; to[y * w + x].part[1] = a[(y ? y - 1 : h - 1) * w + x].part[1];
    to[y * w + x].part[2] = a[y * w + x].part[2]; } }
UNUSED static void mix$(int n, const int *mask, const site$ *a, site$ *to)
{ for (int s = 0; s < n; s++) if (mask[s]) for (int d = 0; d < 3; d++) to[s].part[d] = a[s].part[2 - d] - a[s].part[0]; else to[s].part[1] = 1; }
UNUSED static void push$(int n, const T *force, body$ *all) { for (int s = 0; s < n; s++) all[s].speed += force[s] - all[s].mass; }
UNUSED static void stop$(int n, const int *mask, body$ *all) { for (int s = 0; s < n; s++) if (mask[s]) all[s].speed = 0; }
";

const FREES: &str = "free(one); free(two); free(three);";

/// The passes whose rows a team can share.
const SHAREABLE: [&str; 6] =
    ["void point$", "void cross$", "void box$", "void below$", "void clamped$", "void around$"];

/// Where the passes are defined.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    One,
    Two,
}

impl Files {
    /// A batch shares its files.
    pub fn of_turn(turn: u64) -> Self {
        if turn % 3 == 2 { Self::Two } else { Self::One }
    }
}

/// The text that precedes the kernel, and that of the other file.
fn passes(files: Files, has_team: bool) -> (String, String) {
    let (types, functions) = PASSES.split_once("UNUSED static ").unwrap();
    let shared = |function: &str| match has_team && SHAREABLE.iter().any(|head| function.starts_with(head)) {
        true => function.replacen("EACH$(", "\n#pragma omp parallel for\nEACH$(", 1),
        false => function.into(),
    };
    let functions: Vec<_> = functions.split("UNUSED static ").map(shared).collect();
    let types = format!("#ifndef TYPES$\n#define TYPES$\n{types}#endif\n");
    let head = |function: &String| format!("{});\n", function.split_once(')').unwrap().0);
    match files {
        Files::One => (format!("{types}UNUSED static {}", functions.join("UNUSED static ")), String::new()),
        Files::Two => (types.clone() + &String::from_iter(functions.iter().map(head)), types + &functions.concat()),
    }
}

struct Chain {
    dice: Dice,
    /// Each array, and the width of its border that has no values. `None` while it has none at all.
    arrays: Vec<(&'static str, Option<usize>)>,
    /// The declarations that are still to come, each just before its array's first use.
    late: Vec<(&'static str, String)>,
    lines: Vec<String>,
}

impl Chain {
    /// The array that was written last, mostly.
    fn source(&mut self, latest: &'static str) -> (&'static str, usize) {
        let filled: Vec<_> = self.arrays.iter().filter_map(|&(name, border)| Some((name, border?))).collect();
        let usual = filled.iter().find(|(name, _)| *name == latest).filter(|_| self.dice.percent(75));
        usual.copied().unwrap_or_else(|| self.dice.pick(&filled))
    }

    fn write(&mut self, target: &'static str, border: usize, line: String) {
        self.lines.extend(self.late.extract_if(.., |(name, _)| *name == target).map(|(_, declaration)| declaration));
        self.lines.push(line);
        let known = &mut self.arrays.iter_mut().find(|(name, _)| *name == target).unwrap().1;
        *known = Some(known.map_or(border, |known| known.min(border)));
    }

    /// Gives the array that it writes.
    fn pass(&mut self, latest: &'static str, is_last: bool) -> &'static str {
        let ((from, border), (other, wider)) = (self.source(latest), self.source("in"));
        let targets: &[_] = if is_last { &["out", "aux"] } else { &["one", "two", "one", "two", "three", "aux"] };
        let to = self.dice.pick(&Vec::from_iter(targets.iter().copied().filter(|&it| it != from)));
        let (inner, is_whole) = (border + 1, border == 0);
        let (border, line) = match self.dice.below(11) {
            0 | 1 => (inner, format!("cross$(h, w, {inner}, {from}, {to});")),
            2 => (inner, format!("box$(h, w, {inner}, {from}, {to});")),
            3 => (inner, format!("below$(h, w, {inner}, {from}, {to});")),
            4 if is_whole => (0, format!("clamped$(h, w, {from}, {to});")),
            5 if is_whole && self.dice.percent(40) => (0, format!("around$(h, w, {from}, {to});")),
            6 | 7 if is_whole => (0, format!("flat$({}, level, {from}, {to});", self.dice.pick(&["n", "h * w"]))),
            8 => (border, format!("EACH$({border}) {to}[y * w + x] = {from}[y * w + x] + 2;")),
            _ => (border.max(wider), format!("point$(h, w, {}, {from}, {other}, {to});", border.max(wider))),
        };
        self.write(to, border, line);
        let extra = match self.dice.below(24) {
            0 => format!("running$(h, w, {}, {to});", border + 1),
            1 => format!("some$(h, w, {border}, mask, in, {to});"),
            2 => format!("result += total$(h, w, {border}, {to});"),
            3 => format!("level = total$(h, w, {border}, {to});"),
            4 if border == 0 => format!("result += dot$(n, {to}, in);"),
            5 if is_last => format!("drive$(h, w, level, {to});"),
            6 if is_last => format!("edge$(h, w, {to});"),
            7 if border == 0 => format!("push$(n, {to}, bodies), stop$(n, mask, bodies);"),
            8 if border == 0 => format!("result += quarters$(h, w, mask, {to});"),
            _ => return to,
        };
        self.lines.push(extra);
        to
    }
}

pub fn pipeline_case(number: u64, build: &Build, files: Files) -> Case {
    let mut dice = Dice::new(number);
    let (ty, names) =
        (dice.pick(&["unsigned", "unsigned", "float", "double", "unsigned char"]), ["one", "two", "three"]);
    let (has_time_loop, allocator) = (dice.percent(45), dice.pick(&["malloc", "allocate$"]));
    let allocation = |name: &str| format!("T *{name} = {allocator}(n * sizeof(T));");
    // The exceptions of a team's other threads are lost, and arrays that overlap would make a race.
    let has_team = build.has("-fopenmp") && ty.starts_with("unsigned");
    let style = dice.below(8);
    let statics = if style == 7 { "UNUSED static T one$[29 * 29], two$[29 * 29], three$[29 * 29];\n" } else { "" };
    let (before, late, after) = match style {
        0 => (
            format!("T *one = {allocator}(3 * n * sizeof(T)), *two UNUSED = one + n, *three UNUSED = two + n;"),
            Vec::new(),
            "free(one);",
        ),
        1 => ("UNUSED T one[29 * 29], two[29 * 29], three[29 * 29];".into(), Vec::new(), ""),
        2 => (String::new(), names.map(|name| (name, allocation(name))).into(), ""),
        5 => (names.map(|name| format!("T *{name} = calloc(n, sizeof(T));")).join(" "), Vec::new(), FREES),
        6 => (
            names.map(|name| format!("{} memset({name}, 0, n * sizeof(T));", allocation(name))).join(" "),
            Vec::new(),
            FREES,
        ),
        7 => (String::new(), Vec::new(), ""),
        _ => (names.map(allocation).join(" "), Vec::new(), FREES),
    };
    let arrays = [("in", Some(0)), ("aux", Some(0)), ("out", Some(0))]
        .into_iter()
        .chain(names.map(|name| (name, matches!(style, 5 | 6).then_some(0))))
        .collect();
    let (is_late, count) = (!late.is_empty(), 2 + dice.below(3));
    let mut chain = Chain { dice, arrays, late, lines: Vec::new() };
    if chain.dice.percent(15) {
        chain.lines.extend(["hop$(h, w, grid, spare);", "mix$(n, mask, spare, grid);"].map(String::from));
    } else {
        (1..=count).fold(if has_time_loop { "out" } else { "in" }, |latest, at| chain.pass(latest, at == count));
    }
    let used = || chain.arrays[3..].iter().filter_map(|&(name, border)| Some((name, border?)));
    // An intermediate that is read afterwards must be in its memory.
    let kept = used().next().filter(|_| number % 7 == 3 && !is_late);
    let kept =
        kept.map(|(name, k)| format!("if (steps > 0 && h > 2 * {k} && w > 2 * {k}) note({name}[{k} * w + {k}]);"));
    let frees = used().filter(|_| is_late).map(|(name, _)| format!("free({name});"));
    let spell = |text: &str| {
        let numbered = |text: String, name: &&str| {
            [",", ")", "["]
                .iter()
                .fold(text, |text, after| text.replace(&format!("{name}{after}"), &format!("{name}${after}")))
        };
        let text = names.iter().filter(|_| style == 7).fold(text.to_owned(), numbered);
        text.replace('$', &number.to_string()).replace("T ", &format!("{ty} ")).replace("(T)", &format!("({ty})"))
    };
    let mut body: Vec<_> = chain.lines.iter().cloned().chain(frees).map(|line| Code::Line(spell(&line))).collect();
    if has_time_loop {
        body = vec![Code::Block("for (int t = 0; t < steps; t++) {".into(), body, "}".into())];
    }
    let ((passes, other_file), maybe_shared) = (passes(files, has_team), if has_team { "own" } else { "shared" });
    let head = spell(&format!(
        "{passes}{statics}static APART\nvoid kernel$(int h, int w, UNUSED int steps, UNUSED const T *in, UNUSED T *aux, UNUSED T *out,\n    \
         UNUSED const int *mask, UNUSED site$ *grid, UNUSED site$ *spare, UNUSED body$ *bodies)\n{{\n    \
         UNUSED int n = h * w;\n    T result = 0, level = 3;\n    {before}\n"
    ));
    let tail = spell(&format!(
        "    {}\n    {after}\n    note(result), note(level);\n}}\n\nstatic void call$(int h, int w, int p)\n{{\n    \
         int n = h * w;\n    if (n == 0) return;\n    \
         void *in = {maybe_shared}_array(TYPE(T), n), *aux = own_array(TYPE(T), n), *out = {maybe_shared}_array(TYPE(T), n);\n    \
         void *grid = own_array(TYPE(T), 3 * n), *spare = own_array(TYPE(T), 3 * n), *bodies = own_array(TYPE(T), 8 * n);\n    \
         int *mask = indices(n, 2);\n    begin_call(0);\n    \
         kernel$(h, w, p % 6, in, aux, out, mask, grid, spare, bodies);\n    end_call();\n}}\n",
        kept.unwrap_or_default()
    ));
    Case { number, head, body, tail, largest_size: 29, other_file: spell(&other_file), ..Case::default() }
}
