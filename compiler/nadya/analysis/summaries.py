"""Inferred lifetimes: the summary of each function that callers depend on in place of its body."""

from collections.abc import Hashable, Iterable

from nadya.analysis.reach import needs_of, reachable
from nadya.ir.borrow_sites import can_keep_borrow
from nadya.ownership.flow import Flow
from nadya.ownership.loans import Loans, Summary
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import body_of
from nadya.semantics.signatures import Passing, signature_of
from nadya.semantics.sources import Instance


def summaries_for(database: Database, callees: Iterable[Instance]) -> dict[Hashable, Summary]:
    return {callee: summary_of(database, callee) for callee in callees if has_summary(database, callee)}


def has_summary(database: Database, instance: Instance) -> bool:
    """Can it return a borrow, or store one where its caller can find it?"""
    signature = signature_of(database, instance._replace(ranks=()) if instance.ranks else instance)
    writable = (p.type for p in signature.parameters if p.passing is not Passing.LENT)
    return signature.result.holds_borrow or any(map(can_keep_borrow, writable))


@Query
def summary_of(database: Database, instance: Instance) -> Summary:
    return _solve_together(database, _recursive_group(database, instance))[instance]


@Query
def _summarised_callees(database: Database, instance: Instance) -> tuple[Instance, ...]:
    return tuple([callee for callee in needs_of(database, instance).calls if has_summary(database, callee)])


def _recursive_group(database: Database, instance: Instance) -> frozenset[Instance]:
    """The function, and those that it both reaches and is reached from."""
    callers: dict[Instance, list[Instance]] = {}
    for caller in reachable([instance], lambda key: _summarised_callees(database, key)):
        for callee in _summarised_callees(database, caller):
            callers.setdefault(callee, []).append(caller)
    return frozenset(reachable([instance], lambda key: callers.get(key, ())))


@Query
def _solve_together(database: Database, group: frozenset[Instance]) -> dict[Instance, Summary]:
    """The least solution, from summaries that borrow nothing."""
    flows = {member: Flow(body_of(database, member).function, database.poll) for member in group}
    callees = {member: _summarised_callees(database, member) for member in group}
    outside = {callee for called in callees.values() for callee in called if callee not in group}
    summaries = summaries_for(database, outside) | dict.fromkeys(group, Summary())
    pending = set(group)
    while pending:
        member = pending.pop()
        if (grown := Loans(flows[member], summaries).summary()) != summaries[member]:
            summaries[member] = grown
            pending.update(caller for caller in group if member in callees[caller])
    return {member: summaries[member] for member in group}
