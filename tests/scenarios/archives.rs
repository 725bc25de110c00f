//! What real archivers write is read, and what is hostile or broken is refused.

use crate::world::{World, snapshot};

fn world() -> World {
    let mut world = World::empty();
    world.add_skill("foo");
    world.write(&format!("foo/{}/é.md", "long-name-".repeat(15)), "deep");
    world.link("foo/references/run", "../scripts/run.sh");
    std::fs::create_dir(world.home.join("tmp")).unwrap();
    world.variables.push(("TMPDIR", world.home.join("tmp").display().to_string()));
    world
}

fn python(body: &str) -> String {
    format!(
        r#"python3 -c '
import io, tarfile, zipfile
from tarfile import CHRTYPE, LNKTYPE, REGTYPE, SYMTYPE, TarInfo
t = tarfile.open("in", "w:gz", compresslevel=1)
t.add("skills/foo", ".")
def add(name, type=REGTYPE, link="", data=b""):
    member = TarInfo(name)
    member.type, member.linkname, member.size = type, link, len(data)
    t.addfile(member, io.BytesIO(data))
{body}
t.close()'"#
    )
}

#[test]
fn every_usual_archive_of_a_folder_packs_to_the_same_bytes_as_the_folder() {
    let world = world();
    let expected = world.json("bundle pack skills/foo -o out")["sha256"].take();
    let apple = r"cp -a skills mac; printf '\0\5\26\7junk' | tee mac/._foo mac/foo/._SKILL.md > mac/foo/.DS_Store";
    for script in [
        "tar -C skills/foo -cf in .",
        "tar -C skills -czf in foo",
        "tar -C skills --format=pax -czf in ./foo; head -c 2000 /dev/zero >> in",
        "cp -a skills git; cd git/foo; git init -q; git add -A; git archive --prefix=foo-1/ $(git -c user.name=t -c user.email=t commit-tree -m x $(git write-tree)) > ../../in",
        "umask 077; cp -r skills private; mkdir private/foo/__pycache__; touch private/foo/__pycache__/a; tar -C private -cf in foo",
        &format!("{apple}; tar -C mac -czf in ._foo foo"),
        "rm in; cd skills; zip -qry ../in.zip foo; mv ../in.zip ../in",
        "cd skills; python3 -m tarfile -c ../in.tar.xz foo; mv ../in.tar.xz ../in",
        "cd skills; python3 -m tarfile -c ../in.tar.bz2 foo; mv ../in.tar.bz2 ../in",
        &python(""),
    ] {
        world.shell(script).exits(0);
        assert_eq!(world.json("bundle pack in -o out")["sha256"], expected, "{script}");
    }
    world.shell("mkdir x; tar -C x -xzpf out").exits(0);
    assert_eq!(snapshot(&world.home.join("x")), snapshot(&world.root.join("foo")));
    assert!(!world.store.exists());
}

#[test]
fn hostile_and_broken_archives_are_refused_with_nothing_left_behind() {
    let world = world();
    let plain = "tar -C skills -cf whole foo";
    for (script, cause) in [
        (python(r#"add("/tmp/x")"#), "absolute"),
        (python(r#"add("a/../../x")"#), "`..`"),
        (python(r#"add("x", LNKTYPE, "SKILL.md")"#), "hard link"),
        (python(r#"add("x", CHRTYPE)"#), "device"),
        (python(r#"add("x", SYMTYPE, "/etc")"#), "leads outside"),
        (python(r#"add("x", SYMTYPE, "../foo")"#), "leads outside"),
        (python(r#"add("a/up", SYMTYPE, ".."); add("x", SYMTYPE, "a/up/..")"#), "leads outside"),
        (python(r#"add("x", SYMTYPE, "scripts"); add("x/y")"#), "not a folder"),
        (python("for n in range(10000): add(str(n))"), "10000 members"),
        (python(r#"add("x" * 3000000)"#), "header of over"),
        (python(r#"m = TarInfo("x"); m.size = 501 << 20; t.fileobj.write(m.tobuf())"#), "500 MiB"),
        (python(r#"t.close(); z = zipfile.ZipFile("in", "w"); z.writestr("../x", ""); z.close()"#), "`..`"),
        (format!("{plain}; head -c 1024 whole > in"), "truncated"),
        (format!("{plain}; head -c 1300 whole > in"), "truncated"),
        (format!("{plain}; gzip < whole | head -c -4 > in"), "truncated"),
        ("cd skills; zip -qr - foo | head -c -30 > ../in".into(), "truncated"),
        ("echo hello > in".into(), "not a tar or zip"),
        (": > in".into(), "empty"),
    ] {
        world.shell(&script).exits(0);
        let before = snapshot(&world.home);
        world.run("bundle pack in -o out").exits(1).warns("in is refused").warns(cause);
        assert_eq!(snapshot(&world.home), before);
    }
}
