"""An agent built on the OpenAI Agents SDK, with our tools and the run's MCP servers."""

import asyncio
import os
from contextlib import AsyncExitStack
from typing import Any

import agents
import openai
from agents.mcp import MCPServer, MCPServerStdio, MCPServerStreamableHttp

from bernstein.adapters.contract import Began, Result, Text, Trouble, Used
from bernstein.adapters.mcp import server_environment
from bernstein.adapters.parsing.troubles import reported
from bernstein.adapters.parsing.usage import from_inclusive
from bernstein.adapters.runners.spec import RunnerSpec, receive
from bernstein.adapters.runners.steering import take_message
from bernstein.adapters.runners.toolbox import INSTRUCTIONS, MAX_TURNS, Toolbox
from bernstein.adapters.runners.wire import emit
from bernstein.config.model import McpServer
from bernstein.core.agent_reports import Usage


class Progress(agents.RunHooks[None]):
    def __init__(self) -> None:
        self._usage = Usage()

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        usage = response.usage
        cached = usage.input_tokens_details.cached_tokens or 0
        self._usage += from_inclusive(usage.input_tokens, usage.output_tokens, cached)
        emit(Used(self._usage))


class Steering:
    """The SDK builds each request anew, so every message goes back in where it first arrived."""

    def __init__(self, spec: RunnerSpec) -> None:
        self._spec = spec
        self._messages: list[tuple[int, str]] = []

    def __call__(self, call: Any) -> Any:
        items = list(call.model_data.input)
        if message := take_message(self._spec.signal_dir):
            self._messages.append((len(items), message))
        for position, text in reversed(self._messages):
            items.insert(position, {"role": "user", "content": text})
        call.model_data.input = items
        return call.model_data


async def work(spec: RunnerSpec, prompt: str) -> Result:
    # The key is taken out of the environment, so that the model's commands do not inherit it.
    key = os.environ.pop("OPENAI_API_KEY", None) or ("none" if spec.base_url else None)
    client = openai.AsyncOpenAI(api_key=key, base_url=spec.base_url)
    config = agents.RunConfig(
        # Other servers seldom have the Responses API.
        model_provider=agents.OpenAIProvider(openai_client=client, use_responses=not spec.base_url),
        call_model_input_filter=Steering(spec),
        tool_not_found_behavior="return_error_to_model",
        tracing_disabled=True,
    )
    async with AsyncExitStack() as stack:
        agent = agents.Agent(
            name="engineer",
            instructions=INSTRUCTIONS,
            model=spec.model,
            tools=_tools(Toolbox(read_only=spec.read_only)),
            mcp_servers=[await stack.enter_async_context(_server(s)) for s in spec.mcp_servers.values()],
        )
        run = await agents.Runner.run(agent, prompt, max_turns=MAX_TURNS, hooks=Progress(), run_config=config)
    emit(Text(str(run.final_output)))
    return Result(str(run.final_output))


def _tools(toolbox: Toolbox) -> list[Any]:
    async def invoke(context: Any, arguments: str) -> str:
        return toolbox.call(context.tool_name, arguments)

    return [agents.FunctionTool(*schema, invoke, strict_json_schema=False) for schema in toolbox.schemas()]


def _server(server: McpServer) -> MCPServer:
    if server.url:
        return MCPServerStreamableHttp({"url": server.url}, client_session_timeout_seconds=300)
    environment = server_environment(server, os.environ)
    return MCPServerStdio(
        {"command": server.command or "", "args": list(server.args), "env": environment},
        client_session_timeout_seconds=300,
    )


def main() -> None:
    spec, prompt = receive()
    emit(Began(model=spec.model))
    outcome: Result | Trouble
    try:
        outcome = asyncio.run(work(spec, prompt))
    except (openai.OpenAIError, agents.AgentsException) as error:
        outcome = reported(str(error), getattr(error, "status_code", 0))
    emit(outcome)


if __name__ == "__main__":
    main()
