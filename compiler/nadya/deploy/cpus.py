"""The targets that `--triple`, `-mcpu`, `-march` and `-m<feature>` stand for."""

import re
from collections.abc import Sequence

from nadya.codegen.features import is_known, with_features_listed
from nadya.errors import Refusal
from nadya.native.jit import host_target
from nadya.targets import Target

X86, ARM = "x86_64", "aarch64"

_FAMILIES = {X86: X86, "amd64": X86, ARM: ARM, "arm64": ARM}
_TRIPLE = re.compile(r"(\w+)(?:-\w+)?-linux(?:-gnu)?")
_EXAMPLES = {X86: "`x86-64-v3`, `skylake` or `znver4`", ARM: "`cortex-a53`, `cortex-a76` or `neoverse-n1`"}
_ALWAYS = {X86: ("64bit", "cmov", "cx8", "sse2"), ARM: ("neon",)}
_PART_OF_THE_ABI = re.compile(r"sse2?|x87|cmov|cx8|neon|fp-armv8|soft-float|\d+bit(-mode)?")

_V3 = "sse2 sse3 ssse3 sse4.1 sse4.2 cx16 popcnt sahf xsave movbe lzcnt bmi bmi2 f16c fma avx avx2"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"
_X86_LEVELS = (
    ("x86-64", "sse2"),
    ("x86-64-v3", _V3),
    ("x86-64-v3", f"{_V3} avxvnni"),
    ("x86-64-v4", _V4),
    ("x86-64-v4", f"{_V4} avx512vnni"),
)
_CACHE_WITH_AVX512 = 1 << 20

_ARM_VERSION = re.compile(r"armv([89](?:\.\d)?)-a")
# Where gcc's name for an extension is not LLVM's.
_ARM_NAMES = {"simd": "neon", "fp": "fp-armv8", "fp16": "fullfp16", "rdma": "rdm", "memtag": "mte", "rng": "rand"}


def targets_for(triple: str | None, cpu: str | None, arch: str | None, switches: Sequence[str]) -> list[Target]:
    """The oldest comes first. `switches` are what follows each `-m`."""
    family = family_of(triple or host_target().triple)
    features = [_feature(family, name.removeprefix("no-"), not name.startswith("no-")) for name in switches]
    if family == ARM and switches and not (cpu or arch):
        raise Refusal(f"`-m{switches[0]}` needs `-march` or `-mcpu`, since not every AArch64 CPU could run the file")
    if family == X86 and not (cpu or arch):
        return _portable_levels(features)
    if family == X86:  # With both, `-march` says which instructions are allowed.
        named = [_named(family, name) for name in filter(None, (cpu, arch))][-1]
    else:
        name, *extensions = (cpu or "generic").split("+")
        version, *more = (arch or "").split("+")
        named = _named(family, version if version == "native" else name)
        features[:0] = [_extension(written) for written in (*extensions, *more)]
        features[:0] = [_arm_version(version)] if version not in ("", "native") else []
    return [_completed(named, features)]


def family_of(triple: str) -> str:
    found = _TRIPLE.fullmatch(triple)
    if not (found and found[1] in _FAMILIES):
        choices = " or ".join(f"`--triple={_triple(family)}`" for family in (X86, ARM))
        raise Refusal(f"cannot compile for `{triple}`; use {choices}, which are for Linux with glibc")
    return _FAMILIES[found[1]]


def is_native(family: str) -> bool:
    return host_target().triple.startswith(family)


def _triple(family: str) -> str:
    return f"{family}-unknown-linux-gnu"


def _portable_levels(features: list[str]) -> list[Target]:
    """A feature only leaves levels out, so that the file still runs on any CPU."""
    levels = [Target(_triple(X86), cpu, "+" + ",+".join(names.split())) for cpu, names in _X86_LEVELS]
    vectors = [feature for feature in features if feature.startswith(("+sse", "+ssse", "+avx"))]
    widest = _completed(levels[0], vectors).vector_bits if vectors else levels[-1].vector_bits
    refused = [feature[1:] for feature in features if feature.startswith("-")]
    kept = [level for level in levels if level.vector_bits <= widest and not any(map(level.has, refused))]
    # Only on x86 can llvmlite assemble the instructions that choose a level.
    return list(map(_with_usual_cache, kept if is_native(X86) else kept[:1]))


def _named(family: str, name: str) -> Target:
    if name == "native" and not is_native(family):
        raise Refusal(f"`native` means this machine's CPU, which is no {family}; name one, such as {_EXAMPLES[family]}")
    if name == "native":
        return host_target()
    target = Target(_triple(family), "x86-64" if (family, name) == (X86, "generic") else name, "")
    if not is_known(target):
        raise Refusal(f"there is no {family} CPU named `{name}`; use a name of LLVM's, such as {_EXAMPLES[family]}")
    return target


def _feature(family: str, name: str, is_on: bool) -> str:
    feature = "-+"[is_on] + name
    if _PART_OF_THE_ABI.fullmatch(name) and (not is_on or "-" in name.removeprefix("fp-")):
        raise Refusal(f"the feature `{name}` cannot be changed, since the C ABI of {family} depends on it")
    if not is_known(Target(_triple(family), "generic", feature)):
        example = "avx2" if family == X86 else "dotprod"
        raise Refusal(f"there is no {family} feature named `{name}`; use a name of LLVM's, such as `{example}`")
    return feature


def _extension(written: str) -> str:
    name = written.removeprefix("no")
    return _feature(ARM, _ARM_NAMES.get(name, name), name == written)


def _arm_version(written: str) -> str:
    found = _ARM_VERSION.fullmatch(written)
    if not (found and is_known(Target(_triple(ARM), "generic", feature := f"+v{found[1]}a"))):
        raise Refusal(f"there is no {ARM} architecture `{written}`; write it as `armv8-a` or `armv8.2-a+dotprod`")
    return feature


def _completed(target: Target, features: list[str]) -> Target:
    always = [f"+{name}" for name in _ALWAYS[family_of(target.triple)]]
    listed = with_features_listed(
        target._replace(features=",".join(filter(None, [target.features, *always, *features])))
    )
    return listed if target is host_target() else _with_usual_cache(listed)


def _with_usual_cache(target: Target) -> Target:
    return target._replace(own_cache_bytes=_CACHE_WITH_AVX512) if target.has("avx512f") else target
