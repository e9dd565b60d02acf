//! Atomic words with an explicit scope.
//!
//! `core::sync::atomic` cannot serve: LLVM drops the ordering of its read-modify-writes on NVPTX,
//! and gives its loads and fences the slow system scope.

use super::backend;
use core::cell::UnsafeCell;

/// A read-modify-write operation. It returns the old value.
#[derive(Clone, Copy)]
pub(super) enum Update {
    Add,
    And,
    Or,
    Swap,
    AndRelease,
    SwapRelease,
}

/// A read-modify-write operation without a result.
#[derive(Clone, Copy)]
pub(super) enum Post {
    Add,
    And,
    Max,
    Min,
}

/// A word of device memory that all threads of the device share.
///
/// Operations are relaxed unless their names say otherwise. Code may still rely on this: an access
/// whose address, or whose being executed at all, depends on an operation's result happens after
/// that operation, because GPUs do not speculate. Taking ownership of memory needs no more, and an
/// acquire would empty the multiprocessor's L1 cache.
#[repr(transparent)]
pub struct DeviceWord(pub(super) UnsafeCell<u64>);

// SAFETY: every access is atomic.
unsafe impl Sync for DeviceWord {}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident => $update:ident;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self, operand: u64) -> u64 {
            backend::update(self, Update::$update, operand)
        }
    )*};
}

macro_rules! posts {
    ($($(#[$doc:meta])* $name:ident => $update:ident;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self, operand: u64) {
            backend::post(self, Post::$update, operand);
        }
    )*};
}

impl DeviceWord {
    /// A word that holds `value`.
    pub const fn new(value: u64) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// The current value.
    #[inline]
    pub fn load(&self) -> u64 {
        backend::load(self)
    }

    /// Sets the value.
    #[inline]
    pub fn store(&self, value: u64) {
        backend::store(self, value);
    }

    /// A value that the word has had, from the multiprocessor's own cache if it is there.
    #[inline]
    pub fn load_cached(&self) -> u64 {
        backend::load_cached(self)
    }

    /// Sets the value, and leaves it where [`Self::load_cached`] looks.
    #[inline]
    pub fn store_cached(&self, value: u64) {
        backend::store_cached(self, value);
    }

    // With no result, the caller waits for nothing, not even when it returns.
    posts! {
        /// Adds, wrapping.
        add => Add;
        /// Keeps the operand's bits.
        keep_bits => And;
        /// Raises the word to the operand.
        raise => Max;
        /// Lowers the word to the operand.
        lower => Min;
    }

    updates! {
        /// Adds, wrapping, and returns the old value.
        fetch_add => Add;
        /// Keeps the operand's bits and returns the old value.
        fetch_and => And;
        /// Sets the operand's bits and returns the old value.
        fetch_or => Or;
        /// Replaces the value and returns the old one.
        swap => Swap;
        /// [`Self::fetch_and`], once the caller's earlier accesses are complete.
        fetch_and_release => AndRelease;
        /// [`Self::swap`], once the caller's earlier accesses are complete.
        swap_release => SwapRelease;
    }

    /// Subtracts, wrapping, and returns the old value.
    #[inline]
    pub fn fetch_sub(&self, operand: u64) -> u64 {
        self.fetch_add(operand.wrapping_neg())
    }

    /// Stores `new` if the word holds `expected`, and returns the old value.
    #[inline]
    pub fn compare_swap(&self, expected: u64, new: u64) -> u64 {
        backend::compare_swap(self, expected, new)
    }
}

/// A word of host memory that the device can reach. A store releases, and a load acquires from it.
#[repr(transparent)]
pub struct HostWord(pub(super) UnsafeCell<u64>);

// SAFETY: every access is atomic.
unsafe impl Sync for HostWord {}

impl HostWord {
    /// The current value.
    #[inline]
    pub fn load(&self) -> u64 {
        backend::host_load(self)
    }

    /// Sets the value.
    #[inline]
    pub fn store(&self, value: u64) {
        backend::host_store(self, value);
    }
}

/// A word of team memory that the threads of one block share.
#[repr(transparent)]
pub struct TeamWord(pub(super) UnsafeCell<u64>);

impl TeamWord {
    /// The current value.
    #[inline]
    pub fn load(&self) -> u64 {
        backend::team_load(self)
    }

    /// Sets the value.
    #[inline]
    pub fn store(&self, value: u64) {
        backend::team_store(self, value);
    }

    /// Adds and returns the old value.
    #[inline]
    pub fn fetch_add(&self, operand: u64) -> u64 {
        backend::team_fetch_add(self, operand)
    }

    /// Reads the value, acquiring from the release that wrote it.
    #[inline]
    pub fn load_acquire(&self) -> u64 {
        backend::team_load_acquire(self)
    }

    /// Sets the value, releasing the caller's earlier accesses to the block.
    #[inline]
    pub fn store_release(&self, value: u64) {
        backend::team_store_release(self, value);
    }

    /// Replaces the value and returns the old one, acquiring from the release that wrote it.
    #[inline]
    pub fn swap_acquire(&self, value: u64) -> u64 {
        backend::team_swap_acquire(self, value)
    }

    /// Adds and returns the old value, both acquiring and releasing.
    #[inline]
    pub fn fetch_add_ordered(&self, operand: u64) -> u64 {
        backend::team_fetch_add_ordered(self, operand)
    }
}

/// A word that the program or the host owns, in memory of any kind. Operations are relaxed.
#[repr(transparent)]
pub struct ProgramWord(pub(super) UnsafeCell<u32>);

// SAFETY: every access is atomic.
unsafe impl Sync for ProgramWord {}

impl ProgramWord {
    /// A word that holds `value`.
    pub const fn new(value: u32) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// The current value.
    #[inline]
    pub fn load(&self) -> u32 {
        backend::program_load(self)
    }

    /// Sets the value.
    #[inline]
    pub fn store(&self, value: u32) {
        backend::program_store(self, value);
    }

    /// Replaces the value and returns the old one.
    #[inline]
    pub fn swap(&self, value: u32) -> u32 {
        backend::program_swap(self, value)
    }

    /// Adds one and returns the old value. The word is not on a thread's hardware stack.
    #[inline]
    pub fn increment(&self) -> u32 {
        backend::program_increment(self)
    }

    /// [`Self::increment`], faster.
    ///
    /// # Safety
    /// The word is in team memory.
    #[inline]
    pub unsafe fn increment_in_team(&self) -> u32 {
        backend::team_increment(self)
    }
}
