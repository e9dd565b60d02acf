//! Gives kernels that may recurse a hardware stack that they can run on.
//!
//! `nvlink` records each kernel's stack size in the image, and the driver provides that much. Where
//! recursion or an indirect call leaves the size unknown, the driver provides 1 KiB, which a few
//! unoptimised calls overrun. This writes a size in place of "unknown".

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use std::fs;
use std::path::Path;

/// The bytes for each thread of such a kernel. A larger `LIBOMPTARGET_STACK_SIZE` still counts.
pub const UNBOUNDED_KERNEL_STACK: u32 = 8 << 10;

/// The start of the record with a kernel's stack size: its format, its attribute and its length.
const STACK_SIZE_RECORD: [u8; 4] = [SIZED, 0x12, 8, 0];
/// The format of the records that have a length. The others are four bytes long.
const SIZED: u8 = 4;

/// Rewrites the linked `image`.
pub fn size_unbounded_kernels(image: &Path) -> Result<()> {
    let mut bytes = fs::read(image)?;
    let elf =
        object::File::parse(&*bytes).with_context(|| format!("cannot read {}", image.display()))?;
    let Some((start, length)) =
        elf.section_by_name(".nv.info").and_then(|section| section.file_range())
    else {
        return Ok(());
    };
    replace_unknown_sizes(&mut bytes[start as usize..][..length as usize]);
    Ok(fs::write(image, bytes)?)
}

fn replace_unknown_sizes(mut records: &mut [u8]) {
    while let Some((&mut head, rest)) = records.split_first_chunk_mut::<4>() {
        let length = if head[0] == SIZED { u16::from_le_bytes([head[2], head[3]]) } else { 0 };
        let Some((value, later)) = rest.split_at_mut_checked(length.into()) else { return };
        // The kernel's symbol comes first.
        if head == STACK_SIZE_RECORD && value[4..] == [0xff; 4] {
            value[4..].copy_from_slice(&UNBOUNDED_KERNEL_STACK.to_le_bytes());
        }
        records = later;
    }
}
