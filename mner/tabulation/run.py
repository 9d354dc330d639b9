"""Runs a study from results to files, and warns of what its author should look at."""

import logging
from collections.abc import Iterator

from mner.errors import MnerError
from mner.export.permissions import Permissions
from mner.export.tables import hidden_beside
from mner.export.writers import journal_of
from mner.tabulation.database import RecordCounts, open_database
from mner.tabulation.matches import Matcher, Use
from mner.tabulation.output import Output
from mner.tabulation.results import ResultFiles
from mner.tabulation.tables import StudyTable, build_evidence
from mner.tabulation.variables import Study

_log = logging.getLogger(__name__)

_REMEDIES = {
    Use.NO_ASSERTIONS: "extract again without --no-assertion",
    Use.NO_ATTRIBUTES: "extract again without --no-attributes",
    Use.NO_CODES: "extract again with --terms",
    Use.NO_SECTIONS: "extract again without --no-sections",
    Use.NO_HEADINGS: "extract again with this release",
    Use.SIMILAR_NAME: "see the evidence, and add each to names or to except",
    Use.UNDATED: 'extract with --date-column, or set dated_by = "record" to use the day of writing',
}


def tabulate(results: ResultFiles, study: Study, output: Output) -> int:
    """Writes the table and its evidence, and returns the number of records behind them."""
    for path in results.paths:
        if path.resolve() in (output.path.resolve(), output.evidence_path.resolve()):
            raise MnerError(f"the output would replace {path}; choose another --output")
        if journal_of(path).exists():
            raise MnerError(
                f"{path} is unfinished, so the table would lack records; "
                "run the command that wrote it again, and it will resume"
            )
    matcher = Matcher(study.variables)
    with open_database(hidden_beside(output.path, "work")) as database:
        database.load(results, matcher, by_patient=study.by_patient)
        counts = database.count_records()
        if not counts.total:
            raise MnerError(f"there are no results in {', '.join(map(str, results.paths))}")
        table = StudyTable(study, database, lacks_patients=counts.without_patient > 0)
        permissions = Permissions.of_inputs(results.paths)
        output.write(table.as_table(), build_evidence(study, database), permissions)
    for warning in _check_records(counts, study):
        _log.warning("%s", warning)
    for index, variable in enumerate(study.variables):
        for warning in _check_variable(matcher, index, table.units[variable.name]):
            _log.warning("[%s] %s", variable.name, warning)
    return counts.total


def _check_records(counts: RecordCounts, study: Study) -> Iterator[str]:
    of_all = f"of {counts.total:,} records"
    if counts.failed:
        yield f"{counts.failed:,} {of_all} failed in extraction; their rows say so"
    if counts.without_patient and study.by_patient:
        yield (
            f"{counts.without_patient:,} {of_all} have no patient_id, so each has its own row; "
            "extract with --patient-column to join them"
        )
    if counts.failed_without_patient and study.by_patient and counts.without_patient < counts.total:
        yield "a failed record with no patient_id may be missing from any patient's row"
    if counts.repeated_ids:
        yield f"record ids that are repeated: {counts.repeated_ids:,}; every copy was counted"


def _check_variable(matcher: Matcher, index: int, units: set[object]) -> Iterator[str]:
    """Yields the warnings for a variable. They give counts, and never the records' words."""
    variable, uses = matcher.variables[index], matcher.uses[index].copy()
    del uses[Use.FAILED_RECORD]
    if not uses[Use.COUNTED]:
        left_out = ", ".join(f"{use}: {count:,}" for use, count in uses.most_common())
        yield f"matches nothing that counts ({left_out})" if left_out else "matches nothing"
    if unseen := variable.labels - matcher.labels:
        yield (
            f"no fact has the label {', '.join(sorted(unseen))}; "
            f"the results have {', '.join(sorted(matcher.labels)) or 'none'}"
        )
    for use, remedy in _REMEDIES.items():
        if uses[use]:
            yield f"{use} ({uses[use]:,} not counted); {remedy}"
    if len(systems := matcher.systems[index]) > 1:
        yield f"its codes match in {' and '.join(sorted(systems))}; choose one with system"
    if len(units) > 1:
        yield f"its column mixes {' and '.join(sorted(map(str, units)))}; choose one with unit"
