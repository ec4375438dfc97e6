"""A deep agent is corrected once, and does the right thing in its next conversation.

    python examples/meeting_notes [MODEL]

MODEL is any that LangChain knows, as provider:name. Without one, a script stands in for it.
"""

import sys
import tempfile
from pathlib import Path

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

import vfs
from vfs.agent_tools.deepagents import create_agent

MONDAY = "Notes: Priya said the launch moves to 3 May. Tom will tell the customers."
TUESDAY = "Notes: the budget is approved. Ana will hire a designer."
CORRECTION = "I can't skim paragraphs. For me, always use bullet points."


class ScriptedModel(BaseChatModel):
    """Not a language model. It saves the correction, and uses bullets if its prompt says to."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: object, **__: object) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *_: object, **__: object) -> ChatResult:
        prompt, last = messages[0].text, messages[-1]
        if isinstance(last, ToolMessage):
            reply = AIMessage("Bullet points it is. I have proposed to remember that.")
        elif last.text == CORRECTION:
            arguments = {
                "path": "/user/AGENTS.md",
                "content": "- Write summaries as bullet points.\n",
                "reason": "Dana cannot skim paragraphs",
            }
            reply = AIMessage("", tool_calls=[{"name": "append", "args": arguments, "id": "1"}])
        else:
            points = last.text.removeprefix("Notes: ").rstrip(".").split(". ")
            in_bullets = "summaries as bullet points" in prompt
            reply = AIMessage("- " + "\n- ".join(points) if in_bullets else ", and ".join(points))
        return ChatResult(generations=[ChatGeneration(message=reply)])


class PromptWatcher(BaseCallbackHandler):
    memory = ""

    def on_chat_model_start(
        self, _: object, messages: list[list[BaseMessage]], **__: object
    ) -> None:
        self.memory = messages[0][0].text.partition("\n# Your memory\n")[2].strip()


def story(database: Path, model: str | BaseChatModel) -> None:
    ws = vfs.connect(database, org="acme", agent="meeting-notes")
    ws.import_from(Path(__file__).parent / "agent")
    agent = create_agent(ws, model, from_context={"user": "user"}, checkpointer=InMemorySaver())

    def say(user: str, conversation: str, text: str, *, show_prompt: bool = True) -> None:
        watcher = PromptWatcher()
        config = {"configurable": {"thread_id": conversation}, "callbacks": [watcher]}
        state = agent.invoke({"messages": [("user", text)]}, config, context={"user": user})
        if show_prompt:
            print("The memory in the prompt:\n  | " + watcher.memory.replace("\n", "\n  | "))
        print(f"{user}: {text}\nagent: {state['messages'][-1].text}")

    print("\n== Monday: Dana corrects the agent")
    say("dana", "dana-monday", MONDAY)
    say("dana", "dana-monday", CORRECTION, show_prompt=False)

    print("\n== Dana approves what it wants to remember")
    for proposal in vfs.connect(
        database, org="acme", agent="meeting-notes", user="dana"
    ).review.pending():
        print(f"Reason: {proposal.reason}\n{proposal.diff}", end="")
        proposal.approve()

    print("\n== Tuesday: Dana starts a new conversation")
    say("dana", "dana-tuesday", TUESDAY)

    print("\n== Tuesday: Lee uses the same agent")
    say("lee", "lee-tuesday", TUESDAY)
    ws.close()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("The model here is SCRIPTED. To use a real one, pass its name as provider:name.")
    with tempfile.TemporaryDirectory() as folder:
        story(Path(folder, "memory.db"), sys.argv[1] if len(sys.argv) > 1 else ScriptedModel())
