//! nestune as it arrives: installed by cargo, completed by a shell, read in `man`, and shown on a terminal.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, io};

use super::*;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const COLOUR: &str = "\x1b[1m";

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn remove(folder: &Path) {
    let removed = fs::remove_dir_all(folder);
    assert!(removed.err().is_none_or(|error| error.kind() == io::ErrorKind::NotFound));
}

/// Cargo's folders for one installation. Their names are fixed, so that dependencies are built only once.
struct Workshop {
    home: PathBuf,
    target: PathBuf,
    /// All that nestune is built from.
    sources: PathBuf,
    _turn: fs::File,
}

impl Workshop {
    fn new() -> Self {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installing");
        fs::create_dir_all(&root).unwrap();
        let turn = fs::File::create(root.join("lock")).unwrap();
        turn.lock().unwrap();
        let [home, target, sources] = ["home", "target", "sources"].map(|name| root.join(name));
        for folder in [&home, &sources] {
            remove(folder);
            fs::create_dir(folder).unwrap();
        }
        // A home of its own keeps cargo's clone out of the user's, and lets it be deleted.
        let usual = env::var_os("CARGO_HOME").map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        for name in ["registry", "config.toml"].into_iter().filter(|name| usual.join(name).exists()) {
            symlink(usual.join(name), home.join(name)).unwrap();
        }
        Self { home, target, sources, _turn: turn }
    }

    fn cargo(&self) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.env("CARGO_HOME", &self.home).env("CARGO_TARGET_DIR", &self.target);
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        // The build takes far longer than the runs.
        cargo.args(["--config", "profile.dev.package.nestune-transform.opt-level=0"]);
        cargo
    }

    fn install_and_use(self, source: &[String]) {
        let folder = Folder::with(&[("p.c", &[KERNEL, MAIN].concat())]);
        succeed(self.cargo().args(["install", "--debug", "--locked", "--root"]).arg(folder.path("root")).args(source));
        remove(&self.sources);
        remove(&self.home);
        let installed = fs::read_dir(folder.path("root/bin")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(installed.collect::<Vec<_>>(), ["nestune"]);

        // The tree and the runtime's C files must be inside the binary.
        let tuned = folder.shell("root/bin/nestune tune p.c --function product --evals 3 --strategy tree").unwrap();
        assert!(tuned.contains("wrote p.tuned.c"), "{tuned}");
        let tuned = folder.shell("root/bin/nestune tune p.c --function product --evals 3").unwrap();
        assert!(tuned.contains("3 evaluations") && tuned.contains("report: "), "{tuned}");
        assert_eq!(folder.output_of("p.tuned.c"), folder.output_of("p.c"));
    }
}

#[test]
#[ignore = "needs git, and minutes to build"]
fn cargo_installs_it_from_a_git_url() {
    let workshop = Workshop::new();
    let git = |folder: &Path, line: &str| {
        let mut git = Command::new("git");
        // A hook or a worktree may have set these for the checkout.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        succeed(git.current_dir(folder).args(line.split(' ')))
    };
    let files = git(CHECKOUT.as_ref(), "ls-files -z --cached --others --exclude-standard");
    let present = files.split_terminator('\0').filter(|file| Path::new(CHECKOUT).join(file).exists());
    succeed(
        Command::new("cp").current_dir(CHECKOUT).args(["-P", "--parents", "-t"]).arg(&workshop.sources).args(present),
    );
    let commit = "-c user.name=nestune -c user.email=nestune@localhost -c commit.gpgsign=false commit -qm Copy";
    for line in ["init -q", "add -A", commit] {
        git(&workshop.sources, line);
    }
    let url = format!("file://{}", workshop.sources.display());
    workshop.install_and_use(&["--git".into(), url]);
}

#[test]
#[ignore = "needs minutes to build"]
fn cargo_installs_it_from_the_packaged_crates() {
    let workshop = Workshop::new();
    let package = ["package", "--workspace", "--allow-dirty", "--no-verify", "--locked"];
    succeed(workshop.cargo().current_dir(CHECKOUT).args(package));
    let mut source = Vec::new();
    for name in ["nestune", "nestune-bind", "nestune-harness", "nestune-report", "nestune-transform", "nestune-tuner"] {
        let stem = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let (archive, unpacked) = (workshop.target.join(format!("package/{stem}.crate")), workshop.sources.join(stem));
        assert!(fs::metadata(&archive).unwrap().len() < 1 << 20, "{name} is large");
        // With the archive's fixed dates, cargo would not notice a change.
        succeed(Command::new("tar").arg("-xmf").arg(archive).current_dir(&workshop.sources));
        for file in ["LICENSE-APACHE", "LICENSE-MIT"] {
            assert_eq!(fs::read(unpacked.join(file)).unwrap(), fs::read(Path::new(CHECKOUT).join(file)).unwrap());
        }
        assert!(unpacked.join("README.md").is_file());
        source.extend(match name {
            "nestune" => ["--path".into(), unpacked.display().to_string()],
            _ => ["--config".into(), format!("patch.crates-io.{name}.path={unpacked:?}")],
        });
    }
    workshop.install_and_use(&source);
}

