//! Each public item, used with the types that it had in 0.1.0. Nothing here is ever called.
//!
//! An enum that is not `non_exhaustive` is matched without a wildcard, and a struct that is not is
//! built from a literal, so that a new variant or field fails to compile.

/// Compiles only if each type meets the bounds.
macro_rules! implement {
    ($($name:ty),+ => $($bounds:tt)+) => {
        const _: () = {
            fn check<T: $($bounds)+>() {}
            fn check_each() {
                $(check::<$name>();)+
            }
        };
    };
}

mod bundle;
mod core_backend;
mod core_ledger;
mod core_values;
mod fs;
mod objstore;
mod review;

/// Stands for a value of the type `T`.
fn any<T>() -> T {
    unreachable!("the functions of `names` are only compiled")
}

/// Stands for the output of a future, which must be `Send`.
fn output<T>(_future: impl Future<Output = T> + Send) -> T {
    any()
}

/// Stands for an item of an iterator.
fn item<T>(_iterator: impl Iterator<Item = T>) -> T {
    any()
}
