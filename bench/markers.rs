//! Replaces the generated sections of a page, each of which lies between two comments.

use std::error::Error;
use std::fs;

const END: &str = "<!-- End of what it writes. -->\n";

pub fn rewrite(path: &str, start: &str, text: &str) -> Result<(), Box<dyn Error>> {
    let (page, start) = (fs::read_to_string(path)?, format!("<!-- {start} -->\n"));
    let parts = page.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) = parts.ok_or_else(|| format!("{path} has lost the marker {start}"))?;
    Ok(fs::write(path, [before, &start, text, END, after].concat())?)
}
