//! Size classes: steps of 16 bytes up to 64, then four steps to each doubling.

use super::SLAB_BYTES;
use core::num::NonZeroU32;

/// The size of the chunks that a slab is cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u32);

impl Class {
    /// How many classes there are.
    pub const COUNT: usize = 40;
    /// The size of the largest class.
    pub const LARGEST: usize = SLAB_BYTES / 2;

    /// The smallest class that holds `bytes`.
    ///
    /// A power of two that divides `bytes` also divides the class's size.
    #[inline]
    pub fn holding(bytes: usize) -> Option<Self> {
        if bytes > Self::LARGEST {
            return None;
        }
        let last = (bytes as u32).saturating_sub(1) / 16;
        let doublings = (last | 4).ilog2() - 2;
        Self::from_index(4 * doublings + (last >> doublings))
    }

    /// The class whose [`Self::index`] is `index`.
    #[inline]
    pub fn from_index(index: u32) -> Option<Self> {
        (index < Self::COUNT as u32).then_some(Self(index))
    }

    /// The class's position, from the smallest.
    #[inline]
    pub fn index(self) -> usize {
        // SAFETY: `from_index` is the only constructor.
        unsafe { core::hint::assert_unchecked(self.0 < Self::COUNT as u32) };
        self.0 as usize
    }

    /// The size of a chunk.
    #[inline]
    pub fn bytes(self) -> NonZeroU32 {
        let doublings = (self.0 / 4).saturating_sub(1);
        let bytes = (16 * (self.0 - 4 * doublings + 1)) << doublings;
        // SAFETY: at least 16, and at most `LARGEST`.
        unsafe { NonZeroU32::new_unchecked(bytes) }
    }

    /// The chunks in a slab.
    #[inline]
    pub fn capacity(self) -> u32 {
        SLAB_BYTES as u32 / self.bytes()
    }
}

#[test]
fn every_size_gets_the_tightest_class_and_keeps_its_alignment() {
    let size = |class: Class| class.bytes().get() as usize;
    for bytes in 1..=Class::LARGEST {
        let class = Class::holding(bytes).unwrap();
        assert!(size(class) >= bytes);
        assert!(class.0 == 0 || size(Class(class.0 - 1)) < bytes);
        assert!(bytes <= 64 || 4 * (size(class) - bytes) <= size(class));
        assert!(size(class).trailing_zeros() >= bytes.trailing_zeros().max(4));
    }
    assert_eq!(Class::holding(0), Some(Class(0)));
    assert_eq!(Class::holding(Class::LARGEST + 1), None);
}
