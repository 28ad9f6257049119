"""Every value that one scalar expression can be rewritten to.

Its forms are far too many to list, so they are shared, as in an e-graph: a class holds the forms that reversible rules
connect, and a form's operands are classes. A rule that goes one way leads from one class to another.
"""

from collections.abc import Hashable, Iterator
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from nadya.fastmath import table
from nadya.fastmath.expression import Expression, identity_of
from nadya.fastmath.table import Rule
from nadya.ir.operations import Op
from nadya.ir.terms import INPUT, NUMBER, Term, number

_Form: TypeAlias = tuple[str, tuple[int, ...], int | str]
_Bound: TypeAlias = dict[int | str, int]
_Values: TypeAlias = dict[Hashable, Any]

_EVALUATIONS_PER_FORM = 40


class Reachable(NamedTuple):
    values: list[Any]
    """The strict one first."""
    is_complete: bool


def reachable_values(expression: Expression, most_forms: int) -> Reachable:
    strict = expression.evaluate(expression.term)
    if not most_forms:
        return Reachable([strict], False)
    graph = _Graph(expression, most_forms)
    root = graph.add(expression.term, None)
    while graph.grow() and not graph.is_cut:
        pass
    classes = [graph.find(root)]
    for source in classes:  # The list grows.
        classes += graph.leads.get(source, set()).difference(classes)
    values = {identity_of(strict): strict} | {key: v for each in classes for key, v in graph.values(each).items()}
    return Reachable(list(values.values()), not graph.is_cut)


class _Graph:
    def __init__(self, expression: Expression, most_forms: int) -> None:
        self.expression, self.most_forms, self.is_cut = expression, most_forms, False
        self.leads: dict[int, set[int]] = {}
        self._rules: dict[str, list[Rule]] = {}
        self._final_rules: dict[str, list[Rule]] = {}
        for rule in table.rules_for(expression.allowed):
            rules = self._final_rules if rule.rewrite in table.FINAL else self._rules
            rules.setdefault(rule.before.op, []).append(rule)
        self._parents: list[int] = []
        self._class_of: dict[_Form, int] = {}
        self._forms: dict[int, list[_Form]] = {}
        self._values: dict[int, _Values] = {}
        self._results: dict[Hashable, tuple[Hashable, Any]] = {}

    def find(self, member: int) -> int:
        while (parent := self._parents[member]) != member:
            self._parents[member] = member = self._parents[parent]
        return member

    def add(self, term: Term, bound: _Bound | None) -> int:
        """With `bound`, the term is a pattern."""
        if bound is not None and term.op == INPUT:
            return self.find(bound[term.label])
        return self._add_form((term.op, tuple([self.add(operand, bound) for operand in term.operands]), term.label))

    def grow(self) -> bool:
        """Apply every rule once, everywhere. Says whether that found anything."""
        self._regroup()
        before, leads = self._size(), {source: list(targets) for source, targets in self.leads.items()}
        for source, form in [(source, form) for source, forms in self._forms.items() for form in forms]:
            if len(self._class_of) > 2 * self.most_forms:
                break
            op, operands, label = form
            for rule in self._rules.get(op, ()):
                for bound in self._matches(rule.before.operands, operands, {}):
                    self._apply(rule, source, bound)
            for at, operand in enumerate(operands):
                for target in leads.get(operand, ()):
                    changed = [self.find(each) for each in (*operands[:at], target, *operands[at + 1 :])]
                    self.leads.setdefault(source, set()).add(self._add_form((op, tuple(changed), label)))
        self.is_cut |= len(self._class_of) > 2 * self.most_forms
        self._regroup()
        self.is_cut |= len(self._class_of) > self.most_forms
        return self._size() != before

    def values(self, member: int) -> _Values:
        if member not in self._values:
            found = self._values[member] = {}
            for op, operands, label in self._forms[member]:
                if not operands:
                    found |= self._leaf(Term(op, (), label))
                    continue
                found |= self._combine(op, list(map(self.values, operands)))
                for rule in self._final_rules.get(op, ()):
                    for bound in self._matches(rule.before.operands, operands, {}):
                        found |= self._values_of_pattern(rule.after, bound)
        return self._values[member]

    def _size(self) -> tuple[int, int, int]:
        return len(self._class_of), len(self._forms), sum(map(len, self.leads.values()))

    def _add_form(self, form: _Form) -> int:
        if form not in self._class_of:
            self._class_of[form] = len(self._parents)
            self._parents.append(len(self._parents))
        return self.find(self._class_of[form])

    def _apply(self, rule: Rule, source: int, bound: _Bound) -> None:
        if rule.is_reversible:
            self._parents[self.add(rule.after, bound)] = self.find(source)
            return
        if rule is table.RECIPROCAL and (NUMBER, (), number(1).label) in self._forms[bound["x"]]:
            return  # 1 / y would go on to 1 * (1 / y) for ever.
        meets = self.expression.meets
        if all(any(meets(need, value) for value in self.values(bound[name]).values()) for need, name in rule.needs):
            self.leads.setdefault(source, set()).add(self.add(rule.after, bound))

    def _regroup(self) -> None:
        """Forms whose operands have been merged may now be equal, and then their classes are."""
        has_merged = True
        while has_merged:
            has_merged, forms, self._class_of = False, self._class_of, {}
            for (op, operands, label), member in forms.items():
                member = self.find(member)
                other = self.find(self._class_of.setdefault((op, tuple(map(self.find, operands)), label), member))
                has_merged, self._parents[member] = has_merged or other != member, other
        self._forms, self._values, leads, self.leads = {}, {}, self.leads, {}
        for form, member in self._class_of.items():
            self._forms.setdefault(self.find(member), []).append(form)
        for source, targets in leads.items():
            self.leads.setdefault(self.find(source), set()).update(map(self.find, targets))

    def _matches(self, patterns: tuple[Term, ...], classes: tuple[int, ...], bound: _Bound) -> Iterator[_Bound]:
        if not patterns:
            yield bound
        elif (pattern := patterns[0]).op == INPUT:
            if bound.get(pattern.label, classes[0]) == classes[0]:
                yield from self._matches(patterns[1:], classes[1:], {**bound, pattern.label: classes[0]})
        else:
            for op, operands, label in self._forms[classes[0]]:
                if op == pattern.op and label == pattern.label:
                    yield from self._matches(pattern.operands + patterns[1:], operands + classes[1:], bound)

    def _leaf(self, leaf: Term) -> _Values:
        return {identity_of(value := self.expression.evaluate(leaf)): value}

    def _values_of_pattern(self, pattern: Term, bound: _Bound) -> _Values:
        if pattern.op == INPUT:
            return self.values(bound[pattern.label])
        return self._combine(pattern.op, [self._values_of_pattern(operand, bound) for operand in pattern.operands])

    def _combine(self, op: str, operands: list[_Values]) -> _Values:
        found: _Values = {}
        for keys in product(*operands):
            if (op, keys) not in self._results:
                if len(self._results) > _EVALUATIONS_PER_FORM * self.most_forms:
                    self.is_cut = True
                    break
                value = self.expression.apply(Op(op), [values[key] for values, key in zip(operands, keys)])
                self._results[op, keys] = identity_of(value), value
            found.setdefault(*self._results[op, keys])
        return found
