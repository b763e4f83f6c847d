//! DuckDB's types and values.

use libduckdb_sys as duck;

use super::{Owned, text};

pub type Type = Owned<duck::_duckdb_logical_type>;

impl Type {
    /// # Safety
    /// `raw` must be a type that is ours.
    pub unsafe fn take(raw: duck::duckdb_logical_type) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(raw, duck::duckdb_destroy_logical_type) }
    }

    pub fn simple(id: duck::duckdb_type) -> Self {
        // SAFETY: any id gives a new type.
        unsafe { Self::take(duck::duckdb_create_logical_type(id)) }
    }

    pub fn id(&self) -> duck::duckdb_type {
        // SAFETY: the type is live.
        unsafe { duck::duckdb_get_type_id(self.raw()) }
    }

    /// The integer type that holds a decimal; INVALID for other types.
    pub fn decimal_storage(&self) -> duck::duckdb_type {
        // SAFETY: the type is live.
        unsafe { duck::duckdb_decimal_internal_type(self.raw()) }
    }

    /// Whether this type, or one nested in it, has the id.
    pub fn contains(&self, id: duck::duckdb_type) -> bool {
        let raw = self.raw();
        // SAFETY: each child is asked of the kind of type that has it, and is a new type.
        unsafe {
            let holds = |child| Self::take(child).contains(id);
            match self.id() {
                own if own == id => true,
                duck::DUCKDB_TYPE_DUCKDB_TYPE_LIST | duck::DUCKDB_TYPE_DUCKDB_TYPE_MAP => {
                    holds(duck::duckdb_list_type_child_type(raw))
                }
                duck::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY => holds(duck::duckdb_array_type_child_type(raw)),
                // Structs and unions: every other type counts no children.
                _ => (0..duck::duckdb_struct_type_child_count(raw))
                    .any(|index| holds(duck::duckdb_struct_type_child_type(raw, index))),
            }
        }
    }
}

pub type Value = Owned<duck::_duckdb_value>;

impl Value {
    /// # Safety
    /// `raw` must be NULL or a value that is ours.
    pub unsafe fn take(raw: duck::duckdb_value) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(raw, duck::duckdb_destroy_value) }
    }

    /// The id of the value's type, unless the value is NULL.
    fn type_id(&self) -> Option<duck::duckdb_type> {
        let raw = self.raw();
        // SAFETY: the value is live, and its type is only borrowed.
        unsafe {
            (!raw.is_null() && !duck::duckdb_is_null_value(raw))
                .then(|| duck::duckdb_get_type_id(duck::duckdb_get_value_type(raw)))
        }
    }

    /// The value cast to text, unless it is NULL.
    pub fn to_text(&self) -> Option<String> {
        self.type_id()?;
        // SAFETY: the value is live and not NULL.
        Some(unsafe { take_text(duck::duckdb_get_varchar(self.raw())) })
    }

    /// A string, or a list of strings with no NULL in it.
    pub fn strings(&self) -> Option<Vec<String>> {
        let string =
            |value: &Self| value.to_text().filter(|_| value.type_id() == Some(duck::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR));
        if self.type_id()? != duck::DUCKDB_TYPE_DUCKDB_TYPE_LIST {
            return Some(vec![string(self)?]);
        }
        // SAFETY: the value is a list, and each child is a new value.
        unsafe {
            (0..duck::duckdb_get_list_size(self.raw()))
                .map(|index| string(&Self::take(duck::duckdb_get_list_child(self.raw(), index))))
                .collect()
        }
    }

    /// The names and values of a struct; none for anything else.
    pub fn entries(&self) -> Vec<(String, Self)> {
        if self.type_id() != Some(duck::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT) {
            return Vec::new();
        }
        // SAFETY: the value is a struct, its type is only borrowed, and each name and child is new.
        unsafe {
            let fields = duck::duckdb_get_value_type(self.raw());
            let entry = |index| {
                let name = take_text(duck::duckdb_struct_type_child_name(fields, index));
                (name, Self::take(duck::duckdb_get_struct_child(self.raw(), index)))
            };
            (0..duck::duckdb_struct_type_child_count(fields)).map(entry).collect()
        }
    }
}

/// # Safety
/// `raw` must be a string that DuckDB allocated for us.
unsafe fn take_text(raw: *mut std::ffi::c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let copy = text(raw);
        duck::duckdb_free(raw.cast());
        copy
    }
}
