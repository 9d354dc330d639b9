"""Scores times and their values on the E3C corpus: python -m benchmarks.times ARCHIVE.

ARCHIVE is the English layer 1, as a .tar.gz of its XMI files. E3C marks every time, while mner
reports only those that it links to a fact, so recall counts both the finding and the linking. A
case report's date is that of its publication, which anchors nothing, so the records have none.
"""

import argparse
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mner import Attribute, Extractor

# E3C's classes of time that each of our kinds stands for. PREPOSTEXP is "postoperative".
CLASSES = {"time": ("DATE", "TIME"), "duration": ("DURATION",)}
PERIODS = {"Y": "a", "M": "mo", "W": "wk", "D": "d", "TH": "h", "TM": "min"}


class Timex(NamedTuple):
    start: int
    end: int
    group: str
    value: str


def read_reports(archive: Path, part: str) -> Iterator[tuple[str, list[Timex]]]:
    """Yields the text and the times of every other report. `dev` has the first of each two."""
    with tarfile.open(archive) as files:
        names = sorted(name for name in files.getnames() if name.endswith(".xml"))
        for name in names[part == "test" :: 2]:
            file = files.extractfile(name)
            assert file
            root = ElementTree.parse(file).getroot()
            (text,) = (each.attrib["sofaString"] for each in root.iterfind("{*}Sofa"))
            marks = (each.attrib for each in root.iterfind("{*}TIMEX3"))
            yield (
                text,
                [
                    Timex(
                        int(m["begin"]), int(m["end"]), m.get("timex3Class", ""), m.get("value", "")
                    )
                    for m in marks
                ],
            )


def marked_value(timex: Timex, kind: str) -> object:
    """Returns a calendar date or a length of time in our terms, or `None` if E3C gives none."""
    if kind == "time":
        date = re.match(r"\d{4}(?:-\d\d){0,2}", timex.value)
        return date and date[0]
    period = re.fullmatch(r"P(T?)([\d.]+)([YMWDH])", timex.value)
    return period and (float(period[2]), PERIODS.get(period[1] + period[3], "h"))


def found_value(attribute: Attribute) -> object:
    if attribute.kind == "time":
        return attribute.date
    return attribute.value and (attribute.value, attribute.unit)


def overlap(timex: Timex, attribute: Attribute) -> bool:
    return timex.start < attribute.end and attribute.start < timex.end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--part", choices=("dev", "test"), default="test")
    parser.add_argument("--errors", action="store_true", help="print each wrong time or value")
    arguments = parser.parse_args()
    extractor = Extractor.load("en-clinical")
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in CLASSES}
    for text, timexes in read_reports(arguments.archive, arguments.part):
        entities = extractor.annotate(text).entities
        attributes = {each for entity in entities for each in entity.attributes or ()}
        for kind, count in counts.items():
            found = [each for each in attributes if each.kind == kind]
            for timex in (each for each in timexes if each.group in CLASSES[kind]):
                ours = [each for each in found if overlap(timex, each)]
                count.update(marked=1, met=bool(ours))
            for attribute in found:
                marked = [each for each in timexes if overlap(each, attribute)]
                values = [value for each in marked if (value := marked_value(each, kind))]
                is_compared = bool(values and found_value(attribute))
                is_equal = is_compared and found_value(attribute) in values
                count.update(found=1, right=bool(marked), compared=is_compared, equal=is_equal)
                if arguments.errors and (not marked or is_compared != is_equal):
                    print(kind, repr(attribute.text), found_value(attribute), values)
    print("| Kind | Marked | Precision | Recall | Values compared | Values right |")
    print("|---|--:|--:|--:|--:|--:|")
    for kind, count in counts.items():
        precision = 100 * count["right"] / max(count["found"], 1)
        recall = 100 * count["met"] / max(count["marked"], 1)
        cells = (
            count["marked"],
            f"{precision:.1f}",
            f"{recall:.1f}",
            count["compared"],
            count["equal"],
        )
        print("|", " | ".join(map(str, (kind, *cells))), "|")


if __name__ == "__main__":
    main()
