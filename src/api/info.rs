//! Info objects.

use std::ffi::{CStr, c_char, c_int};

use super::abi::Abi;
use super::args::{Array, HandleArg, HandleOut, Out, TextOut, decode};
use super::kinds::Info;
use crate::error::Result;
use crate::info::Text;
use crate::sync::Shared;
use crate::{constant, ensure, error, fail};

/// An info object that only gives hints, and may be `MPI_INFO_NULL`.
pub type Hints<'call> = Option<&'call Shared<Info>>;

pub struct Key<'call>(&'call [u8]);

decode! {
    impl<A> *mut c_char => Key<'_>, |pointer, name| {
        ensure!(!pointer.is_null(), InfoKey, "{name} is a null pointer");
        // SAFETY: see `Decode`.
        let key = unsafe { CStr::from_ptr(pointer) }.to_bytes();
        let (len, most) = (key.len(), constant!(A, MPI_MAX_INFO_KEY as usize));
        ensure!((1..=most).contains(&len), InfoKey, "{name} has {len} characters, not 1 to {most}");
        Ok(Self(key))
    };
}

impl<A: Abi> HandleArg<A, Info> {
    fn changeable<'call>(self) -> Result<&'call Shared<Info>> {
        if let Some(constant) = self.value.constant() {
            fail!(Info, "{} is {constant}, which cannot be changed", self.name);
        }
        self.get()
    }

    fn store(self, Key(key): Key, value: &[u8]) -> Result {
        let (len, most) = (value.len(), constant!(A, MPI_MAX_INFO_VAL as usize));
        ensure!(len <= most, InfoValue, "value takes {len} characters, but the limit is {most}");
        self.changeable().map(|info| info.set(key, value))
    }
}

pub fn info_create<A: Abi>(info: HandleOut<A, Info>) -> Result {
    info.create(Shared::new(Info::default()))
}

pub fn info_create_env<A: Abi>(
    argc: usize,
    argv: Array<*mut c_char>,
    info: HandleOut<A, Info>,
) -> Result {
    let environment = match argc == 0 || argv.as_ptr().is_null() {
        true => Info::of_this_process(),
        false => Info::environment(argv.texts(argc)?.map(|text| text.to_bytes().into())),
    };
    info.create(Shared::new(environment))
}

pub fn info_dup<A: Abi>(info: &Shared<Info>, newinfo: HandleOut<A, Info>) -> Result {
    let entries = info.entries().clone();
    newinfo.create(Shared::new(entries.into()))
}

pub fn info_free<A: Abi>(info: HandleOut<A, Info>) -> Result {
    info.free()
}

pub fn info_set<A: Abi>(info: HandleArg<A, Info>, key: Key, value: &CStr) -> Result {
    info.store(key, value.to_bytes())
}

pub fn mpix_info_set_hex<A: Abi>(
    info: HandleArg<A, Info>,
    key: Key,
    value: Array<u8>,
    value_size: usize,
) -> Result {
    let digits =
        value.read(value_size)?.iter().map(|byte| format!("{byte:02X}")).collect::<String>();
    info.store(key, digits.as_bytes())
}

pub fn info_delete<A: Abi>(info: HandleArg<A, Info>, Key(key): Key) -> Result {
    let deleted = info.changeable()?.entries().shift_remove(key);
    ensure!(deleted.is_some(), InfoNokey, "key is '{}', which is not set", key.escape_ascii());
    Ok(())
}

/// Sets `flag`, and runs `report` if the key has a value.
fn look_up(
    info: &Info,
    key: Key,
    flag: Out<c_int>,
    report: impl FnOnce(&Text) -> Result,
) -> Result {
    let entries = info.entries();
    let value = entries.get(key.0);
    flag.set(value.is_some());
    value.map_or(Ok(()), report)
}

pub fn info_get(
    info: &Shared<Info>,
    key: Key,
    valuelen: usize,
    mut value: TextOut,
    flag: Out<c_int>,
) -> Result {
    look_up(info, key, flag, |text| value.set(text, valuelen + 1).map(drop))
}

pub fn info_get_string(
    info: &Shared<Info>,
    key: Key,
    buflen: &mut c_int,
    mut value: TextOut,
    flag: Out<c_int>,
) -> Result {
    ensure!(*buflen >= 0, Arg, "buflen is {buflen}, which is negative");
    look_up(info, key, flag, |text| {
        value.set(text, *buflen as usize)?;
        *buflen = text.len() as c_int + 1;
        Ok(())
    })
}

pub fn info_get_valuelen(
    info: &Shared<Info>,
    key: Key,
    valuelen: Out<c_int>,
    flag: Out<c_int>,
) -> Result {
    look_up(info, key, flag, |text| {
        valuelen.set(text.len() as c_int);
        Ok(())
    })
}

pub fn info_get_nkeys(info: &Shared<Info>, nkeys: Out<c_int>) -> Result {
    nkeys.set(info.entries().len() as c_int);
    Ok(())
}

pub fn info_get_nthkey(info: &Shared<Info>, n: usize, mut key: TextOut) -> Result {
    let entries = info.entries();
    let missing = || error!(Arg, "n is {n}, but info has {} keys", entries.len());
    let (text, _) = entries.get_index(n).ok_or_else(missing)?;
    key.set(text, text.len() + 1).map(drop)
}
