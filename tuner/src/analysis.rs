//! What every command starts with: the user's compiler, the file's regions, and the code to make for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nestune_harness::{self as harness, Agreement, Caches, Cancel, Compiler, Processor, VectorUnit};
use nestune_transform::front::{check_expansion, joined};
use nestune_transform::recipe::MOST_THREADS;
use nestune_transform::{Dialect, Fp, Isa, Preprocessor, Program, Recipe, Region, Selection, Settings, Step};

use crate::report::{Arithmetic, Refusal};
use crate::space::{self, Machine, Space};
use crate::{Error, Input, Resources, SpaceName, Target, deep_stack};

pub(crate) struct Analysis {
    pub compiler: Compiler,
    pub program: Program,
    pub settings: Settings,
    pub caches: Caches,
    resources: Resources,
    space: SpaceName,
    flags_fuse: bool,
}

impl Analysis {
    pub(crate) fn of(input: &Input) -> Result<Self, Error> {
        Self::cancellable(input, Cancel::default())
    }

    /// Fails unless the file has a region.
    pub(crate) fn cancellable(input: &Input, cancel: Cancel) -> Result<Self, Error> {
        Self::with_any_regions(input, cancel)?.with_a_region(input)
    }

    pub(crate) fn with_a_region(self, input: &Input) -> Result<Self, Error> {
        if self.program.regions().is_empty() {
            return Err(Error::NothingToTune { file: input.file.clone(), reasons: self.declined() });
        }
        Ok(self)
    }

    pub(crate) fn with_any_regions(input: &Input, cancel: Cancel) -> Result<Self, Error> {
        Self::with_other_files(input, &[], cancel)
    }

    /// The regions may inline the functions of `others`, which are paths from the file's folder.
    pub(crate) fn with_other_files(input: &Input, others: &[String], cancel: Cancel) -> Result<Self, Error> {
        let source = read(&input.file)?;
        let compiler = Compiler::new(&input.toolchain, &input.file, cancel)?.with_threads(input.resources.threads);
        let cpp = UserPreprocessor::new(&compiler)?;
        check_expansion(&input.file, &source, &cpp).map_err(nestune_transform::Error::from)?;
        // The compiler goes next: it explains invalid C best, and the front end may then take the file as valid.
        compiler.check(&source)?;
        if !others.is_empty() {
            others.iter().try_for_each(|name| read_source(&input.file.with_file_name(name), &compiler).map(drop))?;
            compiler.check(&joined(&source, others))?;
        }
        let program = analyse(input, source, &cpp, others)?;
        Self::new(input, compiler, program)
    }

    /// For any unit of a program, which must be valid C. Only those of these functions that it has get regions.
    pub(crate) fn of_functions(
        input: &Input,
        compiler: &Compiler,
        (path, source): (&Path, &[u8]),
        functions: Vec<String>,
        others: &[String],
    ) -> Result<Self, Error> {
        let (cpp, selection) = (UserPreprocessor::new(compiler)?, Selection::Among(functions));
        Self::new(input, compiler.clone(), Program::analyse_with(path, source.into(), &cpp, &selection, others)?)
    }

    /// The same for a file that the compiler's unit includes. `unit` is that unit's text, with all its headers.
    pub(crate) fn of_header(
        input: &Input,
        compiler: &Compiler,
        (unit, included): (&[u8], &[PathBuf]),
        (path, source): (&Path, &[u8]),
        functions: Vec<String>,
    ) -> Result<Self, Error> {
        let cpp = UserPreprocessor {
            inclusion: Some(Inclusion { header: path, unit, included, first: OnceLock::new() }),
            ..UserPreprocessor::new(compiler)?
        };
        let program = Program::analyse_header(path, source.into(), &cpp, &Selection::Among(functions))?;
        Self::new(input, compiler.clone(), program)
    }

    fn new(input: &Input, compiler: Compiler, mut program: Program) -> Result<Self, Error> {
        let fp = input.fp.unwrap_or_else(|| program.limit_fp_to_build());
        let flags_fuse = input.fp.is_none() && fp != Fp::Exact;
        let isa = match input.target {
            // The paper's code is what plain `-O2` makes of scalar loops.
            Target::Native if input.space == SpaceName::Paper => Isa::Portable,
            Target::Native => match program.permitted_isa(native(&program, &compiler)?) {
                Isa::Avx512 if program.would_fuse(Settings { isa: Isa::Avx512, fp }) => Isa::Avx2,
                isa => isa,
            },
            Target::Isa(isa) => isa,
        };
        let caches = match input.caches {
            Some(caches) => caches,
            None => compiler.processor()?.map(|processor| processor.caches).unwrap_or_default(),
        };
        Ok(Self {
            compiler,
            program,
            settings: Settings { isa, fp },
            caches,
            space: input.space,
            resources: input.resources,
            flags_fuse,
        })
    }

