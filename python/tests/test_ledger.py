import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import pytest

import skledger
from skledger import errors

DOCS = Path(__file__).parents[2] / "docs"


def test_the_package_is_the_installed_one_and_is_typed():
    folder = Path(skledger.__file__).parent
    assert folder.parent.name == "site-packages"
    assert (folder / "py.typed").exists()


def test_a_change_is_recorded_listed_shown_and_undone(home, ledger):
    before = home.read("foo/SKILL.md")
    home.write("foo/SKILL.md", before + "Größer.\n")
    [patch] = ledger.diff()
    assert (patch.skill, patch.path) == ("foo", "foo/SKILL.md")
    assert "+Größer." in patch.patch

    [entry] = ledger.record(actor="agent", session="session-1", message="-a dash").entries
    assert (entry.action, entry.session, entry.message, entry.uncertain) == ("edit", "session-1", "-a dash", False)
    assert abs(entry.time - datetime.now(timezone.utc)) < timedelta(hours=1)
    assert (entry.after[0].kind, entry.after[0].mode) == ("file", (home.skills / "foo/SKILL.md").stat().st_mode & 0o777)
    assert ledger.show(entry.id[:8]) == entry
    assert ledger.log(action="edit", since=datetime.now().astimezone() - timedelta(days=1)) == [entry]
    assert [(session.id, session.entries) for session in ledger.sessions()] == [("session-1", 1)]

    change = ledger.undo(session="session-1")
    assert [step.decision for step in change.steps] == ["restore"]
    assert change.entries[-1].actor == "unknown"
    assert home.read("foo/SKILL.md") == before
    assert (len(ledger.log(limit=1)), len(ledger.log(limit=None))) == (1, len(home.run("log", "-n", "0")))


def test_a_plan_does_exactly_what_it_shows_or_nothing(home, ledger):
    home.write("foo/SKILL.md", home.read("foo/SKILL.md") + "a\nb\nc\nd\ne\nf\ng\n")
    ledger.record()
    home.write("foo/SKILL.md", home.read("foo/SKILL.md").replace("Do foo.", "Wrong."))
    [entry] = ledger.record().entries
    plan = ledger.plan(entry.id)
    assert "Wrong." in home.read("foo/SKILL.md")
    home.write("foo/SKILL.md", home.read("foo/SKILL.md") + "Later.\n")
    with pytest.raises(errors.StalePlanError):
        plan.carry_out()

    plan = ledger.plan(entry.id, actor="user")
    assert [step.decision for step in plan.steps] == ["merge"]
    assert plan.carry_out().entries[-1].actor == "user"
    assert "Do foo." in home.read("foo/SKILL.md")


def test_a_conflict_is_part_of_a_plan_and_an_exception_of_an_undo(home, ledger):
    home.write("foo/SKILL.md", "One.\n")
    [entry] = ledger.record().entries
    home.write("foo/SKILL.md", "Two.\n")
    plan = ledger.plan(entry.id)
    assert [step.path for step in plan.conflicts] == ["foo/SKILL.md"]
    for attempt in [plan.carry_out, lambda: ledger.undo(entry.id)]:
        with pytest.raises(errors.ConflictError) as refusal:
            attempt()
        assert refusal.value.result.steps == plan.steps
        assert "--force" in refusal.value.hint
    for nothing in [[], iter([])]:
        with pytest.raises(errors.UsageError):
            ledger.undo(entry.id, force=True, paths=nothing)
    ledger.undo(entry.id, force=True, paths=[Path("SKILL.md")])
    assert "Do foo." in home.read("foo/SKILL.md")


def test_a_deleted_skill_is_restored_whatever_its_name(home, ledger):
    home.write("--all/SKILL.md", "Odd.\n")
    ledger.record()
    for name in ["--all", "bar"]:
        shutil.rmtree(home.skills / name)
    assert {step.path for step in ledger.plan_restore("--all").steps} == {"--all", "--all/SKILL.md"}
    ledger.restore("--all")
    assert sorted(os.listdir(home.skills)) == ["--all", "foo"]
    ledger.plan_restore(all=True).carry_out()
    assert (home.skills / "bar").exists()


def test_a_sync_counts_what_it_copied(home, ledger):
    with pytest.raises(errors.NoRemoteError):
        ledger.sync()
    (home.path / "bucket").mkdir()
    home.run("remote", "set", f"file://{home.path}/bucket")
    home.write("foo/.env", "KEY=1")
    ledger.record()
    synced = ledger.sync()
    assert (synced.blobs, synced.kept_local) == (2, ("foo/.env",))
    assert ledger.sync().entries == 0


def test_failures_are_exceptions_by_their_code(home, ledger):
    with pytest.raises(errors.NoStoreError):
        skledger.open(home.path / "nothing", env=home.env)
    with pytest.raises(errors.ProgramError):
        skledger.open(env=home.env, program=home.path / "nothing")
    with pytest.raises(errors.ProgramError):
        skledger.open(env=home.env, program="/bin/true")
    for mistake in [ledger.undo, ledger.plan, lambda: ledger.log(limit=0), lambda: ledger.record(actor="nobody")]:
        with pytest.raises(errors.UsageError):
            mistake()
    with pytest.raises(errors.NotFoundError) as failure:
        ledger.log(skill="fooo")
    copy = pickle.loads(pickle.dumps(failure.value))
    assert (copy.code, copy.candidates) == ("not_found", failure.value.candidates)
    assert any("foo" in name for name in copy.candidates)


