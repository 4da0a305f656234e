//! Figures as the page of experiments shows them.

use crate::{Result, markers};

const PAGE: &str = "docs/experiments.md";

/// Each section comes with the name that its marker has.
pub fn rewrite_sections(sections: &[(&str, String)]) -> Result<()> {
    sections
        .iter()
        .try_for_each(|(name, text)| markers::rewrite(PAGE, &format!("The experiments command writes {name}."), text))
}

/// Prints the tables that are too detailed for the page, each under its title.
pub fn print_sections(sections: &[(&str, String)]) {
    for (title, text) in sections {
        println!("\n## {title}\n\n{text}");
    }
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

pub fn table(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines: String = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n| --- |{}\n{lines}", heads.join(" | "), " ---: |".repeat(heads.len() - 1))
}
