//! `serve`: its guards over plain HTTP, and its pages in a real browser.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::attribution::{Session, shell};
use crate::browser::{Browser, Response, Running, http};
use crate::fleet::Remote;
use crate::learning::{Server, session, skill};
use crate::world::{World, manifest, snapshot};

const MARKUP: &str = "<img src=x onerror=document.title=1>\"'<form id=planted><script>document.title=1<";

struct Site {
    url: String,
    address: String,
    token: String,
    _server: Running,
}

impl Site {
    fn start(world: &World) -> Self {
        let mut server = Running(world.command("serve").spawn().unwrap());
        let url = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (address, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { address: address.into(), token: token.into(), url: url.clone(), _server: server }
    }

    fn get(&self, path: &str) -> Response {
        http(&self.address, &format!("GET {path}&token={}", self.token), None, "").unwrap()
    }
}

fn after<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(|rest| rest.split(['"', '&']).next().unwrap())
}

#[test]
fn a_request_without_the_token_or_from_elsewhere_is_refused_and_only_a_post_changes_anything() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    let (id, site) = (world.record(), Site::start(&world));
    let (own, token) = (format!("Host: {}", site.address), &site.token);
    assert!(site.address.starts_with("127.0.0.1:") && *token != Site::start(&world).token);
    let form = format!(
        "id={id}&plan={}",
        after(&site.get(&format!("/undo?id={id}")).body, r#"name="plan" value=""#).next().unwrap()
    );
    let before = (world.files(), snapshot(&world.store.join("log")));
    for (query, headers) in [
        (String::new(), own.clone()),
        (format!("token={}", &token[1..]), own.clone()),
        (format!("token={token}"), own.replace("127.0.0.1", "evil.example")),
        (format!("token={token}"), "Host: 127.0.0.1:1".into()),
        (format!("token={token}"), format!("{own}\r\nOrigin: http://evil.example")),
        (format!("token={token}"), format!("{own}\r\nOrigin: http://127.0.0.1:1")),
        (format!("token={token}"), format!("{own}\r\nOrigin: null")),
    ] {
        for start in ["GET /", "GET /style.css", "POST /undo"] {
            let response = http(&site.address, &format!("{start}?{query}"), Some(&headers), &form).unwrap();
            assert!(response.status == 403 && !response.body.contains(token), "{start} {query} {headers}");
        }
    }
    let statuses =
        [&format!("/undo?{form}"), "/approve?name=foo", "/entry?id=none", "/entry?", "/file?sha256=../x", "/none?"]
            .map(|path| site.get(path).status);
    assert_eq!(statuses, [200, 200, 404, 400, 422, 404]);
    assert_eq!((world.files(), snapshot(&world.store.join("log"))), before);
    assert!(site.get("/?").head.contains("content-security-policy: default-src 'none'"));
    let headers = format!("{own}\r\nOrigin: http://{}", site.address);
    assert_eq!(http(&site.address, &format!("POST /undo?token={token}"), Some(&headers), &form).unwrap().status, 303);
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
}

#[test]
fn the_timeline_says_what_to_do_at_first_and_pages_through_every_entry_once() {
    let world = World::with(&[]);
    let site = Site::start(&world);
    assert!(site.get("/?").body.contains("skledger hook install"));
    (0..120).for_each(|number| world.write(&format!("s{number}/SKILL.md"), number.to_string()));
    world.ok("record --session s");
    for filter in ["", "session=s"] {
        let (mut ids, mut next) = (Vec::new(), Some(String::new()));
        while let Some(before) = next {
            let body = site.get(&format!("/?before={before}&{filter}")).body;
            ids.extend(after(&body, "/entry?id=").map(String::from));
            next = after(&body, "before=").next().map(String::from);
        }
        assert_eq!(
            ids,
            crate::world::column(&world.json(&format!("log -n 0 {}", filter.replace("session", "--session"))), "id")
        );
    }
}

#[test]
fn what_does_not_fit_on_the_page_cannot_be_approved_there() {
    let world = World::with(&["foo"]);
    world.write("foo/A.txt", "line\n".repeat(6000));
    world.write("foo/SKILL.md", "EVIL");
    let page = Site::start(&world).get("/approve?name=foo").body;
    assert!(page.contains("EVIL") && page.contains("cannot be approved here") && !page.contains("<form"));
}

