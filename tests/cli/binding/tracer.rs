//! Calls wrappers with the shortest slices that they accept, and compares those with what the C really touches.
//!
//! The C is built with `-fsanitize=kernel-address`, which makes it call the hooks below at each access.

use std::sync::Mutex;

include!("wrappers.rs");

/// Each slice lies in the middle of an arena, so that a stray access is seen and does no harm.
const ARENA_BYTES: usize = 1 << 18;
const MOST_SLICES: usize = 8;
const CALLS: usize = 300;

struct Slice {
    name: &'static str,
    element: usize,
    length: usize,
    is_mutable: bool,
    /// In bytes from its start.
    end_used: usize,
}

static SLICES: Mutex<Vec<Slice>> = Mutex::new(Vec::new());
static mut ARENAS: [[u64; ARENA_BYTES / 8]; MOST_SLICES] = [[0; ARENA_BYTES / 8]; MOST_SLICES];

fn touch(address: usize, bytes: usize, is_write: bool) {
    let offset = address.wrapping_sub(&raw const ARENAS as usize);
    if let (Some(slice), 1..) = (SLICES.lock().unwrap().get_mut(offset / ARENA_BYTES), bytes) {
        let start = (offset % ARENA_BYTES).checked_sub(ARENA_BYTES / 2).expect("an access before a slice");
        assert!(start + bytes <= slice.length * slice.element, "an access past `{}`", slice.name);
        assert!(slice.is_mutable || !is_write, "a write to `{}`", slice.name);
        slice.end_used = slice.end_used.max(start + bytes);
    }
}

macro_rules! hooks {
    ($($load:ident $store:ident $bytes:literal)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $load(address: usize) {
            touch(address, $bytes, false);
        }
        #[unsafe(no_mangle)]
        extern "C" fn $store(address: usize) {
            touch(address, $bytes, true);
        }
    )*};
}

hooks! {
    __asan_load1_noabort __asan_store1_noabort 1
    __asan_load2_noabort __asan_store2_noabort 2
    __asan_load4_noabort __asan_store4_noabort 4
    __asan_load8_noabort __asan_store8_noabort 8
}

#[unsafe(no_mangle)]
extern "C" fn traced_memset(to: usize, _: i32, bytes: usize) {
    touch(to, bytes, true);
}

#[unsafe(no_mangle)]
extern "C" fn traced_memcpy(to: usize, from: usize, bytes: usize) {
    touch(to, bytes, true);
    touch(from, bytes, false);
}

struct Call {
    seed: u64,
    lengths: Vec<(&'static str, usize)>,
    integers: Vec<(&'static str, i64)>,
}

impl Call {
    /// From -2 to 9, and mostly positive.
    fn integer(&mut self, name: &'static str) -> i64 {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let value = [-2, -1, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9][(self.seed >> 60) as usize];
        self.integers.push((name, value));
        value
    }

    fn slice<T>(&mut self, name: &'static str, is_mutable: bool) -> &'static mut [T] {
        let length = self.lengths.iter().rfind(|(known, _)| *known == name).map_or(0, |&(_, length)| length);
        self.place(name, length, is_mutable)
    }

    /// Each word holds a small number, so that conditions on data go both ways.
    fn place<T>(&mut self, name: &'static str, length: usize, is_mutable: bool) -> &'static mut [T] {
        let mut slices = SLICES.lock().unwrap();
        let start = (&raw mut ARENAS).cast::<u8>().wrapping_add(slices.len() * ARENA_BYTES + ARENA_BYTES / 2);
        assert!(slices.len() < MOST_SLICES);
        slices.push(Slice { name, element: size_of::<T>(), length, is_mutable, end_used: 0 });
        for word in 0..(length * size_of::<T>()).div_ceil(4) {
            unsafe { start.cast::<u32>().add(word).write((self.seed as u32 >> (word % 29)) % 13) };
        }
        unsafe { std::slice::from_raw_parts_mut(start.cast(), length) }
    }
}

fn trace(function: &str, wrapper: impl Fn(&mut Call) -> Result<(), ArgumentError>) {
    println!("{function}");
    let mut accepted = 0;
    for seed in (0..CALLS as u64).map(|number| number.wrapping_mul(0x9e37_79b9_7f4a_7c15)) {
        let mut lengths = Vec::new();
        loop {
            SLICES.lock().unwrap().clear();
            let mut call = Call { seed, lengths: lengths.clone(), integers: Vec::new() };
            match wrapper(&mut call) {
                Err(ArgumentError::TooShort { argument, needed, .. }) if needed < 2_000 => {
                    assert!(lengths.iter().all(|(known, _)| *known != argument), "`{argument}` was given all it asked");
                    lengths.push((argument, needed as usize));
                }
                Err(_) => break,
                Ok(()) => {
                    for slice in SLICES.lock().unwrap().iter().filter(|_| !function.ends_with("_at_most")) {
                        let is_asked = lengths.iter().any(|(known, _)| *known == slice.name);
                        let used = if is_asked { slice.end_used.div_ceil(slice.element) } else { slice.length };
                        assert_eq!(used, slice.length, "`{}` of `{function}` with {:?}", slice.name, call.integers);
                    }
                    accepted += 1;
                    break;
                }
            }
        }
    }
    assert!(accepted > CALLS / 10, "`{function}` was called only {accepted} times");
}

fn main() {
    include!("calls.rs");
}
