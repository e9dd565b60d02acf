//! Fills in the message with which a kernel stops.
//!
//! `core::fmt` would bring indirect calls, which cost every kernel that can reach them registers
//! and a hardware stack.

use super::HostWord;

/// The longest message, with its zero byte.
const BYTES: usize = 512;

/// Host memory in which a stopping kernel leaves its message. All zeros is none.
#[repr(C)]
pub struct Notice {
    /// The device sets this to 1 once it has written the last three fields.
    pub posted: HostWord,
    /// The host sets this to 1 once it has printed them.
    pub printed: HostWord,
    /// The block that stopped.
    pub block: u32,
    /// The thread in it.
    pub thread: u32,
    /// A C string.
    pub text: [u8; BYTES],
}

/// Passes `template` to `put` byte by byte, with the next of `values` in place of each `#`
/// (decimal) or `@` (an address).
///
/// It makes no call, not even to divide, because it ends the deepest chain of calls in a kernel.
#[inline(always)]
pub(super) fn render(template: &str, mut values: [u64; 3], mut put: impl FnMut(u8)) {
    for &byte in template.as_bytes() {
        let radix = match byte {
            b'#' => 10,
            b'@' => {
                put(b'0');
                put(b'x');
                16
            }
            _ => {
                put(byte);
                continue;
            }
        };
        let [mut value, second, third] = values;
        values = [second, third, 0];
        let lower = |number: u64| if radix == 10 { number / 10 } else { number / 16 };
        let mut unit = 1;
        while unit <= lower(value) {
            unit *= radix;
        }
        while unit != 0 {
            let mut digit = 0;
            while value >= unit {
                (value, digit) = (value - unit, digit + 1);
            }
            put(digit + if digit < 10 { b'0' } else { b'a' - 10 });
            unit = lower(unit);
        }
    }
}

/// Renders a message into the image's one buffer, and returns it as a C string. Only the first
/// thread to call this does; the others get `None`.
#[cfg(gpu)]
#[inline(always)]
pub(super) fn keep_first(template: &str, values: [u64; 3]) -> Option<*const [u8; BYTES]> {
    static TAKEN: super::DeviceWord = super::DeviceWord::new(0);
    static mut MESSAGE: [u8; BYTES] = [0; BYTES];
    if TAKEN.swap(1) != 0 {
        return None;
    }
    let (text, mut length) = ((&raw mut MESSAGE).cast::<u8>(), 0);
    render(template, values, |byte| {
        if length < BYTES - 1 {
            // SAFETY: in bounds, and only the thread that set `TAKEN` gets here.
            unsafe { text.add(length).write(byte) };
            length += 1;
        }
    });
    Some(&raw const MESSAGE)
}

#[test]
fn renders_numbers_and_addresses() {
    let mut text = std::vec::Vec::new();
    render("# of #, at @", [0, u64::MAX, 0xf000_0000_0000_0a09], |byte| text.push(byte));
    assert_eq!(text, b"0 of 18446744073709551615, at 0xf000000000000a09");
}
