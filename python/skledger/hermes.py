"""A plugin for Hermes Agent. It does what the shell hook does, and also tells the curator from the agent.

Nothing in here may break Hermes. Whatever fails is logged, and the tool runs.
"""

from __future__ import annotations

import functools
import importlib
import json
import logging
import os
import subprocess
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Protocol

from ._ledger import open as open_ledger
from ._program import own_program
from .errors import NoStoreError

_LOG = logging.getLogger("skledger.hermes")

_EVENTS = ("pre_llm_call", "pre_tool_call", "post_tool_call", "subagent_start", "on_session_end", "on_session_finalize")
# Of all that Hermes passes, only these are of use. The conversation is not among them.
_EXTRA_FIELDS = ("tool_call_id", "turn_id", "status", "platform", "parent_session_id", "child_session_id")
# The hook keeps its own, shorter time.
_TIMEOUT_SECONDS = 10
_REMEMBERED_SESSIONS = 16


class _PluginContext(Protocol):
    def register_hook(self, hook_name: str, callback: Callable[..., object]) -> None: ...


def register(ctx: _PluginContext) -> None:
    """Hermes calls this when it loads the plugin."""
    reporter = _Reporter(own_program())
    for event in _EVENTS:
        ctx.register_hook(event, functools.partial(reporter.report, event))
    try:
        _label_automatic_archiving()
    except Exception:
        _LOG.info("what the curator archives for its age will not be labelled", exc_info=True)


class _Reporter:
    """Passes Hermes' events to `skledger hook run`, and its replies back."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._sessions_of_the_curator: deque[str] = deque(maxlen=_REMEMBERED_SESSIONS)

    def report(self, event: str, /, **fields: Any) -> object:
        try:
            hook = subprocess.run(
                [self._program, "hook", "run", "hermes"],
                input=json.dumps(self._payload(event, fields), default=str).encode(),
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
            return json.loads(hook.stdout) if hook.stdout else None
        except Exception:
            _LOG.warning("could not report %s", event, exc_info=True)
            return None

    def _payload(self, event: str, fields: dict[str, Any]) -> dict[str, object]:
        """It has the shape that a shell hook gets, and `skledger_plugin`."""
        session = fields.get("session_id") or fields.get("parent_session_id") or ""
        if fields.get("platform") == "curator" and session not in self._sessions_of_the_curator:
            self._sessions_of_the_curator.append(session)
        is_a_review = _is_background_review()
        extra = {name: fields[name] for name in _EXTRA_FIELDS if name in fields}
        if fields.get("status") == "error":
            # It says whether the user refused the command.
            extra["result"] = fields.get("result")
        return {
            "hook_event_name": event,
            "session_id": session,
            # The review runs under the id of the session that it reviews, and has turns of its own.
            "agent_id": "review" if is_a_review else None,
            "tool_name": fields.get("tool_name"),
            "tool_input": fields.get("args"),
            "cwd": _working_folder(),
            "extra": extra,
            "skledger_plugin": {"is_curator": is_a_review or session in self._sessions_of_the_curator},
        }


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _is_background_review() -> bool:
    """True for the curator too. The function is internal to Hermes, so any release may have dropped it."""
    try:
        return bool(importlib.import_module("tools.skill_provenance").is_background_review())
    except Exception:
        _LOG.debug("the background review cannot be told from the agent", exc_info=True)
        return False


def _label_automatic_archiving() -> None:
    """The curator archives unused skills without any tool call, and so without any event."""
    curator: Any = importlib.import_module("agent.curator")
    archive_unused = curator.apply_automatic_transitions
    if getattr(archive_unused, "is_labelled_by_skledger", False):
        return

    @functools.wraps(archive_unused)
    def labelled(*arguments: object, **keywords: object) -> object:
        with ExitStack() as block:
            try:
                session = f"curator-{datetime.now(timezone.utc):%Y%m%d-%H%M%S}"
                call = open_ledger()._attribute(actor="curator", agent="hermes", session=session, tool="hermes curator")
                block.enter_context(call)
            except NoStoreError:
                pass
            except Exception:
                _LOG.warning("could not record the curator's work", exc_info=True)
            return archive_unused(*arguments, **keywords)

    labelled.__dict__["is_labelled_by_skledger"] = True
    curator.apply_automatic_transitions = labelled
