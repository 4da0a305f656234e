//! The caches and the vector unit of a processor: this machine's, or one that a survey has described.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use rustix::thread::{CpuSet, sched_getaffinity};

const MOST_CACHES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Processor {
    /// A name that tells apart processors whose timings should not be mixed.
    pub name: String,
    pub caches: Caches,
    /// The widest vector unit.
    pub vector_unit: Option<VectorUnit>,
    pub is_emulated: bool,
}

impl Processor {
    /// The model name, without the architecture and the model numbers.
    pub fn model(&self) -> &str {
        self.name.split_once(", model name ").map_or(&self.name, |(_, model)| model)
    }

    pub(crate) fn host() -> Self {
        let folder = PathBuf::from(format!("/sys/devices/system/cpu/cpu{}/cache", first_core()));
        let caches = Caches::read(|name| fs::read_to_string(folder.join(name)).ok());
        Self { name: processor_name(), caches, vector_unit: VectorUnit::widest(), is_emulated: false }
    }

    /// The processor that the `facts` from `runtime/survey.c` describe.
    pub(crate) fn surveyed(facts: &HashMap<String, String>) -> Self {
        let fact = |name| facts.get(name).map_or("", String::as_str);
        let vector_unit = match fact("vectors") {
            "sse2" => Some(VectorUnit::Sse2),
            "avx2" => Some(VectorUnit::Avx2),
            "avx512" => Some(VectorUnit::Avx512),
            "neon" => Some(VectorUnit::Neon),
            _ => None,
        };
        let caches = Caches::read(|name| facts.get(name).cloned());
        let name = name_of(fact("architecture"), fact("cpuinfo"));
        Self { name, caches, vector_unit, is_emulated: fact("emulated") == "1" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cache {
    pub bytes: usize,
    pub ways: usize,
    /// The line size in bytes.
    pub line: usize,
}

/// The caches that one core's data passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    pub l1: Cache,
    pub l2: Cache,
    pub l3: Option<Cache>,
}

impl Default for Caches {
    /// Modest sizes, for a machine that does not report its caches.
    fn default() -> Self {
        let cache = |bytes| Cache { bytes, ways: 8, line: 64 };
        Self { l1: cache(32 << 10), l2: cache(512 << 10), l3: None }
    }
}

impl Caches {
    /// `file` gives the text of a file in Linux's sysfs folder of a core's caches.
    fn read(file: impl Fn(&str) -> Option<String>) -> Self {
        let cache = |index| read_data_cache(|name| file(&format!("index{index}/{name}")));
        let found: Vec<_> = (0..MOST_CACHES).filter_map(cache).collect();
        let at = |wanted| found.iter().find(|(level, _)| *level == wanted).map(|(_, cache)| *cache);
        let default = Self::default();
        Self { l1: at(1).unwrap_or(default.l1), l2: at(2).unwrap_or(default.l2), l3: at(3) }
    }
}

/// A data or unified cache, with its level. Virtual machines often report a size and no more.
fn read_data_cache(text: impl Fn(&str) -> Option<String>) -> Option<(usize, Cache)> {
    let number = |name| text(name)?.trim().trim_end_matches('K').parse::<usize>().ok().filter(|&number| number > 0);
    let default = Caches::default().l1;
    let cache = Cache {
        bytes: number("size")?.checked_mul(1024)?,
        ways: number("ways_of_associativity").unwrap_or(default.ways),
        line: number("coherency_line_size").unwrap_or(default.line),
    };
    let has_a_set = cache.ways.checked_mul(cache.line)? <= cache.bytes;
    (has_a_set && text("type")?.trim() != "Instruction").then_some((number("level")?, cache))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Sse2,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 with the F, VL, BW and DQ subsets.
    Avx512,
    Neon,
}

impl VectorUnit {
    #[cfg(target_arch = "x86_64")]
    pub fn widest() -> Option<Self> {
        use std::arch::is_x86_feature_detected as has;
        Some(if has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq") {
            Self::Avx512
        } else if has!("avx2") && has!("fma") {
            Self::Avx2
        } else {
            Self::Sse2
        })
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn widest() -> Option<Self> {
        cfg!(target_arch = "aarch64").then_some(Self::Neon)
    }
}

/// This machine's [`Processor::name`].
pub fn processor_name() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    name_of(std::env::consts::ARCH, cpuinfo_of_core(&cpuinfo, first_core()))
}

/// The first core that this process may use. Cores may differ, and `taskset` or Slurm may have chosen among them.
fn first_core() -> usize {
    let allowed = sched_getaffinity(None).ok();
    allowed.and_then(|allowed| (0..CpuSet::MAX_CPU).find(|&core| allowed.is_set(core))).unwrap_or(0)
}

/// The paragraph of /proc/cpuinfo that describes a core, or the whole if none does.
fn cpuinfo_of_core(cpuinfo: &str, core: usize) -> &str {
    let number =
        |paragraph: &str| paragraph.lines().next()?.strip_prefix("processor")?.split_once(':')?.1.trim().parse().ok();
    cpuinfo.split("\n\n").find(|paragraph| number(paragraph) == Some(core)).unwrap_or(cpuinfo)
}

fn name_of(architecture: &str, cpuinfo: &str) -> String {
    let fields = cpuinfo.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    let is_naming =
        |key: &str| ["cpu family", "model", "model name", "CPU implementer", "CPU part"].contains(&key.trim());
    let naming = fields.filter(|(key, _)| is_naming(key));
    naming.fold(architecture.to_owned(), |name, (key, value)| format!("{name}, {} {}", key.trim(), value.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_core_that_is_described_is_one_that_may_be_used() {
        let allowed = sched_getaffinity(None).unwrap();
        let (last, mut only) = ((0..CpuSet::MAX_CPU).rfind(|&core| allowed.is_set(core)).unwrap(), CpuSet::new());
        only.set(last);
        let pinned = std::thread::spawn(move || rustix::thread::sched_setaffinity(None, &only).map(|()| first_core()));
        assert_eq!(pinned.join().unwrap(), Ok(last));
        let cpuinfo = "processor\t: 0\nCPU part\t: 0xd05\n\nprocessor\t: 4\nCPU part\t: 0xd0b\n\n";
        assert_eq!(name_of("aarch64", cpuinfo_of_core(cpuinfo, 4)), "aarch64, CPU part 0xd0b");
    }

    #[test]
    fn data_caches_are_read_and_gaps_are_filled() {
        let mut files = HashMap::new();
        let caches = [["1", "Instruction", "64K", "4"], ["1", "Data", "48K", "12"], ["3", "Unified", "2048K", "0"]];
        for (index, values) in caches.iter().enumerate() {
            for (name, value) in ["level", "type", "size", "ways_of_associativity"].iter().zip(values) {
                files.insert(format!("index{index}/{name}"), format!("{value}\n"));
            }
        }
        let (l1, l3) = (Cache { bytes: 48 << 10, ways: 12, line: 64 }, Cache { bytes: 2 << 20, ways: 8, line: 64 });
        assert_eq!(
            Caches::read(|name| files.get(name).cloned()),
            Caches { l1, l2: Caches::default().l2, l3: Some(l3) }
        );
        assert_eq!(Caches::read(|_| None), Caches::default());
    }
}
