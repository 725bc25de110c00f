"""A scratch home with two tracked skills, `foo` and `bar`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import skledger

PROGRAM = Path(sys.executable).parent / "skledger"


class Home:
    def __init__(self, path):
        self.path = path
        self.skills = path / "skills"
        self.env = {"HOME": str(path), "SKLEDGER_HOME": str(path / "store"), "PATH": "/usr/bin:/bin"}

    def write(self, name, text):
        (self.skills / name).parent.mkdir(parents=True, exist_ok=True)
        (self.skills / name).write_text(text)

    def read(self, name):
        return (self.skills / name).read_text()

    def run(self, *words):
        command = [PROGRAM, "--json", *words]
        done = subprocess.run(
            command, env=self.env, cwd=self.path, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    for name in ["foo", "bar"]:
        home.write(f"{name}/SKILL.md", f"---\nname: {name}\ndescription: Does {name}.\n---\nDo {name}.\n")
    home.run("init", "skills")
    return home


@pytest.fixture
def ledger(home):
    return skledger.open(env=home.env)
