"""The parser, --help, the manual pages, the docs and the completion name the same options."""

import os
import re
import tomllib

import pytest

from support.help_text import all_help, as_markdown, as_roff, option_names
from support.programs import SOURCE, run

MAN = SOURCE / "packaging/man"


@pytest.fixture(scope="module")
def helps(programs):
    return all_help(programs.jobtop)


def long_names(names):
    return {name for name in names if name.startswith("--")}


@pytest.mark.parametrize(
    ("path", "render"), [(MAN / "jobtop.1", as_roff), (SOURCE / "docs/usage.md", as_markdown)]
)
def test_generated_lists_are_current(helps, path, render):
    """With JOBTOP_WRITE_OPTIONS=1, this test writes the lists first."""
    pattern = r"(.*Generated from the help[^\n]*\n)(.*?)(^[^\n]*End of the generated part.*)"
    parts = re.fullmatch(pattern, path.read_text(), re.DOTALL | re.MULTILINE)
    assert parts, "the marks around the generated part are missing"
    wanted = parts[1] + render(helps) + parts[3]
    if os.environ.get("JOBTOP_WRITE_OPTIONS"):
        path.write_text(wanted)
    assert path.read_text() == wanted, "run this test with JOBTOP_WRITE_OPTIONS=1"


def test_help_command_prints_what_the_help_option_does(programs, helps):
    for name in helps:
        words = [name] if name else []
        printed = run([programs.jobtop, "help", *words])
        assert printed == run([programs.jobtop, *words, "--help"])
        assert printed.status == 0 and max(map(len, printed.out.splitlines())) <= 80
    run([programs.jobtop, "help", "sumary"]).assert_refused(2, "'sumary'", "summary")


def test_each_command_refuses_the_options_that_its_help_lacks(programs, helps):
    every_option = set().union(*(each.option_names for each in helps.values()))
    for name, each in helps.items():
        words = [name] if name else []
        for option in every_option - each.option_names:
            run([programs.jobtop, *words, option]).assert_refused(
                0 if name == "epilogue" else 2, f"'{option}' is not an option"
            )


def test_command_lines_in_the_docs_have_only_options_that_exist(helps):
    checked = 0
    for page in [SOURCE / "README.md", *(SOURCE / "docs").rglob("*.md")]:
        pattern = r"(?:^|`|\$ |\| )jobtop ([^`|\n#;&>]*)"
        for line in re.findall(pattern, page.read_text(), re.MULTILINE):
            first = line.partition(" ")[0]
            # Any other first word starts a sentence, or is the example of a recipe.
            if first in helps or first.startswith("-") or first == "JOBID" or first.isdigit():
                named = option_names(line.split(" -- ")[0])
                assert named <= helps.get(first, helps[""]).option_names, (page.name, line)
                checked += len(named)
    assert checked > 10


def complete(program, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
    script += '_jobtop "$1"; echo "${COMPREPLY[@]}"'
    file = SOURCE / "packaging/completion.bash"
    return set(run(["bash", "-c", script, file, program, *words]).out.split())


def test_completion_offers_each_commands_options_and_choices(programs, helps):
    commands = set(helps[""].commands)
    assert complete(programs.jobtop, "") == complete(programs.jobtop, "help", "") == commands
    for name, each in helps.items():
        words = [name] if name else []
        assert complete(programs.jobtop, *words, "--") == long_names(each.option_names)
        for label in each.options:
            if choices := re.fullmatch(r"(--\S+) ([a-z|]+)", label):
                offered = complete(programs.jobtop, *words, choices[1], "")
                assert offered == set(choices[2].split("|")), (name, label)
    assert complete(programs.jobtop, "summary", "--by", "") == {"name"}
    assert complete(programs.jobtop, "summary", "--from", "") == set()


def tags(page, section):
    """The tags of the paragraphs in one section of a manual page, each with its text."""
    text = (MAN / page).read_text().replace("\\-", "-")
    body = text.split(f"\n.SH {section}\n")[1].split("\n.SH ")[0]
    return dict(re.findall(r"^\.TP\n\.B (.*)\n((?:(?!\.TP).*\n?)*)", body, re.MULTILINE))


def test_daemons_manual_page_has_exactly_its_options(programs):
    labels = re.findall(r"^  (-\S+)", run([programs.jobtopd, "--help"]).out, re.MULTILINE)
    names = option_names(" ".join(labels))
    assert "--state-dir" in names
    assert option_names(" ".join(tags("jobtopd.8", "OPTIONS"))) == names
    assert complete(programs.jobtopd, "--") == long_names(names)


def test_configurations_manual_page_has_exactly_its_keys():
    """test_packages.py compares the commented configuration with what the parser takes."""
    commented = (SOURCE / "packaging/jobtop.toml").read_text()
    sections = tomllib.loads(re.sub(r"^#(?=\w+ =)", "", commented, flags=re.MULTILINE))
    listed = {
        tag.strip("[]"): set(re.findall(r"\\fB(\w+)\\fR", text))
        for tag, text in tags("jobtop.toml.5", "SECTIONS").items()
    }
    assert listed == {name: set(keys) for name, keys in sections.items()}
