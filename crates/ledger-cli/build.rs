//! Has the linker pack the relocations, where the loader is known to read those. A start then reads 10 kB of them, and not 440.

use std::env;
use std::process::Command;

const FIRST_GLIBC_THAT_READS_THEM: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if is_a_plain_build_for_this_linux()
        && glibc_version().is_some_and(|version| version >= FIRST_GLIBC_THAT_READS_THEM)
    {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// Another linker may lack the option, and is often chosen to build for an older glibc.
fn is_a_plain_build_for_this_linux() -> bool {
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let has_own_linker = !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    variable("TARGET") == variable("HOST") && variable("TARGET").ends_with("-linux-gnu") && !has_own_linker
}

fn glibc_version() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
