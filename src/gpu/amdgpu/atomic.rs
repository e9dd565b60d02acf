//! Atomics and fences. Rust cannot name a scope or an address space, so each is in `primitives.ll`.

use crate::gpu::atomic::{DeviceWord, HostWord, Post, ProgramWord, TeamWord, Update};

/// Defines each function as a call of the primitive with its name.
macro_rules! primitives {
    ($($(#[$doc:meta])* $visibility:vis fn $name:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$doc])*
        #[inline]
        $visibility fn $name($($parameter: $kind),*) $(-> $result)? {
            // A reference is a live, aligned word, and its type fixes its address space.
            unsafe extern "C" {
                #[link_name = concat!("amdgpu_", stringify!($name))]
                safe fn primitive($($parameter: $kind),*) $(-> $result)?;
            }
            primitive($($parameter),*)
        }
    )*};
}

primitives! {
    pub fn load(word: &DeviceWord) -> u64;
    pub fn store(word: &DeviceWord, value: u64);
    pub fn compare_swap(word: &DeviceWord, expected: u64, new: u64) -> u64;
    fn add(word: &DeviceWord, operand: u64) -> u64;
    fn and(word: &DeviceWord, operand: u64) -> u64;
    fn or(word: &DeviceWord, operand: u64) -> u64;
    fn max(word: &DeviceWord, operand: u64) -> u64;
    fn min(word: &DeviceWord, operand: u64) -> u64;
    fn swap(word: &DeviceWord, operand: u64) -> u64;
    fn and_release(word: &DeviceWord, operand: u64) -> u64;
    fn swap_release(word: &DeviceWord, operand: u64) -> u64;

    pub fn host_load(word: &HostWord) -> u64;
    pub fn host_store(word: &HostWord, value: u64);

    pub fn team_load(word: &TeamWord) -> u64;
    pub fn team_store(word: &TeamWord, value: u64);
    pub fn team_load_acquire(word: &TeamWord) -> u64;
    pub fn team_store_release(word: &TeamWord, value: u64);
    pub fn team_swap_acquire(word: &TeamWord, value: u64) -> u64;
    pub fn team_fetch_add(word: &TeamWord, operand: u64) -> u64;
    pub fn team_fetch_add_ordered(word: &TeamWord, operand: u64) -> u64;

    pub fn program_load(word: &ProgramWord) -> u32;
    pub fn program_store(word: &ProgramWord, value: u32);
    pub fn program_swap(word: &ProgramWord, value: u32) -> u32;
    pub fn program_increment(word: &ProgramWord) -> u32;

    /// An acquire and release fence among the device's threads.
    pub fn device_fence();
    /// A sequentially consistent fence that the host also observes.
    pub fn system_fence();
}

#[inline(always)]
pub(in crate::gpu) fn update(word: &DeviceWord, update: Update, operand: u64) -> u64 {
    match update {
        Update::Add => add(word, operand),
        Update::And => and(word, operand),
        Update::Or => or(word, operand),
        Update::Swap => swap(word, operand),
        Update::AndRelease => and_release(word, operand),
        Update::SwapRelease => swap_release(word, operand),
    }
}

#[inline(always)]
pub(in crate::gpu) fn post(word: &DeviceWord, post: Post, operand: u64) {
    match post {
        Post::Add => add(word, operand),
        Post::And => and(word, operand),
        Post::Max => max(word, operand),
        Post::Min => min(word, operand),
    };
}

pub use {load as load_cached, program_increment as team_increment, store as store_cached};
