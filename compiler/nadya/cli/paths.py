"""The files that the paths on a command line stand for."""

import errno
import os
from itertools import chain

from nadya.files import Disk, sources_by_folder
from nadya.project import Project, find_project


def source_files(paths: list[str]) -> list[str]:
    """Each once, under the first name that it is given. No path means the current project, or else this folder."""
    if not paths:
        project = find_project(".", Disk())
        paths = listed_files(project) or [project.root] if project else ["."]
    found: dict[str, str] = {}
    for path in paths:
        under = (file.removeprefix("./") for file in chain.from_iterable(sources_by_folder(path)))
        for file in under if os.path.isdir(path) else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def listed_files(project: Project) -> list[str]:
    if missing := next((path for path in project.files or () if not os.path.exists(path)), None):
        raise OSError(errno.ENOENT, f"it lists {missing}, which does not exist", project.path)
    return list(project.files or ())
