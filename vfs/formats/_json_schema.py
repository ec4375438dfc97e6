"""Checking a JSON file against a JSON Schema that a policy gives."""

from itertools import islice
from typing import Any

from vfs._text import lines
from vfs.errors import InvalidInputError
from vfs.formats import _jsonc
from vfs.formats._problems import Findings, Problem

_MOST_ERRORS = 20
_MESSAGE_CHARS = 300


def require_valid(schema: object) -> None:
    import jsonschema

    try:
        _validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        cause = lines.clip(error.message, _MESSAGE_CHARS)
        raise InvalidInputError(f"This is not a JSON Schema: {cause}.") from None


def problems_in(schema: Any, path: str, content: bytes) -> list[Problem]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    findings = Findings(path)

    def check() -> None:
        value, line_of = _jsonc.parse(findings.text_of(content), findings, "")
        # With a registry of its own, the validator fetches no schema from the network.
        validator = _validator_for(schema)(schema, registry=Registry())
        try:
            errors = list(islice(validator.iter_errors(value), _MOST_ERRORS))
        except (Unresolvable, RecursionError) as error:
            raise findings.fatal(
                f"The policy's schema has a $ref that it does not define ({error})."
            ) from None
        for each in errors:
            place = tuple(each.absolute_path)
            line = _jsonc.line_near(line_of, place)
            message = f"It breaks the policy's schema: {lines.clip(each.message, _MESSAGE_CHARS)}."
            findings.add("error", message, line, _jsonc.dotted(place) or None)

    return findings.reading(check).problems


def _validator_for(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, validators

    is_named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    return validators.validator_for(schema if is_named else {}, Draft202012Validator)
