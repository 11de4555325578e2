"""Jinja, set up for C++ and CMake."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path

import jinja2
import jinja2.meta
import jinja2.nodes
import jinja2.sandbox

from tilewright import paths
from tilewright.emit.line_marks import LineMarks
from tilewright.errors import Place, SpecError
from tilewright.model.op import camel_case
from tilewright.text_file import read_text

MAX_BYTES = 64 << 20


def c_string(text: str | bytes) -> str:
    """Any text as a C string literal. Octal escapes cannot run into the next character."""
    plain = range(32, 127)
    data = text.encode() if isinstance(text, str) else text
    body = (chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(body)}"'


def cmake_string(text: object) -> str:
    """Any text as a CMake bracket argument."""
    equals = "="
    while f"]{equals}" in f"{text}]":
        equals += "="
    return f"[{equals}[{text}]{equals}]"


def _load(folder: Path, name: str) -> tuple[str, str, Callable[[], bool]] | None:
    """A template's text, its file, and a test that the file is still the same."""
    parts = jinja2.loaders.split_template_path(name)  # which refuses `..`
    for path in (
        root.joinpath(*parts) for root in (folder, paths.TEMPLATES, *paths.op_family_folders())
    ):
        if path.is_file():
            break
    else:
        return None
    time = path.stat().st_mtime_ns

    def is_current() -> bool:
        return path.is_file() and path.stat().st_mtime_ns == time

    return read_text(path, MAX_BYTES), os.path.normpath(path), is_current


@cache
def _environment(folder: Path) -> jinja2.Environment:
    # A user's template may write text, and do nothing else.
    is_built_in = paths.is_built_in(folder)
    kind = jinja2.Environment if is_built_in else jinja2.sandbox.SandboxedEnvironment
    environment = kind(
        loader=jinja2.FunctionLoader(partial(_load, folder)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        cache_size=-1,
        extensions=[] if is_built_in else [LineMarks],
    )
    environment.filters.update(
        camel_case=camel_case,
        c_string=c_string,
        cmake_string=cmake_string,
        c_bool=lambda flag: "true" if flag else "false",
    )
    return environment


def loaded_from(folder: Path) -> list[Path]:
    """The templates that were read so far through this folder, and all that they included."""
    return [Path(str(each.filename)) for each in (_environment(folder).cache or {}).values()]


class Template:
    """What a user's template renders has line marks, which `with_line_directives` resolves."""

    def __init__(self, path: Path, advice: Callable[[str], str] | None = None) -> None:
        """`advice` says what to do about a name that is undefined."""
        self._path, self._advice = path, advice
        try:
            self._template = _environment(path.parent).get_template(path.name)
        except jinja2.TemplateSyntaxError as error:
            raise SpecError(Place(str(path), error.lineno), str(error.message)) from None
        # Jinja copies these for every render, and its ChainMap makes that slow.
        self._template.globals = dict(self._template.globals)

    def may_read(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that rendering can depend on."""
        tree = self._template.environment.parse(read_text(self._path, MAX_BYTES))
        if list(jinja2.meta.find_referenced_templates(tree)):
            return list(names)
        read = {node.name for node in tree.find_all(jinja2.nodes.Name)}
        return [name for name in names if name in read]

    def render(self, values: Mapping[str, object]) -> str:
        try:
            return self._template.render(values)
        except Exception as error:  # a template can raise anything
            raise self._located(error) from None

    def _located(self, error: Exception) -> SpecError:
        """At the innermost template, which may be an included one."""
        if isinstance(error, jinja2.TemplateSyntaxError) and error.filename:
            return SpecError(Place(error.filename, error.lineno), str(error.message))
        templates = {self._path, *loaded_from(self._path.parent)}
        frames = traceback.extract_tb(error.__traceback__)
        places = [Place(f.filename, f.lineno) for f in frames if Path(f.filename) in templates]
        message = str(error)
        if isinstance(error, jinja2.TemplateNotFound):
            message = f"there is no file {self._path.parent / str(error.name)}"
        elif self._advice and (undefined := re.fullmatch(r"'(\w+)' is undefined", message)):
            message += f": {self._advice(undefined[1])}"
        return SpecError(places[-1] if places else Place(str(self._path)), message)


@cache
def _built_in(name: str) -> Template:
    return Template(paths.TEMPLATES / name)


def render(name: str, /, **values: object) -> bytes:
    return _built_in(name).render(values).encode()
