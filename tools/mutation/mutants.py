"""The mutants of a source file. Each weakens or moves one guard."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_BOUNDARIES: dict[type[ast.cmpop], ast.cmpop] = {
    ast.Lt: ast.LtE(),
    ast.LtE: ast.Lt(),
    ast.Gt: ast.GtE(),
    ast.GtE: ast.Gt(),
}
_ONE_SIDED: dict[type[ast.cmpop], list[ast.cmpop]] = {
    ast.Eq: [ast.LtE(), ast.GtE()],
    ast.NotEq: [ast.Lt(), ast.Gt()],
}
_OPPOSITES = {"all": "any", "any": "all", "min": "max", "max": "min"}
_COUNT = re.compile(r"len\(.*|.*(size|seq|index)( [-+] 1)?")

Change = tuple[ast.AST, ast.AST]
"""A node, and what replaces it."""


class Mutant(NamedTuple):
    function: str
    name: str
    """Unique in its file. It holds no line number, so it outlives edits elsewhere."""
    line: int
    source: bytes
    """The whole file, mutated."""


def _only_raises(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and [type(step) for step in node.body] == [ast.Raise] and not node.orelse


def _constants(node: ast.AST, *values: bool) -> Iterator[Change]:
    return ((node, ast.Constant(value)) for value in values)


def _comparisons(node: ast.Compare) -> Iterator[Change]:
    for place, operator in enumerate(node.ops):
        others = [_BOUNDARIES[type(operator)]] if type(operator) in _BOUNDARIES else []
        if any(_COUNT.fullmatch(ast.unparse(side)) for side in [node.left, *node.comparators]):
            others += _ONE_SIDED.get(type(operator), [])
        for other in others:
            yield (
                node,
                ast.Compare(node.left, [*node.ops[:place], other, *node.ops[place + 1 :]], node.comparators),
            )
    if len(node.ops) > 1:
        yield node, ast.Compare(node.left, node.ops[:-1], node.comparators[:-1])
        yield node, ast.Compare(node.comparators[0], node.ops[1:], node.comparators[1:])


def _changes(node: ast.AST, parent: ast.AST) -> Iterator[Change]:
    match node:
        case ast.If() if _only_raises(node):  # To refuse everything is no interesting fault.
            yield from _constants(node.test, False)
        case ast.If() | ast.IfExp():
            yield from _constants(node.test, False, True)
        case ast.comprehension():
            for condition in node.ifs:
                yield from _constants(condition, False, True)
        case ast.match_case(guard=ast.expr() as guard):
            yield from _constants(guard, True)
        case ast.BoolOp():
            for operand in node.values:
                rest = [other for other in node.values if other is not operand]
                yield node, ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
        case ast.Compare():
            yield from _comparisons(node)
            if isinstance(parent, ast.Assign | ast.Return | ast.GeneratorExp):
                yield from _constants(node, False, True)
        case ast.Raise() if not _only_raises(parent):
            yield node, ast.Pass()
        case ast.Expr(value=ast.Call() as call) if not ast.unparse(call).startswith("logger."):
            yield node, ast.Pass()
        case ast.Call(func=ast.Name(id=name)) if name in _OPPOSITES:
            changed = copy.copy(node)
            changed.func = ast.Name(_OPPOSITES[name])
            yield node, changed


def _walk(parent: ast.AST, scope: str) -> Iterator[tuple[str, Change]]:
    for node in ast.iter_child_nodes(parent):
        if scope:
            yield from ((scope, change) for change in _changes(node, parent))
        named = isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        yield from _walk(node, f"{scope}.{node.name}".lstrip(".") if named else scope)


def _describe(old: ast.AST, new: ast.AST) -> str:
    """Leaves out messages and the operands that stay, so that rewording or adding one renames nothing."""
    match old, new:
        case ast.Raise(exc=ast.Call(func=called)) | ast.Expr(value=ast.Call(func=called)), _:
            return f"without {'raise ' * isinstance(old, ast.Raise)}{ast.unparse(called)}(...)"
        case ast.BoolOp(), _ if not isinstance(new, ast.Constant) or new in old.values:
            kept = [new] if new in old.values else new.values
            return f"without {ast.unparse(next(operand for operand in old.values if operand not in kept))}"
    return f"{ast.unparse(old)} -> {ast.unparse(new)}"


def mutants(source: bytes) -> Iterator[Mutant]:
    lines, seen = source.splitlines(keepends=True), Counter[str]()
    for function, (old, new) in _walk(ast.parse(source), ""):
        name = f"{function}: {_describe(old, new)}"
        seen[name] += 1
        before = b"".join(lines[: old.lineno - 1]) + lines[old.lineno - 1][: old.col_offset]
        after = lines[old.end_lineno - 1][old.end_col_offset :] + b"".join(lines[old.end_lineno :])
        text = ast.unparse(new) if isinstance(new, ast.stmt) else f"({ast.unparse(new)})"
        mutated = before + text.encode() + after
        ast.parse(mutated)  # A file that cannot be imported would pass for a killed mutant.
        yield Mutant(function, name + f" #{seen[name]}" * (seen[name] > 1), old.lineno, mutated)
