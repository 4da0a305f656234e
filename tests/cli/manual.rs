//! The examples of the README and the manual, and the links between their pages.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Stands in for `nestune`. An example's search is cut short, and all else is as written.
const HURRIED: &str = r#"
command=$1
shift
case "$command $*" in
    *--evals* | *--help*) ;;
    tune* | batch*) set -- --evals 2 "$@" ;;
    sweep*--sample*)
        for word; do
            shift
            [ "$last" = --sample ] && word=3
            set -- "$@" "$word"
            last=$word
        done ;;
    sweep*) set -- --sample 3 "$@" ;;
esac
exec "$REAL" "$command" "$@""#;

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([Path::new(ROOT).join("README.md")])
        .collect()
}

/// Each with its language.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap();
    let (mut events, mut blocks) = (Parser::new(&text), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event {
            blocks.push((language.to_string(), text_up_to_the_end(&mut events)));
        }
    }
    blocks
}

fn text_up_to_the_end<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> String {
    let inside = events.take_while(|event| !matches!(event, Event::End(TagEnd::CodeBlock | TagEnd::Heading(_))));
    inside
        .filter_map(
            |event| if let Event::Text(text) | Event::Code(text) = event { Some(text.into_string()) } else { None },
        )
        .collect()
}

/// A block of C or TOML is a file if its first line is a comment that names one.
fn file_name(block: &str) -> Option<&str> {
    let name = block.lines().next()?.strip_prefix(['/', '#'])?.trim_matches(['*', '/', ' ']);
    (name.ends_with(".c") || name.ends_with(".toml")).then_some(name).filter(|name| !name.contains(' '))
}

/// How each block went. Those that build nestune itself are left to the tests of installing.
fn run_examples(page: &Path) -> Vec<Result<(), String>> {
    let folder = Folder::with(&[("bin/nestune", "")]);
    folder.add_script("bin/nestune", HURRIED);
    let shared = ["kernels", "examples", "results"].map(|name| Path::new(ROOT).join(name));
    assert!(Command::new("cp").arg("-r").args(shared).arg(folder.path("")).status().unwrap().success());
    let mut outcomes = Vec::new();
    for (language, block) in blocks(page) {
        if language == "sh" && !block.split_whitespace().any(|word| word == "cargo") {
            let mut shell = Command::new("bash");
            shell
                .args(["-e", "-o", "pipefail", "-c", &block])
                .current_dir(folder.path(""))
                .env("HOME", folder.path(""));
            shell.env("PATH", format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap()));
            let output = shell.env("REAL", env!("CARGO_BIN_EXE_nestune")).output().unwrap();
            let messages = String::from_utf8_lossy(&output.stderr);
            let worked = output.status.success() && !messages.contains("BUG");
            outcomes.push(if worked { Ok(()) } else { Err(format!("{}:\n{block}\n{messages}\n", page.display())) });
        } else if let Some(name) = file_name(&block).filter(|_| language != "sh") {
            fs::write(folder.path(name), &block).unwrap();
        }
    }
    outcomes
}

#[test]
#[ignore = "needs ten minutes, and every tool that the manual names"]
fn every_example_runs() {
    let outcomes: Vec<_> = pages().iter().flat_map(|page| run_examples(page)).collect();
    let failures: String = outcomes.iter().filter_map(|outcome| outcome.clone().err()).collect();
    assert!(failures.is_empty(), "{failures}");
    assert!(outcomes.len() >= 15, "only {} were found", outcomes.len());
}

#[test]
fn the_readme_shows_what_its_recipe_gives() {
    let blocks = blocks(&Path::new(ROOT).join("README.md"));
    let [before, after] =
        &blocks.iter().filter(|(language, _)| language == "c").map(|it| &it.1).collect::<Vec<_>>()[..]
    else {
        panic!("the README has one before and one after");
    };
    let recipe = after.lines().next().unwrap().trim_start_matches("/* nestune recipe: ").trim_end_matches(" */");
    let folder = Folder::with(&[("k.c", before)]);
    folder.json(&format!("apply k.c --recipe '{recipe}'"));
    let written = folder.read("k.tuned.c");
    let mut rest = written.lines().map(str::trim);
    for line in after.lines().map(str::trim).filter(|line| !line.starts_with("...")) {
        assert!(rest.any(|it| it == line), "`{line}` is not in its place in:\n{written}");
    }
}

#[test]
fn the_reference_has_every_command_and_option() {
    let folder = Folder::with(&[]);
    let reference =
        ["commands", "batch"].map(|page| fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap()).concat();
    let help = folder.run("--help").out;
    let rows = help.lines().skip_while(|line| *line != "Commands:").map_while(|line| line.get(2..)).skip(1);
    // A wrapped row starts with spaces, and so has an empty name.
    let commands = rows.filter_map(|row| row.split(' ').next());
    let commands: Vec<_> = commands.filter(|command| !["", "help"].contains(command)).collect();
    assert!(commands.len() >= 12, "{help}");
    for command in commands {
        assert!(reference.contains(&format!("nestune {command}")), "{command}");
        let help = folder.run(&format!("{command} --help")).out;
        for option in help
            .split_whitespace()
            .filter(|word| word.starts_with("--") && word.chars().all(|it| it == '-' || it.is_alphabetic()))
        {
            assert!(reference.contains(option), "{command} {option}");
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchors = |page: &Path| {
        let text = fs::read_to_string(page).unwrap();
        let (mut events, mut anchors) = (Parser::new(&text), Vec::new());
        while events.any(|event| matches!(event, Event::Start(Tag::Heading { .. }))) {
            let title = text_up_to_the_end(&mut events).to_lowercase().replace(' ', "-");
            anchors.push(title.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""));
        }
        anchors
    };
    for page in pages() {
        for event in Parser::new(&fs::read_to_string(&page).unwrap()) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { continue };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor));
            assert!(is_there || file.contains("://"), "{}: {dest_url}", page.display());
        }
    }
}
