//! Categories of variables. None holds another, and they never change.

use std::ffi::{CStr, c_int};

use super::performance::VARIABLES;
use super::{Answer, Fault, Place, entry, give, index_of, put, put_text};
use crate::api::args::{Array, TextOut};
use crate::error::Result;
use crate::settings;

/// It holds that many of the first variables of each kind.
struct Category {
    name: &'static str,
    description: &'static str,
    cvars: usize,
    pvars: usize,
}

static CATEGORIES: [Category; 2] = [
    Category {
        name: "settings",
        description: "The COHORT_* variables, which can be written until MPI first starts.",
        cvars: settings::ALL.len(),
        pvars: 0,
    },
    Category {
        name: "messages",
        description: "This process's messages, its queues, and how it waits.",
        cvars: 0,
        pvars: VARIABLES.len(),
    },
];

pub fn t_category_get_num(num_cat: Place) -> Answer {
    give(num_cat, CATEGORIES.len() as c_int)
}

pub fn t_category_changed(update_number: Place) -> Answer {
    give(update_number, 0)
}

pub fn t_category_get_index(name: Result<&CStr>, cat_index: Place) -> Answer {
    give(cat_index, index_of(&CATEGORIES, name, |category, name| category.name == name)?)
}

pub fn t_category_get_info(
    cat_index: c_int,
    name: TextOut,
    name_len: Place,
    desc: TextOut,
    desc_len: Place,
    num_cvars: Place,
    num_pvars: Place,
    num_categories: Place,
) -> Answer {
    let category = entry(&CATEGORIES, cat_index)?;
    put_text(name, name_len, category.name);
    put_text(desc, desc_len, category.description);
    put(num_cvars, category.cvars as c_int);
    put(num_pvars, category.pvars as c_int);
    put(num_categories, 0);
    Ok(())
}

pub fn t_category_get_num_events(cat_index: c_int, num_events: Place) -> Answer {
    entry(&CATEGORIES, cat_index).and(give(num_events, 0))
}

fn list(count: usize, len: c_int, mut indices: Array<c_int>) -> Answer {
    let len = usize::try_from(len).map_err(|_| Fault::Invalid)?;
    indices.write(count.min(len))?.iter_mut().zip(0..).for_each(|(place, index)| *place = index);
    Ok(())
}

pub fn t_category_get_cvars(cat_index: c_int, len: c_int, indices: Array<c_int>) -> Answer {
    list(entry(&CATEGORIES, cat_index)?.cvars, len, indices)
}

pub fn t_category_get_pvars(cat_index: c_int, len: c_int, indices: Array<c_int>) -> Answer {
    list(entry(&CATEGORIES, cat_index)?.pvars, len, indices)
}

#[doc(alias = "MPI_T_category_get_events")]
pub fn t_category_get_categories(cat_index: c_int, len: c_int, indices: Array<c_int>) -> Answer {
    entry(&CATEGORIES, cat_index).and(list(0, len, indices))
}
