"""`attr[…]`."""

from collections.abc import Sequence
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.files import is_core
from nadya.ir import nodes as ir
from nadya.ir.types import BOOL, IDX, STRING, UNIT, UNKNOWN, Literal
from nadya.semantics.context import Context
from nadya.semantics.signatures import Signature
from nadya.semantics.sources import Instance
from nadya.semantics.spelling import literal
from nadya.semantics.suggestions import similar_names
from nadya.syntax import tree

_OF_LOOPS, _OF_FUNCTIONS = ("Parallel", "Unroll", "Vectorize"), ("Extern", "Test")
ATTRIBUTES = (*_OF_LOOPS, *_OF_FUNCTIONS)
_LARGEST_HINT = 64


class LoopAttributes(NamedTuple):
    hints: ir.LoopHints
    is_parallel: bool


PLAIN_LOOP = LoopAttributes(ir.LoopHints(), False)


def read_loop_attributes(context: Context, attributes: Sequence[tree.Named], is_counted: bool) -> LoopAttributes:
    values: dict[str, int] = {}
    for attribute in attributes:
        name = attribute.name.text
        if name not in _OF_LOOPS:
            _report_misplaced(context, attribute, "a `fun`")
        elif name == "Parallel" and not is_counted:
            _report_misplaced(context, attribute, "a `for` loop")
        elif attribute.value is None and name != "Parallel":
            context.report(Code.INVALID_ARGUMENT, attribute, f"`{name}` needs a count", f"write `{name} : 4`")
        elif attribute.value is None:
            values[name] = True
        elif isinstance(value := context.fixed_value(attribute.value, BOOL if name == "Parallel" else IDX), Literal):
            values[name] = value.integer
            if name != "Parallel" and values[name] < 1:
                context.report(Code.INVALID_ARGUMENT, attribute.value, f"the count of `{name}` is at least 1")
    unroll, vectorize = (max(0, min(values.get(name, 0), _LARGEST_HINT)) for name in _OF_LOOPS[1:])
    hints = ir.LoopHints(unroll=unroll, vectorize=vectorize, one_thread=not values.get("Parallel", True))
    return LoopAttributes(hints, bool(values.get("Parallel")))


def check_declaration_attributes(context: Context, attributes: Sequence[tree.Named], instance: Instance) -> None:
    for attribute in attributes:
        name, signature = attribute.name.text, context.signature
        if name not in _OF_FUNCTIONS:
            if not is_core(context.item.path):
                _report_misplaced(context, attribute, "a loop")
        elif instance.member or not signature or signature.is_constructor:
            _report_misplaced(context, attribute, "a top-level `fun`")
        elif name == "Extern":
            _check_exported_name(context, attribute, signature)
        elif attribute.value or signature.parameters or instance.arguments or signature.result not in (UNIT, UNKNOWN):
            message = "a test is `attr[Test]` before a `fun` with no parameters, no template and no result"
            context.report(Code.SYNTAX, attribute, message, "it fails by `assert` or `except`")


def _check_exported_name(context: Context, attribute: tree.Named, signature: Signature) -> None:
    value = context.fixed_value(attribute.value, STRING) if attribute.value else literal(STRING, signature.name)
    if isinstance(value, Literal) and not str(value.value).isidentifier():
        context.report(Code.INVALID_ARGUMENT, attribute, f"{value} is not a name that C could call")
    elif isinstance(value, Literal):
        context.exported_name = str(value.value)


def _report_misplaced(context: Context, attribute: tree.Named, home: str) -> None:
    name = attribute.name.text
    if name in ATTRIBUTES:
        context.report(Code.SYNTAX, attribute.name, f"the attribute `{name}` belongs before {home}")
    else:
        context.report_unknown(attribute.name, f"there is no attribute `{name}`", similar_names(name, ATTRIBUTES))
