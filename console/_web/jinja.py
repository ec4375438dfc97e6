"""Templates, in which every value is escaped."""

import functools
from datetime import datetime
from typing import Any

import jinja2
import markupsafe

from vfs._entrances.basics import paths
from vfs._entrances.text import reveal
from vfs.agent_tools._results import plural
from vfs.console._web import advice


def _size(count: int) -> str:
    for unit, scale in (("MB", 10**6), ("kB", 10**3)):
        if abs(count) >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


def _moment(at: datetime) -> str:
    return f"{at:%d %b %Y, %H:%M %Z}".lstrip("0")


def _revealed(value: object) -> object:
    """Hidden characters are spelt out wherever stored text is shown, but not in `exact` values."""
    return reveal(value) if type(value) is str else "" if value is None else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vfs.console._web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_revealed,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        advice=advice.for_the_page,
        size=_size,
        plural=plural,
        moment=_moment,
        exact=markupsafe.escape,
        name=paths.name,
        ancestors=paths.ancestors,
    )
    environment.tests["changeable"] = lambda path, visit: visit.may_change(path)
    return environment


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)