    pub(crate) fn allow_exports(&mut self, functions: &[String]) -> Result<(), Error> {
        if functions.is_empty() {
            return Ok(());
        }
        let allowed = self.program.allow_exports(functions, &UserPreprocessor::new(&self.compiler)?);
        Ok(allowed.map_err(nestune_transform::Error::from)?)
    }

    pub(crate) fn dialect(&self) -> Dialect {
        if self.program.macro_text("__clang__").is_some() { Dialect::Clang } else { Dialect::Gcc }
    }

    /// Whether the compiler chooses how to round, so that other settings for it may give other bits.
    pub(crate) fn has_free_rounding(&self) -> bool {
        self.compiler.fuses() || self.program.macro_text("__FAST_MATH__").is_some()
    }

    pub(crate) fn arithmetic(&self) -> Arithmetic {
        let Settings { isa, fp } = self.settings;
        Arithmetic {
            target: isa.to_string(),
            fp: fp.to_string(),
            flags_fuse: self.flags_fuse,
            threads: self.resources.threads,
        }
    }

    pub(crate) fn declined(&self) -> Vec<Refusal> {
        self.program.declined().iter().map(Refusal::from).collect()
    }

    /// For a region that is not run, so that only `--size` and pragmas tell of its parameters.
    pub(crate) fn space(&self, region: &Region, sizes: &[(String, i64)]) -> Space {
        let sizes = [&self.program.stated_sizes(region), sizes].concat();
        Space::new(region, self.machine_for(region), &space::sizes_by_name(region, &sizes))
    }

    pub(crate) fn machine(&self) -> Machine<'_> {
        Machine {
            settings: self.settings,
            caches: &self.caches,
            resources: self.resources,
            space: self.space,
            is_brief: false,
        }
    }

    /// A region that takes over the user's OpenMP loops has their team, unless `--threads` says otherwise.
    pub(crate) fn machine_for(&self, region: &Region) -> Machine<'_> {
        let mut machine = self.machine();
        if region.kernel().has_team && machine.resources.threads == 1 {
            machine.resources.threads = usual_team();
        }
        machine
    }

    pub(crate) fn recipe(&self, region: &Region, steps: Vec<Step>) -> Recipe {
        self.program.recipe(self.settings, vec![(region.name().clone(), steps)])
    }

    pub(crate) fn agreement(&self, region: &Region) -> Agreement {
        agreement(region.mode(self.settings.fp).max(region.original_mode()))
    }

    /// Fails unless variants can be run and checked.
    pub(crate) fn require_measurable(&self) -> Result<(), Error> {
        require_processor(&self.compiler)?;
        if !self.can_run()? {
            let isa = self.settings.isa;
            let machine = self.compiler.runner().map_or("this machine".into(), |runner| format!("`{runner}`"));
            return Err(Error::Usage(format!("{machine} cannot run {isa} code, so it cannot tune for that target")));
        }
        let Settings { isa, fp } = self.settings;
        if self.program.would_fuse(self.settings) {
            return Err(Error::Usage(format!(
                "under -ffp-contract=fast, clang would fuse multiply-adds in {isa} code that the original keeps apart; \
                 add -ffp-contract=on to --cflags and to your build, or use --fp fma"
            )));
        }
        let Some(region) = self.program.regions().iter().find(|region| region.original_mode() > fp) else {
            return Ok(());
        };
        Err(Error::Usage(match region.original_mode() {
            Fp::Fast => format!(
                "{}: this build lets the compiler reorder sums where it likes, so --fp {fp} has no fixed order to keep; \
                 use --fp fast, or leave --fp out",
                region.location()
            ),
            _ => {
                "with these flags the compiler fuses multiply-adds where it likes, so --fp exact has no fixed bits to \
                  keep; add -ffp-contract=off to --cflags and to your build, or use --fp fma"
                    .into()
            }
        }))
    }

    /// Whether code for the target both builds with this compiler and runs where its programs do.
    fn can_run(&self) -> Result<bool, Error> {
        use Isa::{Avx2, Avx512, Portable, Sse2};
        let (wanted, widest) = (self.settings.isa, native(&self.program, &self.compiler)?);
        Ok(wanted == widest || matches!((wanted, widest), (Portable, _) | (Sse2, Avx2 | Avx512) | (Avx2, Avx512)))
    }
}

