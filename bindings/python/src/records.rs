//! Structs that come from Python by the names of their fields.
//!
//! PyO3's derives intern each name at its first use, under a lock that they hold while other threads
//! run. A child that one of those forks would wait for ever.

/// Reads each field from the attribute of its name.
macro_rules! from_attributes {
    ($name:ident { $($field:ident),+ }) => {
        impl<'py> FromPyObject<'_, 'py> for $name<'py> {
            type Error = PyErr;

            fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                Ok(Self { $($field: object.getattr(stringify!($field))?.extract()?),+ })
            }
        }
    };
}
pub(crate) use from_attributes;
