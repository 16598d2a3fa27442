//! Which MPI call a thread is in. Its stack says so, which spares every call from recording it.

use std::ffi::{CStr, c_char, c_int, c_void};

type Visitor = extern "C" fn(frame: *mut c_void, found: &mut Found) -> c_int;

#[repr(C)]
struct Found(*const c_char);

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visitor, found: &mut Found) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> *const c_void;
}

/// Stops at the first function that is exported under a call's name.
extern "C" fn visit(frame: *mut c_void, found: &mut Found) -> c_int {
    // SAFETY: the frame is the unwinder's, and `dladdr` gives a C string or leaves the null.
    unsafe {
        let mut symbol: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(_Unwind_GetIP(frame).wrapping_byte_sub(1), &mut symbol);
        found.0 = symbol.dli_sname;
    }
    found.call().is_some().into()
}

impl Found {
    fn call(&self) -> Option<&'static str> {
        // SAFETY: the name is that of a function on the stack, whose library is therefore loaded.
        let name = unsafe { CStr::from_ptr(self.0.as_ref()?) }.to_str().ok()?;
        // A call's two names may share an address.
        Some(name.trim_start_matches('P')).filter(|name| name.starts_with("MPI"))
    }
}

pub(super) fn current() -> Option<&'static str> {
    let mut found = Found(std::ptr::null());
    // SAFETY: the visitor gets the argument that it expects.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found.call()
}
