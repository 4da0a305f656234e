//! Static measures of a variant's assembly, for x86-64 (AT&T syntax) and AArch64.

use std::collections::HashMap;

/// The instruction counts of an innermost loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InnerLoop {
    pub instructions: usize,
    /// Stores of floating-point or vector registers to fixed places on the stack.
    pub spills: usize,
}

impl InnerLoop {
    /// The innermost loop with most instructions. Where there are remainder loops too, that is the full tile's loop.
    pub(crate) fn longest(assembly: &str) -> Self {
        let (mut instructions, mut labels) = (Vec::new(), HashMap::new());
        let (mut longest, mut latest_loop_end) = (0..0, 0);
        for line in assembly.lines().map(without_comment) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, instructions.len());
            } else if !line.is_empty() && !line.starts_with('.') {
                instructions.push(line);
                let Some(&start) = conditional_target(line).and_then(|label| labels.get(label)) else { continue };
                if start >= latest_loop_end && instructions.len() - start > longest.len() {
                    longest = start..instructions.len();
                }
                latest_loop_end = instructions.len();
            }
        }
        Self { instructions: longest.len(), spills: instructions[longest].iter().filter(|line| is_spill(line)).count() }
    }
}

/// Strips a line's comment. AArch64 writes immediates with `#` too, but with no space after it.
fn without_comment(line: &str) -> &str {
    let end = ["# ", "//", "#APP", "#NO_APP"].iter().filter_map(|mark| line.find(mark)).min();
    line[..end.unwrap_or(line.len())].trim()
}

fn conditional_target(instruction: &str) -> Option<&str> {
    let mut words = instruction.split_whitespace();
    let (mnemonic, target) = (words.next()?, words.last()?);
    let branches = mnemonic.starts_with(['j', 'b']) || ["cbz", "cbnz", "tbz", "tbnz"].contains(&mnemonic);
    (branches && !["jmp", "b", "bl"].contains(&mnemonic)).then_some(target)
}

fn is_spill(instruction: &str) -> bool {
    let Some((mnemonic, operands)) = instruction.split_once(char::is_whitespace) else { return false };
    let operands = operands.trim();
    match mnemonic {
        "str" | "stp" | "stur" => operands.starts_with(['q', 'd', 's']) && operands.contains("[sp"),
        _ => {
            ["%xmm", "%ymm", "%zmm"].iter().any(|register| operands.starts_with(register))
                && ["(%rsp)", "(%rbp)"].iter().any(|frame| operands.ends_with(frame))
                // Without a frame pointer `%rbp` holds any address, but only a frame lies below it.
                && (operands.ends_with("(%rsp)") || operands.contains(", -"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_innermost_loop_counts() {
        let x86 = "f:\n.L1:\n\tvmovapd\t%ymm0, 8(%rsp)\n\t.p2align 4\n.L2:  # inner\n\tvmovapd\t%ymm1, -64(%rbp)\n\
                   \tvmovapd\t%ymm1, 32(%rsp)  # 32-byte Spill\n\tvmovapd\t32(%rsp), %ymm1\n\
                   \tvmovapd\t%ymm1, (%rsp,%rax)\n\tvmovapd\t%ymm1, 0(%rbp)\n\tjne\t.L2\n\tincq\t%rdx\n\tjb\t.L1\n\
                   .L3:\n\tincq\t%rdx\n\tjne\t.L3\n\tjmp\t.L1\n";
        assert_eq!(InnerLoop::longest(x86), InnerLoop { instructions: 6, spills: 2 });
        let arm = ".L2:\n\tstr\tq0, [sp, #16] // spill\n\tstr\tx0, [sp, 8]\n\tstr\tq0, [x1]\n\tcbnz\tx2, .L2\n";
        assert_eq!(InnerLoop::longest(arm), InnerLoop { instructions: 4, spills: 1 });
        assert_eq!(InnerLoop::longest("\tjne\t.L9\n.L9:\n\tret\n"), InnerLoop::default());
    }
}
