"""Finds the columns that hold a record's fields, and says what to do when they are unclear."""

import functools
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mner.errors import MnerError
from mner.inputs.options import ReadOptions
from mner.inputs.source import Origin
from mner.requests import has_surrogate

_log = logging.getLogger(__name__)

_FLAGS = {"id": "--id-column", "patient_id": "--patient-column", "date": "--date-column"}
_MAX_LISTED_HEADINGS = 60
# A cell with a sentence, a number, a sex or a label's value in it is a record's, and no heading.
_NOT_A_HEADING = re.compile(
    r"[。，；！？]|[:：]\s*\S|[.,;] |\d{3}|^[\W\d]+$|^.{41}|(?:\S+ ){5}"
    r"|^(?:[男女]性?|[MF]|(?i:male|female)|\d+岁)$"
)
_IGNORED_IN_HEADINGS = re.compile(r"[\s_\-\ufeff\u200b]")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The index of each column that a record needs.

    Attributes:
        fields: The columns of `id`, `patient_id`, `date`, `metadata` and `entities`, if found.
        texts: Each column of text, with the label that goes before its cell. That may be empty.
        passed_on: Each column that becomes metadata, with its key.
        missing: The options that name a column which is not there.
        ambiguous: The names that several columns have.
    """

    headings: tuple[str, ...]
    fields: dict[str, int]
    texts: dict[int, str]
    passed_on: dict[int, str]
    missing: list[str]
    ambiguous: list[str]

    @functools.cached_property
    def used(self) -> list[int]:
        return sorted({*self.fields.values(), *self.texts, *self.passed_on})

    @functools.cached_property
    def width(self) -> int:
        """The number of columns, up to the last that has a heading."""
        return max(index for index, heading in enumerate(self.headings) if heading) + 1

    @property
    def is_complete(self) -> bool:
        return bool(self.texts) and not self.missing

    @functools.cached_property
    def _needed_headings(self) -> set[str]:
        return {self.headings[index].strip() for index in (*self.texts, *self.fields.values())}

    def read_new_header(self, cells: Sequence[str], options: ReadOptions) -> "Columns | None":
        """Returns the columns below a row that is a header again, and `None` for any other row.

        A paged report repeats its header. Tables that were joined may each have their own order.
        """
        headings = tuple(cell.strip("\ufeff \t\r\n") for cell in cells)
        if len(self.headings) < 2 or not self._needed_headings.issubset(headings):
            return None
        columns = match_columns(headings, options)
        # One word, such as "text", may also be a value in some other column.
        if len(self._needed_headings) == 1 and columns.texts != self.texts:
            return None
        return columns if columns.is_complete else self


def fold_heading(heading: str) -> str:
    """Returns what is compared of a heading: `Patient ID` and `patient_id` give the same."""
    return _IGNORED_IN_HEADINGS.sub("", unicodedata.normalize("NFKC", heading)).casefold()


def name_texts(options: ReadOptions) -> tuple[str, ...]:
    """Returns the headings of the columns of text."""
    return options.text_columns or ("text",)


@functools.lru_cache(maxsize=64)  # each JSON object brings its own headings
def match_columns(headings: tuple[str, ...], options: ReadOptions) -> Columns:
    """Finds the columns that are there. A heading that is spelled exactly as asked wins."""
    folded = [fold_heading(heading) for heading in headings]
    missing: list[str] = []
    ambiguous: list[str] = []

    def find(name: str, flag: str = "") -> int | None:
        key = fold_heading(name)
        matches = [index for index, each in enumerate(folded) if each == key]
        matches = [index for index in matches if headings[index] == name] or matches
        if not matches and flag:
            missing.append(f"{flag} {name}")
        if len(matches) > 1:
            ambiguous.append(name)
        return matches[-1] if matches else None

    named = {
        "id": options.id_column,
        "patient_id": options.patient_column,
        "date": options.date_column,
        "metadata": "",
    } | ({"entities": ""} if options.own_entities else {})
    text_flag = "--text-column" if options.text_columns else ""
    texts = [index for name in name_texts(options) if (index := find(name, text_flag)) is not None]
    fields = {
        field: index
        for field, name in named.items()
        if (index := find(name or field, name and _FLAGS[field])) is not None
        and not (field in ("date", "metadata") and field in ambiguous)
    }
    passed_on = {
        index: name
        for name in options.metadata_columns
        if (index := find(name, "--metadata-column")) is not None
    }
    if options.other_columns:
        passed_on |= _name_other_columns(headings, taken={*texts, *fields.values(), *passed_on})
    return Columns(
        headings=headings,
        fields=fields,
        texts={index: _make_label(headings[index], options) for index in texts},
        passed_on=passed_on,
        missing=missing,
        ambiguous=ambiguous,
    )


def _name_other_columns(headings: Sequence[str], taken: set[int]) -> dict[int, str]:
    """Gives each column that is not taken a key of its own."""
    indices: dict[str, int] = {}
    for index, heading in enumerate(headings):
        if index not in taken and not has_surrogate(heading):
            key = heading.strip() or f"column {index + 1}"
            indices[f"{key} {index + 1}" if key in indices else key] = index
    return {index: key for key, index in indices.items()}


def _make_label(heading: str, options: ReadOptions) -> str:
    """Returns the label that makes a column's heading the heading of its section.

    A lone column gets one only if it names a section. Otherwise offsets stay those of its cell.
    """
    count = len(options.text_columns)
    if count > 1 or (count and options.lone_heading and names_section(heading)):
        return to_label(heading.replace("_", " "))
    return ""


def to_label(heading: str) -> str:
    """Returns a heading with its colon, to stand before its text."""
    words = heading.strip().rstrip(":：").split()
    return f"{' '.join(words)}: " if heading.isascii() else f"{''.join(words)}："


def names_section(heading: str) -> bool:
    """Whether a heading is that of a known section, as 家族史 is."""
    # Imported here, so that a client pays for the vocabulary only when it names a column.
    from mner.clinical.characters import normalize_characters
    from mner.clinical.vocabulary import standard_vocabulary

    spelled = normalize_characters(to_label(heading.replace("_", " ")))
    return bool(standard_vocabulary().headings.find(spelled))


def find_columns(origin: Origin, headings: Sequence[str]) -> Columns:
    """Returns a table's columns. Raises `MnerError` if one that is needed is missing or doubled."""
    columns = match_columns(tuple(headings), origin.options)
    if not columns.is_complete:
        raise MnerError(_explain_missing(origin, columns))
    for name in columns.ambiguous:
        if name in ("date", "metadata") and name not in columns.fields:
            _log.warning("%s has several columns named %s, so none is read", origin.name, name)
        elif name != "patient_id":  # a join repeats its key
            raise MnerError(f"{origin.name} has several columns named {name}; rename all but one")
    if "id" not in columns.fields:
        message = "%s has no column named id, so its rows are named by number; see --id-column"
        _log.warning(message, origin.name)
    return columns


