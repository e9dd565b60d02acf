//! What the host tells a loaded image about its device.

/// The host library writes this when it loads the image.
#[repr(C)]
pub struct DeviceEnvironment {
    /// The debugging that the user asked for.
    pub debug_kind: u32,
    /// How many devices there are.
    pub devices: u32,
    /// This device's number.
    pub device_number: u32,
    /// The dynamic shared memory of each block.
    pub dynamic_shared_bytes: u32,
    /// The rate of the device's clock.
    pub clock_rate: u64,
    /// The `indirect` functions, in the order of their host addresses.
    pub indirect_calls: *const IndirectCall,
    /// How many of them there are.
    pub indirect_call_count: u64,
    /// The warps that the device can run at once.
    pub hardware_parallelism: u64,
}

/// A function that has both a host and a device version.
#[repr(C)]
pub struct IndirectCall {
    /// Its address on the host.
    pub host: usize,
    /// Its address here.
    pub device: usize,
}

/// The image's environment.
#[inline]
pub fn environment() -> &'static DeviceEnvironment {
    // SAFETY: it is constant while kernels run, and any bits are valid.
    unsafe { &*crate::gpu::device_environment().cast() }
}

/// The device version of the function whose host address is `function`, or else `function`.
#[inline]
pub fn translate_function(function: usize) -> usize {
    let environment = environment();
    if environment.indirect_call_count == 0 {
        return function;
    }
    let count = environment.indirect_call_count as usize;
    // SAFETY: the host made a table of that length.
    let table = unsafe { core::slice::from_raw_parts(environment.indirect_calls, count) };
    let entry = table.get(table.partition_point(|entry| entry.host < function));
    entry.filter(|entry| entry.host == function).map_or(function, |entry| entry.device)
}
