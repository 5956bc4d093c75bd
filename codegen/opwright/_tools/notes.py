"""The passes' notes as `opwright explain` prints them: in the body's own names, and each thing once."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import get_args

from .._compiler import root_of
from .._ir.program import Note, Topic
from .._spec.diagnostics import Position
from .._spec.model import Pack

_ENDINGS = "own|to|tap|run|turn|block|parts|wide|strip|row|columns|table|each"
_SUFFIX = re.compile(rf"_(?:\d+|{_ENDINGS})((?:_grad)*)$")
_LOOP = re.compile(r"(?:the loops? over|along) `(\w+)`")


def words_of(pack: Pack, name: str) -> set[str]:
    """The names that the operator's author wrote, and those of their gradients."""
    root = pack.entries[root_of(pack, name)]
    bodies = [*(each.body for each in pack.functions.values()), root.kernel.body if root.kernel else None]
    own = {node.id for body in bodies if body for node in ast.walk(body.tree) if isinstance(node, ast.Name)}
    return {*own, *(f"{word}_grad" for word in own), *pack.entries[name].names}


def lines_of(notes: Iterable[Note], words: set[str]) -> Iterator[str]:
    plain = list(dict.fromkeys(filter(None, (_in_words(note, words) for note in notes))))
    places: dict[tuple[Topic, str], list[Position]] = {}
    for note in sorted(plain, key=lambda note: get_args(Topic).index(note.topic)):
        others = [other for other in plain if other.position == note.position and other != note]
        if not any(_says_more(other, note) for other in others):
            places.setdefault((note.topic, _beside(note, others)), []).extend(filter(None, [note.position]))
    for (topic, text), positions in places.items():
        yield f"    {topic + ':':<16}{text}{_places(positions)}"
    if all(note.topic != "checked" for note in plain):
        yield f"    {'checked:':<16}no bounds check remains; every subscript is proven in range"


def _in_words(note: Note, words: set[str]) -> Note | None:
    """The note without the compiler's suffixes to names; none if it is about a loop of the compiler's."""

    def plain(name: str) -> str:
        while name not in words and (shorter := _SUFFIX.sub(r"\1", name)) != name:
            name = shorter
        return name

    text = re.sub(r"`(\w+)`", lambda found: f"`{plain(found[1])}`", note.text)
    text = re.sub(r"(`\w+`)(, \1)+", r"\1", text)  # the axes of one tuple, or of a strip
    text = text if "place" in words else text.replace("`place`", "the items")  # of a row or a list
    is_copying = (loop := _LOOP.search(text)) and loop[1] == "index" and "index" not in words
    if is_copying and note.topic == "checked":
        return replace(note, text=text.replace("the loop over `index`", "a loop"))
    is_unplaced = note.position is None and note.topic.endswith(("vectorised", "threaded", "merged"))
    is_one_tuple = note.topic == "merged" and len(set(re.findall(r"`\w+`", text))) == 1
    return None if is_copying or is_unplaced or is_one_tuple else replace(note, text=text)


def _says_more(other: Note, note: Note) -> bool:
    """Versions of a nest may share its outer loops among threads, and differ in the inner ones."""
    return (
        other.topic == note.topic == "threaded"
        and other.text.startswith(f"{note.text}, `")
        and other.text.endswith("`")
    )


def _beside(note: Note, others: list[Note]) -> str:
    """A gradient's sweeps and a nest's versions are copies of a loop, and may fare differently."""
    loop = _LOOP.match(note.text)
    if not loop or not any(f"not {x.topic}" == note.topic and f"`{loop[1]}`" in x.text for x in others):
        return note.text
    return f"a copy of {note.text}"


def _places(positions: list[Position]) -> str:
    lines = dict.fromkeys(sorted((each.file, each.line) for each in positions))
    files = groupby(lines, key=lambda pair: pair[0])
    text = "; ".join(f"{file}:{', '.join(str(line) for _, line in group)}" for file, group in files)
    return text and f" ({text})"
