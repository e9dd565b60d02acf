//! The kernel that the host library loads for itself. It is in no program's image.

use crate::heap::{Chore, Findings, Link};

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn warpstack_upkeep(
    link: *const Link,
    chore: u32,
    findings: *mut Findings,
) {
    let chore = if chore == Chore::Trim as u32 { Chore::Trim } else { Chore::Count };
    // SAFETY: the host library passes an image's link, between that image's kernels.
    unsafe { (*link).upkeep(chore, findings) }
}
