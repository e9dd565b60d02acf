//! `printf`, which a kernel calls as `vprintf` with its arguments packed in a structure.

use std::ffi::{CStr, c_char};

/// x86-64's `va_list`.
#[repr(C)]
struct ArgumentList {
    integer_registers_used: u32,
    float_registers_used: u32,
    /// Eight bytes for each argument that is not in a register.
    rest: *const u64,
    registers: *const u8,
}

/// The offsets that say that no argument is left in a register.
const ALL_INTEGER_REGISTERS: u32 = 48;
const ALL_FLOAT_REGISTERS: u32 = 176;

unsafe extern "C" {
    #[link_name = "vprintf"]
    fn host_vprintf(format: *const c_char, arguments: *mut ArgumentList) -> i32;
}

/// The size of each argument that `format` takes.
fn argument_sizes(format: &[u8]) -> Vec<usize> {
    let (mut sizes, mut text) = (Vec::new(), format.iter());
    while text.any(|&byte| byte == b'%') {
        let mut integer = 4;
        for byte in text.by_ref() {
            match byte {
                b'*' => sizes.push(4),
                b'l' | b'j' | b'z' | b't' => integer = 8,
                b'0'..=b'9' | b'.' | b'-' | b'+' | b' ' | b'#' | b'\'' | b'h' => {}
                _ => {
                    sizes.extend(match byte {
                        b'c' => Some(4),
                        _ if b"diouxX".contains(byte) => Some(integer),
                        _ => b"aAeEfFgGspn".contains(byte).then_some(8),
                    });
                    break;
                }
            }
        }
    }
    sizes
}

// With `-fno-builtin` a kernel makes an ordinary variadic call, which Rust can only pass on.
std::arch::global_asm!(
    ".globl warpstack_simulated_printf",
    "warpstack_simulated_printf: jmp printf@PLT"
);

kernel_entries! { "";
    fn vprintf(format: *const c_char, packed: *const u8) -> i32 {
        let mut end = 0usize;
        let unpack = |size| {
            let (start, mut bytes) = (end.next_multiple_of(size), [0; 8]);
            end = start + size;
            // SAFETY: the structure has each argument of the format, aligned to its size.
            unsafe { packed.add(start).copy_to(bytes.as_mut_ptr(), size) };
            u64::from_le_bytes(bytes)
        };
        // SAFETY: a format is a C string.
        let sizes = argument_sizes(unsafe { CStr::from_ptr(format) }.to_bytes());
        let arguments: Vec<_> = sizes.into_iter().map(unpack).collect();
        let mut list = ArgumentList {
            integer_registers_used: ALL_INTEGER_REGISTERS,
            float_registers_used: ALL_FLOAT_REGISTERS,
            rest: arguments.as_ptr(),
            registers: std::ptr::null(),
        };
        // SAFETY: the list has each argument of the format.
        unsafe { host_vprintf(format, &mut list) };
        // A GPU returns this, and not the length of the text.
        arguments.len() as i32
    }
}

#[test]
fn a_format_gives_the_size_of_each_argument() {
    assert_eq!(
        argument_sizes(b"100%% %-5d %lu %hhx %*.*f %s %c %zu %"),
        [4, 8, 4, 4, 4, 8, 8, 4, 8]
    );
}
