"""The child process that runs one extractor on one document, and the built-in extractor.

It runs as a script and imports nothing of vfs, so that it starts quickly. Its arguments are a JSON
job and the document on standard input, and its answer is JSON on standard output.
"""

import importlib
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import anydoc

#: A page's or a sheet's name, if it is known, and its text. A scanned page has `None`.
Part = tuple[str, str | None]

_ENCRYPTED = "it is encrypted with a password"
_DAMAGED = "it is damaged, or in a format that cannot be read"
_PDF_START_BYTES = 1024
_PASSWORD_ERRORS = (4, 5)  # of PDFium: a wrong password, and an unknown security scheme
# Fonts often map a glyph to a ligature or a radical, which nobody would type.
_LOOKALIKES = re.compile("[\u2f00-\u2fdf\ufb00-\ufb06]")


class _UnreadableError(Exception):
    """Its message says why the document has no text."""


def built_in(content: bytes) -> Iterator[Part]:
    is_pdf = not content.startswith(b"PK") and b"%PDF-" in content[:_PDF_START_BYTES]
    return _pages(content) if is_pdf else _office_parts(content)


def _pages(content: bytes) -> Iterator[Part]:
    """Use PDFium, since anydoc numbers no pages and refuses a whole file for one scanned page."""
    import pypdfium2

    try:
        for number, page in enumerate(pypdfium2.PdfDocument(content), start=1):
            # PDFium marks with U+0002 where a word was hyphenated at the end of a line.
            text = page.get_textpage().get_text_bounded().replace("\x02", "")
            text = _LOOKALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
            is_scan = not text.strip() and next(page.get_objects(), None) is not None
            yield f"page {number}", None if is_scan else text
            page.close()
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in _PASSWORD_ERRORS
        raise _UnreadableError(_ENCRYPTED if is_locked else _DAMAGED) from None


def _office_parts(content: bytes) -> Iterator[Part]:
    """Use the document's model, since its Markdown has marks that would split a phrase."""
    import anydoc

    try:
        document = anydoc.to_document(content)
    except anydoc.EncryptedError:
        raise _UnreadableError(_ENCRYPTED) from None
    except anydoc.ResourceLimitError:
        raise _UnreadableError("it unpacks to more than the limit") from None
    except anydoc.ConvertError:
        raise _UnreadableError(_DAMAGED) from None
    is_workbook = anydoc.format_from_bytes(content) in ("xlsx", "ods")
    parts: list[tuple[str, list[anydoc.Block]]] = [("", [])]
    for block in [*document.blocks, *(b for note in document.notes for b in note.blocks)]:
        if is_workbook and block.kind == "heading":
            parts.append((f"sheet {_inline(block.content)}", []))
        else:
            parts[-1][1].append(block)
    for place, blocks in parts:
        text = "\n\n".join(filter(str.strip, map(_block, blocks)))
        yield place, None if not text and len(parts) == 1 and document.assets else text


def _block(block: "anydoc.Block") -> str:
    if block.table:
        rows = [[_cell(slot.cell) for slot in row] for row in block.table.grid]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows if any(cells))
    if block.list:
        is_numbered = block.list.marker != "bullet"
        return "\n".join(
            f"{item.marker_label or (f'{number}.' if is_numbered else '-')} "
            + _blocks(item.blocks).replace("\n", "\n  ")
            for number, item in enumerate(block.list.items, start=block.list.start)
        )
    text = block.text or _inline(block.content) or _blocks(block.blocks or ())
    return f"{'#' * block.level} {text}" if block.level and text else text


def _blocks(blocks: "Iterable[anydoc.Block]") -> str:
    return "\n".join(map(_block, blocks))


def _cell(cell: "anydoc.Cell | None") -> str:
    return " ".join(_blocks(cell.blocks).split()) if cell else ""


def _inline(content: "list[anydoc.Inline] | None") -> str:
    pieces = []
    for piece in content or ():
        text = piece.text or piece.alt or _inline(piece.content)
        if piece.kind == "line_break":
            text = "\n"
        elif piece.kind == "checkbox":
            text = "[x] " if piece.checked else "[ ] "
        elif piece.target and piece.target.kind == "external" and piece.target.value != text:
            text = f"{text} ({piece.target.value})"
        pieces.append(text)
    return "".join(pieces)


def _parts(target: str, content: bytes) -> Iterable[Part]:
    if not target:
        return built_in(content)
    module, _, name = target.partition(":")
    found = getattr(importlib.import_module(module), name)(content)
    if isinstance(found, str):
        return [("", found)]
    if not isinstance(found, Mapping) or not all(isinstance(t, str) for t in found.values()):
        raise TypeError("it must return text, or a dict from the name of each place to its text")
    return [(str(place), text) for place, text in found.items()]


def _answer(job: dict[str, Any]) -> dict[str, object]:
    parts: list[Part] = []
    room = job["characters"]
    try:
        for place, text in _parts(job["target"], sys.stdin.buffer.read()):
            parts.append((place, text and text[:room]))
            if (room := room - len(place) - len(text or "")) < 0:
                break
    except MemoryError:
        return {"problem": f"it needs more than {job['memory'] // 2**20:,} MiB of memory to read"}
    except _UnreadableError as error:
        return {"problem": str(error)}
    except Exception as error:
        return {"problem": f"its extractor failed ({type(error).__name__}: {str(error)[:200]})"}
    return {"parts": parts, "is_cut": room < 0}


def _main() -> None:
    job = json.loads(sys.argv[1])
    sys.path[:] = job["path"]
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would be a copy of the document
        # The parent keeps the time. The limit on CPU is for a child that outlives it.
        limits = {resource.RLIMIT_DATA: job["memory"], resource.RLIMIT_CPU: int(job["seconds"]) + 2}
        for kind, most in limits.items():
            inherited = resource.getrlimit(kind)[1]
            most = most if inherited == resource.RLIM_INFINITY else min(most, inherited)
            resource.setrlimit(kind, (most, most))
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)  # so that what an extractor prints stays out of the answer
        output.write(json.dumps(_answer(job)))


if __name__ == "__main__":
    _main()
