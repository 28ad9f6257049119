"""Writes a new tensor over one that dies with the same loop, when each element is read before it is overwritten."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import trees
from nadya.kernels.nodes import Array, Create, Loop
from nadya.kernels.plan import Plan
from nadya.regions.symbolic import variable


def reuse_buffers(plan: Plan, block: ir.Block) -> ir.Block:
    """The new array takes the old one's name, and `plan.heirs` learns where its memory is, if that is from outside."""
    for new in [statement.array for statement in block if isinstance(statement, Create)]:
        created = {statement.array for statement in block if isinstance(statement, Create)}
        uses = [(s, trees.effects_of([s]).touched) for s in block if not isinstance(s, Create)]
        first = next((at for at, (_, touched) in enumerate(uses) if new in touched), None)
        if first is None or not isinstance(loop := uses[first][0], Loop):
            continue
        for old in [storage for storage in uses[first][1] if isinstance(storage, Array) and storage is not new]:
            is_free = old in plan.dying or (old in created and old not in plan.lasting)
            is_alike = (old.element, old.extents) == (new.element, new.extents)
            is_last_use = not any(old in touched for _, touched in uses[first + 1 :])
            if is_free and is_alike and is_last_use and _is_read_first([loop], old, new):
                if source := plan.heirs.pop(old, old.place):
                    plan.heirs[new] = source
                plan.note(
                    loop.span, f"In place: it takes the memory of {f'`{old.name}`' if old.name else 'an operand'}."
                )
                block = trees.renamed([s for s in block if not (isinstance(s, Create) and s.array is old)], {old: new})
                block = sorted(block, key=lambda statement: not isinstance(statement, Create))
                break
    return block


def _is_read_first(block: ir.Block, old: Array, new: Array) -> bool:
    effects = [trees.effects_of([statement]) for statement in block]
    first = next((at for at, own in enumerate(effects) if new in own.touched), len(block))
    if any(old in own.touched for own in effects[first + 1 :]):
        return False
    for statement in [s for s, own in zip(block[first : first + 1], effects[first:]) if old in own.touched]:
        if isinstance(statement, Loop):
            elements = [access.indices for access in trees.accesses_in([statement]) if access.array in (old, new)]
            if not any(all(index == variable(statement.counter) for index in axis) for axis in zip(*elements)):
                return False
        if not all(_is_read_first(inner, old, new) for inner in walk.blocks(statement)):
            return False
    return True
