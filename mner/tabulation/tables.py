"""Builds the study's table, and the table of the evidence behind each cell."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator

from mner.export.tables import Table
from mner.tabulation.cells import SortedMatch, fill_cells, takes_one
from mner.tabulation.database import Database
from mner.tabulation.matches import Use
from mner.tabulation.variables import VALUES, Study, Variable

_TAKEN = "taken"
_EVIDENCE_COLUMNS: dict[str, type] = {
    "variable": str,
    "use": str,
    "patient_id": str,
    "record_id": str,
    "record_date": str,
    "start": int,
    "end": int,
    "text": str,
    "label": str,
    "code": str,
    "section": str,
    "heading": str,
    "certainty": str,
    "experiencer": str,
    "temporality": str,
    "date": str,
    "dated_by": str,
    "value_start": int,
    "value_end": int,
    "value_text": str,
    "unit": str,
    "context": str,
}


class StudyTable:
    """The rows of patients or records.

    Attributes:
        units: For each variable's name, the units in its column, once the rows have been read.
    """

    def __init__(self, study: Study, database: Database, *, lacks_patients: bool) -> None:
        self._study = study
        self._database = database
        self.units: dict[str, set[object]] = defaultdict(set)
        self._row_columns: dict[str, type] = {"patient_id": str}
        if lacks_patients or not study.by_patient:
            self._row_columns["record_id"] = str
        if not study.by_patient:
            self._row_columns["record_date"] = str
        else:
            self._row_columns |= {"records": int, "failed_records": int}

    def as_table(self) -> Table:
        columns = dict(self._row_columns)
        for variable in self._study.variables:
            columns |= variable.columns
        name = "patients" if self._study.by_patient else "records"
        return Table(name=name, columns=columns, rows=self._list_rows())

    def _list_rows(self) -> Iterator[list[object]]:
        variables = self._study.variables
        unmentioned = [fill_cells(variable, ()) for variable in variables]
        matches = map(SortedMatch._make, self._database.list_matches(SortedMatch._fields))
        groups = itertools.groupby(matches, operator.attrgetter("row", "variable"))
        place, group = next(groups, (None, ()))
        for row in self._database.list_rows():
            if self._study.by_patient and row.patient_id:
                row = row._replace(record_id="")
            cells = [getattr(row, column) for column in self._row_columns]
            for index, variable in enumerate(variables):
                if place == (row.row, index):
                    cells += self._note_unit(variable, fill_cells(variable, group))
                    place, group = next(groups, (None, ()))
                else:
                    cells += unmentioned[index]
            yield cells

    def _note_unit(self, variable: Variable, cells: tuple[object, ...]) -> tuple[object, ...]:
        if variable.take in VALUES and (unit := cells[1]):
            self.units[variable.name].add(unit)
        return cells


def build_evidence(study: Study, database: Database) -> Table:
    """Returns a row for each match, in the order of the cells."""
    return Table(name="evidence", columns=_EVIDENCE_COLUMNS, rows=_list_evidence(study, database))


def _list_evidence(study: Study, database: Database) -> Iterator[tuple[object, ...]]:
    last_place = None
    matches = database.list_matches(["row", "mixed_units", *_EVIDENCE_COLUMNS])
    for row, mixed_units, index, use, *cells in matches:
        variable = study.variables[index]
        is_first = (row, index) != last_place
        if is_first and use == Use.COUNTED and takes_one(variable, mixed_units):
            use = _TAKEN
        last_place = row, index
        yield variable.name, use, *cells
