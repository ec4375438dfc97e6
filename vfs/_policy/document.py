"""Reading a policy from YAML or JSON, with the line of each fault, and writing one."""

import json
from collections.abc import Mapping
from typing import Any

from vfs._base.limits import MAX_NESTING, MAX_POLICY_BYTES
from vfs._policy import schema
from vfs._policy.schema import Policy
from vfs.formats import _jsonc
from vfs.formats._jsonc import Location
from vfs.formats._problems import GIVEN_TWICE, Findings, errors_in, refusal

_QUOTING = 'rules:\n  "*.md": review  # A glob that starts with * or { needs quotes.'
_TOO_LONG = f"It is past the limit of {MAX_POLICY_BYTES:,} bytes."


def parse(content: bytes, name: str) -> dict[str, Any]:
    """Return the policy in the file of that name, or raise a `FormatError`."""
    findings = Findings(name)

    def read() -> Any:
        if len(content) > MAX_POLICY_BYTES:
            raise findings.fatal(_TOO_LONG)
        text = findings.text_of(content)
        is_json = name.lower().endswith((".json", ".jsonc"))
        typed, line_of = (
            _jsonc.parse(text, findings, "") if is_json else _parse_yaml(text, findings)
        )
        return _checked(schema.in_lower_case(typed), line_of, findings)

    return _require(findings.reading(read).value, findings)


def from_python(given: object) -> dict[str, Any]:
    findings = Findings("The policy")
    policy = _checked(schema.as_plain(given), {}, findings)
    if len(encode(policy)) > MAX_POLICY_BYTES:
        findings.add("error", _TOO_LONG)
    return _require(policy, findings)


def encode(policy: Policy) -> bytes:
    return json.dumps(policy, indent=1).encode() + b"\n"


def as_yaml(policy: Policy) -> str:
    import yaml

    return yaml.safe_dump(dict(policy), sort_keys=False, allow_unicode=True) if policy else ""


def _checked(policy: object, line_of: Mapping[Location, int], findings: Findings) -> Any:
    for fault in schema.faults_in(policy):
        place = _jsonc.dotted(fault.location) or None
        findings.add("error", fault.message, _line(line_of, fault.location), place, fault.example)
    return policy


def _line(line_of: Mapping[Location, int], place: Location) -> int | None:
    alike = (line for at, line in line_of.items() if str(at).lower() == str(place).lower())
    return line_of.get(place) or next(alike, None)


def _require(policy: Any, findings: Findings) -> dict[str, Any]:
    # A key that is given twice is only a warning elsewhere, but here it could drop a rule.
    twice = [problem for problem in findings.problems if problem.message == GIVEN_TWICE]
    for problem in twice:
        findings.add("error", "It is given twice. Keep one.", problem.line, problem.field)
    if errors := errors_in(findings.problems):
        raise refusal(errors)
    return dict(policy)


def _parse_yaml(text: str, findings: Findings) -> tuple[Any, dict[Location, int]]:
    import yaml

    text = text.expandtabs(2)  # YAML forbids the tabs with which editors indent.
    line_of: dict[Location, int] = {}
    visited: set[int] = set()

    def locate(node: yaml.Node | None, place: Location) -> None:
        if not isinstance(node, yaml.CollectionNode):
            return
        if id(node) in visited or len(place) > MAX_NESTING:
            message = f"A policy has no YAML aliases, and at most {MAX_NESTING} levels."
            raise findings.fatal(message, node.start_mark.line + 1)
        visited.add(id(node))
        for number, item in enumerate(node.value):
            key, value = item if isinstance(item, tuple) else (None, item)
            inner = (*place, number if key is None else str(key.value))
            line = (key or value).start_mark.line + 1
            if inner in line_of:
                findings.warn(GIVEN_TWICE, line, _jsonc.dotted(inner))
            line_of[inner] = line
            locate(value, inner)

    try:
        locate(yaml.compose(text, yaml.SafeLoader), ())
        loaded = yaml.safe_load(text)
        return json.loads(json.dumps({} if loaded is None else loaded, default=str)), line_of
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        message = f"This is not valid YAML: {cause}."
        raise findings.fatal(message, mark.line + 1 if mark else 1, None, _QUOTING) from None
