"""Percentage cells. xlsx stores 65% as 0.65 with a number format, which calamine ignores."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from xml.parsers import expat

_STYLES_PATH = "xl/styles.xml"
_BUILT_IN_FORMAT_IDS = ("9", "10")  # 0% and 0.00%
# A percent sign that is quoted, escaped or used as padding does not scale the value.
_PERCENT_FORMAT = re.compile(r'(?:"[^"]*+"|[\\_*].|[^"\\_*%])*+%')
_STYLED_NUMBER = re.compile(
    rb"""<(?:\w++:)?c
    (?=\s) (?=[^<>]*?\ss=["'](?P<style>\d{1,9})) (?![^<>]*?\st=["'][^n])
    (?P<attributes>[^<>]*+) (?<!/)
    (?P<between>
        >\s*+ (?: <(?:\w++:)?f[^<>]*+> [^<]*+ (?:</(?:\w++:)?f>)? \s*+ )?  # a formula
        <(?:\w++:)?v>
    )
    (?P<value>[^<]++)""",
    re.VERBOSE,
)


def convert_percentages_to_text(archive: zipfile.ZipFile) -> io.BytesIO | None:
    """Return a copy in which percentages are text such as `65%`, or None if no style is one."""
    names = dict.fromkeys(archive.namelist())
    if _STYLES_PATH not in names:
        return None
    if not any(is_percentage := _find_percentage_styles(archive.read(_STYLES_PATH))):
        return None
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as output_archive:
        for name in names:
            with io.BufferedWriter(output_archive.open(name, "w")) as member:
                member.writelines(_rewrite_cells(archive.read(name), is_percentage))
    output.seek(0)
    return output


def _find_percentage_styles(xml: bytes) -> bytearray:
    """Return, for each cell style index, whether its number format is a percentage."""
    formats = dict.fromkeys(_BUILT_IN_FORMAT_IDS, True)
    is_percentage, is_in_cell_styles = bytearray(), False

    def handle_start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_in_cell_styles
        name, format_id = tag.rpartition(":")[2], attributes.get("numFmtId", "")
        if name == "numFmt":
            formats[format_id] = bool(_PERCENT_FORMAT.match(attributes.get("formatCode", "")))
        elif name in ("cellXfs", "cellStyleXfs"):
            is_in_cell_styles = name == "cellXfs"
        elif name == "xf" and is_in_cell_styles:
            is_percentage.append(formats.get(format_id, False))

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_start
    parser.Parse(xml, True)
    return is_percentage


def _rewrite_cells(xml: bytes, is_percentage: bytearray) -> Iterator[bytes]:
    offset = 0
    for cell in _STYLED_NUMBER.finditer(xml):
        if (style_index := int(cell["style"])) < len(is_percentage) and is_percentage[style_index]:
            with suppress(ValueError):
                text = b"%.15g%%" % (float(cell["value"]) * 100)
                attributes = cell["attributes"].replace(b't="n"', b"").replace(b"t='n'", b"")
                yield xml[offset : cell.start("attributes")]
                yield b' t="str"' + attributes + cell["between"] + text
                offset = cell.end()
    yield xml[offset:]
