"""One method for each command."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Literal, Union

from . import _reading
from ._program import Answer, Program, own_program
from ._results import Attribution, Change, Entry, Patch, Plan, Recorded, Session, Synced
from .errors import SkledgerError, UsageError

Actor = Literal["user", "agent", "curator", "unknown"]
StrPath = Union[str, "os.PathLike[str]"]
Moment = Union[str, date]
"""A time such as `yesterday` or `3d`. Where a state is meant, an entry's id or a snapshot's name will do too."""

_LOG = logging.getLogger("skledger")


def open(
    store: StrPath | None = None, *, env: Mapping[str, str] | None = None, program: StrPath | None = None
) -> Ledger:
    """Opens `store`, or else the user's store as the command finds it. Raises `NoStoreError` before `skledger init`.

    `env` replaces this process's environment for the program, and `program` the one in this wheel.
    """
    folder = None if store is None else Path(store).absolute()
    ledger = Ledger(Program(own_program() if program is None else Path(program), folder, env))
    ledger._run("config", ["get"], ["host"])
    return ledger


def _word(value: StrPath | date | int) -> str:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    word = str(value) if isinstance(value, (date, int)) else os.fspath(value)
    if "\0" in word:
        raise UsageError(f"{word!r} has a NUL, which no name or text can have")
    return word


def _flags(**values: StrPath | Sequence[StrPath] | date | int | None) -> list[str]:
    """Each value is joined to its flag, so that one which starts with a dash stays a value."""
    flags: list[str] = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            flags.append(flag)
        elif isinstance(value, (str, os.PathLike, date, int)):
            flags.append(f"{flag}={_word(value)}")
        else:
            flags.extend(f"{flag}={_word(one)}" for one in value)
    return flags


class Ledger:
    """A store and its roots. It holds nothing open, and threads can share it. Get one from `skledger.open`."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def record(
        self,
        *paths: StrPath,
        actor: Actor | None = None,
        session: str | None = None,
        tool: str | None = None,
        message: str | None = None,
    ) -> Recorded:
        """Records what has changed in the skills at these `paths` or with these names. With none, it records all."""
        flags = _flags(actor=actor, session=session, tool=tool, message=message)
        return _reading.recorded(self._run("record", flags, paths))

    def log(
        self,
        *,
        skill: str | None = None,
        root: StrPath | None = None,
        path: StrPath | None = None,
        actor: str | None = None,
        agent: str | None = None,
        action: str | None = None,
        session: str | None = None,
        batch: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        grep: str | None = None,
        host: str | None = None,
        limit: int | None = 20,
    ) -> list[Entry]:
        """The entries that match, newest first. A `limit` of `None` gives all."""
        where = _flags(skill=skill, root=root, path=path, host=host, since=since, until=until, limit=_limit(limit))
        who = _flags(actor=actor, agent=agent, session=session, whole_id=session is not None)
        what = _flags(action=action, batch=batch, grep=grep)
        return [_reading.entry(value) for value in self._run("log", [*where, *who, *what]).json]

    def show(self, id: str, *, host: str | None = None) -> Entry:
        """The entry whose id starts with `id`."""
        return _reading.entry(self._run("show", _flags(host=host), [id]).json)

    def diff(
        self,
        old: Moment | None = None,
        new: Moment | None = None,
        *,
        skill: str | None = None,
        root: StrPath | None = None,
        path: StrPath | None = None,
    ) -> list[Patch]:
        """Compares two states. `old` defaults to the last record, and `new` to the files as they are now."""
        if old is None and new is not None:
            raise UsageError("`new` needs `old`")
        states = [state for state in (old, new) if state is not None]
        answer = self._run("diff", _flags(skill=skill, root=root, path=path), states)
        return [_reading.patch(value) for value in answer.json]

    def sessions(self, *, agent: str | None = None, limit: int | None = 20) -> list[Session]:
        """The agents' sessions that have changed something, the latest first."""
        answer = self._run("sessions", _flags(agent=agent, limit=_limit(limit)))
        return [_reading.session(value) for value in answer.json]

    def plan(
        self,
        *ids: str,
        session: str | None = None,
        batch: str | None = None,
        last: bool = False,
        agent: str | None = None,
        certain: bool = False,
        only_deletions: bool = False,
        paths: Sequence[StrPath] | None = None,
        force: bool = False,
        exact: bool = False,
        skip_missing: bool = False,
        with_git: bool = False,
        actor: Actor | None = None,
        message: str | None = None,
    ) -> Plan:
        """What `undo` would do with the same arguments, so that a person can be asked first."""
        which = _flags(session=session, whole_id=session is not None, batch=batch, last=last, agent=agent)
        only = _flags(certain=certain, only_deletions=only_deletions, path=_some(paths))
        how = _flags(force=force, exact=exact, skip_missing=skip_missing, with_git=with_git)
        return self._plan("undo", [*which, *only, *how, *self._who(actor, message)], ids)

    def undo(
        self,
        *ids: str,
        session: str | None = None,
        batch: str | None = None,
        last: bool = False,
        agent: str | None = None,
        certain: bool = False,
        only_deletions: bool = False,
        paths: Sequence[StrPath] | None = None,
        force: bool = False,
        exact: bool = False,
        skip_missing: bool = False,
        with_git: bool = False,
        actor: Actor | None = None,
        message: str | None = None,
    ) -> Change:
        """Takes back entries, a `session`, a `batch` or the `last` session of an agent, and keeps later edits.

        It does not ask. It returns only if the files are as asked, and one conflict refuses all of it.
        """
        which = _flags(session=session, whole_id=session is not None, batch=batch, last=last, agent=agent)
        only = _flags(certain=certain, only_deletions=only_deletions, path=_some(paths))
        how = _flags(force=force, exact=exact, skip_missing=skip_missing, with_git=with_git)
        return self._change("undo", [*which, *only, *how, *self._who(actor, message)], ids)

    def plan_restore(
        self,
        skill: str | None = None,
        *,
        all: bool = False,
        at: Moment | None = None,
        paths: Sequence[StrPath] | None = None,
        force: bool = False,
        exact: bool = False,
        skip_missing: bool = False,
        with_git: bool = False,
        actor: Actor | None = None,
        message: str | None = None,
    ) -> Plan:
        """What `restore` would do with the same arguments."""
        flags = _flags(all=all, at=at, path=_some(paths))
        flags += _flags(force=force, exact=exact, skip_missing=skip_missing, with_git=with_git)
        return self._plan("restore", [*flags, *self._who(actor, message)], [] if skill is None else [skill])

    def restore(
        self,
        skill: str | None = None,
        *,
        all: bool = False,
        at: Moment | None = None,
        paths: Sequence[StrPath] | None = None,
        force: bool = False,
        exact: bool = False,
        skip_missing: bool = False,
        with_git: bool = False,
        actor: Actor | None = None,
        message: str | None = None,
    ) -> Change:
        """Brings back a deleted `skill`, or `all` the latest deletions, or with `at` an earlier state. It does not ask."""
        flags = _flags(all=all, at=at, path=_some(paths))
        flags += _flags(force=force, exact=exact, skip_missing=skip_missing, with_git=with_git)
        return self._change("restore", [*flags, *self._who(actor, message)], [] if skill is None else [skill])

    def sync(self) -> Synced:
        """Copies what is recorded and new to the remote."""
        return _reading.synced(self._run("sync", []))

    def attribute(
        self, actor: Actor = "agent", *, session: str | None = None, tool: str | None = None, message: str | None = None
    ) -> AbstractContextManager[Attribution]:
        """Records earlier changes as `unknown`, and those of the `with` block under this name, also if that raises.

        Changes to what is locked are then taken back. Recording never blocks a change, so a failure to record is
        logged and kept in the `Attribution`, and is not raised.
        """
        return self._attribute(actor=actor, session=session, tool=tool, message=message)

    @contextmanager
    def _attribute(self, **who: str | None) -> Iterator[Attribution]:
        call = self._program.start(["wrap", "--wait", *_flags(**who)])
        # An empty line says that the call is open. Only wrong arguments keep it from that.
        if call.first_byte() != b"\n":
            _, stderr = call.finish()
            raise UsageError(stderr.strip())
        attribution = Attribution()
        try:
            yield attribution
        finally:
            try:
                # A line ends it even if a child that was forked in the block has kept the pipe open.
                _fill_in(attribution, call.answer(b"\n"))
            except SkledgerError as failure:
                _LOG.warning("not recorded: %s", failure)
                attribution.failure = failure

    def _who(self, actor: Actor | None, message: str | None) -> list[str]:
        """Without a terminal, the command would take its caller for an agent."""
        environment = os.environ if self._program.environment is None else self._program.environment
        if actor is None and not environment.get("SKLEDGER_ACTOR"):
            actor = "unknown"
        return _flags(actor=actor, message=message)

    def _plan(self, command: str, flags: list[str], names: Sequence[str]) -> Plan:
        answer = self._program.run([command, "--dry-run", *flags, "--", *(_word(name) for name in names)])
        # A plan with conflicts fails too, and is still a plan.
        if "fingerprint" not in answer.json:
            raise _reading.failure(answer)
        planned = _reading.change(answer)
        as_planned = [*flags, *_flags(expect=answer.json["fingerprint"])]
        return Plan(
            planned.steps,
            planned.left,
            planned.warnings,
            planned.json,
            lambda: self._change(command, as_planned, names),
        )

    def _change(self, command: str, flags: list[str], names: Sequence[str]) -> Change:
        return _reading.change(self._run(command, ["--yes", *flags], names))

    def _run(self, command: str, flags: list[str], values: Sequence[StrPath | date] = ()) -> Answer:
        answer = self._program.run([command, *flags, "--", *(_word(value) for value in values)])
        if answer.has_failed:
            raise _reading.failure(answer)
        return answer


def _limit(limit: int | None) -> int:
    """The command takes 0 for all, which a caller who counts down to it does not mean."""
    if limit is not None and limit < 1:
        raise UsageError("`limit` must be at least 1, or None for all")
    return limit or 0


def _some(paths: Sequence[StrPath] | None) -> Sequence[StrPath] | None:
    """Without `--path`, the command acts on every path. A caller whose choice came out empty does not mean that."""
    if paths is None:
        return None
    # An iterator, such as that of `glob`, shows only now whether it is empty.
    listed: list[StrPath] = [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
    if not listed:
        raise UsageError("`paths` must name at least one path, or be None for all")
    return listed


def _fill_in(attribution: Attribution, answer: Answer) -> None:
    attribution.warnings = answer.warnings
    if "entries" in answer.json:
        attribution.entries = _reading.recorded(answer).entries
    if answer.has_failed:
        attribution.failure = _reading.failure(answer)
