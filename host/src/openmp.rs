//! Starts the services of an OpenMP program. The linker sends its calls of libomptarget through here.
//!
//! Each version of libomptarget has only some of these functions, so they are looked up by name.

use crate::descriptor::Descriptor;
use crate::process::{self, NOT_TRIMMED, SETTINGS, Served};
use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::{LazyLock, OnceLock};
use warpstack::heap::Link;

/// Any integer or pointer argument.
type Word = usize;

const DEFAULT_DEVICE: i32 = -1;
/// The kind of map that gives back the device's address, as `use_device_ptr` does.
const RETURN_PARAMETER: i64 = 0x40;
/// The kind of argument that is passed by value.
const LITERAL: i64 = 0x100;
/// Smaller maps come from libomptarget's pool, and asking the driver would slow their launches.
const LEAST_NOTICED_BYTES: usize = 8 << 10;

/// The host's partner of each image's link. Under unified shared memory it is copied there.
static STAND_IN: Link = Link::unserved();
/// The program's descriptor and the copy that is registered for it, if its image can reach the heap.
static DESCRIPTORS: OnceLock<[usize; 2]> = OnceLock::new();
static DEVICES: [OnceLock<Option<Served>>; 256] = [const { OnceLock::new() }; 256];

unsafe extern "C" {
    safe fn omp_get_default_device() -> i32;
    safe fn omp_get_num_devices() -> i32;
    safe fn omp_target_is_present(address: Word, device: i32) -> i32;
}

fn find(name: &CStr) -> usize {
    // SAFETY: only looks a name up.
    let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    assert!(!function.is_null(), "libomptarget has no {name:?}");
    function as usize
}

/// libomptarget's function `$name`, whose parameters are `$kind`.
macro_rules! real {
    ($name:ident($($kind:ty),* $(,)?)) => {{
        const NAME: &CStr = match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => unreachable!(),
        };
        static FUNCTION: LazyLock<usize> = LazyLock::new(|| find(NAME));
        std::mem::transmute::<usize, unsafe extern "C" fn($($kind),*) -> Word>(*FUNCTION)
    }};
}

/// The address of the link on `device`. Asking for it loads the image.
fn link_on(device: i32) -> Option<usize> {
    let stand_in = (&raw const STAND_IN).cast::<c_void>();
    let mut base = stand_in;
    // SAFETY: one argument of no bytes, with neither a location nor names nor mappers.
    unsafe {
        real!(
            __tgt_target_data_begin_mapper(
                Word,
                i64,
                i32,
                &mut *const c_void,
                &*const c_void,
                &i64,
                &i64,
                Word,
                *const c_void,
            )
        )(0, device.into(), 1, &mut base, &stand_in, &0, &RETURN_PARAMETER, 0, null())
    };
    (base != stand_in && !base.is_null()).then_some(base as usize)
}

/// What a construct maps: the arguments `count`, `pointers`, `sizes` and `kinds` of its call.
#[derive(Clone, Copy)]
struct Maps(Word, Word, Word, Word);

impl Maps {
    /// Those in the arguments of `__tgt_target_kernel`.
    ///
    /// # Safety
    /// `arguments` points to them.
    unsafe fn of_launch(arguments: Word) -> Self {
        // SAFETY: in every version they start with a version and a count of 32 bits, then arrays.
        let [head, _bases, pointers, sizes, kinds] = unsafe { *(arguments as *const [Word; 5]) };
        Self(head >> 32, pointers, sizes, kinds)
    }

    /// The bytes that are not yet on `device`.
    ///
    /// # Safety
    /// The arrays have an item for each argument.
    unsafe fn new_bytes(self, device: i32) -> usize {
        let Self(count, pointers, sizes, kinds) = self;
        // SAFETY: the caller's promise.
        let item = |array: Word, index: usize| unsafe { *(array as *const Word).add(index) };
        (0..count as u32 as usize)
            .filter(|&index| item(kinds, index) as i64 & LITERAL == 0)
            .filter(|&index| item(sizes, index) >= LEAST_NOTICED_BYTES)
            .filter(|&index| omp_target_is_present(item(pointers, index), device) == 0)
            .fold(0, |sum: usize, index| sum.saturating_add(item(sizes, index)))
    }
}

