//! Each public item that 0.2.0 added, used with the types that it had then. Nothing here is ever called.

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

mod agents;
mod bundle;
mod core;
mod front_door;
mod fs;
mod objstore;
mod reports;
mod requests;
mod review;
mod values;

/// Stands for a value of the type `T`.
fn any<T>() -> T {
    unreachable!("the functions of `names` are only compiled")
}

/// Stands for the output of a future, which must be `Send`.
fn output<T>(_future: impl Future<Output = T> + Send) -> T {
    any()
}
