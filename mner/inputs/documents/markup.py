"""Parses HTML and XML with lxml, within limits, and lays a tree out as plain text."""

import codecs
import enum
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from mner.errors import MnerError
from mner.extras import import_extra
from mner.files import MEGABYTE, codec_for, explain_undecodable
from mner.inputs.source import Source

if TYPE_CHECKING:
    from lxml.etree import _Element

Element: TypeAlias = "_Element"

# A tree is held in memory, at up to 250 bytes for each tag or attribute.
MAX_MARKUP_BYTES = 100 * MEGABYTE
_MAX_NODES = 4_000_000
_PARSER_LIMITS = "256 levels of nesting, or 10 MB in one text"

_DECLARED_ENCODING = re.compile(
    rb"""<(?:\?xml|meta)[^>]+?(?:encoding|charset)=["']?([\w-]+)""", re.I
)
# Stands between blocks while they are laid out. Neither HTML nor XML can hold it.
_EDGE = "\0"
_SUPERSCRIPTS = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")


class Role(enum.Enum):
    """How an element is laid out."""

    INLINE = enum.auto()
    HIDDEN = enum.auto()
    BLOCK = enum.auto()
    LIST_ITEM = enum.auto()
    ROW = enum.auto()
    CELL = enum.auto()
    SUPERSCRIPT = enum.auto()


class Labelled(NamedTuple):
    """The role of a block that stands after a label, unless it is empty."""

    label: str


def read_markup(source: Source) -> bytes:
    """Returns a file in UTF-8. Its own word on its encoding comes before `--encoding`."""
    content = source.read_bytes(MAX_MARKUP_BYTES)
    encoding = source.encoding
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif content.startswith(codecs.BOM_UTF8):
        encoding = "utf-8"
    elif declared := _DECLARED_ENCODING.search(content[:2048]):
        # As in browsers, the older Chinese encodings stand for the one that includes them.
        encoding = re.sub("gb2312|gbk", "gb18030", declared[1].decode().lower())
        encoding = "utf-8" if encoding == "utf-16" else encoding  # or it could not have been seen
    try:
        return content.decode(codec_for(encoding)).strip().encode()
    except (ValueError, MnerError):
        if encoding == source.encoding:
            raise MnerError(explain_undecodable(source.name, encoding)) from None
        raise MnerError(f"{source.name} is not in the encoding that it declares") from None


def parse_xml(content: bytes, name: str, encoding: str | None = "utf-8") -> Element:
    """Returns the root of an XML document. One that uses entities of its own is refused."""
    _check_markup(content, name)
    from lxml import etree

    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if b"<!ENTITY" not in content:
            if error.code == etree.ErrorTypes.ERR_RESOURCE_LIMIT:
                raise MnerError(f"{name} is over the limit of {_PARSER_LIMITS}") from None
            raise MnerError(f"{name} is not well-formed XML at line {error.lineno}") from None
    else:
        if b"<!ENTITY" not in content and next(root.iter(etree.Entity), None) is None:
            return root
    raise MnerError(f"{name} is XML with entities of its own, which mner does not expand")


def parse_html(content: bytes, name: str) -> Element:
    """Returns an element that holds a whole page, with anything that follows its `</html>`."""
    _check_markup(content, name)
    from lxml import etree

    parser = etree.HTMLParser(
        encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True, collect_ids=False
    )
    page = etree.Element("page")
    root: Element | None = etree.fromstring(content or b" ", parser)
    if parser.error_log.filter_from_fatals():  # the parser gives up, and returns what it has
        raise MnerError(f"{name} is over the limit of {_PARSER_LIMITS}")
    if root is not None:
        page.extend([root, *root.itersiblings()])
    return page


def _check_markup(content: bytes, name: str) -> None:
    import_extra("lxml", needed_for=f"reading {name}")
    if content.count(b"<") - content.count(b"</") + content.count(b"=") > _MAX_NODES:
        raise MnerError(f"{name} is over the limit of {_MAX_NODES:,} tags and attributes; split it")


def name_of(element: Element) -> str:
    """Returns an element's name without its namespace."""
    return str(element.tag).rpartition("}")[2]


def lay_out(
    root: Element,
    find_role: Callable[[Element], Role | Labelled | str],
    clean: Callable[[str, Element], str],
    roles: Mapping[Element, Role | Labelled] | None = None,
) -> str:
    """Returns a tree's text in order: a line for each block or row, and a tab between cells.

    Args:
        root: Its own role is not asked for.
        find_role: Gives an element's role, or the text that stands for it.
        clean: Gives what is shown of a text that stands directly in an element.
        roles: Replaces the roles of some elements, unless they are hidden.
    """

    def render_inside(element: Element) -> str:
        parts = [clean(element.text, element)] if element.text else []
        for child in element:
            parts.append(render(child))
            if child.tail:
                parts.append(clean(child.tail, element))
        return "".join(parts)

    def render(element: Element) -> str:
        role = find_role(element)
        if roles and role is not Role.HIDDEN:
            role = roles.get(element, role)
        if isinstance(role, str):
            return role
        text = "" if role is Role.HIDDEN else render_inside(element)
        match role:
            case Labelled(label) if _trim(text):
                return _as_block(label + _trim(text))
            case Role.LIST_ITEM if _trim(text):
                return _as_block(f"• {_trim(text)}")
            case Role.BLOCK | Role.LIST_ITEM:
                return _as_block(text)
            case Role.ROW:
                return _as_block(text.replace("\t ", "\t").rstrip("\t "))
            case Role.CELL:
                return f"{_trim(text)}\t"
            case Role.SUPERSCRIPT:  # or 10⁹ would become 109
                return text.translate(_SUPERSCRIPTS)
        return text

    blocks = (block.strip(" \n") for block in render_inside(root).split(_EDGE))
    return "\n".join(block for block in blocks if block.strip())


def _as_block(text: str) -> str:
    return f"{_EDGE}{text}{_EDGE}"


def _trim(text: str) -> str:
    return text.strip(f" \n{_EDGE}")