/// The device's number, and the place of its service, if the image can reach the heap.
fn place_of(device: Word) -> Option<(i32, &'static OnceLock<Option<Served>>)> {
    DESCRIPTORS.get()?;
    let device =
        if device as i32 == DEFAULT_DEVICE { omp_get_default_device() } else { device as i32 };
    Some((device, DEVICES.get(usize::try_from(device).ok()?)?))
}

/// Runs `call`, which allocates on `device` what `bytes` works out, once the heap is out of its way.
fn allocate(device: Word, bytes: impl FnOnce(i32) -> usize, call: impl FnOnce() -> Word) -> Word {
    if let Some((device, Some(Some(service)))) =
        place_of(device).map(|(at, place)| (at, place.get()))
    {
        process::warn(service.make_room(|| bytes(device)), NOT_TRIMMED);
    }
    call()
}

/// Runs `call`, which allocates in that way and then launches a kernel, with the heap served.
fn launch(device: Word, bytes: impl FnOnce(i32) -> usize, call: impl FnOnce() -> Word) -> Word {
    let start = |device| {
        let link = (device < omp_get_num_devices()).then(|| link_on(device))??;
        process::serve(link).or_else(|| process::serve_messages(link))
    };
    match place_of(device).and_then(|(device, place)| *place.get_or_init(|| start(device))) {
        Some(service) => allocate(device, bytes, || service.launch(call)),
        None => call(),
    }
}

/// Defines the wrapper of each function. It passes the call to `$through`, with the device and maps.
macro_rules! wrappers {
    ($through:ident($device:ident, $maps:expr) for $($name:ident($($parameter:ident)*);)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__wrap_", stringify!($name)))]
            unsafe extern "C" fn wrapper($($parameter: Word),*) -> Word {
                // SAFETY: the compiler's call, passed on unchanged.
                $through($device, |device| unsafe { $maps.new_bytes(device) }, || unsafe {
                    real!($name($(wrappers!(@word $parameter)),*))($($parameter),*)
                })
            }
        };
    )*};
    (@word $parameter:ident) => { Word };
}

wrappers! {
    launch(device, Maps::of_launch(arguments)) for
    __tgt_target_kernel(location device teams threads kernel arguments);
}

// clang 8 to 11 call the first four, and clang 12 the others.
wrappers! {
    launch(device, Maps(count, pointers, sizes, kinds)) for
    __tgt_target(device kernel count bases pointers sizes kinds);
    __tgt_target_nowait(device kernel count bases pointers sizes kinds);
    __tgt_target_teams(device kernel count bases pointers sizes kinds teams threads);
    __tgt_target_teams_nowait(device kernel count bases pointers sizes kinds teams threads);
    __tgt_target_mapper(location device kernel count bases pointers sizes kinds names mappers);
    __tgt_target_nowait_mapper(location device kernel count bases pointers sizes kinds names mappers);
    __tgt_target_teams_mapper(location device kernel count bases pointers sizes kinds names mappers teams threads);
    __tgt_target_teams_nowait_mapper(location device kernel count bases pointers sizes kinds names mappers teams threads);
}

wrappers! {
    allocate(device, Maps(count, pointers, sizes, kinds)) for
    __tgt_target_data_begin(device count bases pointers sizes kinds);
    __tgt_target_data_begin_nowait(device count bases pointers sizes kinds);
    __tgt_target_data_begin_mapper(location device count bases pointers sizes kinds names mappers);
    __tgt_target_data_begin_nowait_mapper(location device count bases pointers sizes kinds names mappers);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_omp_target_alloc(bytes: Word, device: Word) -> Word {
    // SAFETY: the program's call, passed on unchanged.
    allocate(device, |_| bytes, || unsafe { real!(omp_target_alloc(Word, Word))(bytes, device) })
}

/// The descriptor that libomptarget gets for `original`.
fn registered(original: Word) -> Word {
    DESCRIPTORS.get().filter(|pair| pair[0] == original).map_or(original, |pair| pair[1])
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap___tgt_register_lib(original: Word) {
    LazyLock::force(&SETTINGS);
    // SAFETY: the compiler's descriptor, or a copy with one more variable.
    unsafe {
        if let Some(copy) = (*(original as *const Descriptor)).listing_link(&STAND_IN) {
            _ = DESCRIPTORS.set([original, std::ptr::from_ref(copy) as Word]);
        }
        real!(__tgt_register_lib(Word))(registered(original));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap___tgt_unregister_lib(original: Word) {
    // SAFETY: what was registered.
    unsafe { real!(__tgt_unregister_lib(Word))(registered(original)) };
}
