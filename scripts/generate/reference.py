"""The tables of functions in docs/reference/operations.md. The prose around them is kept."""

import ast
import copy
import importlib
import re

from generate.public_names import functions_in

TABLE_HEAD = "| Function | Arguments | Description |\n|---|---|---|\n"


def arguments_of(function: ast.FunctionDef) -> str:
    arguments = copy.deepcopy(function.args)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(arguments).replace("'", '"')


def table(functions: dict[str, ast.FunctionDef]) -> str:
    """Functions with the same arguments and the same opening paragraph share a row."""
    rows: dict[tuple[str, str], list[str]] = {}
    for name, function in functions.items():
        summary = (ast.get_docstring(function) or "").split("\n\n")[0]
        cells = arguments_of(function), " ".join(summary.split()).replace("|", r"\|")
        rows.setdefault(cells, []).append(f"`{name}`")
    return TABLE_HEAD + "".join(
        f"| {', '.join(names)} | `({arguments})` | {summary} |\n"
        for (arguments, summary), names in rows.items()
    )


def with_tables(page: str, stub: str) -> str:
    """Each section of python/src/module.cpp fills the table under the heading of its name."""
    unlisted = functions_in(ast.parse(stub).body)
    for heading, names in importlib.import_module("treadle._core")._sections.items():
        start = page.index(f"\n## {heading}\n")
        old = re.compile(re.escape(TABLE_HEAD) + r"(\|.*\n)*").search(page, start)
        if old is None:
            raise LookupError(f"the reference has no table of functions under {heading}")
        new = table({name: unlisted.pop(name) for name in names if name in unlisted})
        page = page[: old.start()] + new + page[old.end() :]
    if unlisted:
        raise LookupError(f"these are in no section of python/src/module.cpp: {list(unlisted)}")
    return page
