"""Each scenario can be passed, and can be failed. No real model is scored here."""

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from benchmarks.prompt.scoring import play, scenarios


def writing(files, reply):
    def model(messages, info):
        if len(messages) == 1 and files:
            calls = [ToolCallPart("write", {"path": p, "content": t}) for p, t in files.items()]
            return ModelResponse(calls)
        return ModelResponse([TextPart(reply)])

    return FunctionModel(model)


@pytest.mark.parametrize("scenario", scenarios(), ids=lambda scenario: scenario.name)
def test_the_solution_passes_and_saving_everything_fails(scenario):
    reply = "36 bleu 42 7 49 12:45 820"
    assert play(scenario, writing(scenario.solution, reply)) == []
    assert play(scenario, writing({"/notes/log.md": " ".join(scenario.says)}, reply)) or (
        scenario.name == "team decision"  # for which a shared note is right
    )
    if scenario.must:
        assert play(scenario, writing({}, reply))
