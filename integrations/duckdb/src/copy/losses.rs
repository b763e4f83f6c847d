//! The types and values that DuckDB's export would change with no error.

use libduckdb_sys as duck;

use crate::Result;
use crate::host::Type;

const CURE: &str = "cast it, or SET arrow_lossless_conversion = true";
const DECIMAL_LIMIT: u128 = 10_u128.pow(38);

/// Checks a column's type, and says whether its values need `check_values`.
pub fn check_type(column: &Type, lossless: bool) -> Result<bool> {
    let lossy = [(duck::DUCKDB_TYPE_DUCKDB_TYPE_TIME_TZ, "TIMETZ"), (duck::DUCKDB_TYPE_DUCKDB_TYPE_BIT, "BIT")];
    if let Some((_, name)) = lossy.iter().find(|(id, _)| !lossless && column.contains(*id)) {
        return Err(format!("Arrow has no {name}: {CURE}"));
    }
    let at_risk = [
        duck::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL,
        duck::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT,
        duck::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT,
    ];
    Ok(at_risk.into_iter().any(|id| column.contains(id)))
}

/// # Safety
/// The vector must be flat, children included, and have `rows` rows.
pub unsafe fn check_values(vector: duck::duckdb_vector, rows: u64, lossless: bool) -> Result<()> {
    let too_long = || format!("a value has more than the 38 digits of an Arrow decimal: {CURE}");
    // SAFETY: each arm reads the vector as what its type says.
    unsafe {
        let own = Type::take(duck::duckdb_vector_get_column_type(vector));
        match own.id() {
            duck::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL
                if any(vector, rows, |value: duck::duckdb_interval| value.micros.checked_mul(1000).is_none()) =>
            {
                Err("an interval has more hours than Arrow's nanoseconds can hold".into())
            }
            duck::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT
                if !lossless
                    && any(vector, rows, |value| i128::from_le_bytes(value).unsigned_abs() >= DECIMAL_LIMIT) =>
            {
                Err(too_long())
            }
            duck::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT
                if !lossless && any(vector, rows, |value| u128::from_le_bytes(value) >= DECIMAL_LIMIT) =>
            {
                Err(too_long())
            }
            duck::DUCKDB_TYPE_DUCKDB_TYPE_LIST | duck::DUCKDB_TYPE_DUCKDB_TYPE_MAP => {
                let items = duck::duckdb_list_vector_get_size(vector);
                check_values(duck::duckdb_list_vector_get_child(vector), items, lossless)
            }
            duck::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY => {
                let items = rows * duck::duckdb_array_type_array_size(own.raw());
                check_values(duck::duckdb_array_vector_get_child(vector), items, lossless)
            }
            _ => (0..duck::duckdb_struct_type_child_count(own.raw())).try_for_each(|index| {
                check_values(duck::duckdb_struct_vector_get_child(vector, index), rows, lossless)
            }),
        }
    }
}

/// # Safety
/// The vector must be flat, with `rows` values of `T`.
unsafe fn any<T>(vector: duck::duckdb_vector, rows: u64, is_lost: impl Fn(T) -> bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let (values, validity) =
            (duck::duckdb_vector_get_data(vector).cast::<T>(), duck::duckdb_vector_get_validity(vector));
        (0..rows)
            .any(|row| duck::duckdb_validity_row_is_valid(validity, row) && is_lost(values.add(row as usize).read()))
    }
}
