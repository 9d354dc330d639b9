"""When a record cannot be coded as a field."""

import mner
from mner.requests import MAX_FIELD_CHARACTERS

AS_FIELD = mner.Options(as_field=True)


def test_a_field_needs_a_term_table(extractor):
    (result,) = extractor.annotate_stream(["高血压"], AS_FIELD)
    assert result.error.code == "INVALID_OPTIONS"
    assert "--terms" in result.error.message


def test_a_field_that_is_too_long_costs_no_other(tmp_path):
    table = tmp_path / "terms.csv"
    table.write_text("code,name\nI10,高血压\n", "utf-8")
    fields = ["高" * (MAX_FIELD_CHARACTERS + 1), "高血压"]
    long, short = mner.Extractor.load(terms=[table]).annotate_stream(fields, AS_FIELD)
    assert long.error.code == "RECORD_TOO_LARGE"
    assert short.entities[0].codes[0].code == "I10"
