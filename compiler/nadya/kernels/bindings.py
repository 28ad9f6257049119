"""Turns the bindings, assignments and allocations of lowered IR into statements of a kernel. Part of `extraction`."""

from collections.abc import Container
from itertools import product
from math import prod

from nadya.diagnostics.model import Span
from nadya.ir import build, failures, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.floats import from_bytes
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, Aggregate, Scalar, Tensor, is_subview
from nadya.kernels import indices, trees
from nadya.kernels.guards import Refusal
from nadya.kernels.nodes import Affine, Array, Create, Get, Put, Set
from nadya.kernels.operands import Operands
from nadya.kernels.surroundings import Surroundings
from nadya.kernels.tallies import Tallies, largest_magnitude, term_of
from nadya.kernels.views import View
from nadya.limits import MAX_TENSOR_BYTES
from nadya.regions.symbolic import ONE, constant

_MOST_LISTED = 32


class Bindings(Operands):
    def __init__(self, surroundings: Surroundings, span: Span, lasting: Container[ir.Local]) -> None:
        """`lasting` are used after the kernel."""
        super().__init__(surroundings, span)
        self.lasting = lasting
        self.body: list[ir.Statement] = []
        self.made: dict[ir.Local, Array] = {}
        """The tensors that its outermost statements allocate."""
        self.size_checks: list[ir.Statement] = []
        self._unchecked: list[tuple[Array, Span]] = []
        """A result that is allocated first checks its own size, unless a later check would overtake that."""
        self._joined: set[ir.Local] = set()
        self._earlier = trees.effects_of([])
        self._is_outermost = True
        self._tallies = Tallies(self.guard)

    def _let(self, let: ir.Let) -> list[ir.Statement]:
        local, value = let.local, let.value
        if local in self._joined:
            return [Set(let.span, self._variable(local), self.expression(value))]
        result: list[ir.Statement] = []
        if isinstance(value, low.Allocate):
            result = self._allocate(local, value)
        elif is_subview(local.type):
            self.views[local] = self.borrowed(value)
        else:
            for path, part in self._leaves_of(value):
                if is_subview(part.type):
                    self.views[local, path] = self.borrowed(part)
                else:
                    result += self._bind(local, path, self.expression(part))
        self.defined.add(local)
        return result

    def _leaves_of(self, value: ir.Expr, path: ir.Path = ()) -> list[tuple[ir.Path, ir.Expr]]:
        if not isinstance(value.type, Aggregate) or value.type.owns_memory:
            return [(path, value)]
        if isinstance(value, ir.MakeTuple):
            items = value.items
        elif isinstance(value, ir.Read | ir.Move):
            items = [build.read(field, value.span) for field in build.fields_of(value.place)]
        else:
            return [(path, value)]
        return [found for at, item in enumerate(items) for found in self._leaves_of(item, (*path, at))]

    def _bind(self, local: ir.Local, path: ir.Path, value: ir.Expr, changes: bool = False) -> list[ir.Statement]:
        changes = changes or local in self.assigned or (local.mutable and self._is_outermost)
        parts = list(walk.descendants(value))
        is_of_indices = all(isinstance(part, Affine | ir.Const | ir.Apply) for part in parts) and len(parts) < 32
        is_fixed = isinstance(value, Get) and value.local not in self.assigned and not value.local.mutable
        if not changes and (is_fixed or (is_of_indices and (len(parts) == 1 or value.type is BOOL))):
            self.values[local, path] = value
            return []
        own = ir.Local(local.name, value.type, ir.Role.TEMPORARY, local.span, changes)
        self.values[local, path] = trees.get(own)
        return [Set(value.span, own, value, declares=True)]

    def _variable(self, local: ir.Local) -> ir.Local:
        known = self.values.get((local, ()))
        if isinstance(known, Get) and known.local.mutable:
            return known.local
        shared = self.surroundings.own is not None and local not in self.surroundings.own
        if shared or local in self.defined or not isinstance(local.type, Scalar):
            raise Refusal(f"it assigns `{local.name}` as a whole" if local.name else "it replaces a whole value")
        return local

    def _assign(self, assign: ir.Assign) -> ir.Statement:
        place = assign.place
        if place.is_view:
            array, at, always_exists = self.element(place)
            return Put(assign.span, array, at, self.expression(assign.value), always_exists)
        if place.steps:
            raise Refusal(f"it assigns `{place}`, which is in memory")
        local = self._variable(place.local)
        if (term := term_of(assign)) and (magnitude := largest_magnitude(added := self.expression(term))) is not None:
            value = walk.changed(assign.value, operands=[trees.get(local), added], proved=True)
            return self._tallies.add(Set(assign.span, local, value), magnitude)
        return Set(assign.span, local, self.expression(assign.value))

    def _allocate(self, local: ir.Local, allocate: low.Allocate) -> list[ir.Statement]:
        assert isinstance(local.type, Tensor)
        element, shape = local.type.element, tuple(map(self.index, allocate.extents))
        for extent in shape:
            self.guard.require(extent)
        room = tuple(self.guard.extreme(extent, True) for extent in shape)
        array = Array(local.name, element, room)
        if self.body or not self._is_outermost or local not in self.lasting:
            self._require_room(array, allocate.span)
        else:
            self._unchecked.append((array, allocate.span))
        self.new_arrays.add(array)
        self.views[local] = View(array, shape)
        if self._is_outermost:
            self.made[local] = array
        created: list[ir.Statement] = [Create(allocate.span, array)]
        if allocate.initial is None:
            return created
        size, sizes = element.bits // 8, [extent.known or 0 for extent in shape]
        if not 0 < prod(sizes) == len(allocate.initial) // size <= _MOST_LISTED:
            raise Refusal("it lists a large tensor")
        for number, at in enumerate(product(*map(range, sizes))):
            value = ir.Const(element, allocate.span, from_bytes(allocate.initial[number * size :][:size], element))
            created.append(Put(allocate.span, array, tuple(map(constant, at)), self.expression(value)))
        return created

    def _require_room(self, array: Array, span: Span) -> None:
        """As written, it is an error to allocate a tensor that is too large, even one that then needs no memory."""
        size = prod([indices.larger(extent, 1) for extent in array.extents], start=ONE)
        room = -size + MAX_TENSOR_BYTES * 8 // array.element.bits
        # A host can see what was stored through a borrow before the failure.
        has_stored = any(isinstance(s, Array) and s.place and not s.place.is_direct for s in self._earlier.writes)
        if not self._is_outermost or has_stored or room.known is not None:
            self.guard.require(room)
            return
        if self._unchecked:
            self._require_room(*self._unchecked.pop())
        # It is sure to be reached, so it can fail at once, and needs no second version of the loops.
        fits = low.Succeeds(BOOL, span, [build.binary(Op.GE, self.general_index(room), build.index(0, span))])
        extents = list(map(self.general_index, array.extents))
        self.size_checks.append(low.Check(span, fits, failures.too_large(len(extents)), extents))
