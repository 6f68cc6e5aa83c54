"""Prints the Python package's public names and signatures, one a line, from its sources.

The native classes are read from `_core.pyi`, which CI compares with the built module.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(sys.argv[1])


def statements(path: Path) -> list[ast.stmt]:
    return ast.parse(path.read_text(encoding="utf-8")).body


def exported(path: Path) -> list[str]:
    assignments = (node for node in statements(path) if isinstance(node, ast.Assign))
    return list(ast.literal_eval(next(node.value for node in assignments if ast.unparse(node.targets[0]) == "__all__")))


def lines(name: str, node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    marks = "".join(f" @{ast.unparse(decorator)}" for decorator in node.decorator_list)
    if isinstance(node, ast.FunctionDef):
        yield f"{name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns) if node.returns else 'Any'}{marks}"
        return
    yield f"{name}: class({', '.join(ast.unparse(base) for base in [*node.bases, *node.keywords])}){marks}"
    # In their order, which is that of a dataclass's arguments.
    for member in node.body:
        if isinstance(member, ast.AnnAssign):
            yield f"{name}.{ast.unparse(member)}"
        elif isinstance(member, ast.FunctionDef) and (member.name[0] != "_" or member.name.endswith("__")):
            yield from lines(f"{name}.{member.name}", member)


sources = [node for path in sorted(PACKAGE.glob("_*.py*")) for node in statements(path)]
definitions = {node.name: node for node in sources if isinstance(node, ast.FunctionDef | ast.ClassDef)}
for module, file in [("rotvote", "__init__.py"), ("rotvote.io", "io.py")]:
    for name in sorted(set(exported(PACKAGE / file)) - {"io"}):
        print(*lines(f"{module}.{name}", definitions[name]), sep="\n")
