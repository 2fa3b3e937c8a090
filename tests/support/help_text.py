"""Reads jobtop's help, and writes from it the lists of options in the manual page and the docs."""

import re
from dataclasses import dataclass
from pathlib import Path

from support.programs import run


@dataclass(frozen=True)
class Help:
    """What one command's --help says. Each dictionary maps an entry's label to its text."""

    usage: str
    description: str
    commands: dict[str, str]
    arguments: dict[str, str]
    options: dict[str, str]

    @property
    def option_names(self) -> set[str]:
        return option_names(" ".join(self.options))


def option_names(text: str) -> set[str]:
    """The long and short options that the text names."""
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-zA-Z]\b)", text))


def entries(block: str) -> dict[str, str]:
    """An entry starts in the third column, and its further lines are indented more."""
    found = {}
    for entry in re.split(r"\n  (?=\S)", block)[1:]:
        label, text = re.split(r"\s{2,}", entry, maxsplit=1)
        found[label] = " ".join(text.split())
    return found


def parse_help(text: str) -> Help:
    usage, description, *blocks = text.split("\n\n")
    sections = {block.split(":")[0]: entries(block) for block in blocks}
    return Help(
        usage=usage.splitlines()[0].removeprefix("Usage: "),
        description=" ".join(description.split()),
        commands=sections.get("Commands", {}),
        arguments=sections.get("Arguments", {}),
        options=sections["Options"],
    )


def all_help(jobtop: Path) -> dict[str, Help]:
    """The help of each command, by its name. The live view comes first, under the name ""."""
    first = parse_help(run([jobtop, "--help"]).out)
    others = {name: parse_help(run([jobtop, name, "--help"]).out) for name in first.commands}
    return {"": first, **others}


def title(name: str) -> str:
    return f"jobtop {name}" if name else "The live view"


def as_roff(helps: dict[str, Help]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"(?<![a-z])-", "\\\\-", text).replace("'", "\\(aq")

    def label(text: str) -> str:
        return text.replace("-", "\\-")

    lines = []
    for name, each in helps.items():
        lines += [f".SS {title(name)}", f".B {label(each.usage)}", ".PP", escape(each.description)]
        for key, text in {**each.arguments, **each.options}.items():
            lines += [".TP", f".B {label(key)}", escape(text)]
    return "\n".join(lines) + "\n"


def as_markdown(helps: dict[str, Help]) -> str:
    def code(text: str) -> str:
        """Marks quoted commands, options and paths as code."""
        pattern = (
            r"\"([^\"]+)\"|(?<!\w)'([^']+)'|(--[a-z-]+|\$\?|(?<!\S)/\S*\w|\w+\[\S+\w|\w+\[\w+\])"
        )
        return re.sub(pattern, lambda found: f"`{found[1] or found[2] or found[3]}`", text)

    lines = []
    for name, each in helps.items():
        lines += [f"### {title(name)}", "", "```text", each.usage, "```", ""]
        lines += [code(each.description), "", "| Argument or option | Meaning |", "|---|---|"]
        for key, text in {**each.arguments, **each.options}.items():
            lines.append("| `" + key.replace("|", "\\|") + f"` | {code(text)} |")
        lines.append("")
    return "\n" + "\n".join(lines) + "\n"
