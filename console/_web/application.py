"""Puts the same guards before every page, and words what goes wrong."""

import secrets
from collections.abc import Awaitable, Callable, Collection
from functools import cache, partial

import python_multipart  # noqa: F401  (which Starlette would miss only at the first form)
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from vfs import errors
from vfs._entrances.basics import in_worker, one_operation
from vfs._entrances.operations import Tenants
from vfs.console._http import guards
from vfs.console._http.visitors import Authenticate
from vfs.console._web import (
    access,
    admin,
    agents,
    allowing,
    cards,
    conversations,
    editor,
    files,
    health,
    history,
    inbox,
    past,
    proposal,
    releases,
    search,
    sign_in,
    template_updates,
    transfers,
)
from vfs.console._web.visit import SAID_COOKIE, Page, Visit

PAGES = [
    *inbox.PAGES,
    *cards.PAGES,
    *allowing.PAGES,
    *proposal.PAGES,
    *files.PAGES,
    *editor.PAGES,
    *agents.PAGES,
    *transfers.PAGES,
    *history.PAGES,
    *past.PAGES,
    *releases.PAGES,
    *template_updates.PAGES,
    *health.PAGES,
    *search.PAGES,
    *admin.PAGES,
    *conversations.PAGES,
]

_LARGEST_FORM = 8 * 2**20
_LARGEST_SIGN_IN = 2**12
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_STATUSES = (
    (errors.NotFoundError, 404),
    (errors.AccessDeniedError, 403),
    (errors.StoreError, 503),
    (errors.ConflictError, 409),
    (errors.VfsError, 400),
)


def build(
    tenants: Tenants,
    token_store: object,
    authenticate: Authenticate | None,
    hosts: Collection[str],
) -> Starlette:
    gate = _Gate(tenants, token_store, authenticate, guards.host_names(hosts))
    routes = [Route(page.path, gate.guard(page), methods=[page.method]) for page in PAGES]
    for page in () if authenticate else sign_in.PAGES:
        routes.append(Route(page.path, gate.guard(page, is_open=True), methods=[page.method]))
    return Starlette(
        routes=[*routes, Mount("/static", StaticFiles(packages=[("vfs.console._web", "static")]))],
        middleware=[Middleware(guards.WithHeaders, _HEADERS)],
        exception_handlers={404: gate.not_found},
    )


class _Gate:
    def __init__(
        self,
        tenants: Tenants,
        token_store: object,
        authenticate: Authenticate | None,
        hosts: set[str],
    ) -> None:
        self._tenants, self._authenticate, self._hosts = tenants, authenticate, hosts
        self._tokens = cache(partial(tenants.tokens, token_store))

    def guard(
        self, page: Page, *, is_open: bool = False
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            csrf = request.cookies.get(access.CSRF_COOKIE) or secrets.token_urlsafe(24)
            visit = Visit(
                request,
                self._tenants,
                self._tokens,
                [],
                csrf,
                has_tokens=self._authenticate is None,
            )
            try:
                await self._admit(visit, page, is_open)
                response = await in_worker(one_operation(_answer), page, visit)
            except (HTTPException, errors.VfsError) as error:
                response = _explained(visit, error)
            finally:
                await visit.form.close()
            if csrf != request.cookies.get(access.CSRF_COOKIE):
                visit.set_cookie(response, access.CSRF_COOKIE, csrf, None)
            if visit.has_said and SAID_COOKIE in request.cookies:
                visit.set_cookie(response, SAID_COOKIE, "", 0)
            response.headers["Cache-Control"] = "no-store"
            return response

        return endpoint

    async def not_found(self, request: Request, _: Exception) -> Response:
        return _explained(
            Visit(request, self._tenants, self._tokens, [], ""),
            HTTPException(404, "There is no such page."),
        )

    async def _admit(self, visit: Visit, page: Page, is_open: bool) -> None:
        request = visit.request
        guards.check_host(request, self._hosts)
        largest = _LARGEST_SIGN_IN
        if not is_open:
            visit.visitors = await in_worker(
                access.people, request, self._tokens, self._authenticate
            )
            if not visit.visitors:
                raise HTTPException(401, "Sign in to go on.")
            if not visit.visitor.may_change and page.method == "POST":
                raise HTTPException(403, "You may look, and not change anything.")
            if page.for_admins and visit.visitor.role != "admin":
                raise HTTPException(403, "This is for your org's admins.")
            largest = _LARGEST_FORM
            if page.takes_files:
                largest += await in_worker(lambda: visit.ws._settings.limits.file_bytes)
        if page.method == "POST":
            limited = Request(request.scope, guards.at_most(largest, request))
            visit.form = await limited.form(max_files=100, max_part_size=largest)
            access.check_origin(request, visit.form.get("csrf"))


def _answer(page: Page, visit: Visit) -> Response:
    if page.needs_memory and visit.is_new and visit.may_release:
        return visit.redirect(visit.url("/agents/new"))
    return page.handle(visit)


def _explained(visit: Visit, error: HTTPException | errors.VfsError) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    else:
        status = next(code for kind, code in _STATUSES if isinstance(error, kind))
        message = str(error)
    if status == 503 and not visit.visitors:  # a stranger is not told where the store is
        message = "The store cannot be reached. Try again in a moment."
    if status == 401 and visit.has_tokens:
        return sign_in.form(visit, status)
    return visit.page("error", status, code=status, message=message)
