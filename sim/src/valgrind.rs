//! Tells Valgrind's memcheck which bytes a program may touch. Without Valgrind this does nothing.

use std::ops::Range;

/// Memcheck's requests, which are numbered from the letters `MC`.
const MAKE_INACCESSIBLE: usize = 0x4d43_0000;
const MAKE_DEFINED: usize = MAKE_INACCESSIBLE + 2;

pub fn set_accessible(bytes: Range<*mut u8>, accessible: bool) {
    let code = if accessible { MAKE_DEFINED } else { MAKE_INACCESSIBLE };
    request(&[code, bytes.start as usize, bytes.end as usize - bytes.start as usize, 0, 0, 0]);
}

#[cfg(target_arch = "x86_64")]
fn request(words: &[usize; 6]) {
    // SAFETY: the rotations add up to two full turns, so a processor changes only its flags.
    // Valgrind knows the sequence, reads `words` and answers in `rdx`.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words,
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn request(_: &[usize; 6]) {}
