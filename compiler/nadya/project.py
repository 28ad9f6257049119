"""`nadya-project.yml`. A cached run reads it too, so this imports nothing of the compiler."""

import errno
import os
from functools import lru_cache

from nadya.files import Disk, named_like

PROJECT_FILES = ("nadya-project.yml", "nadya_project.yml")
_DEEPEST = 200
"""YAML's scanner takes a time that grows with the square of the depth."""


class Project:
    def __init__(self, path: str, files: dict[str, int] | None) -> None:
        self.path, self.root, self.files = path, os.path.dirname(path) or ".", files
        """`files` is the `file:` list, if there is one, with the position of each."""

    @property
    def entry(self) -> str:
        return next(reversed(self.files)) if self.files else named_like(os.path.join(self.root, "main.ndy"), self.path)


def find_project(folder: str, disk: Disk) -> Project | None:
    """The nearest, from a folder upwards. Raises OSError with the cause if its file is wrong."""
    current, below = os.path.abspath(folder), ""
    while current != below:
        for name in PROJECT_FILES:
            path = os.path.join(current, name)
            if (text := disk.read(path)) is not None:
                path = named_like(path, folder)
                return Project(path, _listed_files(path, text))
        current, below = os.path.dirname(current), current
    return None


@lru_cache(maxsize=16)
def _listed_files(path: str, text: str) -> dict[str, int] | None:
    import yaml

    def refuse(line: int, cause: str) -> OSError:
        return OSError(errno.EINVAL, f"line {line + 1}: {cause}", path)

    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise refuse(event.start_mark.line if event.start_mark else 0, f"this nests more than {_DEEPEST} deep")
        document = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise refuse(
            error.problem_mark.line if error.problem_mark else 0, f"this is not YAML: {error.problem}"
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):  # Those are for an escape that is no character.
        raise refuse(0, "this is not YAML") from None
    if document is not None and not isinstance(document, yaml.MappingNode):
        raise refuse(document.start_mark.line, "expected keys such as `project:` and `file:`")
    pending = [
        (os.path.dirname(path), value) for key, value in (document.value if document else ()) if key.value == "file"
    ]
    files, seen = dict[str, int](), set()
    while pending:
        folder, node = pending.pop()
        if node in seen:
            raise refuse(node.start_mark.line, "this entry is used twice")
        seen.add(node)
        if isinstance(node, yaml.SequenceNode):
            pending += [(folder, item) for item in reversed(node.value)]
        elif isinstance(node, yaml.MappingNode):
            if wrong := [key for key, _ in node.value if not _is_name(key.value)]:
                raise refuse(wrong[0].start_mark.line, "expected the name of a folder before the `:`")
            pending += [(os.path.join(folder, key.value), item) for key, item in reversed(node.value)]
        elif not (_is_name(node.value) and node.value.endswith(".ndy")):
            raise refuse(node.start_mark.line, "expected a file that ends in `.ndy`, or a folder with a list of them")
        elif (file := named_like(os.path.join(folder, node.value), path)) in files:
            raise refuse(node.start_mark.line, f"{file} is listed twice")
        else:
            files[file] = len(files)
    return files or None


def _is_name(value: object) -> bool:
    return isinstance(value, str) and not any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in value)