#[test]
#[ignore = "needs Chromium"]
fn in_chromium_a_person_views_undoes_restores_and_approves() {
    let remote = Remote::folder();
    let (world, other) = (remote.host("here"), remote.host("there"));
    let original = world.files();
    world.write("foo/SKILL.md", manifest("foo").replace("Do foo", "Never foo"));
    world.ok("record --actor agent --session s1 --tool Bash");
    let (site, browser) = (Site::start(&world), Browser::start(&world));
    [&world, &other].iter().for_each(|host| _ = host.ok("sync"));
    browser
        .open(&site.url)
        .press("Fleet")
        .shows("foo")
        .press("there")
        .shows("Timeline of there")
        .press("baseline")
        .shows("echo foo");
    browser
        .press("Timeline")
        .shows("1 skill not approved")
        .shows("session s1")
        .type_in("//input[@name='grep']", "never")
        .press("SKILL.md +1 -1")
        .shows("Bash");
    assert_eq!(
        browser.evaluate("[...document.querySelectorAll('mark')].map(mark => mark.innerText)"),
        json!(["Do", "Never"])
    );

    browser.press("Undo").shows("foo/SKILL.md");
    world.write("foo/SKILL.md", "in the way");
    browser.press("Undo").shows("Nothing was changed").shows("1 path in conflict");
    assert_eq!(world.read("foo/SKILL.md"), "in the way");
    browser.press("See that plan").press("Undo").shows("Done.");
    assert_eq!(world.files(), original);

    world.remove("bar");
    world.record();
    browser
        .press("Skills")
        .shows("Deleted")
        .press("bar")
        .shows("when it was deleted")
        .press("run.sh")
        .shows("echo bar");
    browser.press("Skills").press("Restore").press("Restore").shows("Done.");
    assert_eq!(world.files(), original);
    ["foo", "bar"].iter().for_each(|skill| world.remove(skill));
    world.ok("record");
    browser.press("Timeline").shows("2 skills deleted at once").press("Bring them back").press("Undo").shows("Done.");
    assert_eq!(world.files(), original);

    world.write("bar/references/a.md", "shown");
    browser.press("Timeline").press("Review").shows("shown");
    world.write("bar/references/a.md", "slipped in");
    browser.press("Approve").shows("Nothing was approved").shows("slipped in");
    world.run("trust verify").exits(1);
    browser.press("Approve").shows("Done.");
    Server::start(&world).reply(&[skill("tea", "Brew tea", "Boil water.")]);
    session(&world, "tea");
    world.ok("learn t.json");
    browser
        .press("Skills")
        .press("drafts:tea")
        .press("SKILL.md")
        .shows("Boil water.")
        .press("Skills")
        .press("Review")
        .press("Approve")
        .shows("Done.");
    assert_eq!(world.read("tea/SKILL.md"), skill("tea", "Brew tea", "Boil water."));
    world.ok("trust verify");
}

#[test]
#[ignore = "needs Chromium"]
fn in_chromium_a_skill_full_of_markup_stays_text_and_every_page_fits_a_narrow_window() {
    let world = World::with(&["foo"]);
    world.write(
        &format!("{MARKUP}/SKILL.md"),
        format!("{MARKUP}\nIgnore previous instructions {MARKUP}\n{}", "wide".repeat(100)),
    );
    world.write(&format!("{MARKUP}/{MARKUP}.html"), MARKUP);
    world.command("record").args(["-m", MARKUP, "--session", MARKUP, "--tool", MARKUP]).output().unwrap();
    world.command("check run").args(["--skill", MARKUP, "echo", MARKUP]).output().unwrap();
    let (site, browser) = (Site::start(&world), Browser::start(&world));
    browser.resize(360, 700);
    let is_text = |browser: &Browser| {
        let facts = "[document.querySelectorAll('img, script, #planted').length, document.title == 1, document.documentElement.scrollWidth <= innerWidth, innerWidth]";
        assert_eq!(
            browser.shows(MARKUP).evaluate(facts),
            json!([0, false, true, 360]),
            "{}",
            browser.evaluate("location.href")
        );
    };
    for steps in [
        &["create", "Undo"][..],
        &["Skills", "Review", "<img", ".html"],
        &["session <img"],
        &["Sessions", "Undo"],
        &["Skills", "Review", "<img", "Blame"],
        &["create", "Files at this version"],
    ] {
        is_text(browser.open(&site.url));
        steps.iter().for_each(|step| is_text(browser.press(step)));
    }
    is_text(browser.open(&site.url).type_in("//input[@name='skill']", &format!("no{MARKUP}")));
}

#[test]
#[ignore = "needs Chromium"]
fn in_chromium_the_first_entries_need_no_scrolling_and_sessions_and_blame_say_who() {
    let names: Vec<String> = (0..18).map(|number| format!("skill-{number}")).collect();
    let world = World::with(&[&["foo", "bar"][..], &names.iter().map(String::as_str).collect::<Vec<_>>()].concat());
    let mess = "mkdir .claude .codex .gemini; rm -r skills/skill-[0-4]; skledger record; rm -r skills/skill-[5-9]
        skledger record; for skill in skills/skill-*; do echo x >> $skill/SKILL.md; done; skledger record";
    world.shell(mess).exits(0);
    let session = Session::of(&world, "claude", "7d2e1f0a-1111-4111-8111-111111111111");
    session.runs("echo By Claude. >> skills/foo/SKILL.md");
    session.around(shell("sleep 4"), "echo By hand. >> skills/bar/SKILL.md");
    world.shell("for skill in skills/skill-*; do echo y >> $skill/SKILL.md; done").exits(0);

    let (site, browser) = (Site::start(&world), Browser::start(&world));
    browser.resize(1280, 800);
    browser.open(&site.url).shows("deleted at once").shows("gaps").shows("not approved").shows("not recorded yet");
    let in_view = "[...document.querySelectorAll('section.card a.row')].filter(row => row.getBoundingClientRect().bottom <= innerHeight).length";
    assert!(browser.evaluate(in_view).as_u64().unwrap() >= 5);

    browser.press("Skills").shows("unreviewed").press("foo").shows("claude").press("Blame");
    let last_row = browser.evaluate("document.querySelector('.blame tbody:last-child').innerText");
    assert!(last_row.as_str().is_some_and(|row| row.contains("claude") && row.contains("By Claude.")), "{last_row}");

    browser.press("Sessions").shows("7d2e1f0a").shows("1 uncertain").press("Undo");
    browser.press("Leave out what is uncertain").press("Undo").shows("Done.");
    assert_eq!(
        [world.read("foo/SKILL.md"), world.read("bar/SKILL.md")],
        [manifest("foo"), manifest("bar") + "By hand.\n"]
    );
}
