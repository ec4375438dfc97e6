"""Files in and out: download, upload, export and import."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import cast
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.responses import Response

import vfs
from vfs._entrances.basics import paths
from vfs._entrances.files import Draft
from vfs._entrances.operations import Layout
from vfs.agent_tools._results import plural
from vfs.console._web.visit import Page, Visit
from vfs.errors import InvalidInputError

# Not SVG, which can hold a script.
_IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a.{0,8}\0)|(?P<webp>RIFF.{4}WEBP)",
    re.DOTALL,
)


def download(visit: Visit) -> Response:
    content = visit.ws.fs.cat_file(visit.path)
    if visit.text("as") == "image" and (media_type := image_type(content)):
        return Response(content, media_type=media_type)
    return attachment(paths.name(visit.path), content)


def image_type(content: bytes) -> str | None:
    return f"image/{found.lastgroup}" if (found := _IMAGE.match(content)) else None


def attachment(name: str, content: bytes) -> Response:
    """Never by its own type, so that a browser cannot be made to show it as a page."""
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers=disposition, media_type="application/octet-stream")


def _uploads(visit: Visit) -> list[UploadFile]:
    found = [
        one for one in visit.form.getlist("upload") if isinstance(one, UploadFile) and one.filename
    ]
    if not found:
        raise InvalidInputError("Choose a file first.")
    return found


def upload(visit: Visit) -> Response:
    ws, folder = visit.to_change(visit.path), paths.prefix(visit.path)
    files = {
        paths.normalize(folder + paths.name(paths.normalize(f"/{u.filename}"))): u.file.read()
        for u in _uploads(visit)
    }

    def plan(draft: Draft) -> None:
        for path, content in files.items():
            draft.put(path, content, exclusive=not visit.text("overwrite"))

    outcome = ws._session.change(plan, "Uploaded")
    said = " ".join([f"Uploaded {', '.join(map(paths.name, files))}.", *map(str, outcome.warnings)])
    return visit.redirect(visit.url("/files", path=visit.path), said)


def export(visit: Visit) -> Response:
    layout = cast(Layout, visit.text("layout", "plain"))
    with tempfile.TemporaryDirectory() as folder:
        (out := Path(folder, "agent")).mkdir()
        visit.ws.export_to(
            out, layout=layout, include=["user"] * bool(visit.ws.user and visit.text("private"))
        )
        archive = Path(shutil.make_archive(str(out), "zip", out)).read_bytes()
    return attachment(f"{visit.ws.agent}-{layout}.zip", archive)


def import_(visit: Visit) -> Response:
    return visit.redirect(visit.url("/files"), import_upload(visit, visit.to_change(paths.ROOT)))


def import_upload(visit: Visit, ws: vfs.Workspace) -> str:
    """Import the zip file that was sent, and say what came of it."""
    name = str((given := _uploads(visit)[0]).filename)[:200]
    with tempfile.TemporaryDirectory() as folder:
        with (archive := Path(folder, "upload.zip")).open("wb") as copy:
            shutil.copyfileobj(given.file, copy)
        overwrite = bool(visit.text("overwrite"))
        try:
            report = ws.import_from(archive, overwrite=overwrite, reason=f"Imported from {name}")
        except InvalidInputError as error:
            message = str(error).replace("neither a folder nor", "not").replace(str(archive), name)
            raise InvalidInputError(message) from None
    has = ", ".join(plural(count, noun) for noun, count in report.counts.items())
    said = [
        f"Imported {plural(len(report.written), 'file')}; {len(report.unchanged):,} unchanged.",
        *[f"The agent has {has}."] * bool(has),
        *report.notes,
    ]
    return " ".join(said)


PAGES = [
    Page("GET", "/files/download", download),
    Page("POST", "/files/upload", upload, takes_files=True),
    Page("GET", "/export", export),
    Page("POST", "/import", import_, takes_files=True),
]
