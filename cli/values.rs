//! Reads the values of options.

use std::time::Duration;

use nestune_harness::{Cache, Caches};
use nestune_transform::Isa;
use nestune_tuner::{Evaluation, Measure, Sizes, SpaceName, Target};

/// Each is tuned by itself, out of one budget.
const MOST_SIZE_SETS: usize = 16;

/// Names with their values, from `n=64,512,m=3`.
#[derive(Clone)]
pub struct SizeLists(Vec<(String, Vec<i64>)>);

pub fn size_lists(text: &str) -> Result<SizeLists, String> {
    let mut lists: Vec<(String, Vec<i64>)> = Vec::new();
    for item in text.split(',') {
        match lists.last_mut() {
            Some((_, values)) if !item.contains('=') => values.push(integer(item)?),
            _ => lists.push(assignment(item).map(|(name, value)| (name, vec![value]))?),
        }
    }
    Ok(SizeLists(lists))
}

/// `n=64,512` and `m=3`, from `n=64,512,m=3`. What is malformed is left for [`size_lists`] to refuse.
pub fn each_size(text: &str) -> Vec<String> {
    let items: Vec<_> = text.split(',').map(str::trim).collect();
    items.chunk_by(|_, next| !next.contains('=')).map(|list| list.join(",")).collect()
}

/// The first value of every list, then the second, and so on. A single value is in every set. Never empty.
pub fn size_sets(options: &[SizeLists]) -> Result<Vec<Sizes>, String> {
    let lists = || options.iter().flat_map(|option| &option.0);
    let count = lists().map(|(_, values)| values.len()).max().unwrap_or(1);
    if count > MOST_SIZE_SETS {
        return Err(format!("--size takes at most {MOST_SIZE_SETS} values for a name"));
    }
    if let Some((_, (name, _))) =
        lists().enumerate().find(|(at, list)| lists().take(*at).any(|other| other.0 == list.0))
    {
        return Err(format!("--size names `{name}` twice; for a version at each size, write {name}=16,64"));
    }
    if let Some((name, values)) = lists().find(|(_, values)| ![1, count].contains(&values.len())) {
        return Err(format!(
            "--size gives `{name}` {} values and another name {count}; give one, or as many",
            values.len()
        ));
    }
    Ok((0..count).map(|at| lists().map(|(name, values)| (name.clone(), values[at % values.len()])).collect()).collect())
}

pub fn assignment(text: &str) -> Result<(String, i64), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("write it like n=512")?;
    Ok((name.trim().replace("->", "."), integer(value)?))
}

fn integer(text: &str) -> Result<i64, String> {
    text.trim().parse().map_err(|error| format!("`{text}` is not an integer: {error}"))
}

/// With `K`, `M` or `G` for the powers of 1024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let scaled =
        |(unit, shift): (char, u32)| Some((text.strip_suffix([unit, unit.to_ascii_lowercase()])?, 1u64 << shift));
    let (digits, unit) = [('K', 10), ('M', 20), ('G', 30)].into_iter().find_map(scaled).unwrap_or((text, 1));
    let bytes =
        digits.parse::<u64>().ok().and_then(|number| number.checked_mul(unit)).filter(|&bytes| bytes <= 1 << 50);
    bytes.ok_or_else(|| format!("`{text}` is not a number of bytes like 4096, 32K or 8M, up to 2^50"))
}

/// From `32K:8:64,512K:8:64`.
pub fn caches(text: &str) -> Result<Caches, String> {
    let cache = |level: &str| match level.split(':').map(bytes).collect::<Result<Vec<_>, _>>()?[..] {
        [bytes @ ..=0x4000_0000, ways @ 1..=64, line @ 16..=1024] if line.is_power_of_two() && ways * line <= bytes => {
            Ok(Cache { bytes: bytes as usize, ways: ways as usize, line: line as usize })
        }
        _ => Err(format!(
            "`{level}` is not BYTES:WAYS:LINE, with up to 1G, 1 to 64 ways, and a line of 16, 32, ... 1024"
        )),
    };
    match text.split(',').map(cache).collect::<Result<Vec<_>, String>>()?[..] {
        [l1, l2] => Ok(Caches { l1, l2, l3: None }),
        [l1, l2, l3] => Ok(Caches { l1, l2, l3: Some(l3) }),
        _ => Err("give two or three levels, like 32K:8:64,512K:8:64".into()),
    }
}

pub fn space(text: &str) -> Result<SpaceName, &'static str> {
    match text {
        "auto" => Ok(SpaceName::Auto),
        "paper" => Ok(SpaceName::Paper),
        _ => Err("expected auto or paper"),
    }
}

pub fn measure(text: &str) -> Result<Measure, &'static str> {
    match text {
        "time" => Ok(Measure::Time),
        "cachegrind" => Ok(Measure::Cachegrind),
        _ => Err("expected time or cachegrind; any other simulator takes --measure-command"),
    }
}

/// It is split into words as a shell would, but no shell runs.
pub fn measure_command(text: &str) -> Result<Measure, &'static str> {
    let words = shlex::split(text).ok_or("it has an unclosed quote")?;
    let (program, arguments) = words.split_first().ok_or("it is empty")?;
    Ok(Measure::Command { program: program.clone(), arguments: arguments.into() })
}

pub fn weight(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|weight| (0.0..=4.0).contains(weight)).ok_or("expected a number from 0 to 4")
}

pub fn target(text: &str) -> Result<Target, &'static str> {
    match text {
        "native" => Ok(Target::Native),
        _ => text.parse::<Isa>().map(Target::Isa).or(Err("expected native, portable, sse2, avx2, avx512 or neon")),
    }
}

pub fn budget(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    let budget = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 90s or 5m"))?,
    };
    if budget.is_zero() || budget > YEAR {
        return Err("it must be more than zero and at most a year".into());
    }
    Ok(budget)
}

/// As a fraction.
pub fn percentage(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (1.0..=100.0).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "it must be a percentage from 1 to 100".into())
}

pub fn evaluation(text: &str) -> Result<Evaluation, String> {
    match text {
        "estimated" => Ok(Evaluation::Estimated),
        "timed" => Ok(Evaluation::Timed),
        _ => Err("it must be estimated or timed".into()),
    }
}
