"""A LangChain model that plays a script, and notes what it was shown."""

import uuid
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def call(name, /, **arguments):
    return {"name": name, "args": arguments, "id": uuid.uuid4().hex}


class Scripted(BaseChatModel):
    """A step is a reply, a tool call, a list of calls, or a function of the messages giving one."""

    steps: Any
    prompts: Any
    offered: Any

    @property
    def _llm_type(self):
        return "scripted"

    def __init__(self, *steps):
        super().__init__(steps=list(steps), prompts=[], offered=[])

    def bind_tools(self, tools, **_):
        self.offered.append({tool.name: tool for tool in tools})
        return self

    def _generate(self, messages, *_, **__):
        self.prompts.append(messages[0].text)
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        step = step(messages) if callable(step) else step
        if isinstance(step, dict | list):
            step = AIMessage("", tool_calls=[step] if isinstance(step, dict) else step)
        reply = AIMessage(step) if isinstance(step, str) else step
        return ChatResult(generations=[ChatGeneration(message=reply)])


def said(text):
    return {"messages": [("user", text)]}


def thread(id):
    return {"configurable": {"thread_id": id}}


def results(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]
