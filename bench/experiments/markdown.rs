//! Figures as the pages show them.

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

pub fn table(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines: String = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n| --- |{}\n{lines}", heads.join(" | "), " ---: |".repeat(heads.len() - 1))
}
