"""LangChain's messages as a transcript's."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from vfs import Message
from vfs.agent_tools._recording import Scribe


def after_last_reply(history: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    replies = (n for n in range(len(history), 0, -1) if isinstance(history[n - 1], AIMessage))
    return history[next(replies, 0) :]


def since_last_reply(scribe: Scribe, history: Sequence[BaseMessage]) -> Iterator[Message]:
    """What came before was recorded in its own turn, though a client may send it again."""
    return messages(scribe, after_last_reply(history))


def messages(scribe: Scribe, given: Sequence[BaseMessage]) -> Iterator[Message]:
    for message in given:
        if isinstance(message, HumanMessage):
            yield from scribe.said("user", message.text, message.id, message.name)
        elif isinstance(message, ToolMessage):
            yield scribe.answered(
                message.name, message.text, message.id, ok=message.status != "error"
            )
        elif isinstance(message, AIMessage):
            yield from scribe.said("assistant", message.text, message.id, message.name)
            for number, call in enumerate(message.tool_calls):
                yield scribe.called(
                    call["name"], call["args"], message.id and f"{message.id}:{number}"
                )
