"""Reads a .docx file as one record, as it would be printed with every change accepted."""

import re
from collections.abc import Iterator

from mner.errors import MnerError
from mner.files import blame_file, check_size, open_archive
from mner.inputs.documents.markup import (
    MAX_MARKUP_BYTES,
    Element,
    Role,
    lay_out,
    name_of,
    parse_xml,
)
from mner.inputs.documents.side_by_side import label_cells
from mner.inputs.source import Source
from mner.inputs.text import to_whole_record
from mner.records import Record

# In the order in which they are read.
_PARTS = ("header", "document", "footnotes", "endnotes", "footer")
_PART = re.compile(rf"word/({'|'.join(_PARTS)})\d*\.xml")
_CHARACTER_CODE = re.compile(r"(?!d[89a-f]..)[0-9a-f]{1,4}", re.I)  # not a surrogate
_ROLES: dict[str, Role | str] = {
    **dict.fromkeys(("del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"), Role.HIDDEN),
    "tbl": Role.BLOCK,
    "tr": Role.ROW,
    "tc": Role.CELL,
    "br": "\n",
    "cr": "\n",
    "tab": "\t",
    "ptab": "\t",
    "noBreakHyphen": "-",
}
# The characters of symbol fonts that change a note's meaning. Any other becomes U+FFFD.
_SYMBOLS = {
    "Symbol": dict(zip("abgm£³±°´\xad¯", "αβγμ≤≥±°×↑↓", strict=True)),
    "Wingdings": dict(zip("o¨þýüû", "☐☐☑☒✓✗", strict=True)),
    "Wingdings 2": dict(zip("£RTPO", "☐☑☒✓✗", strict=True)),
}


def read_word(source: Source) -> Iterator[Record]:
    """Yields the headers, the body with its tables in their places, the notes and the footers."""
    parts, has_pictures = _unpack(source)
    texts: list[tuple[str, str]] = []
    for kind, content in parts:
        root = parse_xml(content, source.name, encoding=None)
        if root.find(".//{*}altChunk") is not None:
            raise MnerError(f"{source.name} has another file embedded; save it again in Word")
        texts.append((kind, lay_out(root, _find_role, _clean, label_cells(root))))
    if has_pictures and not any(text for kind, text in texts if kind == "document"):
        raise MnerError(f"{source.name} is a scan, with no text; run OCR on it first")
    # The first page and the others often have the same header.
    yield to_whole_record(source, "\n".join(text for _, text in dict.fromkeys(texts) if text))


def _unpack(source: Source) -> tuple[list[tuple[str, bytes]], bool]:
    """Returns the kind and markup of each part with text, and whether there are pictures."""
    with (
        source.open_bytes() as binary,
        blame_file(source.name, "a Word document"),
        open_archive(binary, source.name) as archive,
    ):
        kinds = {part: named[1] for part in archive.namelist() if (named := _PART.fullmatch(part))}
        size = sum(archive.getinfo(part).file_size for part in kinds)
        check_size(size, MAX_MARKUP_BYTES, source.name)
        parts = []
        for part in sorted(kinds, key=lambda part: (_PARTS.index(kinds[part]), part)):
            with archive.open(part) as xml:  # without a size, it would unpack all before it checks
                parts.append((kinds[part], xml.read(archive.getinfo(part).file_size + 1)))
        return parts, any(part.startswith("word/media/") for part in archive.namelist())


def _clean(text: str, parent: Element) -> str:
    """Keeps only what is printed. Other elements hold field codes and positions."""
    if name_of(parent) != "t":
        return ""
    fonts = parent.find("../{*}rPr/{*}rFonts")
    font = "" if fonts is None else _get(fonts, "ascii")
    return "".join(_to_unicode(each, font) for each in text) if font in _SYMBOLS else text


def _find_role(element: Element) -> Role | str:
    match name := name_of(element):
        case "r":
            return _find_run_role(element)
        case "p":
            number = element.find("{*}pPr/{*}numPr/{*}numId")
            return Role.BLOCK if number is None or _get(number) == "0" else Role.LIST_ITEM
        case "sym":
            if not _CHARACTER_CODE.fullmatch(code := _get(element, "char")):
                return "\ufffd"
            return _to_unicode(chr(int(code, 16)), _get(element, "font"))
        case "checkBox":
            state = element.find("{*}checked")
            return "☑" if _is_on(element.find("{*}default") if state is None else state) else "☐"
        case "sdt" if _is_on(element.find("{*}sdtPr/{*}showingPlcHdr")):
            return Role.HIDDEN  # a form's prompt, which nobody has replaced
    return _ROLES.get(name, Role.INLINE)


def _find_run_role(run: Element) -> Role:
    for setting in run.iterfind("{*}rPr/*"):
        if name_of(setting) in ("vanish", "strike", "dstrike") and _is_on(setting):
            return Role.HIDDEN
        if name_of(setting) == "vertAlign" and _get(setting) == "superscript":
            return Role.SUPERSCRIPT
    return Role.INLINE


def _to_unicode(character: str, font: str) -> str:
    """Translates a character of a symbol font, which Word may store from U+F000 on."""
    if not (character <= "\xff" or "\uf000" <= character <= "\uf0ff"):
        return character
    plain = chr(ord(character) & 0xFF)
    if plain == " " or (font == "Symbol" and plain in "0123456789.,+-<=>/%()"):
        return plain
    return _SYMBOLS.get(font, {}).get(plain, "\ufffd")


def _is_on(switch: "Element | None") -> bool:
    return switch is not None and _get(switch) not in ("0", "false", "off")


def _get(element: Element, attribute: str = "val") -> str:
    """Returns an attribute in the element's own namespace."""
    return element.get(str(element.tag).removesuffix(name_of(element)) + attribute, "")
