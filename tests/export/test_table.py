from mner.export.table import to_table
from tests.export.answers import DATED, FULL, TUMOUR


def test_facts_stand_in_one_column_beside_wide_characters():
    assert to_table(*FULL).splitlines()[1:-1] == [
        "   start    end  label      score  text         facts",
        "       3      6  disease     0.90  高血压       absent",
        "      10     12  disease     0.90  哮喘         someone else, code J45.9 哮喘",
        "      14     18  drug        0.90  阿莫西林     dose 0.5g, route 口服",
        "      27     30  lab_test    0.90  白细胞       value 4-6×10⁹/L",
        "      40     46  disease     0.90  2型糖\\n尿病  past",
    ]


def test_the_heading_has_the_date_and_metadata():
    assert to_table(*FULL).startswith("41\n")
    assert to_table(*DATED).startswith("41  2024-03-05T14:07:00  病区: 七\n")


def test_a_heading_a_settled_date_and_candidates_are_shown():
    _, _, place, row = to_table(*TUMOUR).strip().splitlines()
    assert place == "  [diagnosis] 出院诊断"
    assert row.endswith(
        "time 3天前 (2024-03-02), side 左, site 肺上叶, size 3cm, stage IIIA期, "
        "candidate C34.1 上叶肺癌, candidate C34.9 肺癌"
    )
