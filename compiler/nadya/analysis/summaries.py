"""Inferred lifetimes: the summary of each function that callers depend on in place of its body."""

from collections.abc import Hashable, Iterable

from nadya.analysis.reach import Cycles, needs_of
from nadya.ir.borrow_sites import can_keep_borrow
from nadya.ir.types import reference_to
from nadya.ownership.flow import Flow
from nadya.ownership.loans import Loans, Summary
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import body_of, outcome_of
from nadya.semantics.keys import Application, CalleeKey, Derived
from nadya.semantics.signatures import Passing, is_lent, signature_of


def summaries_for(database: Database, callees: Iterable[CalleeKey]) -> dict[Hashable, Summary]:
    return {callee: summary_of(database, callee) for callee in callees if has_summary(database, callee)}


def has_summary(database: Database, instance: CalleeKey) -> bool:
    """Can it return a borrow, or store one where its caller can find it?"""
    if isinstance(instance, Derived):
        return instance.wider is not None and instance.wider.holds_borrow
    if isinstance(instance, Application):
        result, passed = outcome_of(database, instance).result, (*instance.closure.items, *instance.arguments)
        writable = [type_ for type_ in passed if not is_lent(type_)]
    else:
        signature = signature_of(database, instance._replace(ranks=()) if instance.ranks else instance)
        result, writable = signature.result, [p.type for p in signature.parameters if p.passing is not Passing.LENT]
    writable += [reference_to(variable.type, variable.is_changed) for variable in instance.variables]
    return bool(result and result.holds_borrow) or any(map(can_keep_borrow, writable))


@Query
def summary_of(database: Database, instance: CalleeKey) -> Summary:
    return _solve_together(database, _RECURSION.group_of(database, instance))[instance]


@Query
def _summarised_callees(database: Database, instance: CalleeKey) -> tuple[CalleeKey, ...]:
    return tuple([callee for callee in needs_of(database, instance).calls if has_summary(database, callee)])


_RECURSION: Cycles[CalleeKey] = Cycles(_summarised_callees)


@Query
def _solve_together(database: Database, group: frozenset[CalleeKey]) -> dict[CalleeKey, Summary]:
    """The least solution, from summaries that borrow nothing."""
    flows = {member: Flow(body_of(database, member).function, database.poll) for member in group}
    callees = {member: _summarised_callees(database, member) for member in group}
    outside = {callee for called in callees.values() for callee in called if callee not in group}
    summaries = summaries_for(database, outside) | dict.fromkeys(group, Summary())
    callers: dict[CalleeKey, list[CalleeKey]] = {}
    for caller, called in callees.items():
        for callee in called:
            callers.setdefault(callee, []).append(caller)
    pending = set(group)
    while pending:
        member = pending.pop()
        if (grown := Loans(flows[member], summaries).summary()) != summaries[member]:
            summaries[member] = grown
            pending.update(callers.get(member, ()))
    return {member: summaries[member] for member in group}
