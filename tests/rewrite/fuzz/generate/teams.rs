//! Random loops that a team of OpenMP threads shares. They have no races, and their results do not depend on timing.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

const COUNTER_TYPES: [&str; 6] = ["int", "long", "size_t", "unsigned", "short", "unsigned char"];
/// Those up to `static, 1 + p % 4` fix which thread runs each iteration.
const SCHEDULES: [&str; 11] = [
    "",
    "static",
    "static, 1",
    "monotonic: static, 5",
    "static, 1 + p % 4",
    "dynamic",
    "nonmonotonic: dynamic, 7",
    "guided",
    "guided, 3",
    "runtime",
    "auto",
];
const FIXED_SCHEDULES: usize = 5;

/// Where the team starts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Team {
    Combined,
    Around,
    InCaller,
}

struct Construct {
    dice: Dice,
    clauses: Vec<String>,
    /// Before the construct, and in the team if there is one by then.
    declarations: String,
}

impl Construct {
    /// The counter stays between 0 and `size`.
    fn head(&mut self, i: &str, size: &str, is_static: bool) -> String {
        let ty = self.dice.mostly(50, &COUNTER_TYPES);
        let (is_signed, end) = (matches!(ty, "int" | "long" | "short"), format!("({ty}){size}"));
        let (first, rest) = match self.dice.below(12) {
            0 => ("1".into(), format!("{i} <= {end}; ++{i}")),
            1 if is_signed => (format!("({end} - 1) * 1"), format!("{i} >= 0; {i}--")),
            2 if is_signed => (end, format!("{i} > 0; {i} -= 2")),
            // gcc 12 runs no iterations of a dynamic loop whose narrow unsigned counter falls.
            3 if is_signed || is_static || ty == "size_t" => (end, format!("0 < {i}; {i} = {i} - 1")),
            4 => ("0".into(), format!("{i} != {end}; {i}++")),
            5 => ("1".into(), format!("{i} < {end}; {i} += 3")),
            6 => ("0".into(), format!("{i} < {end}; {i} = stride + {i}")),
            7 if is_signed => ("MIN(p, 2)".into(), format!("{i} < MIN({size}, 15); {i}++")),
            _ => ("0".into(), format!("{i} < {end}; {i}++")),
        };
        if self.dice.percent(30) {
            self.declarations += &format!("{ty} {i}; ");
            format!("for ({i} = {first}; {rest}) {{")
        } else {
            format!("for ({ty} {i} = {first}; {rest}) {{")
        }
    }

    /// Statements for one element, `at`. Its input may be the output itself, which no guard accepts.
    fn work(&mut self, may_keep_results: bool, has_inner_loop: bool) -> Vec<Code> {
        let mut lines = vec!["out[at] = in[at] * 3 + bias;".to_owned()];
        let mut add = |chance, clause: &str, line: &str| {
            if self.dice.percent(chance) {
                self.clauses.push(clause.into());
                lines.push(line.into());
            }
        };
        add(40, "private(half)", "half = in[at] / 2; out[at] += half * half;");
        add(20, "private(pair)", "pair[0] = in[at]; pair[1] = 2; out[at] -= pair[at & 1];");
        if may_keep_results {
            add(35, "reduction(+ : sum)", "sum += (unsigned)(int)in[at] & 15;");
            add(25, "reduction(max : most)", "if (in[at] > most) most = in[at];");
            add(15, "reduction(+ : bins[0:4])", "bins[at & 3] += 1;");
            add(if has_inner_loop { 0 } else { 40 }, "lastprivate(last)", "last = out[at];");
        }
        if self.dice.percent(20) {
            lines.push("if (in[at] < 1) continue;\nout[at] += 1;".into());
        }
        lines.into_iter().map(Code::Line).collect()
    }
}

