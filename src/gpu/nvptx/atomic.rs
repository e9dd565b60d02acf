//! PTX atomics and fences, each with its order and scope spelled out.

use crate::gpu::atomic::{DeviceWord, HostWord, Post, ProgramWord, TeamWord, Update};
use core::arch::asm;

/// Runs one instruction on `$word`, whose address in `$space` the instruction calls `at`.
macro_rules! access {
    ($space:literal, $word:expr, $instruction:expr, $($operands:tt)*) => {
        // SAFETY: the reference is a live, aligned word, and its type fixes its address space.
        unsafe {
            asm!(
                concat!("{{ .reg .b64 at; cvta.to.", $space, ".u64 at, {word}; ", $instruction, "; }}"),
                $($operands)*,
                word = in(reg64) $word.0.get(),
                options(nostack),
            )
        }
    };
}

macro_rules! exchange {
    ($space:literal, $word:expr, $opcode:literal, $operand:expr) => {{
        let old;
        access!($space, $word, concat!($opcode, " {}, [at], {}"), out(reg64) old, in(reg64) $operand);
        old
    }};
}

#[inline]
pub fn load(word: &DeviceWord) -> u64 {
    let value;
    access!("global", word, "ld.relaxed.gpu.global.u64 {}, [at]", out(reg64) value);
    value
}

#[inline]
pub fn store(word: &DeviceWord, value: u64) {
    access!("global", word, "st.relaxed.gpu.global.u64 [at], {}", in(reg64) value);
}

#[inline]
pub fn load_cached(word: &DeviceWord) -> u64 {
    let value;
    access!("global", word, "ld.relaxed.cta.global.u64 {}, [at]", out(reg64) value);
    value
}

#[inline]
pub fn store_cached(word: &DeviceWord, value: u64) {
    access!("global", word, "st.relaxed.cta.global.u64 [at], {}", in(reg64) value);
}

#[inline(always)]
pub(in crate::gpu) fn update(word: &DeviceWord, update: Update, operand: u64) -> u64 {
    match update {
        Update::Add => exchange!("global", word, "atom.relaxed.gpu.global.add.u64", operand),
        Update::And => exchange!("global", word, "atom.relaxed.gpu.global.and.b64", operand),
        Update::Or => exchange!("global", word, "atom.relaxed.gpu.global.or.b64", operand),
        Update::Swap => exchange!("global", word, "atom.relaxed.gpu.global.exch.b64", operand),
        Update::AndRelease => exchange!("global", word, "atom.release.gpu.global.and.b64", operand),
        Update::SwapRelease => {
            exchange!("global", word, "atom.release.gpu.global.exch.b64", operand)
        }
    }
}

#[inline(always)]
pub(in crate::gpu) fn post(word: &DeviceWord, post: Post, operand: u64) {
    macro_rules! reduce {
        ($opcode:literal) => {
            access!("global", word, concat!($opcode, " [at], {}"), in(reg64) operand)
        };
    }
    match post {
        Post::Add => reduce!("red.relaxed.gpu.global.add.u64"),
        Post::And => reduce!("red.relaxed.gpu.global.and.b64"),
        Post::Max => reduce!("red.relaxed.gpu.global.max.u64"),
        Post::Min => reduce!("red.relaxed.gpu.global.min.u64"),
    }
}

#[inline]
pub fn compare_swap(word: &DeviceWord, expected: u64, new: u64) -> u64 {
    let old;
    access!(
        "global", word, "atom.relaxed.gpu.global.cas.b64 {}, [at], {}, {}",
        out(reg64) old, in(reg64) expected, in(reg64) new
    );
    old
}

#[inline]
pub fn host_load(word: &HostWord) -> u64 {
    let value;
    access!("global", word, "ld.acquire.sys.global.u64 {}, [at]", out(reg64) value);
    value
}

#[inline]
pub fn host_store(word: &HostWord, value: u64) {
    access!("global", word, "st.release.sys.global.u64 [at], {}", in(reg64) value);
}

#[inline]
pub fn team_load(word: &TeamWord) -> u64 {
    let value;
    access!("shared", word, "ld.relaxed.cta.shared.u64 {}, [at]", out(reg64) value);
    value
}

#[inline]
pub fn team_store(word: &TeamWord, value: u64) {
    access!("shared", word, "st.relaxed.cta.shared.u64 [at], {}", in(reg64) value);
}

#[inline]
pub fn team_load_acquire(word: &TeamWord) -> u64 {
    let value;
    access!("shared", word, "ld.acquire.cta.shared.u64 {}, [at]", out(reg64) value);
    value
}

#[inline]
pub fn team_store_release(word: &TeamWord, value: u64) {
    access!("shared", word, "st.release.cta.shared.u64 [at], {}", in(reg64) value);
}

#[inline]
pub fn team_swap_acquire(word: &TeamWord, value: u64) -> u64 {
    exchange!("shared", word, "atom.acquire.cta.shared.exch.b64", value)
}

#[inline]
pub fn team_fetch_add(word: &TeamWord, operand: u64) -> u64 {
    exchange!("shared", word, "atom.relaxed.cta.shared.add.u64", operand)
}

#[inline]
pub fn team_fetch_add_ordered(word: &TeamWord, operand: u64) -> u64 {
    exchange!("shared", word, "atom.acq_rel.cta.shared.add.u64", operand)
}

/// Runs instructions on `$word`, whose generic address they call `{at}`.
macro_rules! generic_access {
    ($word:expr, $instructions:expr, $($operands:tt)*) => {
        // SAFETY: the reference is a live, aligned word.
        unsafe { asm!($instructions, $($operands)*, at = in(reg64) $word.0.get(), options(nostack)) }
    };
}

#[inline]
pub fn program_load(word: &ProgramWord) -> u32 {
    let value;
    generic_access!(word, "ld.relaxed.gpu.u32 {}, [{at}];", out(reg32) value);
    value
}

#[inline]
pub fn program_store(word: &ProgramWord, value: u32) {
    generic_access!(word, "st.relaxed.gpu.u32 [{at}], {};", in(reg32) value);
}

#[inline]
pub fn program_swap(word: &ProgramWord, value: u32) -> u32 {
    let old;
    // An atomic on the hardware stack faults, and no other thread can reach a word there.
    generic_access!(
        word,
        "{{ .reg .pred private; isspacep.local private, {at};
            @private ld.u32 {0}, [{at}]; @private st.u32 [{at}], {1};
            @!private atom.relaxed.gpu.exch.b32 {0}, [{at}], {1}; }}",
        out(reg32) old, in(reg32) value
    );
    old
}

#[inline]
pub fn program_increment(word: &ProgramWord) -> u32 {
    let old;
    generic_access!(word, "atom.relaxed.gpu.add.u32 {}, [{at}], 1;", out(reg32) old);
    old
}

#[inline]
pub fn team_increment(word: &ProgramWord) -> u32 {
    let old;
    access!("shared", word, "atom.relaxed.cta.shared.add.u32 {}, [at], 1", out(reg32) old);
    old
}

/// An acquire and release fence among the device's threads.
#[inline]
pub fn device_fence() {
    // SAFETY: a fence has no operands.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
}

/// A sequentially consistent fence that the host also observes.
#[inline]
pub fn system_fence() {
    // SAFETY: a fence has no operands.
    unsafe { asm!("fence.sc.sys;", options(nostack)) }
}
