"""`skledger mcp`, with the official client, in the protocol with a handshake and in that without."""

import asyncio
import json
import re
import shutil
import subprocess

import pytest
from conftest import PROGRAM
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


class Agent:
    def __init__(self, home, mode):
        self.home = home
        self.mode = mode
        self.questions = []

    def session(self, work, answer=None):
        async def ask(context, question):
            self.questions.append(question.message)
            return ElicitResult(action=answer() if callable(answer) else answer)

        async def run():
            server = StdioServerParameters(command=str(PROGRAM), args=["mcp"], env=self.home.env, cwd=self.home.path)
            async with Client(server, mode=self.mode, elicitation_callback=ask if answer else None) as client:
                assert (client.protocol_version < "2026") == (self.mode == "legacy")
                return await work(client)

        return asyncio.run(run())

    def call(self, tool, answer=None, **arguments):
        """The client checks a result against its schema. An error is given as its JSON."""
        result = self.session(lambda client: client.call_tool(tool, arguments), answer)
        assert len(result.content[0].text) < 50_000
        return json.loads(result.content[0].text) if result.is_error else result.structured_content


@pytest.fixture(params=["legacy", "auto"])
def agent(home, request):
    return Agent(home, request.param)


def edit(home, text="Wrong.\n"):
    home.write("foo/SKILL.md", text)
    return home.run("record", "--actor", "agent", "--session", "s1")["entries"][0]["id"]


def test_there_are_eight_tools_and_only_two_change_anything(agent):
    tools = agent.session(lambda client: client.list_tools()).tools
    assert [tool.name for tool in tools] == ["status", "log", "show", "diff", "sessions", "cat", "undo", "restore"]
    assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["undo", "restore"]
    assert all(tool.input_schema["properties"] and tool.output_schema["properties"] for tool in tools)
    assert "uint" not in str(tools)


def test_a_change_is_found_and_read(home, agent):
    id = edit(home)
    home.write("bar/new", "Pending.\n")
    assert [(one["id"], one["skill"]) for one in agent.call("status")["pending"]] == [(None, "bar")]
    assert "+Pending." in agent.call("diff")["text"]
    assert [one["id"] for one in agent.call("log", skill="foo", action="edit")["entries"]] == [id]
    assert "+Wrong." in agent.call("show", id=id)["text"]
    assert agent.call("sessions")["sessions"][0]["session"] == "s1"
    assert agent.call("cat", skill="foo")["text"] == "Wrong.\n"


def test_only_a_folder_that_held_nothing_has_a_line_in_a_diff(home, agent):
    (home.skills / "foo/empty").mkdir()
    for name in ["foo/empty.md", "foo/full.md", "foo/full/file"]:
        home.write(name, "Text.\n")
    home.run("record")
    shutil.rmtree(home.skills / "foo")
    lines = agent.call("diff")["text"].splitlines()
    assert [line for line in lines if "folder" in line] == ["# foo/empty (empty folder removed)"]
    patches = {one["path"]: one["patch"] for one in home.run("diff")}
    assert patches["foo"] == "# foo (folder removed)\n"
    assert patches["foo/empty"] == "# foo/empty (empty folder removed)\n"


def test_mistakes_are_results_with_a_code(home, agent):
    assert agent.call("show", id="nothing")["code"] == "not_found"
    assert agent.call("cat", skill="foo", file="../../store/config.toml")["code"] == "invalid"
    for tool, arguments in [("undo", {}), ("undo", {"session": "s", "force": True}), ("log", {"limit": -1}), ("log", {"actor": "bob"})]:
        assert agent.call(tool, **arguments)["code"] == "usage"
    shutil.rmtree(home.path / "store")
    assert agent.call("status")["code"] == "no_store"


def test_advice_names_a_tools_argument_and_no_flag(agent):
    assert agent.call("restore", all=True)["outcome"].endswith("give `at`.")


