//! The least that a scan can cost: one `stat` for each path in the file that is named, on as many threads as a scan has.
//! `scripts/bench` builds and times it.

fn main() -> std::io::Result<()> {
    let list = std::fs::read_to_string(std::env::args().nth(1).unwrap_or_default())?;
    let paths: Vec<&str> = list.lines().collect();
    let threads = std::thread::available_parallelism()?.get().min(4);
    let look_at = |paths: &[&str]| paths.iter().for_each(|path| assert!(std::fs::symlink_metadata(path).is_ok()));
    let mut shares = paths.chunks(paths.len().div_ceil(threads));
    let own_share = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        for share in shares {
            scope.spawn(move || look_at(share));
        }
        look_at(own_share);
    });
    Ok(())
}