def test_every_code_of_the_manual_has_its_exception():
    table = (DOCS / "commands.md").read_text().split("| `code` | Meaning |")[1].split("\n\n")[0]
    codes = {code for row in table.splitlines()[2:] for code in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert {known.code for known in errors.SkledgerError.__subclasses__()} == codes | {"program"}


def test_a_record_that_misses_a_root_raises_with_the_rest(home, ledger):
    (home.path / "second").mkdir()
    home.run("root", "add", "second")
    (home.path / "second").rmdir()
    (home.path / "second").symlink_to(home.path / "elsewhere")
    home.write("foo/a", "a")
    with pytest.raises(errors.IncompleteError, match="second") as failure:
        ledger.record()
    assert [entry.skill for entry in failure.value.result.entries] == ["foo"]


def test_a_block_gets_its_own_changes_and_no_earlier_ones_also_if_it_raises(home, ledger):
    home.write("bar/a", "Earlier.")
    with pytest.raises(KeyError), ledger.attribute("curator", session="night", tool="tidy") as block:
        home.write("foo/a", "Its own.")
        raise KeyError
    [entry] = block.entries
    assert (entry.skill, entry.actor, entry.session, entry.tool) == ("foo", "curator", "night", "tidy")
    assert not entry.uncertain
    assert ledger.log(skill="bar")[0].actor == "unknown"


def test_a_block_lists_what_another_scan_has_recorded_meanwhile(home, ledger):
    for session in ["first", "second", None]:
        with ledger.attribute(session=session) as block:
            home.write("foo/a", f"{session}")
            home.run("record")
            home.write("bar/a", f"{session}")
        assert [entry.skill for entry in block.entries] == ["foo", "bar"]
    with ledger.attribute("user") as block:
        home.run("snapshot", "create", "good", "--actor", "user")
    assert block.entries == ()


def test_a_session_that_changed_nothing_is_not_taken_for_the_start_of_another(home, ledger):
    with ledger.attribute(session="session-12"):
        home.write("foo/a", "Another's.")
    for method in [ledger.undo, ledger.plan]:
        with pytest.raises(errors.NotFoundError):
            method(session="session-1")
    assert ledger.log(session="session-1") == []
    assert len(ledger.log(session="session-12")) == 1
    assert ledger.undo(session="session-12", only_deletions=True, exact=True).steps == ()
    assert home.read("foo/a") == "Another's."


def test_a_date_is_a_time_and_a_nul_is_a_mistake(ledger):
    assert ledger.log(since=date(2000, 1, 1)) and not ledger.log(until=date(2000, 1, 1))
    with pytest.raises(errors.UsageError):
        ledger.log(skill="a\0b")


def test_what_a_block_does_to_a_locked_skill_is_taken_back_with_a_warning(home, ledger, caplog):
    home.run("lock", "foo")
    with ledger.attribute() as block:
        home.write("foo/SKILL.md", "Changed.")
    assert "Do foo." in home.read("foo/SKILL.md")
    assert "trust approve drafts:foo" in block.warnings[0]
    assert "trust approve drafts:foo" in caplog.text


def test_more_warnings_than_a_pipe_holds_do_not_stop_a_block(home, ledger):
    for number in range(300):
        home.write(f"s{number}/SKILL.md", f"ghp_{number:03}abcdefghijklmnopqrstuvwxyz0123456\n")
    with ledger.attribute() as block:
        pass
    assert sum(len(warning) for warning in block.warnings) > 64 << 10


def test_what_a_lock_took_back_is_found_by_its_actor(home, ledger):
    home.run("lock", "foo")
    with ledger.attribute():
        home.write("foo/SKILL.md", "Wrong.")
    assert {entry.actor for entry in ledger.log(actor="skledger")} == {"skledger"}


def test_a_block_runs_and_raises_nothing_if_the_store_is_gone(home, ledger):
    shutil.rmtree(home.path / "store")
    with ledger.attribute() as block:
        home.write("foo/a", "a")
    assert isinstance(block.failure, errors.NoStoreError)
    assert "no store" in str(block.failure)


def test_the_changes_of_a_process_that_dies_in_a_block_are_still_its_own(home, ledger):
    script = (
        "import os, skledger\nwith skledger.open().attribute(session='s'):\n open('skills/foo/a', 'w'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], env=home.env, cwd=home.path, check=True)
    for _ in range(600):
        if ledger.log(action="edit"):
            break
        time.sleep(0.1)
    assert [entry.session for entry in ledger.log(action="edit")] == ["s"]


def test_the_example_of_the_manual_runs(home):
    example = (DOCS / "python.md").read_text().split("```python\n")[1].split("```")[0]
    before = home.read("foo/SKILL.md")
    agent = "def let_the_agent_work(): open('skills/foo/SKILL.md', 'w').write('Wrong.')\n"
    command = [sys.executable, "-c", agent + example]
    printed = subprocess.run(command, env=home.env, cwd=home.path, check=True, capture_output=True, text=True).stdout
    assert printed == "edit foo\nrestore foo/SKILL.md\n"
    assert home.read("foo/SKILL.md") == before
