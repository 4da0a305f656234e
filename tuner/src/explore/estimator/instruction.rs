//! What one instruction asks of a typical out-of-order core. It reads x86-64 (AT&T) and AArch64.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    X86,
    Arm,
}

/// Registers are bits: 32 general ones, 32 of vectors, and the flags.
pub(super) type Registers = u128;
pub(super) const REGISTERS: usize = 65;
const FLAGS: Registers = 1 << 64;
const VECTORS: u32 = 32;

/// Instructions that start in one cycle.
const WIDTH: f64 = 4.0;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Instruction {
    pub reads: Registers,
    pub writes: Registers,
    /// The registers of its address, if it loads.
    pub load: Option<Registers>,
    /// In cycles, without the load.
    pub latency: f64,
    /// The cycles for which it keeps others from starting.
    pub issue: f64,
    /// The function that it calls or jumps to.
    pub callee: Option<String>,
}

impl Instruction {
    pub(super) fn read(line: &str, architecture: Architecture) -> Self {
        let (mnemonic, operands) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let operands = split_operands(operands);
        let mut instruction = match architecture {
            Architecture::X86 => x86(mnemonic, &operands),
            Architecture::Arm => arm(mnemonic, &operands),
        };
        let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
        let is_float = match architecture {
            Architecture::X86 => ["ss", "sd", "ps", "pd"].iter().any(|ending| mnemonic.ends_with(ending)),
            Architecture::Arm => mnemonic.starts_with('f'),
        };
        let is_store = instruction.writes == 0 && instruction.load.is_none() && line.contains(['(', '[']);
        (instruction.latency, instruction.issue) = match () {
            () if has(&["div", "sqrt"]) => (14.0, if line.contains("%zmm") { 10.0 } else { 5.0 }),
            () if has(&["gather"]) => (12.0, 8.0),
            () if has(&["mul", "madd", "msub", "mla", "cvt"]) || is_float && has(&["add", "sub", "min", "max"]) => {
                (3.0, 0.5)
            }
            () if has(&["shuf", "perm", "unpck", "pack", "insr", "extr", "insert"]) || is_store => (1.0, 0.5),
            () if instruction.load.is_some() && has(&["mov", "ld"]) => (0.0, 1.0 / WIDTH),
            () => (1.0, 1.0 / WIDTH),
        };
        // Fewer units take the widest vectors.
        if line.contains("%zmm") {
            instruction.issue = instruction.issue.max(0.75);
        }
        let target =
            operands.first().filter(|it| it.starts_with(|letter: char| letter.is_alphabetic() || letter == '_'));
        if ["call", "jmp", "bl", "b"].contains(&mnemonic) {
            instruction.callee = target.and_then(|target| target.split(['.', '@']).next()).map(String::from);
        }
        instruction
    }
}

fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0i32;
    let is_separator = |letter: char| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        letter == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|operand| !operand.is_empty()).collect()
}

fn x86(mnemonic: &str, operands: &[&str]) -> Instruction {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let only_reads =
        starts(&["cmp", "test", "ucomi", "comi", "vucomi", "vcomi", "bt", "push", "j", "call", "prefetch"])
            && !operands.iter().any(|operand| mnemonic.starts_with("cmp") && operand.contains("%xmm"));
    let overwrites = starts(&["mov", "lea", "cvt", "set", "pop", "pmov", "pshufd", "k"])
        || mnemonic.starts_with('v') && !starts(&["vfm", "vfnm"])
        || operands.len() > 2 && mnemonic.starts_with("imul");
    let mut instruction = Instruction::default();
    for (at, operand) in operands.iter().enumerate() {
        let registers = operand.split('%').skip(1).filter_map(x86_register).fold(0, |all, number| all | 1 << number);
        let is_destination = at + 1 == operands.len() && !only_reads;
        let is_memory = operand.contains('(') && !starts(&["lea", "nop", "prefetch"]);
        if is_memory && !(is_destination && overwrites) {
            instruction.load = Some(registers);
        } else if is_memory || !is_destination || !overwrites {
            instruction.reads |= registers;
        }
        if is_destination && !is_memory {
            instruction.writes |= registers;
        }
    }
    if mnemonic.contains("xor") && operands.first() == operands.get(1) {
        instruction.reads = 0;
    }
    instruction.load = instruction.load.or(mnemonic.starts_with("popq").then_some(0));
    instruction.reads |= if starts(&["cmov", "set", "adc", "sbb"]) { FLAGS } else { 0 };
    instruction.writes |= if starts(&["cmp", "test", "ucomi", "comi", "vucomi", "vcomi"]) { FLAGS } else { 0 };
    instruction
}

