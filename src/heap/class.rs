//! Size classes: steps of 16 bytes up to 64, then four steps to each doubling.

use super::SLAB_BYTES;
use super::cursor::Ticket;

/// The size of the chunks that a slab is cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u32);

impl Class {
    /// How many classes there are.
    pub const COUNT: usize = 4 * (Self::LARGEST.ilog2() as usize - 5);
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

    #[inline]
    fn measures(self) -> Measures {
        MEASURES[self.index()]
    }

    /// The size of a chunk.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.measures().bytes
    }

    /// The chunks in a slab.
    #[inline]
    pub fn capacity(self) -> u32 {
        self.measures().capacity
    }

    /// The count up to which a slab's bitmap is worth probing while other slabs have room. The last
    /// clear bits of a long bitmap take dozens of round trips to find.
    #[inline]
    pub fn probing_limit(self) -> u32 {
        self.capacity() - self.capacity().saturating_sub(128) / 8
    }

    /// The distance between a cursor's tickets.
    #[inline]
    pub fn ticket_step(self) -> u32 {
        self.measures().ticket_step
    }

    /// The chunk that the byte at `offset` of a slab is in.
    #[inline]
    pub fn chunk_at(self, offset: u32) -> u32 {
        ((u64::from(offset / 16) * u64::from(self.measures().reciprocal)) >> 31) as u32
    }
}

/// What takes a division to work out. A GPU has no instruction for that.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Measures {
    bytes: u32,
    capacity: u32,
    ticket_step: u32,
    /// Of the size in units of 16 bytes, with 31 bits of fraction, rounded up.
    reciprocal: u32,
}

static MEASURES: [Measures; Class::COUNT] = {
    let mut table =
        [Measures { bytes: 0, capacity: 0, ticket_step: 0, reciprocal: 0 }; Class::COUNT];
    let mut index = 0;
    while index < Class::COUNT as u32 {
        let doublings = (index / 4).saturating_sub(1);
        let bytes = (16 * (index - 4 * doublings + 1)) << doublings;
        let capacity = SLAB_BYTES as u32 / bytes;
        let reciprocal = (1u32 << 31).div_ceil(bytes / 16);
        table[index as usize] =
            Measures { bytes, capacity, ticket_step: Ticket::step(capacity), reciprocal };
        index += 1;
    }
    table
};

#[test]
fn every_offset_is_found_in_its_chunk() {
    for class in (0..).map_while(Class::from_index) {
        assert!(
            (0..SLAB_BYTES as u32).all(|offset| class.chunk_at(offset) == offset / class.bytes())
        );
    }
}

#[test]
fn every_size_gets_the_tightest_class_and_keeps_its_alignment() {
    let size = |class: Class| class.bytes() as usize;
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
