"""Write the manual's command and Python references, from the commands' help and the docstrings.

python tools/reference.py            # after changing either
python tools/reference.py --check    # as CI does
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import griffe

import affordant
from affordant.cli import app
from affordant.files import write_bytes

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Written by tools/reference.py. Change the docstrings, and run it again. -->\n"
COMMANDS = """# Commands

Results go to stdout, and progress and messages to stderr. Exit 0: all done. Exit 1: some inputs failed, each is named,
and the rest were done. Exit 2: a wrong call. Each command is also [a Python function](api.md).

"""
PYTHON = """# Python reference

What `import affordant` offers, and what that returns. [The Python API](api.md) has examples.
"""
# Public, though no public function's signature names them.
ALSO = ("demonstrations.write_examples", "recognition.runtime.Recognition", "ros2.parameters.Parameters")
_LINE = 100


def commands() -> str:
    text = app.generate_docs(output_format="markdown")
    return COMMANDS + text[text.index("* [`") :].replace(" *[default: False]*", "")


def python() -> str:
    package = griffe.load("affordant", search_paths=[ROOT / "src"], docstring_parser="google")
    named = [package[name] for name in (*affordant.__all__, *ALSO)]
    named = [each.final_target if each.is_alias else each for each in named]
    returned = [found for each in named for found in _returned_classes(each, package)]
    every = sorted({each.path: each for each in named + returned}.values(), key=lambda each: (each.is_class, each.name))
    return "\n".join([PYTHON, *(part + "\n" for each in every for part in _describe(each, "##"))])


def _returned_classes(item: griffe.Object, package: griffe.Module) -> Iterator[griffe.Object]:
    """Of a function, or of the model's methods."""
    for function in [item] if item.is_function else item.functions.values() if item.name == "GroundingModel" else []:
        for part in function.returns.iterate(flat=True) if isinstance(function.returns, griffe.Expr) else ():
            if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("affordant."):
                found = package[part.canonical_path.removeprefix("affordant.")]
                if found.is_class:
                    yield found.final_target if found.is_alias else found


def _describe(item: griffe.Object, level: str, owner: str = "") -> Iterator[str]:
    yield f"{level} {owner}{item.name}"
    if item.is_function:
        yield f"<!-- not run: a signature -->\n```python\n{_signature(item)}\n```"
    explained = {}
    owners = [*(item.mro() if item.is_class else ()), item]  # a base class explains the attributes that it adds
    for owner in owners:
        for section in owner.docstring.parsed if owner.docstring else ():
            if section.kind == "text":
                yield from [section.value] * (owner is item)
            else:
                explained |= {getattr(entry, "name", ""): entry.description for entry in section.value}
    members = [each for name, each in item.all_members.items() if not name.startswith("_")] if item.is_class else []
    rows = [_row(each, explained) for each in members if each.is_attribute and _is_for_users(each, explained)]
    if rows := rows or [f"| `{name}` | {_cell(text)} |" for name, text in explained.items()]:
        yield "\n".join([f"| {'Attribute' if item.is_class else 'Argument'} | Meaning |", "| --- | --- |", *rows])
    for method in (each for each in members if each.is_function and each.docstring):
        yield from _describe(method, "###", f"{item.name}.")


def _is_for_users(attribute: griffe.Attribute, explained: dict[str, str]) -> bool:
    return attribute.name in explained or "repr=False" not in str(attribute.value)


def _row(attribute: griffe.Attribute, explained: dict[str, str]) -> str:
    """A field's comment serves where no docstring explains it."""
    kind = f": {attribute.annotation}" if attribute.annotation else ""
    if "dataclass" in attribute.parent.labels and re.fullmatch(r"[\d.]+|'.*'", str(attribute.value)):
        kind += f" = {attribute.value}"
    comment = attribute.source.partition("  # ")[2].partition("\n")[0]
    text = explained.get(attribute.name) or (attribute.docstring.value if attribute.docstring else comment)
    return f"| `{_cell(attribute.name + kind)}` | {_cell(text[:1].upper() + text[1:])} |"


def _signature(function: griffe.Function) -> str:
    parts, is_starred = [], False
    for each in (each for each in function.parameters if each.name not in ("self", "cls")):
        star = {"variadic positional": "*", "variadic keyword": "**"}.get(each.kind.value, "")
        if each.kind.value == "keyword-only" and not is_starred:
            parts.append("*")
        is_starred |= bool(star) or each.kind.value == "keyword-only"
        parts.append(f"{star}{each.name}: {each.annotation}" + f" = {each.default}" * bool(each.default and not star))
    line = f"{function.name}({', '.join(parts)}) -> {function.returns}"
    listed = "".join(f"    {each},\n" for each in parts)
    return line if len(line) <= _LINE else f"{function.name}(\n{listed}) -> {function.returns}"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    is_check = parser.parse_args().check
    for name, text in (("commands.md", commands()), ("reference.md", python())):
        path, content = ROOT / "docs" / name, (NOTICE + text.rstrip() + "\n").encode()
        if not is_check:
            write_bytes(path, content)
        elif path.read_bytes() != content:
            sys.exit(f"{path} is out of date: run python tools/reference.py")


if __name__ == "__main__":
    main()
