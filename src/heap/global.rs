//! The image's one heap, which needs no initialisation.

use super::{Heap, Tables};

// SAFETY: all zeros is an empty heap.
static TABLES: Tables = unsafe { core::mem::zeroed() };

/// On a GPU, the heap starts out in memory that is part of the image.
#[cfg(any(gpu, feature = "vendor-heap"))]
#[inline]
fn place() -> *mut Heap {
    use super::{Shelf, source::Active};
    // SAFETY: all zeros is an empty heap.
    static mut SHELVES: [Shelf; Active::SLABS / 64] = unsafe { core::mem::zeroed() };
    static mut HEAP: Heap =
        Heap::new(&raw const TABLES, (&raw mut SHELVES).cast(), Active::IN_IMAGE);
    &raw mut HEAP
}

/// On a CPU it takes as much address space as the system will promise. Only used pages cost memory.
#[cfg(not(any(gpu, feature = "vendor-heap")))]
fn place() -> *mut Heap {
    use std::{alloc, boxed::Box};
    static HEAP: spin::Once<usize> = spin::Once::new();
    let reserve = |bytes| {
        // SAFETY: the size is not zero, and the memory is never freed.
        unsafe {
            let start = core::ptr::NonNull::new(alloc::alloc_zeroed(
                alloc::Layout::array::<u8>(bytes).ok()?,
            ))?;
            Heap::in_region(&raw const TABLES, start.as_ptr(), bytes)
        }
    };
    *HEAP.call_once(|| match (20..=38).rev().find_map(|power| reserve(1 << power)) {
        Some(heap) => Box::into_raw(Box::new(heap)) as usize,
        None => crate::gpu::stop("the system refuses the heap even 1 MiB", [0; 3]),
    }) as *mut Heap
}

/// The heap behind `malloc` and the stack.
#[inline]
pub fn global() -> &'static Heap {
    // SAFETY: only `use_region` writes it, while no other thread uses the heap.
    unsafe { &*place() }
}

/// That heap, for blocks that the program gets.
#[cfg(not(feature = "checked"))]
pub use global as for_program;

/// That heap, for blocks that the program gets.
#[cfg(feature = "checked")]
#[inline]
pub fn for_program() -> super::Checked<'static> {
    super::Checked(global())
}

/// Moves the heap to the caller's region. It fails, changing nothing, if a block is live or the
/// region is too small.
///
/// # Safety
/// The region is device memory that nothing else uses from now on. Only the lanes that make this
/// call together, with the same arguments, are using the heap.
#[cfg(not(feature = "vendor-heap"))]
pub unsafe fn use_region(start: *mut u8, bytes: usize) -> bool {
    let lanes = crate::gpu::Lanes::active();
    global().drain_cache();
    lanes.sync();
    // SAFETY: the caller gives up the region, and the tables are static.
    let heap = unsafe { Heap::in_region(&raw const TABLES, start, bytes) };
    let Some(heap) = heap.filter(|_| !start.is_null() && global().held() == 0) else {
        return false;
    };
    lanes.sync();
    let tables = core::ptr::slice_from_raw_parts_mut(
        (&raw const TABLES).cast_mut().cast(),
        size_of::<Tables>(),
    );
    // SAFETY: nothing else is using the heap, and the tables are all interior-mutable words.
    unsafe {
        super::clear_together(lanes, tables);
        super::clear_together(lanes, heap.shelf_memory());
        if lanes.caller_leads() {
            global().link().inspect(|link| link.show(&heap));
            place().write(heap);
        }
    }
    lanes.sync();
    true
}
