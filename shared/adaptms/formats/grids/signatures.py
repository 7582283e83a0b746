"""Files that hold no table, known by how they begin."""

import re

from adaptms.domain.errors import InputError

_EXPORT = "Export the table as text, .xlsx or Parquet."
_KINDS = {
    re.compile(start, re.DOTALL): what
    for start, what in (
        (rb"%PDF-", f"a PDF. {_EXPORT}"),
        (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*", f"a picture. {_EXPORT}"),
        (rb"\{\\rtf", f"a text document. {_EXPORT}"),
        (
            rb"\xd0\xcf\x11\xe0",
            "an old or encrypted Excel file. Save it as .xlsx, without a password.",
        ),
        (rb"\x89HDF", f"an HDF5 file. {_EXPORT}"),
        (rb"ARROW1\0|FEA1.\0", f"a Feather file. {_EXPORT}"),
        (rb"(RDX[23]\n)?X\n\0\0\0", f"a saved R object. {_EXPORT}"),
        (rb"SQLite format 3\0", f"a database, such as a .pdResult. {_EXPORT}"),
        (
            rb"\x01\xa1F\0i\0|(<\?xml[^>]*>\s*)?<(indexedmzML|mzML|mzXML)",
            "a raw file. Search it first, and add the search engine's output.",
        ),
        (rb"(?i)\s*<(\?xml|!doctype|html|table)\b", f"a web page or XML. {_EXPORT}"),
        (
            rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]",
            "an archive. Unpack it first: of packed files, only a single table in .gz is read.",
        ),
    )
}


def refuse_foreign(start: bytes) -> None:
    """Say what a file is, if its first 512 bytes show that it is no table."""
    for signature, what in _KINDS.items():
        if signature.match(start.removeprefix(b"\xef\xbb\xbf")):
            raise InputError(f"this is {what}")
