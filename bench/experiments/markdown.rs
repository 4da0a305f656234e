//! Figures as the pages show them.

use crate::{Result, markers};

/// Each section comes with the name that its marker has.
pub fn rewrite_sections(page: &str, sections: &[(&str, String)]) -> Result<()> {
    sections
        .iter()
        .try_for_each(|(name, text)| markers::rewrite(page, &format!("The experiments command writes {name}."), text))
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

pub fn table(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines: String = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n| --- |{}\n{lines}", heads.join(" | "), " ---: |".repeat(heads.len() - 1))
}
