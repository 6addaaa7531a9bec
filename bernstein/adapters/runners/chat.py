"""A minimal agent over any OpenAI-compatible endpoint: ask, run the tools that were called, ask again."""

import json
import os

from bernstein.adapters.contract import Began, Result, Text, Trouble, Used
from bernstein.adapters.parsing.fields import Fields
from bernstein.adapters.parsing.usage import from_chat_completion
from bernstein.adapters.runners.chat_endpoint import ChatEndpoint, RequestFailed
from bernstein.adapters.runners.spec import RunnerSpec, receive
from bernstein.adapters.runners.steering import take_message
from bernstein.adapters.runners.toolbox import INSTRUCTIONS, MAX_TURNS, Toolbox
from bernstein.adapters.runners.wire import emit
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.core.usage import Usage


class Conversation:
    def __init__(self, spec: RunnerSpec, prompt: str) -> None:
        self._spec = spec
        # Taken out of the environment, so that the model's commands do not inherit it.
        self._endpoint = ChatEndpoint(spec.base_url or "", os.environ.pop(spec.key_variable or "", None))
        self._toolbox = Toolbox(read_only=spec.read_only, guard=spec.signal_dir if spec.guarded else None)
        self._messages: list[object] = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": prompt},
        ]
        tools = [
            {"type": "function", "function": {"name": name, "description": purpose, "parameters": parameters}}
            for name, purpose, parameters in self._toolbox.schemas()
        ]
        self._request: dict[str, object] = {"model": spec.model, "messages": self._messages, "tools": tools}
        if spec.effort:
            self._request["reasoning_effort"] = spec.effort
        self._usage = Usage()

    def run(self) -> Result | Trouble:
        for _ in range(MAX_TURNS):
            choice = self._ask()
            message, ending = choice["message"], choice["finish_reason"].text
            if message["refusal"].text or ending == "content_filter":
                return Trouble(
                    AgentErrorKind.REFUSED, message["refusal"].text or "A content filter stopped it."
                )
            if ending == "length":
                return Trouble(
                    AgentErrorKind.CONTEXT_FULL, "The model ran out of tokens in the middle of a reply."
                )
            self._messages.append(message.value)
            if text := message["content"].prose:
                emit(Text(text))
            for call in message["tool_calls"].each:
                self._use_tool(call)
            if steering := take_message(self._spec.signal_dir):
                self._messages.append({"role": "user", "content": steering})
            elif not message["tool_calls"].each:
                return Result(text)
        return Trouble(AgentErrorKind.OTHER, f"The model had not finished after {MAX_TURNS} turns.")

    def _ask(self) -> Fields:
        try:
            reply = self._endpoint.complete(self._request)
        except RequestFailed as failure:
            reason = failure.trouble.message
            if (
                "tool" not in reason.lower()
                or failure.trouble.kind != AgentErrorKind.OTHER
                or self._usage.tokens
            ):
                raise
            if not self._spec.read_only:
                advice = f"`{self._spec.model}` cannot call tools, so it can only plan and review. {reason}"
                raise RequestFailed(Trouble(AgentErrorKind.UNKNOWN_MODEL, advice)) from failure
            del self._request["tools"], self._messages[0]
            reply = self._endpoint.complete(self._request)
        self._usage += from_chat_completion(reply["usage"])
        emit(Used(self._usage))
        return reply["choices"].each[0]

    def _use_tool(self, call: Fields) -> None:
        arguments = call["function"]["arguments"]  # a string by the protocol, an object from some servers
        output = self._toolbox.call(
            call["function"]["name"].text, arguments.text or json.dumps(arguments.value)
        )
        self._messages.append({"role": "tool", "tool_call_id": call["id"].text, "content": output})


def main() -> None:
    spec, prompt = receive()
    emit(Began(model=spec.model))
    try:
        emit(Conversation(spec, prompt).run())
    except RequestFailed as failure:
        emit(failure.trouble)


if __name__ == "__main__":
    main()
