"""The examples in docs/, so that tests can follow them to the letter."""

import re

from support.programs import SOURCE


def examples(page: str, heading: str, language: str) -> list[str]:
    """The blocks in that language under that heading."""
    text = (SOURCE / "docs" / page).read_text()
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks: list[str] = re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    assert blocks, f"{page} has no {language} under {heading}"
    return blocks