def test_pages_add_up_to_the_whole(home, agent):
    text = "Größer 日本語\n" * 2000
    edit(home, text)
    read, offset = "", 0
    while offset is not None:
        page = agent.call("cat", skill="foo", offset=offset)
        read, offset = read + page["text"], page["next_offset"]
    assert read == text

    for number in range(60):
        home.write(f"s{number}/SKILL.md", str(number))
    assert len(agent.call("status", offset=agent.call("status")["next_offset"])["pending"]) == 10
    home.run("record")
    first = agent.call("log", limit=1000)
    second = agent.call("log", before=first["next_before"])
    everything = [entry["id"] for entry in home.run("log", "-n", "0")]
    assert [entry["id"] for entry in first["entries"] + second["entries"]] == everything
    assert (len(first["entries"]), second["next_before"]) == (50, None)


def test_an_undo_is_made_only_after_a_yes_to_its_plan(home, agent):
    id = edit(home)
    for answer in ["decline", "cancel"]:
        assert not agent.call("undo", answer, ids=[id])["done"]
    assert home.read("foo/SKILL.md") == "Wrong.\n"
    assert agent.call("undo", "accept", session="s1")["done"]
    assert "Do foo." in home.read("foo/SKILL.md")
    assert ["restore foo/SKILL.md" in question for question in agent.questions] == [True] * 3
    assert home.run("log")[0]["actor"] == "user"


def test_a_question_names_the_session_what_goes_away_and_what_is_uncertain_first(home, ledger, agent):
    for number in range(20):
        home.write(f"s{number}/SKILL.md", "Right.")
    home.run("record")
    with ledger.attribute(session="turn-17"):
        home.write("bar/SKILL.md", "Wrong.")
        home.run("record", "-m", "by another scan")
        for number in range(20):
            home.write(f"s{number}/SKILL.md", "Wrong.")
        home.write("zed/SKILL.md", "New.")
    assert agent.call("undo", "decline", session="turn-1")["session"] == "turn-17"
    lines = agent.questions[0].splitlines()
    assert re.fullmatch(r"Taking back 22 changes \(1 uncertain\)\. Session turn-17 of agent, last at .*", lines[0])
    assert lines[1:3] == ["To remove: zed. To change 21: bar and others.", "May be someone else's change: bar"]


def test_a_question_tells_a_move_from_a_removal_and_says_when(home, agent):
    start = home.run("log")[0]["id"]
    (home.skills / ".archive").mkdir()
    (home.skills / "foo").rename(home.skills / ".archive/foo")
    home.run("record", "--actor", "curator")
    assert agent.call("restore", "decline", skill="foo")["skills"] == ["move .archive/foo to foo"]
    home.write(".archive/foo/notes", "New.")
    home.write("bar/notes", "New.")
    agent.call("restore", "decline", all=True, at=start)
    moved, rewound = [question.splitlines() for question in agent.questions]
    assert re.fullmatch(r"Taking back 1 change \(archive\) by curator, recorded 2.*", moved[0])
    assert moved[1] == "To move: .archive/foo to foo."
    assert re.fullmatch(rf"Going back to 2.*, just after the entry {start}\.", rewound[0])
    assert rewound[1] == "To change 2: .archive/foo and others, removing 2 files. To move: .archive/foo to foo."


def test_a_skill_that_goes_from_inside_another_is_named(home, agent):
    start = home.run("log")[0]["id"]
    (home.skills / "foo/SKILL.md").unlink()
    home.write("foo/mine/SKILL.md", "Mine.")
    home.run("record")
    assert agent.call("restore", all=True, at=start)["skills"] == ["remove foo/mine", "bring back foo"]


def test_every_skill_that_goes_is_counted_and_leads_and_a_template_is_none(home, agent):
    start = home.run("log")[0]["id"]
    for name in ["a-loose-file", "bar/templates/SKILL.md", "pack/SKILL.md", "pack/mine/SKILL.md"]:
        home.write(name, name)
    home.run("record")
    assert agent.call("restore", "decline", all=True, at=start)["skills"] == [
        "remove pack",
        "remove pack/mine",
        "remove a-loose-file",
        "change bar, removing 1 file",
    ]
    assert agent.questions[0].splitlines()[1].startswith("To remove 2 skills and 1 other path: pack and others.")


def test_a_file_that_gives_way_to_a_folder_is_removed(home, agent):
    home.write("foo/notes/one", "One.")
    with_the_folder = home.run("record")["entries"][0]["id"]
    shutil.rmtree(home.skills / "foo/notes")
    home.write("foo/notes", "All in one.")
    assert agent.call("restore", all=True, at=with_the_folder)["skills"] == ["change foo, removing 1 file"]


