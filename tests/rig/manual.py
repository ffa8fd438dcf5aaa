"""Takes the examples out of the manual, so that tests run what readers copy."""

import re

from tests.rig import REPOSITORY


def blocks(page: str, language: str) -> list[str]:
    """Return a page's fenced blocks in one language, in order."""
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\b[^\n]*\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
