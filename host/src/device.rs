//! What a service needs of a GPU and its driver.

use anyhow::Result;
use warpstack::heap::{Chore, Findings, Link};

/// One GPU, with the image whose heap is served. Any thread may call any method.
///
/// # Safety
/// Each method does what it says, so that memory which it reports is there.
pub unsafe trait Device: Send + Sync + 'static {
    /// The bytes that are free, and all that the GPU has.
    fn memory(&self) -> Result<(usize, usize)>;
    /// Reserves addresses, at a multiple of 2 MiB.
    fn reserve(&self, bytes: usize) -> Result<usize>;
    /// Puts memory behind reserved addresses, in multiples of 2 MiB.
    ///
    /// Kernels wait for this, so it must not wait for them. No other method is held to that.
    fn map(&self, address: usize, bytes: usize) -> Result<()>;
    /// Undoes one [`Self::map`].
    fn unmap(&self, address: usize, bytes: usize) -> Result<()>;
    /// Host memory that the GPU reaches at the same address, for as long as the program runs.
    fn share(&self, bytes: usize) -> Result<*mut u8>;
    /// Sets the image's link.
    fn write_link(&self, link: &Link) -> Result<()>;
    /// Waits for the kernels that have been launched.
    fn synchronize(&self) -> Result<()>;
    /// Runs [`Link::upkeep`] on the image's link, and waits for it.
    ///
    /// # Safety
    /// As for that function. `findings` is from [`Self::share`].
    unsafe fn upkeep(&self, chore: Chore, findings: *mut Findings) -> Result<()>;
}
