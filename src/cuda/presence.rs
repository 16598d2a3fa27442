//! Noticing that the program has loaded the driver, which it may do at any time.
//!
//! The loader appends each new library to a list. While the link after the library that was last
//! at start-up is null, nothing has been loaded since, and that is all that a call looks at.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::driver::Driver;

static ALWAYS_LOOK: AtomicUsize = AtomicUsize::new(1);
static NEXT_LIBRARY: AtomicPtr<AtomicUsize> = AtomicPtr::new((&raw const ALWAYS_LOOK).cast_mut());
/// How many libraries the loader had added when the driver was last seen to be absent.
static SEARCHED: AtomicU64 = AtomicU64::new(0);
static DRIVER: OnceLock<Driver> = OnceLock::new();

/// The public part of the loader's `link_map`.
#[repr(C)]
struct Link {
    _address_name_and_dynamic_section: [usize; 3],
    next: AtomicUsize,
}

#[inline(always)]
pub fn may_be_loaded() -> bool {
    // SAFETY: the word is a static, or belongs to a library that we keep loaded.
    unsafe { (*NEXT_LIBRARY.load(Relaxed)).load(Relaxed) != 0 }
}

/// Shows `visit` the loaded libraries until it says to stop.
fn libraries<F: FnMut(&libc::dl_phdr_info, &CStr) -> bool>(mut visit: F) {
    unsafe extern "C" fn show<F: FnMut(&libc::dl_phdr_info, &CStr) -> bool>(
        library: *mut libc::dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a library and our own argument.
        unsafe { (*visit.cast::<F>())(&*library, CStr::from_ptr((*library).dlpi_name)).into() }
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(show::<F>), (&raw mut visit).cast()) };
}

fn is_driver(path: &CStr) -> bool {
    let name = path.to_bytes().rsplit(|&byte| byte == b'/').next();
    name.is_some_and(|name| name.starts_with(b"libcuda.so"))
}

/// Keeps a library loaded for good, if it is loaded.
fn hold(path: &CStr) -> Option<*mut c_void> {
    // SAFETY: this runs none of the library's code.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    (!library.is_null()).then_some(library)
}

/// Lets [`may_be_loaded`] say no from now until another library is loaded.
pub fn watch() {
    let mut last = CString::default();
    libraries(|_, path| {
        last = path.into();
        is_driver(path)
    });
    let mut link: *mut Link = null_mut();
    // SAFETY: the request stores a pointer to a `link_map`, which lasts as long as the library.
    unsafe {
        if !is_driver(&last)
            && let Some(library) = hold(&last)
            && libc::dlinfo(library, libc::RTLD_DI_LINKMAP, (&raw mut link).cast()) == 0
        {
            NEXT_LIBRARY.store(&raw mut (*link).next, Relaxed);
        }
    }
}

pub fn loaded() -> Option<&'static Driver> {
    if let Some(driver) = DRIVER.get() {
        return Some(driver);
    }
    let (searched, mut added, mut found) = (SEARCHED.load(Relaxed), 0, None);
    libraries(|library, path| {
        added = library.dlpi_adds;
        if added != searched && is_driver(path) {
            found = Some(CString::from(path));
        }
        added == searched || found.is_some()
    });
    let Some(library) = found.and_then(|path| hold(&path)) else {
        SEARCHED.store(added, Relaxed);
        return None;
    };
    // SAFETY: it is the driver, and stays loaded.
    Some(DRIVER.get_or_init(|| unsafe { Driver::new(library) }))
}

pub fn is_loaded() -> bool {
    may_be_loaded() && loaded().is_some()
}

/// Whether this machine has a driver. Loading one starts nothing and makes no context.
pub fn is_installed() -> bool {
    // SAFETY: the program asks about CUDA, and so expects that it may be loaded.
    loaded().is_some()
        || !unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null()
}
