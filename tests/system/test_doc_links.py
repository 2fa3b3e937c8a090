"""The links between the pages of the manual."""

import re
from pathlib import Path

from support.programs import SOURCE

PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted(SOURCE.glob("docs/**/*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def relative_links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor, or "", of each link."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    pairs = [target.partition("#")[::2] for target in targets if "://" not in target]
    return [((page.parent / name if name else page).resolve(), anchor) for name, anchor in pairs]


def broken_links(page: Path) -> list[str]:
    return [
        f"{file.name}#{anchor}".rstrip("#")
        for file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_missing_file_and_missing_heading_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The job's `--end`\n[a](#the-jobs---end) [b](page.md#gone) [c](gone.md) `x[1](y)`\n"
        "```sh\n# gone\n```\n"
    )
    assert broken_links(page) == ["page.md#gone", "gone.md"]


def test_every_link_leads_somewhere():
    assert {str(page): broken for page in PAGES if (broken := broken_links(page))} == {}


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in relative_links(page) if file != page}
    assert set(PAGES) - linked <= {SOURCE / "README.md"}
