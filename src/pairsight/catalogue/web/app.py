"""The routes. A file is served only by its number in the catalogue, and never by a path."""

import io
import tempfile
import zipfile
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp

from pairsight.catalogue import exports, forgetting, journal, matching, views
from pairsight.catalogue.advice import advice
from pairsight.catalogue.crops import jpeg, picture_reference
from pairsight.catalogue.refit import refit
from pairsight.catalogue.store import Stale, Store
from pairsight.catalogue.web import deciding, uploads
from pairsight.catalogue.web.deciding import Number
from pairsight.catalogue.web.desk import Desk
from pairsight.catalogue.web.guard import Guard
from pairsight.catalogue.web.jobs import Jobs
from pairsight.data import images
from pairsight.data.clips import has_clip_suffix
from pairsight.errors import UserError
from pairsight.files import Json, to_json

STATIC = Path(__file__).with_name("static")
TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
PICTURE_SIDE, THUMBNAIL_SIDE = 1600, 320
REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
DOWNLOADS = {
    "sightings.csv": "sightings",
    "sightings.xlsx": "sightings",
    "pairs.csv": "pairs",
    "histories.inp": "mark",
    "captures.txt": "secr",
    "camtrap-dp.zip": "camtrap-dp",
}

Page = Annotated[int, Query(ge=0, lt=10**6)]


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, None), status, media_type="application/json")


