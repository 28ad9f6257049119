"""What each run-time error says, for every engine. Each `{}` stands for an integer."""

OUT_OF_BOUNDS = "index {} is out of bounds for extent {}"
RANGE_OUT_OF_BOUNDS = "range {}:{}:{} is out of bounds for extent {}"
ZERO_STEP = "the step is zero"
DIVISION_BY_ZERO = "division by zero"
NEGATIVE_EXTENT = "extent {} is negative"
BAD_GROUP = "extent {} cannot be split into groups of {}"
NOT_CONTIGUOUS = "reshape needs a contiguous subview; reshape a copy instead"
NO_ARM = "no arm of this `match` fits"
OUT_OF_MEMORY = "out of memory"
STACK_OVERFLOW = "stack overflow: the recursion is too deep"
STACK_TOO_SMALL = "stack overflow: this call needs more stack than its thread has left"


def overflow(op: str, operands: int) -> str:
    return f"idx overflow in {{}} {op} {{}}" if operands == 2 else f"idx overflow in {op}({{}})"


def does_not_fit(type_name: str) -> str:
    return f"{{}} does not fit in {type_name}"


def total_does_not_fit(type_name: str) -> str:
    return f"the result of this reduction does not fit in {type_name}"


def empty_reduction(name: str) -> str:
    return f"{name} of no elements"


def too_large(rank: int) -> str:
    return f"out of memory: a tensor of shape {shape(rank)} is too large"


def cannot_broadcast(left_rank: int, right_rank: int) -> str:
    return f"shapes {shape(left_rank)} and {shape(right_rank)} do not broadcast"


def cannot_store(value_rank: int, target_rank: int) -> str:
    return f"cannot store shape {shape(value_rank)} in shape {shape(target_rank)}"


def cannot_multiply() -> str:
    return f"matmul cannot multiply shapes {shape(2)} and {shape(2)}"


def cannot_reshape(rank: int, new_rank: int) -> str:
    return f"cannot reshape {shape(rank)} to {shape(new_rank)}"


def wrong_count(rank: int) -> str:
    return f"{{}} elements are listed for shape {shape(rank)}"


def wrong_shape(subject: str, rank: int) -> str:
    return f"{subject} has shape {shape(rank)}, but its type says {shape(rank)}"


def shape(rank: int) -> str:
    return "({},)" if rank == 1 else f"({', '.join(['{}'] * rank)})"