pub fn team_case(number: u64) -> Case {
    let mut construct = Construct { dice: Dice::new(number), clauses: Vec::new(), declarations: String::new() };
    let dice = &mut construct.dice;
    let (ty, team) =
        (dice.pick(&["float", "double", "short"]), dice.pick(&[Team::Combined, Team::Around, Team::InCaller]));
    let (depth, schedule, is_simd) = (dice.mostly(40, &[1, 2, 3]), dice.below(2 * SCHEDULES.len()), dice.percent(15));
    let (has_inner_loop, threads) = (depth < 3 && dice.percent(50), format!("num_threads({})", 1 + dice.below(4)));
    let schedule = if schedule < SCHEDULES.len() { schedule } else { 0 };
    let team_clauses = format!("{threads}{}", dice.pick(&["", "", " if(n != 5)", " default(shared)"]));

    let mut heads: Vec<_> = [("i", "n"), ("j", "m"), ("k", "p")][..depth]
        .iter()
        .map(|(i, n)| construct.head(i, n, schedule < FIXED_SCHEDULES))
        .collect();
    let mut counters = ["i", "j", "k"][..depth].to_vec();
    if has_inner_loop {
        heads.push("for (int x = 0; x < p; x++) {".into());
        counters.push("x");
    }
    let at = counters.iter().fold("0".to_owned(), |at, i| format!("({at}) * len + (int){i}"));
    let mut body = vec![Code::Line(format!("const int at = {at};"))];
    // A variable of the kernel is private if the team starts in its caller, so it can take no result.
    body.extend(construct.work(team != Team::InCaller, has_inner_loop));
    if team != Team::Combined && schedule < FIXED_SCHEDULES && !is_simd {
        body.insert(1, Code::Line("owner[at] = thread;".into()));
    }
    let Construct { mut dice, mut clauses, declarations } = construct;
    clauses.extend((depth > 1).then(|| format!("collapse({depth})")));
    clauses.extend((schedule > 0).then(|| format!("schedule({})", SCHEDULES[schedule])));
    clauses.extend((team != Team::InCaller && dice.percent(30)).then(|| "firstprivate(bias)".into()));
    clauses.extend((team != Team::Combined && dice.percent(40)).then(|| "nowait".into()));
    clauses.extend((team == Team::Combined).then(|| team_clauses.clone()));
    let name =
        format!("{}for{}", if team == Team::Combined { "parallel " } else { "" }, if is_simd { " simd" } else { "" });
    heads[0] = format!("#pragma omp {name} {}\n{}", clauses.join(" "), heads[0]);
    let nest = heads.into_iter().rev().fold(body, |body, head| vec![Code::Block(head, body, "}".into())]);

    let start = |here| if team == here { format!("#pragma omp parallel {team_clauses}\n") } else { String::new() };
    let opening = format!("{}{{ UNUSED const int thread = omp_get_thread_num(); {declarations}", start(Team::Around));
    let head = format!(
        "int omp_get_thread_num(void);\n\
         static APART void kernel{number}(UNUSED int n, UNUSED int m, UNUSED int p, UNUSED int len, UNUSED int stride, \
         UNUSED {ty} *out, UNUSED const {ty} *in, UNUSED int *owner)\n{{\n    \
         UNUSED {ty} half, pair[2] UNUSED, bias UNUSED = 2, most UNUSED = -9, last UNUSED = 0;\n    \
         UNUSED unsigned sum = 1, bins[4] UNUSED = {{0}};\n"
    );
    // OpenMP leaves a `lastprivate` variable open if the loop does not run.
    let results = "    note(sum), note(most), note(bins[1]), note(MIN(n, MIN(m, p)) > 3 ? last : 0);\n";
    let tail = format!(
        "{}}}\n\nstatic void call{number}(int n, int m, int p)\n{{\n    \
         int len = MAX(MAX(n, m), p) + 1, stride = 1 + random_int() % 3, *owner = own_array(TYPE(int), len * len * len);\n    \
         choose_data(SMALL_INTEGERS);\n    {ty} *out = own_array(TYPE({ty}), len * len * len);\n    \
         {ty} *in = random_int() % 4 ? own_array(TYPE({ty}), len * len * len) : out;\n    \
         begin_call(0);\n{}    kernel{number}(n, m, p, len, stride, out, in, owner);\n    end_call();\n}}\n",
        if team == Team::InCaller { "" } else { results },
        start(Team::InCaller),
    );
    let body = vec![Code::Block(opening, nest, "}".into())];
    Case { number, head, body, tail, largest_size: 19, ..Case::default() }
}