def _failure(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _json({"error": "The request is not one that the page makes. Reload the page."}, 422)
    status = (
        409 if isinstance(error, Stale) else 413 if isinstance(error, uploads.TooLarge) else 400
    )
    return _json({"error": str(error)}, status)


def _add_files(app: FastAPI, store: Store, token: str) -> None:
    def static(name: str) -> Response:
        if name not in (own.name for own in STATIC.iterdir()):
            return _json({"error": "There is no such file."}, 404)
        text = (
            (STATIC / name).read_text(encoding="utf-8").replace("?token=TOKEN", f"?token={token}")
        )
        return Response(text, media_type=TYPES[Path(name).suffix])

    app.get("/")(lambda: static("index.html"))
    app.get("/static/{name}")(static)

    def own_file(name: str) -> Path:
        if not (file := (store.folder / name).resolve()).is_relative_to(store.folder.resolve()):
            raise UserError(f"{name} lies outside the catalogue.")
        return file

    @app.get("/crops/{number}")
    def crop(number: int, small: bool = False) -> Response:
        content = own_file(store.row("crops", number)["file"]).read_bytes()
        content = (
            jpeg(images.decoded(content, THUMBNAIL_SIDE).pixels, THUMBNAIL_SIDE)
            if small
            else content
        )
        return Response(
            content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
        )

    @app.get("/photos/{number}")
    def photo(number: int, frame: Number | None = None, small: bool = False) -> Response:
        row, side = store.row("photos", number), THUMBNAIL_SIDE if small else PICTURE_SIDE
        path = store.path(row["path"])
        if not store.has_file(row):
            raise UserError(f"{path} is no longer the photo that was added.")
        reference = picture_reference(
            store, row["path"], (frame or 0) if has_clip_suffix(path) else None
        )
        return Response(jpeg(images.load(reference, side), side), media_type="image/jpeg")

    @app.get("/report")
    def report() -> Response:
        content = own_file("project/results/report.html").read_bytes()
        return Response(
            content, media_type="text/html", headers={"Content-Security-Policy": REPORT_POLICY}
        )

    @app.get("/exports/{name}")
    def export(
        name: str, days: float = 1, start: date | None = None, zone: str = "", species: str = ""
    ) -> Response:
        options, packed = exports.Options(days, start, zone or None, species or None), io.BytesIO()
        if name not in DOWNLOADS:
            return _json({"error": "There is no such export."}, 404)
        with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
            result = exports.export(store, Path(scratch, name), DOWNLOADS[name], options)
            if len(written := [*map(Path, result["output"])]) > 1:
                with zipfile.ZipFile(packed, "w") as archive:
                    for file in written:
                        archive.write(file, file.name)
            content, name = (
                (packed.getvalue(), "secr.zip") if written[1:] else (written[0].read_bytes(), name)
            )
        facts = {"name": name, "waiting": result["waiting"], "warnings": result["warnings"]}
        return Response(
            content,
            media_type="application/octet-stream",
            headers={"X-Export": to_json(facts, None)},
        )


def _add_views(app: FastAPI, store: Store, desk: Desk, jobs: Jobs) -> None:
    @app.get("/api/status")
    def status() -> Response:
        waiting = store.value("SELECT count(*) FROM sightings WHERE state = 'waiting'")
        facts = {
            "name": store.folder.name,
            "who": journal.signed(None),
            "find": store.setting("find"),
        }
        return _json(facts | {"waiting": waiting, "job": jobs.state()})

    @app.get("/api/next")
    def following(client: str, skip: Annotated[list[int], Query()] = []) -> Response:  # noqa: B006
        return _json({"sighting": desk.next(client[:40], skip), "advice": advice(store)})

    @app.get("/api/sightings/{number}")
    def sighting(number: int) -> Response:
        return _json({"sighting": desk.sighting(number), "advice": advice(store)})

    @app.get("/api/places")
    def places(a: int, b: int) -> Response:
        return _json(desk.places(a, b))

    @app.get("/api/individuals")
    def individuals(text: str = "", page: Page = 0) -> Response:
        return _json(views.individuals(store, text, page))

    @app.get("/api/individuals/{number}")
    def individual(number: int, page: Page = 0) -> Response:
        return _json(views.individual(store, number, page))

    @app.get("/api/photos/{number}")
    def photo(number: int, frame: Number | None = None) -> Response:
        return _json(views.photo(store, number, frame))

    @app.get("/api/history")
    def history(before: Number | None = None) -> Response:
        return _json(views.history(store, before))

    app.get("/api/sure")(lambda: _json(desk.sure()))
    app.get("/api/doubts")(lambda: _json(desk.doubts()))
    app.get("/api/aside")(lambda: _json(views.set_aside(store)))
    app.get("/api/overview")(lambda: _json(views.overview(store)))


def _add_changes(app: FastAPI, store: Store, desk: Desk, jobs: Jobs) -> None:
    def then_follow(result: Json) -> Json:
        desk.follow()
        return result

    @app.post("/api/decide")
    def decide(request: Annotated[deciding.Request, Body()], who: str = "") -> Response:
        number = request.make(store, who)
        if request.kind in ("box", "draw"):
            matching.catch_up(store)
        return _json(views.decision(store, number))

    @app.post("/api/undo")
    def undo(decision: Annotated[Number, Body(embed=True)], who: str = "") -> Response:
        return _json(views.decision(store, journal.undo(store, decision, who)))

    @app.post("/api/forget")
    def forget(name: Annotated[str, Body()], revision: Annotated[Number, Body()]) -> Response:
        if jobs.state()["running"]:
            raise Stale("The catalogue is busy. Erase it when that work is done.")
        return _json(forgetting.forget(store, name, revision))

    @app.put("/api/uploads/{batch}")
    async def upload(batch: str, name: str, request: Request) -> Response:
        length = int(request.headers.get("content-length", 0))
        await uploads.receive(store, batch, name, length, request.stream())
        return _json({})

    @app.post("/api/uploads/{batch}")
    def add(
        batch: str, find: Literal["animal", "person", "none"] | None = None, who: str = ""
    ) -> Response:
        return _json(
            jobs.start(
                "batch of photos", lambda: then_follow(uploads.add_batch(store, batch, find, who))
            )
        )

    app.post("/api/refit")(lambda: _json(jobs.start("refit", lambda: then_follow(refit(store)))))


def application(store: Store, token: str, host: str) -> ASGIApp:
    app, desk, jobs = FastAPI(openapi_url=None, redirect_slashes=False), Desk(store), Jobs()
    for kind in (UserError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _failure)
    _add_files(app, store, token)
    _add_views(app, store, desk, jobs)
    _add_changes(app, store, desk, jobs)
    return Guard(app, token, host)
