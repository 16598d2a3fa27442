//! Handles: checked indices with a generation, the same under every ABI.

use std::cell::UnsafeCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};

const INDEX_BITS: u32 = 24;
const GENERATIONS: u32 = 1 << (Id::BITS - INDEX_BITS);

/// Generation 0 holds the null handle, at index 0, and the predefined handles after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    pub const BITS: u32 = 30;
    pub const INDICES: usize = 1 << INDEX_BITS;
    pub const NULL: Self = Self(0);
    /// What a handle that means nothing decodes to.
    pub const INVALID: Self = Self::predefined(Self::INDICES - 1);

    pub const fn predefined(index: usize) -> Self {
        Self(index as u32)
    }

    /// The first handle at `index`. Kinds that differ in `salt` rarely mistake each other's handles.
    pub const fn first(index: usize, salt: u32) -> Self {
        Self((1 + salt * 7 % (GENERATIONS - 1)) << INDEX_BITS | index as u32)
    }

    /// The next handle at the same index.
    #[inline]
    pub const fn successor(self) -> Self {
        let next = self.0 + (1 << INDEX_BITS);
        if next >> Self::BITS == 0 { Self(next) } else { Self::first(self.index(), 0) }
    }

    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::INDICES
    }

    #[inline]
    pub const fn is_predefined(self) -> bool {
        self.0 >> INDEX_BITS == 0
    }
}

/// Indices below this are kept for predefined handles.
const RESERVED: usize = 128;
const FIRST: usize = 2 * RESERVED;
const PAGES: usize = (Id::INDICES / FIRST).ilog2() as usize;
/// The null handle, which finds no value.
const VACANT: u32 = 0;

/// The live objects of one kind. Looking one up takes no lock.
pub struct Table<T> {
    /// All that most programs use, within reach of one load.
    first: [Slot<T>; FIRST],
    /// Each is as large as all before it.
    pages: [OnceLock<Box<[Slot<T>]>>; PAGES],
    vacancies: Mutex<Vacancies>,
    salt: u32,
    reissues: bool,
}

struct Slot<T> {
    id: AtomicU32,
    value: UnsafeCell<Option<T>>,
}

impl<T> Slot<T> {
    const fn vacant() -> Self {
        Self { id: AtomicU32::new(VACANT), value: UnsafeCell::new(None) }
    }
}

struct Vacancies {
    /// Reused oldest first, which keeps a stale handle invalid for longest.
    freed: VecDeque<Id>,
    unused: usize,
    /// How many pins a handle has, and whether it goes with the last.
    pins: BTreeMap<Id, (usize, bool)>,
}

// SAFETY: a slot's value is written only while its id is `VACANT`, by the one thread that holds it.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

impl<T> Table<T> {
    pub const fn new(salt: u32) -> Self {
        let vacancies = Mutex::new(Vacancies {
            freed: VecDeque::new(),
            unused: RESERVED,
            pins: BTreeMap::new(),
        });
        Self {
            first: [const { Slot::vacant() }; FIRST],
            pages: [const { OnceLock::new() }; PAGES],
            vacancies,
            salt,
            reissues: false,
        }
    }

    /// Gives the next object the very handle that was freed last, as MPICH does. Some programs
    /// work only by that luck; the price is that a stale handle is caught only until then.
    pub const fn reissuing(mut self) -> Self {
        self.reissues = true;
        self
    }

    /// The reference lasts until the handle is removed; MPI forbids that while a call uses it.
    #[inline(always)]
    pub fn get(&self, id: Id) -> Option<&T> {
        let slot = self.slot(id)?;
        // SAFETY: the value was written before the id was published.
        (slot.id.load(Acquire) == id.0).then(|| unsafe { (*slot.value.get()).as_ref() })?
    }

    /// Shows `visitor` every object. It must not make or free one.
    pub fn visit(&self, visitor: impl FnMut(&T)) {
        let _exclusive = self.vacancies.lock().unwrap();
        let slots = self.first.iter().chain(self.pages.iter().flat_map(OnceLock::get).flatten());
        slots.filter_map(|slot| self.get(Id(slot.id.load(Acquire)))).for_each(visitor);
    }

    /// A handle for [`Self::define`], or `None` when every index is in use.
    pub fn reserve(&self) -> Option<Id> {
        let mut vacancies = self.vacancies.lock().unwrap();
        let freed = &mut vacancies.freed;
        let reused =
            if self.reissues { freed.pop_back() } else { freed.pop_front().map(Id::successor) };
        reused.or_else(|| {
            let index = Some(vacancies.unused).filter(|&index| index < Id::INVALID.index())?;
            vacancies.unused += 1;
            Some(Id::first(index, self.salt))
        })
    }

