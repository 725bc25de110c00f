"""The plugin, where Hermes is not as it expects. The tests with the real Hermes are among the scenarios."""

import importlib.metadata
import os
import shutil
import sys
import types

import pytest

from skledger import hermes


class Hooks(dict):
    def register_hook(self, hook_name, callback):
        self[hook_name] = callback


@pytest.fixture
def hooks(home, monkeypatch):
    monkeypatch.chdir(home.path)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    hooks = Hooks()
    [entry_point] = [one for one in importlib.metadata.distribution("skledger").entry_points if one.name == "skledger"]
    assert entry_point.group == "hermes_agent.plugins"
    entry_point.load().register(hooks)
    return hooks


def patch_foo(home, hooks, session):
    call = {"tool_name": "skill_manage", "args": {"action": "patch", "name": "foo"}, "session_id": session}
    reply = hooks["pre_tool_call"](**call, tool_call_id="1", event=object())
    if reply is None:
        home.write("foo/SKILL.md", f"By {session}.")
    hooks["post_tool_call"](**call, tool_call_id="1", result=b"\xff")
    return reply


def test_without_the_internal_function_the_agent_and_the_curator_are_still_told_apart(home, hooks, ledger):
    for session, platform in [("one", "cli"), ("two", "curator")]:
        hooks["pre_llm_call"](session_id=session, platform=platform)
        patch_foo(home, hooks, session)
    entries = ledger.log(action="edit")
    assert [(entry.session, entry.actor, entry.uncertain) for entry in entries] == [
        ("two", "curator", False),
        ("one", "agent", False),
    ]


def test_a_lock_blocks_the_tool(home, hooks):
    home.run("lock", "foo")
    assert patch_foo(home, hooks, "one")["action"] == "block"


def test_the_tool_runs_without_a_store_and_without_the_program(home, hooks, monkeypatch):
    shutil.rmtree(home.path / "store")
    assert patch_foo(home, hooks, "one") is None
    monkeypatch.setattr(hermes, "own_program", lambda: home.path / "gone")
    hermes.register(hooks)
    assert patch_foo(home, hooks, "two") is None


def test_the_archiving_of_the_curator_keeps_its_result_and_its_exceptions(home, hooks, ledger, monkeypatch):
    def archive(now):
        shutil.rmtree(home.skills / now)
        return {"archived": 1}

    curator = types.SimpleNamespace(apply_automatic_transitions=archive)
    monkeypatch.setitem(sys.modules, "agent.curator", curator)
    hermes.register(hooks)
    hermes.register(hooks)
    assert curator.apply_automatic_transitions(now="foo") == {"archived": 1}
    assert [(entry.actor, entry.uncertain) for entry in ledger.log(agent="hermes")] == [("curator", False)]
    with pytest.raises(FileNotFoundError):
        curator.apply_automatic_transitions(now="foo")
    shutil.rmtree(home.path / "store")
    assert curator.apply_automatic_transitions(now="bar") == {"archived": 1}
