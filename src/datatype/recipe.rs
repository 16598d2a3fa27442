//! How a derived type was made, for `MPI_Type_get_contents`.

use super::Datatype;
use crate::sync::Shared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Combiner {
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    F90Real,
    F90Complex,
    F90Integer,
    Resized,
}

/// A constructor's arguments, in the four lists that decoding returns.
pub struct Recipe {
    pub combiner: Combiner,
    pub integers: Vec<i32>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
    pub datatypes: Vec<Shared<Datatype>>,
}

impl Recipe {
    pub fn new(combiner: Combiner) -> Self {
        let (integers, addresses, large_counts, datatypes) = Default::default();
        Self { combiner, integers, addresses, large_counts, datatypes }
    }
}

impl Datatype {
    pub fn with_recipe(self, recipe: Recipe) -> Self {
        Self { recipe: Some(Box::new(recipe)), ..self }
    }

    pub fn recipe(&self) -> Option<&Recipe> {
        self.recipe.as_deref()
    }
}

impl Drop for Recipe {
    /// Adopts the ingredients of its ingredients, so that depth costs no stack.
    fn drop(&mut self) {
        while let Some(datatype) = self.datatypes.pop() {
            if let Some(mut recipe) = Shared::into_inner(datatype).and_then(|last| last.recipe) {
                self.datatypes.append(&mut recipe.datatypes);
            }
        }
    }
}
