//! What the service prints.

use bytesize::ByteSize;
use std::ffi::CStr;
use warpstack::gpu::Notice;
use warpstack::heap::Stats;

/// Why a kernel stopped.
pub fn describe_stop(Notice { block, thread, text, .. }: &Notice) -> String {
    let text = CStr::from_bytes_until_nul(text).unwrap_or_default().to_string_lossy();
    format!("warpstack: error: team {block}, thread {thread}: {text}")
}

/// The figures of the heap on `gpu`, as lines of text.
pub fn describe(gpu: i32, stats: &Stats) -> String {
    let size = |bytes: usize| ByteSize(bytes as u64).to_string();
    let mut lines = vec![
        format!("warpstack: the heap on GPU {gpu}, whose limit is {}", size(stats.limit)),
        format!("  held:     {}, at the peak {}", size(stats.held), size(stats.peak_held)),
        format!("  reserved: {}, at the peak {}", size(stats.reserved), size(stats.peak_reserved)),
        format!("  growth steps: {}", stats.growth_steps),
        format!("  still allocated: {} blocks, {}", stats.live_blocks, size(stats.live_bytes)),
        format!("  {:>12} {:>12} {:>16}", "block size", "peak held", "still allocated"),
    ];
    let mut row = |size: String, peak: String, blocks: usize| {
        lines.push(format!("  {size:>12} {peak:>12} {blocks:>16}"));
    };
    let mut larger = stats.live_blocks;
    for class in stats.classes.iter().filter(|class| class.peak_held + class.live_blocks != 0) {
        row(class.block_bytes.to_string(), size(class.peak_held), class.live_blocks);
        larger -= class.live_blocks;
    }
    row("larger".into(), String::new(), larger);
    lines.join("\n")
}