def test_files_that_are_already_where_a_skill_moves_are_not_removed(home, agent):
    home.write("foo/notes", "The same.")
    before_the_move = home.run("record")["entries"][0]["id"]
    (home.skills / "foo").rename(home.skills / "moved")
    home.run("record")
    home.write("foo/notes", "The same.")
    assert agent.call("restore", all=True, at=before_the_move)["skills"] == ["move moved to foo"]


def test_a_skill_that_gives_way_to_an_earlier_one_of_its_name_is_removed(home, agent):
    start = home.run("log")[0]["id"]
    shutil.rmtree(home.skills / "foo")
    home.run("record")
    home.write("foo/SKILL.md", "Years of other work.")
    home.run("record")
    skills = agent.call("restore", all=True, at=start)["skills"]
    assert skills == ["remove the present foo", "bring back the earlier foo"]
    assert "another skill had its name" in agent.call("restore", skill="foo", at=start)["warnings"][0]


def test_an_ignored_file_makes_no_change_of_a_move_or_a_removal(home, agent):
    home.write("foo/inner/SKILL.md", "Goes along.")
    home.run("record")
    (home.skills / "foo").rename(home.skills / "moved")
    for name in ["moved/.DS_Store", "new/SKILL.md", "new/__pycache__/a.pyc"]:
        home.write(name, "New.")
    home.run("record", "--actor", "agent", "--session", "s1")
    report = agent.call("undo", "accept", session="s1")
    assert report["skills"] == ["remove new", "move moved to foo"]
    assert report["outcome"].startswith("Done in part; `plan`")
    assert report["plan"][0].startswith("keep moved/ (it holds ignored")


def test_the_warning_of_a_block_comes_before_lesser_ones(home, agent):
    start = home.run("log")[0]["id"]
    home.write("../later/a/SKILL.md", "Later.")
    home.run("root", "add", "later")
    home.run("trust", "block", "bar", "-y")
    agent.call("restore", "decline", all=True, at=start)
    assert agent.questions[0].splitlines()[2].startswith("Warning 1 of 2: skills:bar stays blocked")


def test_blocks_are_told_first_and_leave_room_for_what_is_left_out(home, agent):
    blocked = [f"s{number}" for number in range(10)]
    for name in blocked:
        home.write(f"{name}/SKILL.md", name)
        home.run("record")
        home.run("trust", "block", name, "-y")
        home.write(f"{name}/SKILL.md", name)
    home.run("record")
    for name in ["foo", *blocked]:
        shutil.rmtree(home.skills / name)
    home.run("record")
    home.write("foo/SKILL.md", "Another.")
    home.run("record")
    assert agent.call("restore", "accept", all=True)["warnings"][1].endswith("unless forced: foo")
    assert agent.questions[0].splitlines()[2].startswith("Warning 1 of 2: 10 skills stay blocked")


def test_all_warnings_are_counted_and_a_doubt_leads_them(home, ledger, agent):
    links = [home.skills / f"link{number}" for number in range(12)]
    for link in links:
        link.symlink_to("../gone")
    home.run("record")
    with ledger.attribute(session="turn-17"):
        home.write("bar/SKILL.md", "Wrong.")
        home.run("record", "-m", "by another scan")
        for link in links:
            link.unlink()
            link.symlink_to("foo")
    agent.call("undo", "decline", session="turn-17")
    lines = agent.questions[0].splitlines()
    assert lines[2] == "May be someone else's change: bar (see also 12 warnings below)"
    assert (lines[3].split(":")[0], lines[13]) == ("Warning 1 of 12", "(and 2 more)")


def test_a_root_that_is_one_skill_goes_by_its_name(home, agent):
    home.write("../solo/SKILL.md", "Right.")
    home.run("root", "add", "solo")
    home.write("../solo/SKILL.md", "Wrong.")
    assert agent.call("undo", ids=[home.run("record")["entries"][0]["id"]])["skills"] == ["change solo"]


def test_a_tracked_file_is_found_by_the_name_that_results_give_it(home, agent):
    (home.path / "notes.md").write_text("Right.")
    home.run("root", "add", "notes.md")
    (home.path / "notes.md").unlink()
    home.run("record")
    assert agent.call("cat", skill="~/notes.md")["code"] == "denied"
    assert agent.call("restore", "accept", skill="~/notes.md")["skills"] == ["bring back ~/notes.md"]
    assert (home.path / "notes.md").read_text() == "Right."


