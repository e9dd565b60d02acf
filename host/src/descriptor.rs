//! What a program registers with libomptarget: its images, and the names to look up in them.
//!
//! libomptarget keeps the loaded module to itself, so the only way to an image's link is to list it.

use memchr::memmem;
use std::ffi::CStr;
use warpstack::heap::Link;

const LINK: &CStr = c"warpstack_heap_link";
/// An image has this symbol only if its kernels can reach the heap.
const REGION: &CStr = c"warpstack_heap_region";
/// From LLVM 20 on, an entry starts with a zero word and then this: version 1, for OpenMP.
const VERSIONED_ENTRY: usize = 0x1_0001;

/// An array, as its start and end.
#[derive(Clone, Copy)]
#[repr(C)]
struct Span<T>(*const T, *const T);

impl<T> Span<T> {
    fn of(items: &[T]) -> Self {
        Self(items.as_ptr(), items.as_ptr_range().end)
    }

    /// # Safety
    /// The array lives as long as its descriptor.
    unsafe fn items(&self) -> &[T] {
        match (self.1 as usize - self.0 as usize) / size_of::<T>() {
            0 => &[],
            // SAFETY: the caller's promise.
            count => unsafe { std::slice::from_raw_parts(self.0, count) },
        }
    }
}

#[repr(C)]
struct Image {
    bytes: Span<u8>,
    entries: Span<usize>,
}

/// `__tgt_bin_desc`
#[repr(C)]
pub struct Descriptor {
    image_count: i32,
    images: *const Image,
    entries: Span<usize>,
}

impl Descriptor {
    /// A lasting copy that also pairs the host's `stand_in` with each image's link. `None` if an
    /// image cannot reach the heap.
    ///
    /// # Safety
    /// The compiler made this descriptor.
    pub unsafe fn listing_link(&self, stand_in: *const Link) -> Option<&'static Self> {
        let images = Span(self.images, self.images.wrapping_add(self.image_count as usize));
        // SAFETY: the caller's promise.
        let (images, entries) = unsafe { (images.items(), self.entries.items()) };
        let reaches_heap = |image: &Image| {
            // SAFETY: as above.
            memmem::rfind(unsafe { image.bytes.items() }, REGION.to_bytes_with_nul()).is_some()
        };
        if images.is_empty() || !images.iter().all(reaches_heap) {
            return None;
        }
        let variable = [stand_in as usize, LINK.as_ptr() as usize, size_of::<Link>(), 0];
        let entries = match *entries {
            [] => return None,
            // The high half holds flags, where an older entry has the top of a name's address.
            [0, head, ..] if head as u32 as usize == VERSIONED_ENTRY && head >> 40 == 0 => {
                [entries, &[0, VERSIONED_ENTRY], &variable, &[0]].concat()
            }
            _ => [entries, &variable].concat(),
        };
        let entries = Span::of(entries.leak());
        let images: Vec<_> = images.iter().map(|image| Image { entries, ..*image }).collect();
        Some(Box::leak(Box::new(Self { images: images.leak().as_ptr(), entries, ..*self })))
    }
}

#[test]
fn the_link_is_listed_in_the_compilers_own_format_and_only_for_an_image_with_a_heap() {
    let link = Link::unserved();
    let listed = |bytes: &[u8], entries: &[usize]| {
        let (bytes, entries) = (Span::of(bytes), Span::of(entries));
        let original = Descriptor { image_count: 1, images: &Image { bytes, entries }, entries };
        // SAFETY: all of it is alive.
        unsafe {
            let copy = original.listing_link(&link)?;
            assert_eq!((*copy.images).entries.items(), copy.entries.items());
            Some(copy.entries.items().to_vec())
        }
    };
    let (address, name, size) =
        (&raw const link as usize, LINK.as_ptr() as usize, size_of::<Link>());
    let image = b"\x7fELF\0warpstack_heap_region\0";
    let (old, new) = ([0, 0x5555_0001_0001, 0, 16], [0, 16 << 32 | 0x1_0001, 5, 6, 0, 0, 0]);
    assert_eq!(listed(image, &old).unwrap(), [old, [address, name, size, 0]].concat());
    assert_eq!(
        listed(image, &new).unwrap(),
        [new, [0, 0x1_0001, address, name, size, 0, 0]].concat()
    );
    assert_eq!(listed(b"\x7fELF\0warpstack_heap_link\0", &new), None);
}
