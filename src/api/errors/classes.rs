//! Error classes, codes and strings, with those that the program adds after `MPI_ERR_LASTCODE`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::api::abi::Abi;
use crate::api::args::{Arg, Out, TextOut};
use crate::api::codes;
use crate::error::{Class, Result};
use crate::info::Text;
use crate::{constant, ensure, error};

struct Added {
    /// A class is its own code.
    codes: BTreeMap<c_int, Code>,
    /// How many other codes each class has.
    classes: BTreeMap<c_int, usize>,
}

struct Code {
    class: c_int,
    string: Option<Text>,
}

fn added() -> MutexGuard<'static, Added> {
    static ADDED: Mutex<Added> =
        Mutex::new(Added { codes: BTreeMap::new(), classes: BTreeMap::new() });
    ADDED.lock().unwrap()
}

/// The value of `MPI_LASTUSEDCODE`, whose address the program may keep.
pub(crate) fn last_class<A: Abi>() -> &'static Arc<AtomicI32> {
    static LAST: OnceLock<Arc<AtomicI32>> = OnceLock::new();
    LAST.get_or_init(|| Arc::new(constant!(A, MPI_ERR_LASTCODE).into()))
}

impl Added {
    /// Without `class`, the new code is a class.
    fn add<A: Abi>(&mut self, class: Option<c_int>) -> Result<c_int> {
        let last = self.codes.last_key_value().map_or(constant!(A, MPI_ERR_LASTCODE), |e| *e.0);
        let code = last.checked_add(1).ok_or_else(|| error!(NoMem, "no error code is left"))?;
        self.codes.insert(code, Code { class: class.unwrap_or(code), string: None });
        Ok(code)
    }

    fn find(&mut self, Arg { value, name }: Arg<c_int>) -> Result<&mut Code> {
        let missing = || error!(Arg, "{name} is {value}, which the program has not added");
        self.codes.get_mut(&value).ok_or_else(missing)
    }
}

/// The class and the text of any number, so that reporting an error never raises another.
pub(super) fn explain<A: Abi>(code: c_int) -> (c_int, Text) {
    if let Some(Code { class, string }) = added().codes.get(&code) {
        return (*class, string.clone().unwrap_or_default());
    }
    if let Some(class) = codes::class_of::<A>(code) {
        let text = codes::message_of(code).unwrap_or(class.text().into());
        return (codes::class_code::<A>(class), text.into());
    }
    // The header also has classes that the engine never raises.
    let mut constants = A::CONSTANTS.iter();
    match constants.find(|&&(name, value)| value == code.into() && name.contains("_ERR_")) {
        _ if code == constant!(A, MPI_SUCCESS) => (code, "no error".into()),
        Some(&(name, _)) => (code, name.into()),
        None => {
            (codes::class_code::<A>(Class::Unknown), format!("unknown error code {code}").into())
        }
    }
}

pub fn error_class<A: Abi>(errorcode: c_int, errorclass: Out<c_int>) -> Result {
    errorclass.set(explain::<A>(errorcode).0);
    Ok(())
}

pub fn error_string<A: Abi>(
    errorcode: c_int,
    mut string: TextOut,
    resultlen: Out<c_int>,
) -> Result {
    let capacity = constant!(A, MPI_MAX_ERROR_STRING as usize);
    resultlen.set(string.set(&explain::<A>(errorcode).1, capacity)? as c_int);
    Ok(())
}

pub fn add_error_class<A: Abi>(errorclass: Out<c_int>) -> Result {
    let mut added = added();
    let class = added.add::<A>(None)?;
    added.classes.insert(class, 0);
    last_class::<A>().store(class, Relaxed);
    errorclass.set(class);
    Ok(())
}

pub fn add_error_code<A: Abi>(errorclass: c_int, errorcode: Out<c_int>) -> Result {
    let is_class = errorclass != 0 && explain::<A>(errorclass).0 == errorclass;
    ensure!(is_class, Arg, "errorclass is {errorclass}, which is no error class");
    let mut added = added();
    errorcode.set(added.add::<A>(Some(errorclass))?);
    added.classes.entry(errorclass).and_modify(|codes| *codes += 1);
    Ok(())
}

pub fn add_error_string<A: Abi>(errorcode: Arg<c_int>, string: &CStr) -> Result {
    let (len, most) = (string.count_bytes(), constant!(A, MPI_MAX_ERROR_STRING as usize));
    ensure!(len <= most, Arg, "string has {len} characters, but the limit is {most}");
    added().find(errorcode).map(|code| code.string = Some(string.to_bytes().into()))
}

#[doc(alias = "MPIX_Delete_error_class")]
pub fn remove_error_class<A: Abi>(errorclass: c_int) -> Result {
    let mut added = added();
    let codes = *added.classes.get(&errorclass).ok_or_else(|| {
        error!(Arg, "errorclass is {errorclass}, which is no class that the program added")
    })?;
    ensure!(codes == 0, Arg, "errorclass still has {codes} error codes");
    ensure!(added.codes[&errorclass].string.is_none(), Arg, "errorclass still has a string");
    added.classes.remove(&errorclass);
    added.codes.remove(&errorclass);
    let last = added.classes.last_key_value().map(|(&class, _)| class);
    last_class::<A>().store(last.unwrap_or(constant!(A, MPI_ERR_LASTCODE)), Relaxed);
    Ok(())
}

#[doc(alias = "MPIX_Delete_error_code")]
pub fn remove_error_code(errorcode: Arg<c_int>) -> Result {
    let mut added = added();
    let class = added.find(errorcode)?.class;
    ensure!(class != errorcode.value, Arg, "errorcode is {class}, which is an error class");
    ensure!(added.find(errorcode)?.string.is_none(), Arg, "errorcode still has a string");
    added.codes.remove(&errorcode.value);
    added.classes.entry(class).and_modify(|codes| *codes -= 1);
    Ok(())
}

#[doc(alias = "MPIX_Delete_error_string")]
pub fn remove_error_string(errorcode: Arg<c_int>) -> Result {
    let removed = added().find(errorcode)?.string.take();
    ensure!(removed.is_some(), Arg, "errorcode is {}, which has no string", errorcode.value);
    Ok(())
}
