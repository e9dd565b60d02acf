//! The shared memory of the blocks that one core runs.

use crate::Kernel;
use warpstack::gpu::cpu::TeamMemory;

/// What shared memory holds before its first block runs.
const STALE_BYTE: u8 = 0xd7;

#[derive(Clone)]
#[repr(align(128))]
struct Line(#[allow(dead_code, reason = "kernels reach it by address")] [u8; 128]);

/// One multiprocessor's.
struct Unit {
    runtime: TeamMemory,
    dynamic: Vec<Line>,
    /// The contents of the kernel's variables, while another unit's are in place.
    parked: Vec<u8>,
}

/// As on a GPU, a kernel's own variables have the same addresses in every block. So their contents
/// are exchanged when another block takes its turn.
pub struct SharedMemory {
    units: Vec<Unit>,
    variables: Vec<*mut [u8]>,
    /// The unit whose contents are in the variables.
    current: usize,
}

impl SharedMemory {
    pub fn new(units: usize, kernel: &dyn Kernel) -> Self {
        let variables = kernel.shared_variables();
        for &variable in &variables {
            // SAFETY: `Kernel` promises that they are writable, and no lane has started.
            unsafe { (*variable).fill(STALE_BYTE) };
        }
        let lines = kernel.dynamic_shared_bytes().div_ceil(size_of::<Line>());
        let unit = |_| Unit {
            runtime: TeamMemory::filled(STALE_BYTE),
            dynamic: vec![Line([STALE_BYTE; 128]); lines],
            parked: vec![STALE_BYTE; variables.iter().map(|variable| variable.len()).sum()],
        };
        Self { units: (0..units).map(unit).collect(), variables, current: 0 }
    }

    /// The bytes that a change of unit moves.
    pub fn exchanged_bytes(&self) -> usize {
        self.units[self.current].parked.len()
    }

    /// Puts the contents of `unit` in the kernel's variables. No lane is running.
    pub fn switch_to(&mut self, unit: usize) {
        if unit == self.current {
            return;
        }
        let mut start = 0;
        for &variable in &self.variables {
            // SAFETY: `Kernel` promises that it is writable, and only this core's lanes use it.
            let variable = unsafe { &mut *variable };
            let place = start..start + variable.len();
            start = place.end;
            self.units[self.current].parked[place.clone()].copy_from_slice(variable);
            variable.copy_from_slice(&self.units[unit].parked[place]);
        }
        self.current = unit;
    }

    pub fn runtime(&mut self) -> *mut TeamMemory {
        &raw mut self.units[self.current].runtime
    }

    pub fn dynamic(&mut self) -> *mut u8 {
        self.units[self.current].dynamic.as_mut_ptr().cast()
    }
}
