//! A clock that was wrong for a while misleads nothing, or gives a warning.

use crate::world::World;

/// Records one version of a skill on each of `days`, and then sets the clock to the end of 2026.
fn versions_on(days: &[&str]) -> World {
    let world = World::empty();
    world.set_time("2026-12-01T12:00:00Z");
    world.write("a/SKILL.md", "first");
    world.ok("init skills");
    for day in days {
        world.set_time(&format!("{day}T12:00:00Z"));
        world.write("a/SKILL.md", day);
        world.record();
    }
    world.set_time("2026-12-31T12:00:00Z");
    world
}

#[test]
fn a_time_finds_its_version_past_stamps_that_are_out_of_order() {
    let histories: [&[&str]; 4] = [
        &["2026-12-02", "2026-12-05", "1970-01-02"],
        &["2026-12-02", "2026-12-05", "1970-01-02", "1970-01-03", "1970-01-04", "2026-12-06"],
        &["2036-12-02", "2026-12-02", "2026-12-05"],
        &["2026-12-02", "2036-12-02", "2026-12-05"],
    ];
    for days in histories {
        let world = versions_on(days);
        world.ok("restore a --at 2026-12-03 -y").warns("out of order");
        assert_eq!(world.read("a/SKILL.md"), "2026-12-02", "{days:?}");
    }
    assert_eq!(versions_on(&["2026-12-02", "2026-12-05"]).ok("restore a --at 2026-12-03 -y").err, "");
}

#[test]
fn a_clock_that_is_years_ahead_trims_nothing_and_stops_no_later_trim() {
    let world = versions_on(&["2026-12-02", "2026-12-05"]);
    let entries = || world.json("log -n 0").as_array().unwrap().len();
    let record_on = |day: &str| {
        world.set_time(&format!("{day}T12:00:00Z"));
        world.write("a/SKILL.md", day);
        world.ok("record")
    };
    world.ok("config set keep 1y");
    record_on("2036-12-06").warns("the clock has jumped");
    record_on("2036-12-07");
    world.ok("gc -y").warns("the clock has jumped");
    assert_eq!(entries(), 5);

    record_on("2026-12-08");
    world.set_time("2028-01-01T00:00:00Z");
    world.write("a/SKILL.md", "a year later");
    world.ok("record");
    world.ok("gc -y");
    assert_eq!(entries(), 1);
}
