"""Makes programs of the manual's code samples. See docs/internals/testing.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("*/README.md")), *sorted(ROOT.glob("docs/*/*.md"))]
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]

RUN = {"python", "cpp", "c"}
NOT_RUN = {"", "text", "sh", "console", "json", "cmake"}

BLOCK = re.compile(
    r"^(?:<!-- needs (?P<needs>[^\n]+) -->\n)?"
    r"(?:<!-- given\n(?P<given>(?:(?!-->)[^\n]*\n)*)-->\n)?"
    r"```(?P<language>\S*)\n(?P<code>.*?)^```$",
    re.M | re.S,
)
INCLUDE = re.compile(r"^#include .*$", re.M)
PROMISE = re.compile(r"(?:#|//) prints (.+)$", re.M)

PRELUDES = {
    "python": "import numpy as np\nimport treadle as td\n",
    "cpp": "#include <treadle/treadle.hpp>\n#include <cstdlib>\n#include <iostream>\n"
    "namespace td = treadle;\n",
    "c": "#include <treadle/treadle.h>\n#include <stdio.h>\n#include <stdlib.h>\n",
}


@dataclass
class Script:
    """The samples of one page that have one language and the same needs, with their lines."""

    page: Path
    language: str
    needs: tuple[str, ...]
    is_whole_program: bool
    pieces: list[tuple[int, str]] = field(default_factory=list)

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.pieces[0][0]}-{self.language}"

    @property
    def text(self):
        return "".join(code for _, code in self.pieces)

    @property
    def promised_lines(self):
        return PROMISE.findall(self.text)


def scripts_of(page):
    text = page.read_text()
    scripts = {}
    for block in BLOCK.finditer(text):
        language = block["language"]
        assert language in RUN | NOT_RUN, f"{page} has a sample in {language}, which nothing runs"
        if language in RUN:
            needs = tuple((block["needs"] or "").split())
            is_whole = "int main(" in block["code"]
            key = block.start() if is_whole else (language, needs)
            script = scripts.setdefault(key, Script(page, language, needs, is_whole))
            for part in ("given", "code"):
                if block[part]:
                    script.pieces.append((text.count("\n", 0, block.start(part)) + 1, block[part]))
    return list(scripts.values())


def python_program(script):
    """Each sample is on its own line of the page, so a traceback points there."""
    source = ""
    for line, code in script.pieces:
        source += "\n" * (line - 1 - source.count("\n")) + code
    prelude = "" if "import treadle as td" in source else PRELUDES["python"]
    return f"{prelude}exec(compile({source!r}, {str(script.page)!r}, 'exec'))"


def native_program(scripts):
    """Runs the script whose position is its argument. One compile for many saves time."""
    if scripts[0].is_whole_program:
        return scripts[0].text
    lines = [PRELUDES[scripts[0].language]]
    lines += [include for script in scripts for include in INCLUDE.findall(script.text)]
    lines.append("int main(int count, char** words) {")
    for position, script in enumerate(scripts):
        lines.append(f"if (atoi(words[count - 1]) == {position})")
        # A sample sees the names of those before it, and may declare them again.
        for line, code in script.pieces:
            lines += ["{", f'#line {line} "{script.page}"', INCLUDE.sub("", code)]
        lines.append("}" * len(script.pieces))
    return "\n".join([*lines, "return 0; }\n"])
