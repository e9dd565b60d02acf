//! The heap service: it maps memory for a heap while kernels run, and gives back what is free.
//!
//! Each program or shared library that has a GPU image links a copy of its own. [`Service`] serves
//! one heap on one [`Device`]. The rest starts one for each, from OpenMP or from the header.

mod cuda;
mod descriptor;
mod device;
mod openmp;
mod process;
mod report;
mod service;
mod settings;
mod supply;

pub use device::Device;
pub use service::Service;
pub use settings::Settings;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
