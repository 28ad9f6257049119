"""What is known at one point of a function, with a journal so that a branch costs only what it changes."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.borrow_sites import sites_along, sites_of
from nadya.ir.changes import Changes, touches
from nadya.ir.types import BOOL, Aggregate, Integer, Reference, Struct, Tensor, Type, target_of
from nadya.regions.overlap import is_impossible
from nadya.regions.symbolic import NO_FACTS, Atom, Symbol, Value, all_of, any_of, constant, equal, variable
from nadya.regions.views import View
from nadya.shapes.knowledge import ANY_CONDITION, Condition, Known, KnownTensor, Shapes

UNNAMED = "?"

Changeable = dict[ir.Local, dict[ir.Path, Known]]


class State:
    def __init__(self, trace: dict[ir.Expr, Known] | None) -> None:
        self.trace = trace
        """What is known of each expression, if an editor asks."""
        self.result = Shapes([], {}, {}, {}, {}, {}, {})
        self.values: dict[ir.Local, Known] = {}
        self.facts = NO_FACTS
        self.depth = 0
        self.extents: set[Atom] = set()
        """Symbols that cannot be negative."""
        self.changeable: Changeable = {}
        """Values that a write through a borrow could change. They are forgotten whenever one might."""
        self.changed_by_loops: list[Changes] = []
        """For each loop around this point."""
        self.depths: dict[ir.Local, int] = {}
        self._elements: dict[tuple[object, ...], Value] = {}
        self._journal: list[tuple[ir.Local, Known, bool]] = []

    def report(self, code: Code, span: Span, message: str, hint: str = "") -> None:
        """A certain failure is a compile error only where it can be reached."""
        if not is_impossible(self.facts):
            self.result.diagnostics.append(Diagnostic(code, span, message, hint=hint))

    def fresh(self, type_: Type, name: str = "") -> Known:
        """Any value of a type."""
        if type(type_) is Integer:
            return variable(Symbol(name or UNNAMED, self.depth))
        if type(type_) is Tensor:
            return KnownTensor(tuple([self.fresh_extent(name, axis) for axis in range(type_.rank)]))
        if type(type_) is Reference:
            return self.fresh(type_.target, name)
        if type(type_) is Struct:
            fields = zip(type_.items, type_.info.fields, type_.info.extents)
            return [_with_extents(self.fresh(item, name and f"{name}.{field}"), fixed) for item, field, fixed in fields]
        if isinstance(type_, Aggregate):
            return [self.fresh(item, name and f"{name}[{position}]") for position, item in enumerate(type_.items)]
        return ANY_CONDITION if type_ is BOOL else None

    def for_now(self, place: ir.Place, fixed: tuple[int | None, ...] = ()) -> Known:
        """The value of a base that may change through a borrow. `fixed` are the extents that its struct declares."""
        local, path, type_ = place.local, place.path, place.type
        if isinstance(type_, Reference):
            return self.for_now(build.target(place))
        if isinstance(type_, Aggregate):
            extents = type_.info.extents if isinstance(type_, Struct) else [()] * len(type_.items)
            return list(map(self.for_now, build.fields_of(place), extents))
        if ir.ANY_SLOT in path:
            return self.fresh(type_)
        known = self.changeable.setdefault(local, {})
        if path not in known:
            # It is the same in all iterations of the loops that neither define nor change it.
            depth, loops = self.depth, enumerate(self.changed_by_loops, 1)
            varying = [at for at, changes in loops if touches(changes.get(local, ()), path)]
            self.depth = min(depth, max([self.depths.get(local, depth), *varying]))
            known[path] = _with_extents(self.fresh(type_, str(place)), fixed)
            self.depth = depth
        return known[path]

    def forget_changed(self, changes: Changes) -> None:
        for local, paths in changes.items():
            if known := self.changeable.get(local):
                self.changeable[local] = {path: value for path, value in known.items() if not touches(paths, path)}

    def fresh_extent(self, name: str = "", axis: int = 0) -> Value:
        symbol = Symbol(f"shape({name})[{axis}]" if name else UNNAMED, self.depth)
        self.extents.add(symbol)
        return variable(symbol)

    def set(self, local: ir.Local, value: Known) -> None:
        self._journal.append((local, self.values.get(local), local in self.values))
        self.values[local] = value

    def checkpoint(self) -> int:
        return len(self._journal)

    def roll_back(self, checkpoint: int) -> dict[ir.Local, Known]:
        """Undo the changes since a checkpoint, and give the values that they had reached."""
        reached = {local: self.values[local] for local, _, _ in self._journal[checkpoint:]}
        while len(self._journal) > checkpoint:
            local, value, existed = self._journal.pop()
            if existed:
                self.values[local] = value
            else:
                del self.values[local]
        return reached

    def chosen(self, condition: Condition, then: Value, otherwise: Value, name: str) -> Value:
        result = variable(Symbol(name or UNNAMED, self.depth))
        cases = all_of(condition.holds, equal(result, then)), all_of(condition.fails, equal(result, otherwise))
        self.facts = self.facts.given(any_of(*cases))
        return result

    def element(self, place: ir.Place, view: View, name: str) -> Value:
        """Of a tensor that cannot change, the same element is the same value."""
        local = place.local
        indices = view.levels([])[-1][0]
        borrows = [sites_of(local.type)[site].type for site in sites_along(local.type, place.path)]
        if local.mutable or ir.ANY_SLOT in place.path or any(borrow.exclusive for borrow in borrows):
            return variable(Symbol(name or UNNAMED, self.depth, may_be_stale=True))
        key = local, place.path, *indices
        if key not in self._elements:
            depths = [self.depths.get(local, self.depth), *[symbol.depth for at in indices for symbol in at.symbols()]]
            self._elements[key] = variable(Symbol(name or UNNAMED, min(self.depth, max(depths))))
        return self._elements[key]

    def merge(self, first: Known, second: Known, type_: Type, name: str) -> Known:
        """What holds whichever of two paths was taken."""
        type_ = target_of(type_)
        if isinstance(first, KnownTensor) and isinstance(second, KnownTensor):
            pairs = enumerate(zip(first.shape, second.shape))
            shape = tuple(a if a == b else self.fresh_extent(name, axis) for axis, (a, b) in pairs)
            return KnownTensor(shape, first.origin if first.origin is second.origin else None)
        if isinstance(first, list) and isinstance(second, list) and isinstance(type_, Aggregate):
            return [self.merge(a, b, item, "") for a, b, item in zip(first, second, type_.items)]
        is_same = first is second or (not isinstance(first, Condition) and first == second)
        return first if is_same else self.fresh(type_, name)


def _with_extents(known: Known, fixed: tuple[int | None, ...]) -> Known:
    if not (fixed and isinstance(known, KnownTensor)):
        return known
    return KnownTensor(tuple([extent if size is None else constant(size) for extent, size in zip(known.shape, fixed)]))
