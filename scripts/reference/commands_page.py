"""The command line, from its own help."""

import inspect
from typing import Any

import typer.main
from markdown_text import joined, one_line, table

from engine.cli import app

INTRODUCTION = """
# Reference: the command line

`shelfcast COMMAND --help` prints the same, and `shelfcast --version` prints the version. This page is generated from
`engine/cli/` by `python scripts/reference`.

| Exit status | Meaning | What to do |
|---|---|---|
| 0 | Done | |
| 1 | The job could not finish: a full disk, a lost cluster or database, a folder in use. Or `--fail-on-alert` met a new alert | Run it again. Finished work is kept |
| 2 | The job or its input is wrong | Mend what the message names |
| 3 | The run finished, but its night is held | Mend the input and run again, or use `shelfcast release` |
"""  # noqa: E501


def page(old: str) -> str:
    blocks = [INTRODUCTION]
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        needed = [_spelled(each) for each in command.params if each.required and each not in arguments]
        words = [each.metavar if each.required else f"[{each.metavar}]" for each in arguments]
        rows = [(f"`{_spelled(each)}`", _default(each), one_line(each.help)) for each in command.params]
        blocks += [
            f"## `{name}`",
            inspect.cleandoc(command.help),
            f"`{' '.join(['shelfcast', name, *words, *needed])}`",
        ]
        blocks.append(table(["Argument or option", "Default", "Meaning"], rows))
    return joined(blocks)


def _spelled(parameter: Any) -> str:
    option = [parameter.opts[0]] if parameter.param_type_name == "option" else []
    return " ".join([*option, *filter(None, [parameter.metavar])])


def _default(parameter: Any) -> str:
    if getattr(parameter, "multiple", False):
        return "may be repeated"
    return "required" if parameter.required else f"`{parameter.default}`" if parameter.default else ""