/// The size of the team that OpenMP gives a program which nestune starts.
fn usual_team() -> u32 {
    let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
    asked.unwrap_or(deep_stack::cores()).clamp(1, MOST_THREADS as usize) as u32
}

/// That of the machine where the compiler's programs run.
pub(crate) fn require_processor(compiler: &Compiler) -> Result<&Processor, Error> {
    compiler.require_processor().map_err(|error| match error {
        harness::Error::NoRunner { .. } => Error::Usage(error.to_string()),
        error => error.into(),
    })
}

/// For work that goes by the clock.
pub(crate) fn emulator_warning(compiler: &Compiler) -> Result<Option<String>, Error> {
    let warning = "the times are an emulator's, so they may rank variants wrongly and a speedup need not hold on the \
                   chip; tune on the board, with `--runner ssh://USER@HOST`";
    Ok(require_processor(compiler)?.is_emulated.then(|| warning.into()))
}

pub(crate) fn agreement(fp: Fp) -> Agreement {
    match fp {
        Fp::Exact => Agreement::Exact,
        Fp::Fma => Agreement::Fused,
        Fp::Fast => Agreement::Reordered,
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|source| Error::Read { path: path.into(), source })
}

/// A C file that is about to be compiled or preprocessed, unless its macros would exhaust the compiler.
pub(crate) fn read_source(path: &Path, compiler: &Compiler) -> Result<Vec<u8>, Error> {
    let source = read(path)?;
    check_expansion(path, &source, &UserPreprocessor::new(compiler)?).map_err(nestune_transform::Error::from)?;
    Ok(source)
}

fn analyse(input: &Input, source: Vec<u8>, cpp: &UserPreprocessor, others: &[String]) -> Result<Program, Error> {
    let mut functions = input.functions.clone();
    loop {
        let selection =
            if functions.is_empty() { Selection::Automatic } else { Selection::Functions(functions.clone()) };
        match Program::analyse_with(&input.file, source.clone(), cpp, &selection, others) {
            Err(nestune_transform::Error::UnknownFunction { name, .. }) if input.shares_options => {
                functions.retain(|function| *function != name);
                if functions.is_empty() {
                    return Err(Error::NoSuchFunction { file: input.file.clone() });
                }
            }
            result => return Ok(result?),
        }
    }
}

struct UserPreprocessor<'a> {
    compiler: &'a Compiler,
    options: Vec<String>,
    /// If the text stands for a header, and not for the compiler's source.
    inclusion: Option<Inclusion<'a>>,
}

struct Inclusion<'a> {
    header: &'a Path,
    /// The text of the compiler's source.
    unit: &'a [u8],
    included: &'a [PathBuf],
    /// Keeps the first mirror of the project, since the preprocessed text names the other headers by their paths in it.
    first: OnceLock<Compiler>,
}

impl<'a> UserPreprocessor<'a> {
    fn new(compiler: &'a Compiler) -> Result<Self, Error> {
        Ok(Self { compiler, options: compiler.options()?, inclusion: None })
    }
}

impl Preprocessor for UserPreprocessor<'_> {
    fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        let preprocessed = match &self.inclusion {
            None => self.compiler.preprocess(text),
            Some(Inclusion { header, unit, included, first }) => {
                self.compiler.with_headers_replaced(&[(header, text)], included).and_then(|replacing| {
                    first.get_or_init(|| replacing.clone());
                    replacing.preprocess(unit)
                })
            }
        };
        preprocessed.map_err(|error| error.to_string())
    }

    fn read_header(&self, path: &Path) -> Option<Vec<u8>> {
        path.is_file().then(|| fs::read(path).ok())?
    }

    fn options(&self) -> Vec<String> {
        self.options.clone()
    }

    fn fuses(&self) -> bool {
        self.compiler.fuses()
    }
}

/// The compiler may be a cross compiler, so its macros say which family of processors is meant.
fn native(program: &Program, compiler: &Compiler) -> Result<Isa, Error> {
    let is_defined = |name| program.macro_text(name).is_some();
    if !is_defined("__x86_64__") {
        return Ok(if is_defined("__aarch64__") { Isa::Neon } else { Isa::Portable });
    }
    Ok(match compiler.processor()?.and_then(|processor| processor.vector_unit) {
        Some(VectorUnit::Avx512) => Isa::Avx512,
        Some(VectorUnit::Avx2) => Isa::Avx2,
        _ => Isa::Sse2,
    })
}
