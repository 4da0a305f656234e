//! The reserved words of C and its GNU and clang dialects, by what they do.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    /// A word that can begin a declaration, in the spelling that lang-c knows.
    Specifier(&'static str),
    /// `struct`, `union` or `enum`.
    Tag(&'static str),
    Typeof,
    /// An attribute keyword, which is removed with its parenthesised group before parsing.
    Attribute,
    Alignas,
    Asm,
    /// A keyword that has no effect on meaning.
    Ignored,
    /// A keyword that begins a declaration which is not supported.
    Foreign,
    /// A keyword of an expression or a statement.
    Other(&'static str),
}

pub fn is_keyword(word: &str) -> bool {
    keyword(word).is_some()
}

pub fn keyword(word: &str) -> Option<Keyword> {
    use Keyword::*;
    Some(match word {
        "void" => Specifier("void"),
        "char" => Specifier("char"),
        "short" => Specifier("short"),
        "int" => Specifier("int"),
        "long" => Specifier("long"),
        "float" => Specifier("float"),
        "double" => Specifier("double"),
        "signed" | "__signed" | "__signed__" => Specifier("signed"),
        "unsigned" => Specifier("unsigned"),
        "_Bool" => Specifier("_Bool"),
        "_Complex" | "__complex" | "__complex__" => Specifier("_Complex"),
        "_Atomic" => Specifier("_Atomic"),
        // `_Float128` stands for every unsupported arithmetic type, and takes `unsigned` as `__int128` does.
        "__int128" | "__int128_t" | "__uint128_t" | "__float128" | "__float80" | "__fp16" | "__bf16" | "_Float16"
        | "_Float32" | "_Float64" | "_Float128" | "_Float32x" | "_Float64x" | "_Float128x" | "_Decimal32"
        | "_Decimal64" | "_Decimal128" | "__builtin_va_list" => Specifier("_Float128"),
        "const" | "__const" | "__const__" => Specifier("const"),
        "volatile" | "__volatile" | "__volatile__" => Specifier("volatile"),
        "restrict" | "__restrict" | "__restrict__" => Specifier("restrict"),
        "inline" | "__inline" | "__inline__" => Specifier("inline"),
        "_Noreturn" => Specifier("_Noreturn"),
        "typedef" => Specifier("typedef"),
        "extern" => Specifier("extern"),
        "static" => Specifier("static"),
        "auto" => Specifier("auto"),
        "register" => Specifier("register"),
        "_Thread_local" | "__thread" | "thread_local" => Specifier("_Thread_local"),
        "struct" => Tag("struct"),
        "union" => Tag("union"),
        "enum" => Tag("enum"),
        "typeof" | "__typeof" | "__typeof__" => Typeof,
        "__attribute" | "__attribute__" | "__declspec" => Attribute,
        "_Alignas" | "alignas" => Alignas,
        "asm" | "__asm" | "__asm__" => Asm,
        "__extension__" | "_Nonnull" | "_Nullable" | "_Null_unspecified" => Ignored,
        "__auto_type" | "constexpr" | "typeof_unqual" | "__typeof_unqual__" | "_BitInt" | "_ExtInt" | "__seg_fs"
        | "__seg_gs" | "_Imaginary" => Foreign,
        "sizeof" => Other("sizeof"),
        "_Alignof" | "__alignof" | "__alignof__" => Other("_Alignof"),
        // lang-c lacks these operators, so it is given another of the same precedence.
        "__real__" | "__real" | "__imag__" | "__imag" => Other("~"),
        "_Generic" => Other("_Generic"),
        "_Static_assert" | "static_assert" => Other("_Static_assert"),
        // Statements are taken apart before lang-c sees them, so it must reject these wherever they remain.
        "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "default" | "break" | "continue" | "return"
        | "goto" | "__label__" => Other("else"),
        _ => return None,
    })
}

/// Whether an attribute is known to leave the values and storage of what it marks as plain C has them.
pub fn is_harmless_attribute(name: &str) -> bool {
    const HARMLESS: &str = "access aligned alloc_align alloc_size always_inline artificial assume_aligned clang cold \
        const constructor deprecated destructor flatten format gnu hot leaf malloc maybe_unused no_instrument_function \
        no_sanitize noclone nodiscard noinline noipa nonnull nonstring noreturn nothrow pure returns_nonnull section \
        unused used visibility warn_unused_result";
    HARMLESS.split(' ').any(|harmless| harmless == name)
}
