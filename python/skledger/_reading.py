"""Turns the program's JSON into results and exceptions."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from . import errors
from ._program import Answer
from ._results import Change, Entry, Item, Omission, Patch, Recorded, Session, Step, Synced


def _time(text: str | None) -> datetime | None:
    # Before Python 3.11, `fromisoformat` takes no `Z`, and a fraction only of three or six digits.
    padded = re.sub(r"\.(\d+)", lambda fraction: "." + fraction[1][:6].ljust(6, "0"), text or "")
    try:
        return datetime.fromisoformat(padded.replace("Z", "+00:00"))
    except ValueError:
        return None


def _item(value: dict[str, Any]) -> Item:
    mode = value.get("mode")
    return Item(
        path=value["path"],
        kind=value.get("kind", "file"),
        sha256=value.get("sha256"),
        mode=None if mode is None else int(mode, 8),
        target=value.get("target"),
    )


def _item_if_any(value: dict[str, Any] | None) -> Item | None:
    return None if value is None else _item(value)


def entry(value: dict[str, Any]) -> Entry:
    """An entry of another writer may lack any key but its id."""
    evidence = value.get("evidence") or {}
    return Entry(
        id=value["id"],
        time=_time(value.get("ts")),
        actor=value.get("actor", "unknown"),
        action=value.get("action", ""),
        root=value.get("root", ""),
        skill=value.get("skill", ""),
        batch=value.get("batch", ""),
        agent=evidence.get("agent"),
        session=evidence.get("session_id"),
        tool=evidence.get("tool"),
        message=evidence.get("message"),
        uncertain=bool(evidence.get("uncertain")),
        before=tuple(_item(item) for item in value.get("before", ())),
        after=tuple(_item(item) for item in value.get("after", ())),
        json=value,
    )


def patch(value: dict[str, Any]) -> Patch:
    return Patch(
        root=value["root"],
        skill=value["skill"],
        path=value["path"],
        before=_item_if_any(value["before"]),
        after=_item_if_any(value["after"]),
        patch=value["patch"],
    )


def session(value: dict[str, Any]) -> Session:
    return Session(
        id=value["session"],
        agent=value["agent"],
        actor=value["actor"],
        started=_time(value["started"]),
        ended=_time(value["ended"]),
        entries=value["entries"],
        uncertain=value["uncertain"],
        skills=tuple(value["skills"]),
    )


def _step(value: dict[str, Any]) -> Step:
    return Step(
        root=value["root"],
        path=value["path"],
        decision=value["decision"],
        reason=value["reason"],
        before=_item_if_any(value["before"]),
        after=_item_if_any(value["after"]),
    )


def recorded(answer: Answer) -> Recorded:
    return Recorded(tuple(entry(value) for value in answer.json["entries"]), answer.warnings)


def change(answer: Answer) -> Change:
    return Change(
        entries=tuple(entry(value) for value in answer.json["entries"]),
        steps=tuple(_step(value) for value in answer.json["plan"]),
        left=tuple(Omission(one["root"], one["path"], one["reason"], one["failed"]) for one in answer.json["left"]),
        warnings=answer.warnings,
        json=answer.json,
    )


def synced(answer: Answer) -> Synced:
    value = answer.json
    return Synced(value["host"], value["entries"], value["blobs"], tuple(value["kept_local"]), answer.warnings, value)


def failure(answer: Answer) -> errors.SkledgerError:
    """For a program that has failed. One that has done part of its work gives its usual result, and no code."""
    value = answer.json if isinstance(answer.json, dict) else {}
    result: Change | Recorded | Synced | None = None
    code = "incomplete"
    if "plan" in value:
        result = change(answer)
    elif "blobs" in value:
        result = synced(answer)
        code = "damaged" if value.get("problem") else code
    elif "entries" in value:
        result = recorded(answer)
    code = value.get("code", code)
    classes = {
        known.code: known for known in errors.SkledgerError.__subclasses__() if known.__module__ == errors.__name__
    }
    message = value.get("error", "; ".join(answer.errors))
    error = classes.get(code, errors.SkledgerError)(message, value.get("hint"), value.get("candidates", ()), result)
    error.code = code
    return error