def test_a_conflict_leads_a_plan_that_is_cut_short(home, agent):
    for number in range(60):
        home.write(f"bar/{number}", "New.")
    edit(home)
    home.write("foo/SKILL.md", "Later.\n")
    home.run("record")
    assert agent.call("undo", session="s1")["plan"][0].startswith("conflict foo/SKILL.md (")


def test_without_elicitation_it_gives_the_plan_and_a_command_that_works(home, agent):
    home.write("it's $x/SKILL.md", "Odd.")
    home.run("record")
    shutil.rmtree(home.skills / "it's $x")
    report = agent.call("restore", skill="it's $x")
    assert (report["done"], len(report["plan"]), (home.skills / "it's $x").exists()) == (False, 1, False)
    environment = {**home.env, "PATH": str(PROGRAM.parent)}
    subprocess.run(report["command"] + " -y", shell=True, env=environment, check=True, capture_output=True)
    assert home.read("it's $x/SKILL.md") == "Odd."


def test_a_yes_does_not_cover_a_plan_that_has_changed_meanwhile(home, agent):
    shutil.rmtree(home.skills / "foo")

    def answer():
        shutil.rmtree(home.skills / "bar")
        return "accept"

    assert agent.call("restore", answer, all=True)["code"] == "stale_plan"
    assert not (home.skills / "foo").exists()
    assert agent.questions[0].startswith("Taking back 1 change (delete) by unknown, not recorded yet.")


def test_no_yes_lifts_a_lock_or_a_block_or_overrules_a_conflict(home, agent):
    first = edit(home)
    edit(home, "Later.\n")
    assert "has conflicts" in agent.call("undo", "accept", ids=[first])["outcome"]
    for decision in [["lock", "foo"], ["trust", "block", "bar", "-y"]]:
        id = home.run(*decision)["entries"][-1]["id"]
        assert "Only the user" in agent.call("undo", "accept", ids=[id])["outcome"]
    assert agent.call("restore", "accept", skill="foo", at=first)["code"] == "locked"
    assert agent.questions == []


def test_no_tool_shows_a_file_that_stays_on_this_machine(home, agent):
    start = home.run("log")[0]["id"]
    home.write("foo/.env", "SECRET one\n")
    home.write("foo/.gitignore", "private.txt\n")
    home.write("foo/private.txt", "SECRET two\n")
    (home.skills / "foo/link").symlink_to(".env")
    (home.path / "settings.json").write_text("SECRET three\n")
    results = [agent.call("diff")]
    home.run("root", "add", "settings.json")
    home.run("record")
    (home.skills / "foo/.env").rename(home.skills / "bar/renamed")
    (home.skills / "foo/.gitignore").unlink()
    home.run("record")

    results += [agent.call("show", id=entry["id"]) for entry in home.run("log")]
    results += [agent.call("diff", **{"from": start})]
    assert "foo/private.txt has changed" in results[-1]["text"]
    for skill, file in [("foo", ".env"), ("foo", "link"), ("foo", "private.txt"), ("bar", "renamed")]:
        results.append(agent.call("cat", skill=skill, file=file))
    results.append(agent.call("cat", skill=str(home.path / "settings.json")))
    assert [result["code"] for result in results[-5:]] == ["denied"] * 5
    assert "SECRET" not in json.dumps(results)


def test_an_ignored_file_stays_hidden_once_its_skill_is_gone_and_an_empty_secret_hides_nothing(home, agent):
    home.run("config", "set", "gitignore", "false")
    for name, text in [
        ("foo/private.txt", "SECRET"),
        ("foo/.gitignore", "private.txt"),
        ("bar/.env", ""),
        ("bar/e", ""),
    ]:
        home.write(name, text)
        home.run("record")
    shutil.rmtree(home.skills / "foo")
    home.run("record")
    assert agent.call("cat", skill="foo", file="private.txt")["code"] == "denied"
    assert not any("SECRET" in agent.call("show", id=entry["id"])["text"] for entry in home.run("log"))
    assert "Do foo." in agent.call("cat", skill="foo")["text"]
    assert agent.call("cat", skill="bar", file="e")["text"] == ""
