"""Which instance stands for a generic declaration, in hovers and annotations."""

from nadya.analysis.checks import at_rank_one, file_findings, findings_of, first_instance
from nadya.ir.types import BOOL, F32, I32, STRING, UNKNOWN, Argument, Float, Integer, Type, write_arguments
from nadya.query.engine import Database
from nadya.semantics.sources import Instance
from nadya.semantics.spelling import literal
from nadya.semantics.templates import Header, header_of

_PLAIN: dict[Type, bool | str] = {BOOL: True, STRING: ""}


def used_instances(database: Database, declared: Instance) -> list[Instance]:
    """Those that its own file uses."""
    reached = file_findings(database, declared.item.path).reached
    used = [key for key in reached if isinstance(key, Instance) and key[:2] == declared[:2]]
    return sorted(used, key=lambda key: (write_arguments(key.arguments), key.ranks))


def example_of(database: Database, declared: Instance) -> Instance:
    """A template that is only called from Python or other files is shown for plain arguments, if any suit it."""
    first, header = first_instance(database, declared), header_of(database, declared)
    if not (first.arguments and header):
        return first
    for instance in used_instances(database, declared)[:1]:
        return instance
    for type_ in F32, I32:
        instance = at_rank_one(database, declared._replace(arguments=_plain_arguments(header, type_)))
        if UNKNOWN not in instance.arguments and not findings_of(database, instance).diagnostics:
            return instance
    return first


def _plain_arguments(header: Header, element: Type) -> tuple[Argument, ...]:
    bound: dict[str, Argument] = {}
    for parameter in header.template:
        type_ = header.type_of(parameter, bound)
        value = 2 if isinstance(type_, Integer) else 2.0 if isinstance(type_, Float) else _PLAIN.get(type_)
        bound[parameter.name] = (
            element if parameter.type is None else UNKNOWN if value is None else literal(type_, value)
        )
    return tuple(bound[parameter.name] for parameter in header.template)
