"""The names that a header for both C and C++ cannot use."""

import re

_WORDS = """
alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return co_yield
compl complex concept const const_cast consteval constexpr constinit continue contract_assert decltype default delete
do double dynamic_cast else enum errno explicit export extern false float for friend goto if imaginary inline int linux
long mutable namespace new noexcept noreturn not not_eq nullptr offsetof operator or or_eq private protected public
register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std stderr stdin
stdout struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix
unsigned using virtual void volatile while xor xor_eq NULL alloca size_t ptrdiff_t wchar_t max_align_t nullptr_t
"""
_LIMITS = r"(U?INT\w*|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC)_(MAX|MIN|WIDTH|C)"
_RESERVED = re.compile("|".join([*_WORDS.split(), r"(u?int|char)\w*_t", _LIMITS, r"(_|nadya_|NADYA_)\w*"]))


def is_reserved(name: str) -> bool:
    return bool(_RESERVED.fullmatch(name))
