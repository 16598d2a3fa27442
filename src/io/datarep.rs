//! Data representations: the standard's three, and those that the program registers.

use std::ops::Range;
use std::sync::Mutex;

use super::Direction;
use crate::datatype::{Buffer, Datatype};
use crate::error::Result;
use crate::sync::Shared;
use crate::{ensure, error};

#[derive(Clone, Copy)]
pub enum Datarep {
    Native,
    /// The same as native.
    Internal,
    External32,
    Registered(&'static Registered),
}

/// Converts between a range of a buffer's elements and their bytes in the file.
pub type Conversion = Box<dyn Fn(&Buffer, Range<usize>, &mut [u8]) -> Result + Send + Sync>;
/// The size that a predefined type has in the file.
pub type Extent = Box<dyn Fn(&Shared<Datatype>) -> Result<usize> + Send + Sync>;

pub struct Registered {
    pub name: Box<[u8]>,
    /// `None` moves the data as it is.
    pub read: Option<Conversion>,
    pub write: Option<Conversion>,
    pub extent: Extent,
}

const STANDARD: [Datarep; 3] = [Datarep::Native, Datarep::Internal, Datarep::External32];

/// MPI has no way to remove one.
static REGISTERED: Mutex<Vec<Datarep>> = Mutex::new(Vec::new());

fn find(registered: &[Datarep], name: &[u8]) -> Option<Datarep> {
    // ROMIO takes the standard names in capitals too.
    let standard = STANDARD.iter().find(|datarep| datarep.name().eq_ignore_ascii_case(name));
    standard.or_else(|| registered.iter().find(|datarep| datarep.name() == name)).copied()
}

impl Datarep {
    pub fn named(name: &[u8]) -> Result<Self> {
        find(&REGISTERED.lock().unwrap(), name).ok_or_else(|| {
            error!(UnsupportedDatarep, "datarep \"{}\" is not registered", name.escape_ascii())
        })
    }

    pub fn name(self) -> &'static [u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::Registered(registered) => &registered.name,
        }
    }
}

impl Registered {
    pub fn register(self) -> Result {
        let mut registered = REGISTERED.lock().unwrap();
        let (taken, name) = (find(&registered, &self.name).is_some(), self.name.escape_ascii());
        ensure!(!taken, DupDatarep, "datarep \"{name}\" exists");
        registered.push(Datarep::Registered(Box::leak(Box::new(self))));
        Ok(())
    }

    pub(super) fn conversion(&self, direction: Direction) -> Option<&Conversion> {
        match direction {
            Direction::Read => self.read.as_ref(),
            Direction::Write => self.write.as_ref(),
        }
    }
}
