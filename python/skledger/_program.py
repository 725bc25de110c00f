"""Finds the `skledger` program that came with this package, and runs it."""

from __future__ import annotations

import importlib.metadata
import json
import logging
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import ProgramError

_LOG = logging.getLogger("skledger")


def own_program() -> Path:
    """It never takes one from `PATH`, which may be of another release."""
    try:
        files = importlib.metadata.files("skledger") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    places = [Path(file.locate()) for file in files if file.name == "skledger"]
    # `pip install --target` puts it here, and lists it elsewhere.
    places.insert(0, Path(__file__).parent.parent / "bin" / "skledger")
    for place in places:
        if place.is_file():
            return Path(os.path.normpath(place))
    raise ProgramError("the skledger program of this package is gone", "install the package again")


@dataclass(frozen=True)
class Answer:
    """What one run has printed."""

    json: Any
    has_failed: bool
    warnings: tuple[str, ...]
    errors: tuple[str, ...]


def _lines_after(label: str, stderr: str) -> tuple[str, ...]:
    return tuple(line[len(label) :] for line in stderr.split("\n") if line.startswith(label))


@dataclass(frozen=True)
class Program:
    """The program, with the store and the environment that it is to use."""

    path: Path
    store: Path | None
    environment: Mapping[str, str] | None

    def start(self, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        """In a session of its own, a Ctrl-C for the caller does not stop it halfway."""
        store = [] if self.store is None else [f"--store={self.store}"]
        try:
            return subprocess.Popen(
                [str(self.path), *store, "--json", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self.environment,
                start_new_session=True,
            )
        except OSError as cause:
            raise ProgramError(f"could not run {self.path}: {cause.strerror}") from cause

    def run(self, arguments: Sequence[str]) -> Answer:
        return answer_of(self.start(arguments))


def answer_of(process: subprocess.Popen[bytes], last_input: bytes | None = None) -> Answer:
    """Waits for the end of `process`, and logs its warnings."""
    stdout, stderr_bytes = process.communicate(last_input)
    stderr = stderr_bytes.decode(errors="replace")
    warnings = _lines_after("warning: ", stderr)
    for warning in warnings:
        _LOG.warning("%s", warning)
    try:
        value = json.loads(stdout)
    except ValueError as cause:
        problem = f"skledger ended with status {process.returncode} and no answer: {stderr.strip()}"
        raise ProgramError(problem) from cause
    return Answer(value, process.returncode != 0, warnings, _lines_after("error: ", stderr))
