//! Columns that are written straight into DuckDB's vectors, because its import of them is slow or wrong.
//!
//! The library has checked every offset, view and decimal, so these loops have no branches on the data.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use libduckdb_sys::{self as duck, ArrowArray};

use crate::field::Field;
use crate::host::Type;

/// The longest string that DuckDB keeps within its 16-byte slot.
const INLINE_BYTES: usize = 12;

/// Sixteen bytes with no alignment: a decimal, a view, or DuckDB's slot for a string.
type Slot = [u8; 16];

#[derive(Clone, Copy)]
pub enum Direct {
    DecimalTo16,
    DecimalTo32,
    DecimalTo64,
    Strings,
    LargeStrings,
    Views,
    DayTimeIntervals,
}

impl Direct {
    pub fn choose(field: &Field, sql_type: &Type) -> Option<Self> {
        let bytes = matches!(sql_type.id(), duck::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR | duck::DUCKDB_TYPE_DUCKDB_TYPE_BLOB);
        let decimal128 = matches!(field.parameters("d:").as_deref(), Some([_, _] | [_, _, 128]));
        Some(match (field.format.as_str(), sql_type.decimal_storage()) {
            _ if cfg!(target_endian = "big") => return None,
            ("u" | "z", _) if bytes => Self::Strings,
            ("U" | "Z", _) if bytes => Self::LargeStrings,
            ("vu" | "vz", _) if bytes => Self::Views,
            ("tiD", _) if sql_type.id() == duck::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL => Self::DayTimeIntervals,
            (_, duck::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT) if decimal128 => Self::DecimalTo16,
            (_, duck::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER) if decimal128 => Self::DecimalTo32,
            (_, duck::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT) if decimal128 => Self::DecimalTo64,
            _ => return None,
        })
    }

    /// Gives false, having written nothing, if a string is too long for its slot: only DuckDB's import can make
    /// a vector keep the batch alive.
    ///
    /// # Safety
    /// The array, with no offset, and the empty vector must have the types that this was chosen for. `rows` must lie
    /// in the array, fit in the vector and start at a multiple of 8.
    pub unsafe fn fill(self, vector: duck::duckdb_vector, array: &ArrowArray, rows: Range<usize>) -> bool {
        let window = Window { vector, array, rows };
        // SAFETY: the caller's promise gives each arm its element types.
        unsafe {
            let filled = match self {
                Self::DecimalTo16 => window.map(|value| i128::from_le_bytes(value) as i16),
                Self::DecimalTo32 => window.map(|value| i128::from_le_bytes(value) as i32),
                Self::DecimalTo64 => window.map(|value| i128::from_le_bytes(value) as i64),
                Self::Strings => window.strings(|offset: i32| offset as usize),
                Self::LargeStrings => window.strings(|offset: i64| offset as usize),
                Self::Views => window.views(),
                Self::DayTimeIntervals => window.map(|[days, milliseconds]: [i32; 2]| duck::duckdb_interval {
                    months: 0,
                    days,
                    micros: i64::from(milliseconds) * 1000,
                }),
            };
            if filled {
                window.copy_validity();
            }
            filled
        }
    }
}

/// Each method has the contract of `Direct::fill`, and its type parameters must be the buffers' elements.
struct Window<'a> {
    vector: duck::duckdb_vector,
    array: &'a ArrowArray,
    rows: Range<usize>,
}

impl Window<'_> {
    unsafe fn input<T>(&self, buffer: usize, elements: Range<usize>) -> &[T] {
        // SAFETY: the library hands out no NULL data buffer, and aligns each to its element or to 8 bytes.
        unsafe {
            slice::from_raw_parts((*self.array.buffers.add(buffer)).cast::<T>().add(elements.start), elements.len())
        }
    }

    unsafe fn write<T>(&self, values: impl Iterator<Item = T>) {
        // SAFETY: the vector has room for the rows.
        let output: &mut [MaybeUninit<T>] =
            unsafe { slice::from_raw_parts_mut(duck::duckdb_vector_get_data(self.vector).cast(), self.rows.len()) };
        output.iter_mut().zip(values).for_each(|(slot, value)| *slot = MaybeUninit::new(value));
    }

    unsafe fn map<From: Copy, To>(&self, convert: impl Fn(From) -> To) -> bool {
        // SAFETY: the values are in buffer 1.
        unsafe { self.write(self.input(1, self.rows.clone()).iter().map(|&value| convert(value))) };
        true
    }

    unsafe fn views(&self) -> bool {
        let length = |view: Slot| u128::from_le_bytes(view) as u32 as usize;
        // SAFETY: the views are in buffer 1.
        unsafe {
            self.input(1, self.rows.clone()).iter().all(|&view| length(view) <= INLINE_BYTES)
                && self.map(|view| inline(length(view), u128::from_le_bytes(view) >> 32))
        }
    }

    unsafe fn strings<Offset: Copy>(&self, position: impl Fn(Offset) -> usize) -> bool {
        // SAFETY: buffer 1 has one more offset than the array has rows, and the last is within buffer 2.
        let (offsets, data) = unsafe {
            let all = self.input::<Offset>(1, 0..self.array.length as usize + 1);
            (&all[self.rows.start..=self.rows.end], self.input::<u8>(2, 0..position(all[all.len() - 1])))
        };
        let spans = || offsets.iter().zip(&offsets[1..]).map(|(&start, &end)| (position(start), position(end)));
        if spans().fold(false, |long, (start, end)| long | (end - start > INLINE_BYTES)) {
            return false;
        }
        let slot = |(start, end): (usize, usize)| {
            let ahead = data[start..].first_chunk().copied().unwrap_or_else(|| padded(&data[start..end]));
            inline(end - start, u128::from_le_bytes(ahead))
        };
        // SAFETY: a string vector holds slots.
        unsafe { self.write(spans().map(slot)) };
        true
    }

    unsafe fn copy_validity(&self) {
        if self.array.null_count == 0 {
            return;
        }
        // SAFETY: an array with nulls has a bitmap in buffer 0, and DuckDB's has the same order of bits.
        unsafe {
            let bitmap = self.input::<u8>(0, self.rows.start / 8..self.rows.end.div_ceil(8));
            duck::duckdb_vector_ensure_validity_writable(self.vector);
            ptr::copy_nonoverlapping(
                bitmap.as_ptr(),
                duck::duckdb_vector_get_validity(self.vector).cast(),
                bitmap.len(),
            );
        }
    }
}

#[cold]
fn padded(bytes: &[u8]) -> Slot {
    let mut slot = [0; 16];
    slot[..bytes.len()].copy_from_slice(bytes);
    slot
}

/// A short string's slot: its length, the first `length` of `bytes`, and zeros, as DuckDB compares whole slots.
fn inline(length: usize, bytes: u128) -> Slot {
    static MASKS: [u128; 16] = {
        let mut masks = [0; 16];
        let mut length = 0;
        while length <= INLINE_BYTES {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    ((bytes & MASKS[length % 16]) << 32 | length as u128).to_le_bytes()
}
