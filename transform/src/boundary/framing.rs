//! The conditionals around added text, which leave the original alone in a build or an inclusion that it is not for.

use super::unique_names::{UniqueNames, macro_names};
use super::{Additions, support};
use crate::front::{FirstWord, Placement, Unit};
use crate::print::wrapped;
use crate::settings::{Fp, Settings};

/// `NT_STARTS(KEY_, text)` is 1 if the expansion of `text` starts with a word for which `KEY_word` is `0, 1,`.
const STARTS: [(&str, &str); 4] = [
    ("NT_SECOND", "(a, b, ...) b"),
    ("NT_PICK", "(...) NT_SECOND(__VA_ARGS__, 0, 0)"),
    ("NT_PASTE", "(key, ...) NT_PICK(key##__VA_ARGS__)"),
    ("NT_STARTS", "(key, ...) NT_PASTE(key, __VA_ARGS__ NT_END)"),
];

/// The support code for file scope. The wraps and prefaces are made to match it.
pub fn framed(unit: &Unit, placement: Option<&Placement>, added: &mut Additions, settings: Settings) -> String {
    let (enabled, build_test) = (support::enabled(unit), support::build_test(unit, settings.isa));
    let once = format!("{enabled}_ONCE");
    let (choice, opening) = match placement {
        None => (String::new(), format!("#if {build_test} \\\n    && !defined {enabled}\n#define {enabled}\n")),
        Some(placement) => {
            make_conditional(unit, added, &enabled);
            let tests: String = unit_tests(unit, settings.fp).iter().map(|it| format!(" \\\n    && {it}")).collect();
            (
                format!(
                    "#undef {enabled}\n#if {build_test}{tests}\n{}#endif\n",
                    instance_choice(unit, placement, &enabled)
                ),
                format!("#if defined {enabled} && !defined {once}\n#define {once}\n"),
            )
        }
    };
    let Additions { macros, definitions, wraps, prefaces, .. } = added;
    let sites = wraps.iter_mut().flat_map(|wrap| [&mut wrap.before, &mut wrap.after]);
    let sites: Vec<_> = sites.chain(prefaces.iter_mut().map(|(_, text)| text)).collect();
    let opening = opening + macros;
    let outside = [&choice, &opening].into_iter().chain(sites.iter().map(|text| &**text));
    let lasting = [enabled.as_str(), &once].into_iter().chain(macro_names(macros));
    let names = UniqueNames::new(unit.prefix(), definitions, &outside.map(String::as_str).collect::<Vec<_>>(), lasting);
    sites.into_iter().for_each(|text| *text = names.renamed(text));
    if definitions.is_empty() {
        return names.renamed(&choice);
    }
    wrapped(&format!("{}{}#endif\n", names.renamed(&(choice + &opening)), names.scoped(definitions)))
}

/// Other inclusions, and other languages, then see only the original text.
fn make_conditional(unit: &Unit, added: &mut Additions, enabled: &str) {
    let under = |test: &str, text: &str| format!("#if {test}\n{}\n#endif\n", text.trim_end_matches('\n'));
    let test = format!("defined {enabled}");
    for wrap in &mut added.wraps {
        let test = [vec![test.clone()], unit.compiled_conditions(wrap.span)].concat().join(" && ");
        (wrap.before, wrap.after) = (under(&test, &wrap.before), under(&test, &wrap.after));
    }
    added.prefaces.iter_mut().for_each(|(_, text)| *text = under(&test, text));
}

/// Conditions for `#if` on the flags, which may differ among the units that include a file.
fn unit_tests(unit: &Unit, fp: Fp) -> Vec<String> {
    let defined = |name: &&str| unit.is_macro(name).then(|| format!("defined {name}"));
    // Unoptimised, gcc emits unused static functions, and those could need libm in a unit that did not.
    let mut tests = Vec::from_iter(defined(&"__OPTIMIZE__"));
    if unit.fuses && fp != Fp::Exact {
        tests.extend(["__FMA__", "__FMA4__", "__AVX512F__"].iter().find_map(defined));
        // gcc does not fuse under `-std=c11` and the like.
        let is_strict = unit.is_macro("__STRICT_ANSI__") || unit.options.is_clang;
        tests.extend((!is_strict).then(|| "!defined __STRICT_ANSI__".into()));
    }
    tests
}

/// Lines that define `enabled` if the function that follows is the instance that was analysed.
fn instance_choice(unit: &Unit, placement: &Placement, enabled: &str) -> String {
    let nt = unit.prefix().to_ascii_uppercase();
    let mut macros = STARTS.map(|(name, rest)| (name.replace("NT_", &nt), rest.replace("NT_", &nt))).to_vec();
    let mut choice = format!("#define {enabled}\n");
    // The name is tested first, since another instance's macros may start with what cannot be pasted.
    let tests: Vec<_> = placement.name.iter().chain(&placement.declaration).collect();
    for (number, FirstWord { written, word }) in tests.into_iter().enumerate().rev() {
        let (key, word) = (format!("{nt}KEY{number}_"), word.clone().unwrap_or(format!("{nt}END")));
        choice = format!("#if {nt}STARTS({key}, {written})\n{choice}#endif\n");
        macros.insert(STARTS.len(), (format!("{key}{word}"), " 0, 1,".into()));
    }
    let defines = macros.iter().map(|(name, rest)| format!("#define {name}{rest}\n"));
    let undefs = macros.iter().map(|(name, _)| format!("#undef {name}\n"));
    let comment = "/* Only the inclusion in which these expand as they did gets the tuned code. */\n".to_owned();
    [comment].into_iter().chain(defines).chain([choice]).chain(undefs).collect()
}
