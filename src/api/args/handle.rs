//! Handle arguments.

use super::{Arg, Name, Out, decode};
use crate::api::abi::{Abi, Word};
use crate::api::kinds::{Kind, Object};
use crate::error::{Error, Result};
use crate::handle::Id;
use crate::sync::Shared;

/// A handle as C holds it.
#[repr(transparent)]
pub struct Handle<A: Abi, K: Kind>(K::Raw<A>);

impl<A: Abi, K: Kind> Clone for Handle<A, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Abi, K: Kind> Copy for Handle<A, K> {}

impl<A: Abi, K: Kind> From<Id> for Handle<A, K> {
    #[inline(always)]
    fn from(id: Id) -> Self {
        Self::from_word(A::encode::<K>(id))
    }
}

impl<A: Abi, K: Kind> Handle<A, K> {
    #[inline(always)]
    pub fn from_word(word: usize) -> Self {
        Self(Word::narrow(word))
    }

    #[inline(always)]
    pub fn word(self) -> usize {
        self.0.widen()
    }

    #[inline(always)]
    pub fn id(self) -> Id {
        A::decode::<K>(self.word())
    }

    /// The name of a predefined handle that is not null.
    pub fn constant(self) -> Option<&'static str> {
        let id = Some(self.id()).filter(|id| id.is_predefined())?;
        K::PREDEFINED.get(id.index().checked_sub(1)?).copied()
    }

    #[inline(always)]
    pub fn from_int(number: std::ffi::c_int) -> Self {
        Self::from_word(A::from_int::<K>(number))
    }

    #[inline(always)]
    pub fn to_int(self) -> std::ffi::c_int {
        A::to_int::<K>(self.word())
    }

    /// The error for a handle that leads to no object.
    #[cold]
    #[inline(never)]
    pub fn refused(self, name: Name) -> Error {
        let (word, noun) = (self.word(), K::NOUN);
        match self.id() {
            Id::NULL => Error::new(K::CLASS, format_args!("{name} is {}", K::NULL)),
            _ => Error::new(K::CLASS, format_args!("{name} is {word:#x}, which is no live {noun}")),
        }
    }
}

/// A handle that the body checks itself, as when it matters only at the root.
pub type HandleArg<A, K> = Arg<Handle<A, K>>;

impl<A: Abi, K: Object> HandleArg<A, K> {
    #[inline(always)]
    pub fn get<'call>(self) -> Result<&'call Shared<K>> {
        K::table().get(self.value.id()).ok_or_else(|| self.value.refused(self.name))
    }
}

/// Where a call puts a new handle, or finds one to free.
pub struct HandleOut<A: Abi, K: Kind>(Arg<Out<Handle<A, K>>>);

impl<A: Abi, K: Kind> HandleOut<A, K> {
    #[inline(always)]
    pub fn set(&self, id: Id) {
        self.0.value.set(id);
    }

    #[inline(always)]
    pub fn current(&self) -> HandleArg<A, K> {
        Arg { value: self.0.value.get(), name: self.0.name }
    }
}

impl<A: Abi, K: Object> HandleOut<A, K> {
    pub fn create(&self, object: Shared<K>) -> Result {
        K::register(object).map(|id| self.set(id))
    }

    pub fn create_or_null(&self, object: Option<Shared<K>>) -> Result {
        self.set(Id::NULL);
        object.map_or(Ok(()), |object| self.create(object))
    }

    /// The object, if the program may free it.
    pub fn freeable<'call>(&self) -> Result<&'call Shared<K>> {
        let handle = self.current();
        let (object, name) = (handle.get()?, handle.name);
        if let Some(constant) = handle.value.constant() {
            return Err(Error::new(
                K::CLASS,
                format_args!("{name} is {constant}, which is predefined"),
            ));
        }
        Ok(object)
    }

    /// Retires the handle and sets it to null. The object lives while operations refer to it.
    pub fn free(&self) -> Result {
        self.freeable()?;
        K::table().remove(self.current().value.id());
        self.set(Id::NULL);
        Ok(())
    }
}

decode! {
    impl<A, K: Kind> Handle<A, K> => Handle<A, K>, |handle, _| Ok(handle);
    impl<A, K: Object> Handle<A, K> => &Shared<K>, |value, name| Arg { value, name }.get();
    impl<A, K: Object> Handle<A, K> => Option<&Shared<K>>, |value, name| {
        (value.id() != Id::NULL).then(|| Arg { value, name }.get()).transpose()
    };
    impl<A, K: Kind> *mut Handle<A, K> => HandleOut<A, K>, |pointer, name| {
        Ok(Self(Arg { value: Out::checked(pointer, name)?, name }))
    };
}
