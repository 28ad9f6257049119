"""What to say of a value that has another type than the one that is needed."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Fix, enclosing
from nadya.ir import nodes as ir
from nadya.ir.types import (
    BOOL,
    STRING,
    UNIT,
    Closure,
    Float,
    Integer,
    Reference,
    Scalar,
    Struct,
    Type,
    Union,
    element_of,
    rank_of,
    target_of,
)
from nadya.ir.unions import closures_of
from nadya.semantics.context import Context
from nadya.semantics.float_widths import Declared
from nadya.semantics.mutability import missing_mut
from nadya.semantics.origins import traced

UNCALLED_HINT = "is an argument missing, or the `()` of a call?"
NO_VALUE_HINT = "a `fun` has a value only with `->`, an `if` only with an `else`, and a block's is its last statement's"


def report_mismatch(context: Context, value: ir.Expr, wanted: Type, target: ir.Place | Declared | None) -> None:
    context.note_mismatch(value.type, wanted)
    message = f"expected `{wanted}`, found {'another ' * (str(wanted) == str(value.type))}`{value.type}`"
    hint, fixes = _advice(value.type, wanted), _fixes(value, wanted)
    mismatch = Diagnostic(Code.TYPE_MISMATCH, value.span, message, hint=hint, fixes=fixes)
    if local := _lacking_mut(value, wanted):
        hint = f"define it with `let mut {local.name}`, and borrow it with `&mut`"
        mismatch = mismatch._replace(hint=hint, cause=missing_mut(context, local))
    context.diagnostics.append(traced(context, mismatch, [target, value] if target else [value], value.type, wanted))


def _lacking_mut(value: ir.Expr, wanted: Type) -> ir.Local | None:
    """`&mut x` of an immutable `x` is shared, so it would not help to say only `&mut`."""
    if not (isinstance(value, ir.Borrow) and isinstance(wanted, Reference) and value.place.type is wanted.target):
        return None
    local = value.place.local
    return local if local.role is ir.Role.BINDING and not (local.mutable or value.place.is_indirect) else None


def conversion_fix(value: ir.Expr, element: Type) -> Fix:
    if element is STRING:
        return enclosing("Convert with `toStr`", value.span, "toStr(", ")")
    is_lossy = not _holds_all_of(element, element_of(target_of(value.type)))
    title = f"Cast to `{element}`" + ", which may change the value" * is_lossy
    return enclosing(title, value.span, f"cast<{element}>(", ")")._replace(is_risky=is_lossy)


def _holds_all_of(wide: Type, narrow: Type) -> bool:
    if isinstance(wide, Integer) and isinstance(narrow, Integer):
        return wide.holds_all_of(narrow)
    if isinstance(wide, Float) and isinstance(narrow, Float):
        return wide.bits > narrow.bits
    return narrow is BOOL or (isinstance(wide, Float) and isinstance(narrow, Integer) and narrow.bits <= wide.precision)


def _fixes(value: ir.Expr, wanted: Type) -> tuple[Fix, ...]:
    if isinstance(wanted, Reference):
        sign = "&mut " if wanted.exclusive else "&"
        return (enclosing(f"Borrow with `{sign.strip()}`", value.span, sign),) * (value.type is wanted.target)
    is_number = isinstance(element_of(wanted), Scalar) and element_of(wanted) is not BOOL
    return (conversion_fix(value, element_of(wanted)),) * (is_number or wanted is STRING)


def _advice(actual: Type, wanted: Type) -> str:
    found, needed = target_of(actual), target_of(wanted)
    if (
        isinstance(found, Struct | Union)
        and isinstance(needed, Struct | Union)
        and found is not needed
        and str(found) == str(needed)
    ):
        paths = [item.path for item in (needed.info.item, found.info.item) if item]
        return (
            "the expected type is that of {}, and the other that of {}".format(*paths) if len(set(paths)) == 2 else ""
        )
    if isinstance(wanted, Reference):
        if target_of(actual) is not wanted.target:
            is_cast = element_of(found) is not element_of(needed) and isinstance(element_of(needed), Scalar)
            return f"a borrow converts nothing; borrow a value of `{element_of(needed)}`" * is_cast
        return f"borrow it with `{'&mut' if wanted.exclusive else '&'}`"
    actual = target_of(actual)
    if isinstance(actual, Closure):
        return "each closure has a type of its own" if closures_of(wanted) else UNCALLED_HINT
    if actual is UNIT:
        return NO_VALUE_HINT
    if wanted is UNIT:
        return "a `fun` that gives a value declares its type, as in `fun f() -> f32`"
    if isinstance(wanted, Union) and wanted.info.name == "Option" and actual in wanted.payloads:
        return "wrap it, as in `Some(x)`"
    if isinstance(actual, Union) and actual.info.name == "Option" and wanted in actual.payloads:
        return "take the value out with `match`"
    if isinstance(actual, Union) and actual.info.is_list and isinstance(element_of(wanted), Scalar):
        return "`[a; b]` is a linked list; a tensor is `tensor((2,), {a, b})`, and a shape or an index is `(m, n)`"
    if wanted is STRING:
        return "convert it with `toStr(…)`"
    if wanted is BOOL and isinstance(actual, Scalar):
        return "compare it, as in `x != 0`"
    if wanted is BOOL and element_of(actual) is BOOL:
        return "reduce it with `any(…)` or `all(…)`"
    if wanted is BOOL:
        return "only a `bool` is true or false; write the test out, as in `v.len() > 0`"
    if rank_of(actual) == rank_of(wanted) and all(isinstance(element_of(t), Scalar) for t in (actual, wanted)):
        return f"convert it with `cast<{element_of(wanted)}>(…)`"
    return ""
