"""Reads the text layer of a PDF as one record.

PDFium runs in a process of its own, with limits on memory and time, because a small PDF can ask
for any amount of either. Run as a program, this module is that process.
"""

import atexit
import contextlib
import functools
import os
import pickle
import re
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from mner.errors import MnerError
from mner.extras import import_extra
from mner.files import MEGABYTE
from mner.inputs.source import Source
from mner.inputs.text import to_whole_record
from mner.records import Record
from mner.requests import MAX_RECORD_CHARACTERS

_MAX_FILE_BYTES = 200 * MEGABYTE
_MAX_MEMORY_BYTES = 1000 * MEGABYTE
_MAX_CPU_SECONDS = 20
# A page is a scan if a picture covers half of it, and it has no more text than a stamp has.
_STAMP_CHARACTERS = 50
# What PDFium gives for a font that does not say which characters it draws.
_UNMAPPED = re.compile("[\0-\x08\x0e-\x1f\ud800-\uf8ff\ufffd]")
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")

_one_at_a_time = threading.Lock()


class _Contents(NamedTuple):
    """A PDF's text, and the numbers of the pages that are scans. `problem` ends a message."""

    text: str = ""
    scans: tuple[int, ...] = ()
    problem: str = ""


def read_pdf(source: Source) -> Iterator[Record]:
    """Yields the text of every page. A file that is only scans is refused."""
    import_extra("pypdfium2", needed_for=f"reading {source.name}")
    contents = _ask_process(source.read_bytes(_MAX_FILE_BYTES))
    if contents.problem:
        raise MnerError(f"{source.name} {contents.problem}")
    if contents.scans:
        problem = "pages that are scans are not read; run OCR on the file first"
        source.warnings.count(problem, f"{source.name}, page {contents.scans[0]}")
    yield to_whole_record(source, contents.text)


def _ask_process(content: bytes) -> _Contents:
    with _one_at_a_time:
        process = _start_process()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(content, process.stdin)
            process.stdin.flush()
            return _Contents(*pickle.load(process.stdout))
        except BaseException as error:  # even after Ctrl-C, its answer must not reach another file
            _start_process.cache_clear()
            _stop_process(process)
            if not isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                raise
    limits = f"{_MAX_MEMORY_BYTES // MEGABYTE:,} MB of memory or {_MAX_CPU_SECONDS} seconds"
    return _Contents(problem=f"is a PDF that is damaged, or needs over the limit of {limits}")


@functools.cache
def _start_process() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )
    atexit.register(_stop_process, process)
    return process


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        process.kill()


def _answer_requests() -> None:
    """Reads each PDF that arrives on standard input. It ends, by `EOFError`, with its parent."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the record
    with contextlib.suppress(ValueError):  # the limit is already lower
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    while True:
        content = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, _MAX_CPU_SECONDS)  # its signal ends the process
        pickle.dump(tuple(_read_contents(content)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _read_contents(content: bytes) -> _Contents:
    import pypdfium2

    texts: list[str] = []
    scans: list[int] = []
    length = 0
    try:
        with pypdfium2.PdfDocument(content) as document:
            for number, page in enumerate(document, start=1):
                with contextlib.closing(page):
                    text = page.get_textpage().get_text_range(errors="replace").strip()
                    if len(text) <= _STAMP_CHARACTERS and _is_mostly_picture(page):
                        scans.append(number)
                texts.append(text)
                if (length := length + len(text)) > 2 * MAX_RECORD_CHARACTERS:
                    break  # it will be refused
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            return _Contents(problem="is an encrypted PDF; save a copy without its password")
        return _Contents(problem="is damaged, or is not a PDF")
    text = _LINE_END_HYPHEN.sub("-\n", "\n".join(filter(None, texts)).replace("\r\n", "\n"))
    if not text or len(scans) == len(texts):
        return _Contents(problem="is a scan, or a PDF with no text layer; run OCR on it first")
    if len(_UNMAPPED.findall(text)) > len(text) / 5:
        return _Contents(problem="is a PDF whose fonts do not give their text; run OCR on it first")
    return _Contents(text=text, scans=tuple(scans))


def _is_mostly_picture(page: Any) -> bool:
    import pypdfium2

    pictures = page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
    boxes = (picture.get_bounds() for picture in pictures)
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > page.get_width() * page.get_height() / 2)


if __name__ == "__main__":
    _answer_requests()
