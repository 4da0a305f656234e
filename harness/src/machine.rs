//! The caches and the vector unit of the machine that nestune runs on.

use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cache {
    pub bytes: usize,
    pub ways: usize,
    /// In bytes.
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
    /// Modest sizes, for a machine that does not say.
    fn default() -> Self {
        let cache = |bytes| Cache { bytes, ways: 8, line: 64 };
        Self { l1: cache(32 << 10), l2: cache(512 << 10), l3: None }
    }
}

impl Caches {
    pub fn detect() -> Self {
        Self::read(Path::new("/sys/devices/system/cpu/cpu0/cache"))
    }

    fn read(folder: &Path) -> Self {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let found: Vec<_> = entries.filter_map(|entry| read_data_cache(&entry.path())).collect();
        let at = |wanted| found.iter().find(|(level, _)| *level == wanted).map(|(_, cache)| *cache);
        let usual = Self::default();
        Self { l1: at(1).unwrap_or(usual.l1), l2: at(2).unwrap_or(usual.l2), l3: at(3) }
    }
}

/// With its level. Virtual machines often give a size and no more.
fn read_data_cache(folder: &Path) -> Option<(usize, Cache)> {
    let text = |name| fs::read_to_string(folder.join(name)).ok();
    let number = |name| text(name)?.trim().trim_end_matches('K').parse::<usize>().ok().filter(|&number| number > 0);
    let usual = Caches::default().l1;
    let cache = Cache {
        bytes: number("size")?.checked_mul(1024)?,
        ways: number("ways_of_associativity").unwrap_or(usual.ways),
        line: number("coherency_line_size").unwrap_or(usual.line),
    };
    let has_a_set = cache.ways.checked_mul(cache.line)? <= cache.bytes;
    (has_a_set && text("type")?.trim() != "Instruction").then_some((number("level")?, cache))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Sse2,
    /// With FMA.
    Avx2,
    /// The F, VL, BW and DQ subsets.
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

/// Tells apart processors whose timings should not be mixed.
pub fn processor_name() -> String {
    let text = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let fields = text.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    let is_naming =
        |key: &str| ["cpu family", "model", "model name", "CPU implementer", "CPU part"].contains(&key.trim());
    let naming = fields.filter(|(key, _)| is_naming(key));
    naming.fold(std::env::consts::ARCH.to_owned(), |name, (key, value)| {
        format!("{name}, {} {}", key.trim(), value.trim())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_caches_are_read_and_gaps_are_filled() {
        let folder = tempfile::tempdir().unwrap();
        let caches = [["1", "Instruction", "64K", "4"], ["1", "Data", "48K", "12"], ["3", "Unified", "2048K", "0"]];
        for (index, values) in caches.iter().enumerate() {
            let cache = folder.path().join(format!("index{index}"));
            fs::create_dir(&cache).unwrap();
            for (name, value) in ["level", "type", "size", "ways_of_associativity"].iter().zip(values) {
                fs::write(cache.join(name), format!("{value}\n")).unwrap();
            }
        }
        let (l1, l3) = (Cache { bytes: 48 << 10, ways: 12, line: 64 }, Cache { bytes: 2 << 20, ways: 8, line: 64 });
        assert_eq!(Caches::read(folder.path()), Caches { l1, l2: Caches::default().l2, l3: Some(l3) });
        assert_eq!(Caches::read(&folder.path().join("absent")), Caches::default());
    }
}
