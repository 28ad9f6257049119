"""DWARF line tables: which function and which line of Nadya each instruction comes from."""

from llvmlite import ir as llvm

import nadya
from nadya.codegen.layout import I32, Value
from nadya.diagnostics.model import Location

_WARN_OF_MISMATCH = I32(2)


class LineTables:
    def __init__(self, path: str, folder: str, is_optimised: bool) -> None:
        """Relative paths start at `folder`."""
        self._path, self._folder, self._is_optimised = path, folder, is_optimised
        self._module: Value = None
        self._unit: Value = None
        self._entered: dict[Value, int] = {}

    def begin(self, function: Value, name: str, where: Location) -> Value:
        """Gives the function's scope."""
        if self._module is None:
            self._describe(function.module)
        file, signature = self._file(where.file), self._add("DISubroutineType", types=self._module.add_metadata([None]))
        flags = llvm.DIToken("DISPFlagDefinition | DISPFlagLocalToUnit")
        fields = {"name": name, "scope": file, "file": file, "line": where.line, "scopeLine": where.line}
        subprogram = self._add("DISubprogram", True, **fields, type=signature, spFlags=flags, unit=self._unit)
        function.set_metadata("dbg", subprogram)
        return subprogram

    def enter(self, block: Value) -> None:
        self._entered.setdefault(block, len(self._entered))

    def put_blocks_in_order(self) -> None:
        """That of the text. A debugger steps to a line again for each separate piece of its code."""
        for function in self._module.functions:
            function.blocks.sort(key=lambda block: self._entered.get(block, -1))

    def location(self, subprogram: Value, where: Location | None) -> Value:
        if where is None:
            return self._add("DILocation", line=0, scope=subprogram)
        # Inlined and spliced code may come from another file.
        scope = self._add("DILexicalBlockFile", scope=subprogram, file=self._file(where.file), discriminator=0)
        return self._add("DILocation", line=where.line, scope=scope)

    def _describe(self, module: Value) -> None:
        self._module = module
        self._unit = self._add(
            "DICompileUnit",
            True,
            language=llvm.DIToken("DW_LANG_C99"),
            file=self._file(self._path),
            producer=f"nadya {nadya.__version__}",
            isOptimized=self._is_optimised,
            emissionKind=llvm.DIToken("FullDebug"),
        )
        module.add_named_metadata("llvm.dbg.cu", self._unit)
        for name, version in ("Dwarf Version", 4), ("Debug Info Version", 3):
            module.add_named_metadata("llvm.module.flags", [_WARN_OF_MISMATCH, name, I32(version)])

    def _file(self, path: str) -> Value:
        path, folder = (text.encode(errors="replace").decode() for text in (path, self._folder))
        return self._add("DIFile", filename=path, directory=folder)

    def _add(self, kind: str, is_distinct: bool = False, **fields: object) -> Value:
        return self._module.add_debug_info(kind, fields, is_distinct)
