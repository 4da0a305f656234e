//! Shares out the clauses of a loop's directive among the directives that replace it, or refuses one by name.

use super::directive::{OmpClause, OmpDirective, split};
use crate::front::Unit;
use crate::model::BlockSize;
use crate::normalise::decline::DeclineReason;

/// The clauses of each directive that replaces the user's.
pub struct Clauses {
    pub team: Vec<String>,
    /// The clauses of the loop over blocks.
    pub blocks: Vec<String>,
    pub simd: Vec<String>,
    pub grouping: BlockSize,
}

fn unsupported(clause: &OmpClause) -> DeclineReason {
    DeclineReason::new(format!("the OpenMP clause `{clause}` is not supported"))
}

pub fn distribute(directive: &OmpDirective, unit: &Unit) -> Result<Clauses, DeclineReason> {
    let starts_team = directive.has("parallel");
    let (schedule, grouping) = schedule(directive.clause("schedule"))?;
    let mut all = Clauses { team: Vec::new(), blocks: vec![schedule], simd: Vec::new(), grouping };
    for clause in &directive.clauses {
        let Clauses { team, blocks, simd, .. } = &mut all;
        let lists = match (clause.name.as_str(), clause.modifier().0) {
            // Variables are shared by default, and the added code has some that `default(none)` would not allow.
            ("parallel" | "for" | "simd" | "schedule" | "shared", _) => vec![],
            ("default", _) if matches!(clause.text(), "shared" | "none") => vec![],
            ("collapse", _) if directive.depth().is_some() => vec![simd],
            ("if", None | Some("parallel")) | ("num_threads" | "proc_bind" | "copyin", _) if starts_team => vec![team],
            ("private", _) => vec![if starts_team { team } else { blocks }, simd],
            ("firstprivate" | "nowait", None) => vec![blocks],
            ("lastprivate", None) => vec![blocks, simd],
            ("reduction", Some(operator)) if split(operator, ",").len() == 1 => vec![blocks, simd],
            ("safelen" | "simdlen" | "aligned" | "nontemporal", _) => vec![simd],
            _ => return Err(unsupported(clause)),
        };
        lists.into_iter().for_each(|list| list.push(clause.to_string()));
        let takes_list = super::directive::PRIVATISING.contains(&clause.name.as_str());
        if let Some(name) = clause.variables().into_iter().find(|name| takes_list && unit.is_macro(name)) {
            return Err(DeclineReason::new(format!(
                "the OpenMP clause `{clause}` names variables through the macro `{name}`"
            )));
        }
    }
    // The team's own end is a barrier.
    all.blocks.extend((starts_team && !directive.has("nowait")).then(|| "nowait".into()));
    Ok(all)
}

/// The schedule of the blocks that gives each thread the iterations that `clause` would, or that it could.
fn schedule(clause: Option<&OmpClause>) -> Result<(String, BlockSize), DeclineReason> {
    let one_each = || Ok(("schedule(static, 1)".into(), BlockSize::OnePerThread));
    let Some(clause) = clause else { return one_each() };
    let (modifier, arguments) = clause.modifier();
    let modifier = match modifier {
        None => String::new(),
        Some(order @ ("monotonic" | "nonmonotonic")) => format!("{order}: "),
        Some(_) => return Err(unsupported(clause)),
    };
    let (kind, grouping) = match split(arguments, ",")[..] {
        ["static" | "auto"] => return one_each(),
        ["runtime"] => ("runtime", BlockSize::Fixed("1".into())),
        ["static", size] => ("static, 1", BlockSize::Fixed(size.into())),
        ["dynamic"] => ("dynamic", BlockSize::Fixed("1".into())),
        ["dynamic", size] => ("dynamic", BlockSize::Fixed(size.into())),
        ["guided"] => ("guided", BlockSize::AtLeast("1".into())),
        ["guided", size] => ("guided", BlockSize::AtLeast(size.into())),
        _ => return Err(unsupported(clause)),
    };
    Ok((format!("schedule({modifier}{kind})"), grouping))
}
