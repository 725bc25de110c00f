//! All that each command prints on its main path. After a change of wording, review with `cargo insta review`.

mod everyday;
mod sharing;
mod upkeep;

use std::cell::RefCell;

use regex::{Captures, Regex};

use crate::world::{World, binary, manifest};

/// Commands as a person would type them in one world, with what each printed.
struct Transcript {
    world: World,
    text: RefCell<String>,
}

impl Transcript {
    /// A world with these skills and no store, at a fixed time.
    fn new(skills: &[&str]) -> Self {
        let world = World::empty();
        world.set_time("2021-11-28T09:00:00Z");
        for skill in skills {
            world.add_skill(skill);
        }
        Self { world, text: RefCell::default() }
    }

    /// The same, with the skills tracked on the host `laptop`.
    fn tracking(skills: &[&str]) -> Self {
        let transcript = Self::new(skills);
        transcript.world.ok("init skills");
        transcript.world.ok("config set host laptop");
        transcript
    }

    /// Runs each line in a shell, with stdout and stderr in the order in which they were written.
    fn run(&self, lines: &[&str]) {
        for line in lines {
            let ran = self.world.shell(&format!("exec 2>&1; {line}"));
            let status = if ran.code == 0 { String::new() } else { format!("[exit {}]\n", ran.code) };
            *self.text.borrow_mut() += &format!("$ {line}\n{}{status}\n", ran.out);
        }
    }

    /// Replaces the body of a skill's `SKILL.md`.
    fn rewrite(&self, skill: &str, body: &str) {
        self.world.write(&format!("{skill}/SKILL.md"), manifest(skill).replace(&format!("Do {skill}."), body));
    }

    fn newest_id(&self) -> String {
        self.world.json("log -n 1")[0]["id"].as_str().unwrap().into()
    }

    /// The text, without what differs from run to run. Each id keeps its width, and gets a number of its own.
    fn finish(self) -> String {
        let text = self.text.into_inner();
        let text = text.replace(self.world.home.to_str().unwrap(), "/HOME");
        let text = text.replace(binary().to_str().unwrap(), "/bin/skledger");
        let text = Regex::new("[0-9a-f]{40,64}").unwrap().replace_all(&text, "(hash)");
        let text = Regex::new("SHA256:[A-Za-z0-9+/]{43}").unwrap().replace_all(&text, "(key)");
        let text =
            Regex::new("The store takes [0-9.]+ [A-Za-z]+").unwrap().replace_all(&text, "The store takes (size)");
        let mut ids = Vec::new();
        let text = Regex::new("[0-9a-f]{12}").unwrap().replace_all(&text, |found: &Captures| {
            let id = found[0].to_owned();
            if !ids.contains(&id) {
                ids.push(id.clone());
            }
            format!("id{:010}", 1 + ids.iter().position(|known| *known == id).unwrap())
        });
        // A bucket keeps its own clock, which no test can stop.
        let real_time = Regex::new("20(2[2-9]|[3-9][0-9])-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}").unwrap();
        real_time.replace_all(&text, "(the real time) ").into()
    }
}
