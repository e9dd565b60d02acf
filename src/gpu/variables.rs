//! The variables in shared and constant memory, which `variables.ll` defines for every GPU.

use super::TeamArea;

unsafe extern "C" {
    safe fn team_memory_stack() -> *mut u8;
    safe fn team_memory_team() -> *mut u8;
    safe fn team_memory_arguments() -> *mut u8;
    safe fn team_memory_contexts() -> *mut u8;
    safe fn team_memory_loops() -> *mut u8;
    safe fn team_memory_dynamic() -> *mut u8;
    safe fn device_environment_memory() -> *const u64;
}

/// The start of one area of the block's shared memory.
#[inline]
pub fn team_memory(area: TeamArea) -> *mut u8 {
    match area {
        TeamArea::Stack => team_memory_stack(),
        TeamArea::Team => team_memory_team(),
        TeamArea::Arguments => team_memory_arguments(),
        TeamArea::Contexts => team_memory_contexts(),
        TeamArea::Loops => team_memory_loops(),
    }
}

/// The shared memory whose size the launch chose.
#[inline]
pub fn dynamic_team_memory() -> *mut u8 {
    team_memory_dynamic()
}

/// The 48 bytes that the host library writes when it loads the image.
#[inline]
pub fn device_environment() -> *const u64 {
    device_environment_memory()
}
