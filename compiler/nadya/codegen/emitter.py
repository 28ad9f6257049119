"""One LLVM module, and a builder with structured control flow for each of its functions."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING, NamedTuple

from llvmlite import ir as llvm

from nadya.codegen.folding import FoldingBuilder
from nadya.codegen.layout import I1, I8, I32, I64, NULL, POINTER, Value, suffix_of, word

if TYPE_CHECKING:
    from nadya.codegen.line_tables import LineTables

_HOT_COUNT = 4096


class Routine(NamedTuple):
    """A function of the run-time support, emitted into a module when it is first called."""

    name: str
    result: Value
    parameters: Sequence[Value]
    body: Callable[..., None]
    """Takes an Emitter and the arguments."""
    attributes: Sequence[str] = ("noinline",)


class _Written(NamedTuple):
    """Stands for the blocks of a function after its prologue."""

    text: str

    def descr(self, buffer: list[str]) -> None:
        buffer.append(self.text)


class Unit:
    def __init__(
        self, lines: "LineTables | None" = None, is_single_threaded: bool = False, hears_signals: bool = False
    ) -> None:
        self.module = llvm.Module("nadya")
        self.lines, self.is_single_threaded = lines, is_single_threaded
        self.attributes: list[str] = []
        """For every function that is defined from now on."""
        self.cpu_attributes: list[str] = []
        """The same, but not for the run-time support, which code for any CPU may call."""
        self.has_fma, self.checks_stack = True, False
        self.hears_signals = hears_signals
        """Whether Python calls it, and so handles its signals."""
        self.is_device = False
        """On a GPU all memory is aligned, and there is no libc."""
        self._data: dict[bytes, Value] = {}
        self.made: dict[Hashable, Value] = {}
        """The functions for each type that needs its own."""
        self.constants: dict[Hashable, Value] = {}
        self.unchecked_callees: defaultdict[Value, list[Value]] = defaultdict(list)
        """What each function calls, or hands on to be called, without first checking the stack."""
        self.begun: list[Value] = []
        """The functions that have a body, or are being given one."""

    @contextmanager
    def writing_out(self) -> Iterator[None]:
        """The functions that are begun inside are then kept as text, which takes far less memory."""
        first = len(self.begun)
        yield
        for function in () if self.lines else self.begun[first:]:  # Line tables reorder the blocks at the end.
            text: list[str] = []
            for block in function.blocks[1:]:
                block.descr(text)
                block.instructions.clear()
                block.terminator = None
            function.blocks[1:], function.scope = [_Written("".join(text))], None
        del self.begun[first:]

    def define(self, name: str, result: Value, parameters: Sequence[Value], attributes: Sequence[str] = ()) -> Value:
        return self._define(name, result, parameters, ["nounwind", *attributes, *self.cpu_attributes])

    def _define(self, name: str, result: Value, parameters: Sequence[Value], attributes: Sequence[str]) -> Value:
        function = llvm.Function(self.module, llvm.FunctionType(result, parameters), name)
        function.linkage = "internal"
        set.update(function.attributes, attributes, self.attributes)  # llvmlite knows no attribute with a value.
        return function

    def routine(self, routine: Routine) -> Value:
        function = self.module.globals.get(routine.name)
        if function is None:
            function = self._define(routine.name, routine.result, routine.parameters, ["nounwind", *routine.attributes])
            routine.body(Emitter(self, function), *function.args)
        return function

    def variable(self, name: str, type_: Value, linkage: str = "internal", initial: Value = None) -> Value:
        """It is made when it is first asked for, by default of zeros."""
        if name not in self.module.globals:
            variable = llvm.GlobalVariable(self.module, type_, name)
            variable.linkage, variable.type = linkage, POINTER
            if linkage != "external":
                variable.align, variable.initializer = 8, type_(None) if initial is None else initial
        return self.module.globals[name]

    def constant(self, initializer: Value) -> Value:
        variable = self.variable(f".constant{len(self.module.globals)}", initializer.type, "private", initializer)
        variable.global_constant = True
        return variable

    def data(self, content: bytes) -> Value:
        if content not in self._data:
            self._data[content] = self.constant(llvm.Constant(llvm.ArrayType(I8, len(content)), bytearray(content)))
        return self._data[content]


class Emitter(FoldingBuilder):
    def __init__(self, unit: Unit, function: Value) -> None:
        self.unit = unit
        unit.begun.append(function)
        self.prologue = llvm.IRBuilder(function.append_basic_block())
        super().__init__(function.append_basic_block())
        self.prologue.position_before(self.prologue.branch(self.block))

    def append_basic_block(self, name: str = "") -> Value:
        """Numbered in the order of their making."""
        block = self.function.append_basic_block()
        block.number = len(self.function.blocks) - 1
        return block

    # Memory

    def slot(self, type_: Value, initial: Value = None) -> Value:
        """Stack memory. Any initial value is stored here and now."""
        pointer = self.prologue.alloca(type_)
        pointer.type = POINTER
        if initial is not None:
            self.store(initial, pointer)
        return pointer

    def scratch(self, type_: Value, count: Value) -> Value:
        """Stack memory of a size that is known only at run time."""
        memory = self.alloca(type_, count)
        memory.type = POINTER
        return memory

    def get(self, type_: Value, pointer: Value) -> Value:
        return self.load(pointer, typ=type_, align=None if self.unit.is_device else 1)

    def put(self, pointer: Value, value: Value) -> Value:
        return self.store(value, pointer, align=None if self.unit.is_device else 1)

    def offset(self, pointer: Value, count: Value | int, type_: Value = I8, inbounds: bool = False) -> Value:
        return self.gep(pointer, [word(count) if isinstance(count, int) else count], inbounds, source_etype=type_)

    def member(self, pointer: Value, type_: Value, index: int) -> Value:
        return self.gep(pointer, [I32(0), I32(index)], inbounds=True, source_etype=type_)

    def size_of(self, type_: Value) -> Value:
        return self.ptrtoint(self.offset(NULL, 1, type_), I64)

    def pack(self, type_: Value, parts: Sequence[Value]) -> Value:
        value = llvm.Constant(type_, None)
        for index, part in enumerate(parts):
            value = self.insert_value(value, part, index)
        return value

    def unpack(self, value: Value) -> list[Value]:
        return [self.extract_value(value, index) for index in range(len(value.type.elements))]

    # Calls

    def call(
        self, function: Value, arguments: Sequence[Value], name: str = "", tail: str = "", is_checked: bool = False
    ) -> Value:
        named = () if is_checked else (function, *arguments)
        self.unit.unchecked_callees[self.function] += [each for each in named if isinstance(each, llvm.Function)]
        return super().call(function, arguments, name, tail=tail)

    def run(self, routine: Routine, *arguments: Value) -> Value:
        return self.call(self.unit.routine(routine), arguments)

    def call_at(self, address: Value, result: Value, *arguments: Value) -> Value:
        """llvmlite calls only through a typed pointer."""
        typed = copy(address)
        typed.type = llvm.PointerType(llvm.FunctionType(result, [argument.type for argument in arguments]))
        return self.call(typed, arguments)

    def opaque(self, function: Value) -> Value:
        """Its address, as the type that C's functions are declared to take."""
        return llvm.FormattedConstant(POINTER, function.get_reference())

    def external(self, name: str, result: Value, *arguments: Value, fixed: int | None = None) -> Value:
        """Call libc, or an intrinsic. A variadic function has `fixed` parameters."""
        function = self.unit.module.globals.get(name)
        if function is None:
            type_ = llvm.FunctionType(result, [argument.type for argument in arguments[:fixed]], fixed is not None)
            function = llvm.Function(self.unit.module, type_, name)
        return self.call(function, arguments)

    def intrinsic(self, name: str, *arguments: Value, result: Value = None) -> Value:
        """One that is overloaded on its first argument's type."""
        type_ = arguments[0].type
        return self.external(f"llvm.{name}.{suffix_of(type_)}", result or type_, *arguments)

    def copy_bytes(self, target: Value, source: Value, count: Value) -> None:
        self.external("memcpy", POINTER, target, source, count)

    # Comparisons

    def equal(self, left: Value, right: Value | int) -> Value:
        return self.icmp_unsigned("==", left, left.type(right) if isinstance(right, int) else right)

    def unequal(self, left: Value, right: Value | int) -> Value:
        return self.icmp_unsigned("!=", left, left.type(right) if isinstance(right, int) else right)

    def canonical_bool(self, byte: Value) -> Value:
        """0 or 1, lane by lane. To NumPy, any byte but 0 is true."""
        return self.zext(self.unequal(byte, 0), byte.type)

    # Control

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        head, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(head)
        self.position_at_end(head)
        self.cbranch(condition(), body, after)
        self.position_at_end(body)
        yield
        self.branch(head)
        self.position_at_end(after)

    @contextmanager
    def count(self, times: Value, properties: Sequence[Value] = (), is_hot: bool = False) -> Iterator[Value]:
        """A loop from 0, with `llvm.loop` properties. `times` is unsigned.

        Unless it is told which loop is hot, LLVM gives as many registers to the remainder of a vector loop as to that.
        """
        before, head, body, after = self.block, *(self.append_basic_block() for _ in range(3))
        self.branch(head)
        self.position_at_end(head)
        counter = self.phi(I64)
        counter.add_incoming(word(0), before)
        test = self.cbranch(self.icmp_unsigned("<", counter, times), body, after)
        if is_hot:
            test.set_weights([_HOT_COUNT, 1])
        self.position_at_end(body)
        yield counter
        counter.add_incoming(self.add(counter, word(1), flags=["nuw"]), self.block)
        back_edge = self.branch(head)
        if properties:
            identity = self.distinct_metadata()
            identity.operands = (identity, *properties)
            back_edge.set_metadata("llvm.loop", identity)
        self.position_at_end(after)

    def as_written(self) -> list[Value]:
        """The properties of a loop that is not worth vectorising or unrolling."""
        return [self.not_vectorised(), self.module.add_metadata(["llvm.loop.unroll.disable"])]

    def not_vectorised(self) -> Value:
        return self.module.add_metadata(["llvm.loop.vectorize.enable", I1(0)])

    def unrolling(self, count: int) -> Value:
        return self.module.add_metadata(["llvm.loop.unroll.count", I32(count)])

    def interleaving(self, vectors: int) -> Value:
        """A loop property. Asking for a width would let LLVM reorder float sums, and complain when it cannot comply."""
        return self.module.add_metadata(["llvm.loop.interleave.count", I32(1 << vectors.bit_length() - 1)])

    def distinct_metadata(self) -> Value:
        return _DistinctNode(self.module, [], name=str(len(self.module.metadata)))


class _DistinctNode(llvm.MDValue):  # type: ignore[misc]
    """llvmlite merges equal metadata nodes, but LLVM tells loops and access groups apart by identity."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    def descr(self, buffer: list[str]) -> None:
        buffer.append("distinct ")
        super().descr(buffer)