/// `text` starts with the name.
fn x86_register(text: &str) -> Option<u32> {
    let name = text.split(|letter: char| !letter.is_ascii_alphanumeric()).next()?;
    let number = name.trim_matches(|letter: char| letter.is_alphabetic()).parse::<u32>().ok().filter(|&it| it < 32);
    match number {
        Some(number) if name.contains("mm") => Some(VECTORS + number),
        Some(number) if name.starts_with('k') => Some(16 + number % 8),
        Some(number) => Some(number),
        None => {
            let name = name.trim_start_matches(['r', 'e']);
            ["si", "di", "bp", "sp", "a", "b", "c", "d"].iter().position(|it| name.starts_with(it)).map(|at| at as u32)
        }
    }
}

fn arm(mnemonic: &str, operands: &[&str]) -> Instruction {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let compares = ["cmp", "cmn", "tst", "ccmp", "fcmp", "fcmpe"].contains(&mnemonic);
    let only_reads = compares || starts(&["st", "cb", "tbz", "tbnz", "br", "blr", "prfm", "ret"]);
    let destinations = if only_reads { 0 } else { 1 + usize::from(mnemonic == "ldp") };
    let accumulates =
        starts(&["fmla", "fmls", "mla", "mls", "smlal", "umlal", "movk", "bfi", "ins", "bit", "bif", "bsl"]);
    let mut instruction = Instruction { load: starts(&["ld"]).then_some(0), ..Instruction::default() };
    for (at, operand) in operands.iter().enumerate() {
        let words = operand.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let registers = words.filter_map(arm_register).fold(0, |all, number| all | 1 << number);
        match &mut instruction.load {
            _ if at < destinations => instruction.writes |= registers,
            Some(address) => *address |= registers,
            None => instruction.reads |= registers,
        }
    }
    instruction.reads |= if accumulates { instruction.writes } else { 0 };
    instruction.reads |= if starts(&["cs", "cinc", "cneg", "fcsel", "ccmp"]) { FLAGS } else { 0 };
    instruction.writes |= if compares { FLAGS } else { 0 };
    instruction
}

fn arm_register(word: &str) -> Option<u32> {
    let number = word.get(1..)?.parse::<u32>().ok().filter(|&number| number < 32)?;
    (word.starts_with(['x', 'w']).then_some(number))
        .or(word.starts_with(['v', 'q', 'd', 's', 'h', 'b']).then_some(VECTORS + number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_are_read_written_or_loaded_from() {
        let (a, d, si, v) = (1 << 4, 1 << 7, 1 << 0, |number: u32| 1 << (VECTORS + number));
        for (line, architecture, expected) in [
            ("movzbl\t(%rax,%rsi), %edx", Architecture::X86, (0, d, Some(a | si))),
            ("addl\t%eax, 8(%rdx)", Architecture::X86, (a, 0, Some(d))),
            ("movb\t%al, (%rdx)", Architecture::X86, (a | d, 0, None)),
            ("leaq\t1(%rax), %r9", Architecture::X86, (a, 1 << 9, None)),
            ("xorl\t%edx, %edx", Architecture::X86, (0, d, None)),
            ("cmovl\t%esi, %eax", Architecture::X86, (si | a | FLAGS, a, None)),
            ("vfmadd231ps\t%zmm1, %ymm2, %xmm30", Architecture::X86, (v(1) | v(2) | v(30), v(30), None)),
            ("ldp\tq0, q1, [x2, x3, lsl 2]", Architecture::Arm, (0, v(0) | v(1), Some(0b1100))),
            ("str\tw1, [x2], 4", Architecture::Arm, (0b110, 0, None)),
            ("fmla\tv0.4s, v1.4s, v2.s[1]", Architecture::Arm, (v(0) | v(1) | v(2), v(0), None)),
        ] {
            let Instruction { reads, writes, load, .. } = Instruction::read(line, architecture);
            assert_eq!((reads, writes, load), expected, "{line}");
        }
    }
}