/// The libraries' front pages are doctests.
#[test]
#[ignore = "needs a tuning run"]
fn the_example_on_the_binarys_front_page_runs() {
    let page = include_str!("../../cli/main.rs").lines().filter_map(|line| line.strip_prefix("//! "));
    let example: Vec<_> = page.skip_while(|line| *line != "```sh").skip(1).take_while(|line| *line != "```").collect();
    let folder = Folder::with(&[]);
    folder.shell(&example.join("\n")).unwrap();
    assert!(folder.path("scale.tuned.o").exists());
}

#[test]
fn every_shell_gets_the_commands_but_not_the_hidden_one() {
    let folder = Folder::with(&[]);
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = folder.run(&format!("completions {shell}")).out;
        assert!(script.contains("explain") && script.contains("save-recipe") && !script.contains("slurm-task"));
    }
    folder.fails("completions csh", 2, "possible values: bash");
}

#[test]
#[ignore = "needs bash and script"]
fn bash_completes_commands_options_values_and_files() {
    let keys = "source <(nestune completions bash); nestune() { echo \"ran: $*\"; }\n\
                nestune tu\tker\t--save-r\tr --fp ex\t--target p\t--results ou\t\n\
                exit\n";
    let folder = Folder::with(&[("keys", keys), ("kernel.c", ""), ("out/file", ""), ("output.c", "")]);
    let screen = folder.shell("HISTFILE= INPUTRC=/dev/null script -qec 'bash --norc -i' /dev/null < keys").unwrap();
    assert!(
        screen.contains("ran: tune kernel.c --save-recipe r --fp exact --target portable --results out"),
        "{screen}"
    );
}

#[test]
#[ignore = "needs man"]
fn man_shows_a_page_for_each_command_without_warnings() {
    let folder = Folder::with(&[]);
    let printed = folder.shell("nestune man --out-dir man/man1 > /dev/null\nnestune man").unwrap();
    let written = folder.read("man/man1/nestune.1");
    assert!(written.strip_prefix(&printed).is_some_and(|rest| rest.contains(" nestune checksum: ")), "{written}");
    let man = |name: &str| {
        let page = folder.shell(&format!("MANWIDTH=100 man --warnings=w -M \"$PWD/man\" {name} 2> warnings")).unwrap();
        assert_eq!(folder.read("warnings"), "", "{name}");
        page
    };
    let front = man("nestune");
    assert!(front.contains("EXIT STATUS"));
    let names: Vec<_> =
        front.lines().filter_map(|line| line.trim().strip_prefix("nestune-")?.strip_suffix("(1)")).collect();
    assert_eq!(names.len() + 1, fs::read_dir(folder.path("man/man1")).unwrap().count());
    for name in names {
        let (page, help) = (man(&format!("nestune-{name}")), folder.run(&format!("{name} --help")).out);
        let (_, examples) = help.split_once("Examples:\n").unwrap();
        assert!(page.contains("EXAMPLES") && examples.lines().all(|line| page.contains(line.trim())), "{page}");
    }
}

#[test]
#[ignore = "needs script"]
fn a_terminal_gets_colour_and_a_bar_unless_it_declines_them() {
    let folder = Folder::with(&[("k.c", KERNEL)]);
    let screen = |environment: &str, line: &str| {
        let command =
            format!("stty cols 100 rows 30; env -u NO_COLOR -u CLICOLOR TERM=xterm {environment} nestune {line}");
        folder.shell(&format!("script -qc '{command}' /dev/null < /dev/null")).unwrap()
    };
    for line in ["--help", "tune --no-such-option"] {
        assert!(screen("", line).contains(COLOUR));
        assert!(!screen("NO_COLOR=1", line).contains('\x1b'));
        let piped = folder.run(line);
        assert!(!(piped.out + &piped.err).contains('\x1b'));
    }
    let (tune, plain) = ("tune k.c --size n=64 --evals 1", " s] k.c: timing the original");
    let shown = screen("", tune);
    assert!(shown.contains("/60 s") && !shown.contains(plain), "{shown}");
    let shown = screen("TERM=dumb", tune);
    assert!(shown.contains(plain) && !shown.contains('\x1b'), "{shown}");
    let shown = screen("NO_COLOR=1", tune);
    let is_colour = |code: &str| code.trim_start_matches(|it: char| it.is_ascii_digit() || it == ';').starts_with('m');
    assert!(shown.contains("timing the original") && !shown.split("\x1b[").skip(1).any(is_colour), "{shown}");
}
