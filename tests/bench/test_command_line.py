"""`python -m bench` reaches every command that the README lists."""

import re
from pathlib import Path

import pytest

import bench
from bench.__main__ import main

README = Path(bench.__file__).with_name("README.md").read_text()
NAMES = re.findall(r"^\| (?:`\w+/` )?\| `(\w+)", README, re.MULTILINE)


def help_of(capsys, *words):
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*words, "--help"])
    return capsys.readouterr().out


def test_the_readme_and_the_help_list_the_same_commands(capsys):
    assert sorted(re.findall(r"^ {4}(\w+)", help_of(capsys), re.MULTILINE)) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_its_own_help(capsys, name):
    assert help_of(capsys, name).startswith(f"usage: python -m bench {name} ")
