//! Finds and installs the tools that OpenMP offload needs, and runs clang with warpstack linked in.

pub mod bitcode;
pub mod clang;
pub mod compile;
pub mod cuda;
pub mod device_linker;
pub mod doctor;
mod exit_hook;
pub mod flags;
pub mod gpus;
pub mod hardware_stack;
pub mod heap_service;
mod host_messages;
pub mod installation;
mod library_search;
pub mod link_passes;
pub mod old_clang;
pub mod process;
pub mod progress;
mod ptx;
mod recursion;
pub mod request;
mod response_file;
pub mod setup;
pub mod simulate;
pub mod stand_in;
mod unread_state;
pub mod variant;
