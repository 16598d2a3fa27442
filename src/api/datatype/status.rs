//! A status's length, in items and in elements.

use crate::api::abi::{Abi, StatusLayout};
use crate::api::args::{Count, CountOut, StatusRef};
use crate::api::kinds::Datatype;
use crate::datatype::Measure::{Bytes, Elements};
use crate::error;
use crate::error::Result;
use crate::sync::Shared;

#[inline(always)]
pub fn get_count<A: Abi>(
    status: StatusRef<A>,
    datatype: &Shared<Datatype>,
    count: CountOut,
) -> Result {
    let (bytes, size) = (status.0.bytes(), datatype.datatype.size());
    let items = bytes / size.max(1);
    count.set_or_undefined((items * size == bytes).then_some(items as i64));
    Ok(())
}

pub fn get_elements<A: Abi>(
    status: StatusRef<A>,
    datatype: &Shared<Datatype>,
    count: CountOut,
) -> Result {
    let elements = datatype.datatype.remeasure(status.0.bytes(), Bytes, Elements);
    count.set_or_undefined(elements.map(|elements| elements as i64));
    Ok(())
}

pub fn status_set_elements<A: Abi>(
    status: StatusRef<A>,
    datatype: &Shared<Datatype>,
    count: Count,
) -> Result {
    let count = count.get()?;
    let bytes = datatype.datatype.remeasure(count, Elements, Bytes);
    let bytes = bytes.filter(|&bytes| isize::try_from(bytes).is_ok());
    let bytes =
        bytes.ok_or_else(|| error!(Count, "count is {count}, more than datatype can hold"))?;
    status.0.set_hidden(bytes, status.0.cancelled());
    Ok(())
}
