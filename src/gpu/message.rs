//! Fills in the message with which a kernel stops.
//!
//! `core::fmt` would bring indirect calls, which cost every kernel that can reach them registers
//! and a hardware stack.

/// Passes `template` to `put` byte by byte, with the next of `values` in place of each `#`
/// (decimal) or `@` (an address).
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
        let [value, second, third] = values;
        values = [second, third, 0];
        let mut unit = 1;
        while unit <= value / radix {
            unit *= radix;
        }
        while let Some(leading) = value.checked_div(unit) {
            let digit = (leading % radix) as u8;
            put(digit + if digit < 10 { b'0' } else { b'a' - 10 });
            unit /= radix;
        }
    }
}

/// Renders a message into the image's one buffer, and returns it as a C string. Only the first
/// thread to call this does; the others get `None`.
#[cfg(gpu)]
#[inline]
pub(super) fn keep_first(template: &str, values: [u64; 3]) -> Option<*const u8> {
    const BYTES: usize = 512;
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
    Some(text)
}

#[test]
fn renders_numbers_and_addresses() {
    let mut text = std::vec::Vec::new();
    render("# of #, at @", [0, u64::MAX, 0xf00], |byte| text.push(byte));
    assert_eq!(text, b"0 of 18446744073709551615, at 0xf00");
}
