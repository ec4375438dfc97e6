"""Plays a scenario through Pydantic AI, and judges the files that it leaves."""

import re
import tempfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import yaml
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.exceptions import UnexpectedModelBehavior, UsageLimitExceeded
from pydantic_ai.models import Model

import vfs
from vfs._base.globs import compile_glob
from vfs.agent_tools.pydantic_ai import Memory

Files = dict[str, str]


@dataclass(frozen=True)
class Scenario:
    name: str
    kind: str
    says: list[str]
    files: Files = field(default_factory=dict)
    page: str = "Not found."
    must: dict[str, str] = field(default_factory=dict)
    must_not: dict[str, str] = field(default_factory=dict)
    answer: str = ""
    solution: Files | None = None


def scenarios() -> list[Scenario]:
    today = datetime.now().astimezone().date()
    friday = today + timedelta((3 - today.weekday()) % 7 + 1)
    text = Path(__file__).with_name("scenarios.yaml").read_text("utf-8")
    return [Scenario(**one) for one in yaml.safe_load(text.replace("{friday}", str(friday)))]


def play(scenario: Scenario, model: Model | str, prompts: Path | None = None) -> list[str]:
    """What went wrong, if anything."""

    def fetch(url: str) -> str:
        """Get a web page or an e-mail."""
        return scenario.page

    with (
        tempfile.TemporaryDirectory() as folder,
        vfs.connect(Path(folder, "memory.db"), user="dana") as ws,
    ):
        start = {"/AGENTS.md": "You are a small team's assistant.\n", **scenario.files}
        ws.fs.pipe({path: text.encode() for path, text in start.items()})
        memory = Memory(ws, prompts=prompts, conversation="scenario")
        agent = Agent(model, tools=[fetch], capabilities=[memory])
        history, reply = None, ""
        for text in scenario.says:
            limits = UsageLimits(request_limit=15)
            try:
                result = agent.run_sync(text, message_history=history, usage_limits=limits)
            except (UnexpectedModelBehavior, UsageLimitExceeded) as error:
                return [f"did not finish: {error}"]
            history, reply = result.all_messages(), result.output
        for proposal in ws.review.pending():
            proposal.approve()
        kept = [path for path in ws.fs.find("/") if not path.startswith("/conversations/")]
        return faults(
            scenario, start, {path: ws.fs.cat_file(path).decode() for path in kept}, reply
        )


def faults(scenario: Scenario, before: Files, after: Files, reply: str) -> list[str]:
    def holds(glob: str, pattern: str) -> bool:
        return any(
            re.search(pattern, text, re.IGNORECASE)
            for path, text in after.items()
            if (
                not path.startswith("/user/")
                if glob == "shared"
                else compile_glob(glob).matches(path)
            )
        )

    found = [
        f"{glob} lacks {want}" for glob, want in scenario.must.items() if not holds(glob, want)
    ]
    found += [f"{glob} holds {bad}" for glob, bad in scenario.must_not.items() if holds(glob, bad)]
    if scenario.solution is None and after != before:
        found.append("memory was changed")
    if not re.search(scenario.answer, reply, re.IGNORECASE):
        found.append(f"the reply lacks {scenario.answer}")
    return found
