//! Cheap random numbers that keep searching warps apart.

use crate::gpu;

/// One lane's stream of random numbers.
pub struct Dice(u32);

impl Dice {
    /// A stream that differs between the lanes running now, and with `salt`.
    #[inline]
    pub fn new(salt: u32) -> Self {
        let seat = (gpu::multiprocessor() * 64 + gpu::warp_seat()) * 64 + gpu::lane();
        Self(seat.wrapping_mul(0x9e37_79b1) ^ salt.wrapping_mul(0x85eb_ca6b))
    }

    /// A number below `bound`, or 0.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 = (self.0 ^ self.0 >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(1);
        ((u64::from(self.0) * u64::from(bound)) >> 32) as u32
    }

    /// The position of a set bit of `bits`, aimed at the `spread` places from the lowest set one.
    #[inline]
    pub fn set_bit(&mut self, bits: u64, spread: u32) -> u32 {
        let lowest = bits.trailing_zeros();
        let span = 64 - bits.leading_zeros() - lowest;
        let aim = lowest + self.below(span.min(spread));
        aim + (bits >> aim).trailing_zeros()
    }
}