    /// Takes back a reserved handle that will get no object.
    pub fn unreserve(&self, id: Id) {
        self.vacancies.lock().unwrap().freed.push_back(id);
    }

    /// Gives a reserved or predefined handle its object.
    pub fn define(&self, id: Id, value: T) {
        let _exclusive = self.vacancies.lock().unwrap();
        if let Some((page, _)) = locate(id) {
            self.pages[page].get_or_init(|| (0..FIRST << page).map(|_| Slot::vacant()).collect());
        }
        let slot = self.slot(id).expect("its page is there");
        assert_eq!(slot.id.load(Relaxed), VACANT);
        // SAFETY: the slot is vacant, and the lock keeps it so.
        unsafe { *slot.value.get() = Some(value) };
        slot.id.store(id.0, Release);
    }

    /// Keeps a handle valid for a user's callback, even if the program frees it meanwhile.
    pub fn pin(&'static self, id: Id) -> Pin
    where
        T: Send + Sync,
    {
        self.vacancies.lock().unwrap().pins.entry(id).or_default().0 += 1;
        Pin(Box::new(move || {
            let mut vacancies = self.vacancies.lock().unwrap();
            let (pins, doomed) = vacancies.pins.remove(&id).expect("it is pinned");
            if pins > 1 {
                vacancies.pins.insert(id, (pins - 1, doomed));
            } else if doomed {
                drop(vacancies);
                self.remove(id);
            }
        }))
    }

    /// A pinned handle goes later, and its value is not returned.
    pub fn remove(&self, id: Id) -> Option<T> {
        let mut vacancies = self.vacancies.lock().unwrap();
        if let Some((_, doomed)) = vacancies.pins.get_mut(&id) {
            *doomed = true;
            return None;
        }
        let slot = self.slot(id).filter(|slot| id != Id::NULL && slot.id.load(Relaxed) == id.0)?;
        slot.id.store(VACANT, Relaxed);
        if !id.is_predefined() {
            vacancies.freed.push_back(id);
        }
        // SAFETY: the slot is vacant, and the lock keeps it so.
        unsafe { (*slot.value.get()).take() }
    }

    #[inline(always)]
    fn slot(&self, id: Id) -> Option<&Slot<T>> {
        self.first.get(id.index()).or_else(|| self.later_slot(id))
    }

    #[cold]
    fn later_slot(&self, id: Id) -> Option<&Slot<T>> {
        let (page, offset) = locate(id)?;
        self.pages[page].get()?.get(offset)
    }
}

/// See [`Table::pin`].
pub struct Pin(Box<dyn Fn() + Send + Sync>);

impl Drop for Pin {
    fn drop(&mut self) {
        self.0();
    }
}

/// The page and the offset of a slot beyond the first.
fn locate(id: Id) -> Option<(usize, usize)> {
    let page = (id.index() / FIRST).checked_ilog2()? as usize;
    Some((page, id.index() - (FIRST << page)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert<T>(table: &Table<T>, value: T) -> Id {
        let id = table.reserve().unwrap();
        table.define(id, value);
        id
    }

    #[test]
    fn a_freed_handle_stays_invalid_after_its_index_is_reused() {
        let table = Table::new(0);
        let old = insert(&table, "old");
        assert_eq!(table.remove(old), Some("old"));
        let new = insert(&table, "new");
        assert_eq!(new.index(), old.index());
        assert_eq!((table.get(old), table.remove(old), table.get(new)), (None, None, Some(&"new")));
        assert_eq!((table.get(Id::NULL), table.get(Id::INVALID)), (None, None));
    }

    #[test]
    fn a_pinned_handle_goes_with_its_last_pin() {
        static TABLE: Table<u8> = Table::new(0);
        let id = insert(&TABLE, 7);
        let [first, second] = [TABLE.pin(id), TABLE.pin(id)];
        TABLE.remove(id);
        drop(first);
        assert_eq!(TABLE.get(id), Some(&7));
        drop(second);
        assert_eq!(TABLE.get(id), None);
    }

    #[test]
    fn handles_survive_growth() {
        let table = Table::new(3);
        let ids: Vec<_> = (0..10_000).map(|n| insert(&table, n)).collect();
        assert!(ids.iter().enumerate().all(|(n, &id)| table.get(id) == Some(&n)));
    }

    #[test]
    fn generations_wrap_without_becoming_predefined() {
        let ids = std::iter::successors(Some(Id::first(200, 5)), |id| Some(id.successor()));
        assert!(ids.take(200).all(|id| !id.is_predefined() && id.index() == 200));
    }
}