def is_header(cells: Sequence[str], options: ReadOptions) -> bool:
    """Whether a row names every column that is needed."""
    return match_columns(tuple(cells), options).is_complete


def explain_no_header(origin: Origin, opening: Iterable[Sequence[str]]) -> str:
    """Returns the message for a table whose first rows hold no header that will do.

    It lists the cells of the first of the widest rows, unless those may be a record's.
    """
    rows = list(opening)
    named = [row for row in rows if match_columns(tuple(row), origin.options).texts]
    widths = [sum(map(bool, row)) for row in rows]
    # A table may have a cell or two more in some rows than it has headings.
    likely = [row for row, width in zip(rows, widths, strict=True) if width > max(widths) / 2]
    for row in [*named[:1], *likely[:1]]:
        if row in named or looks_like_header(row):
            return _explain_missing(origin, match_columns(tuple(row), origin.options))
    return (
        f"{origin.name} has no header row with the column {', '.join(name_texts(origin.options))}; "
        "add one, or name your own columns with --text-column and --id-column"
    )


def looks_like_header(cells: Sequence[str]) -> bool:
    """Whether every cell of a row could be a heading."""
    filled = [" ".join(cell.split()) for cell in cells if cell.strip()]
    return bool(filled) and not any(map(_NOT_A_HEADING.search, filled))


def find_likely_header(opening: Iterable[Sequence[str]]) -> Sequence[str] | None:
    """Returns a row near the top whose cells are short names, and as many as most rows' below."""
    rows = [row for row in opening if any(row)]
    for index, row in enumerate(rows[:4]):
        widths = Counter(map(len, rows[index + 1 :]))
        is_regular = widths[len(row)] > 0.7 * widths.total()
        if is_regular and sum(map(bool, row)) > 1 and looks_like_header(row):
            return row
    return None


def warn_of_table(origin: Origin, headings: Sequence[str]) -> None:
    """Warns that a file which is read as one record may hold many."""
    problem = (
        "the file is read as one record, but looks like a table. If each row is a record, "
        f"name its text with --text-column; the columns are {_describe_headings(origin, headings)}"
    )
    origin.warnings.count(problem, origin.name)


def list_headings(headings: Iterable[str]) -> str:
    """Returns headings for a message: on one line, and with nothing that a terminal obeys."""
    names = [" ".join(each.split())[:40] for each in headings if each.strip()]
    listed = ", ".join(names[:_MAX_LISTED_HEADINGS]) + ", ..." * (len(names) > _MAX_LISTED_HEADINGS)
    return "".join(filter(str.isprintable, listed))


def _describe_headings(origin: Origin, headings: Iterable[str]) -> str:
    return list_headings(headings) if origin.options.may_list_headings else "those in its first row"


def _explain_missing(origin: Origin, columns: Columns) -> str:
    found = f"its columns are {_describe_headings(origin, columns.headings)}"
    if columns.missing:
        return f"{origin.name} has no column for {', '.join(columns.missing)}; {found}"
    return (
        f"{origin.name} has no column named text; {found}. "
        "Name each column of text with --text-column, and the id's with --id-column"
    )
