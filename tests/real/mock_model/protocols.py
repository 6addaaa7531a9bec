"""A reply in each of four providers' protocols, both whole and as a stream of events."""

import json
import uuid

from tests.real.mock_model.script import Json, Reply

Events = list[tuple[str | None, Json | str]]  # server-sent events: (name, data)

# Every reply costs the same, so a total shows how a client counts.
FRESH, CACHE_READ, CACHE_WRITE, OUTPUT = 100, 40, 10, 20
PROMPT = FRESH + CACHE_READ  # OpenAI and Gemini count cached tokens as input
ERRORS = {  # status: (Anthropic type, OpenAI code, Gemini status, message)
    400: ("invalid_request_error", "context_length_exceeded", "INVALID_ARGUMENT", "prompt is too long"),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED", "Invalid API key"),
    404: ("not_found_error", "model_not_found", "NOT_FOUND", "model: not found"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED", "Rate limit reached"),
    500: ("api_error", "server_error", "INTERNAL", "Internal server error"),
    529: ("overloaded_error", "server_error", "UNAVAILABLE", "Overloaded"),
}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def typed(*events: Json) -> Events:
    return [(event["type"], event) for event in events]


def anthropic(reply: Reply, model: str) -> tuple[Json, Events]:
    if reply.tool:
        block: Json = {"type": "tool_use", "id": new_id("toolu"), "name": reply.tool}
        empty, block = {**block, "input": {}}, {**block, "input": reply.arguments}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        empty, block = {"type": "text", "text": ""}, {"type": "text", "text": reply.text}
        delta = {"type": "text_delta", "text": reply.text}
    usage = {
        "input_tokens": FRESH,
        "cache_read_input_tokens": CACHE_READ,
        "cache_creation_input_tokens": CACHE_WRITE,
        "output_tokens": OUTPUT,
    }
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    start: Json = {**head, "content": [], "stop_reason": None}
    start["usage"] = {**usage, "output_tokens": 1}
    return {**head, **stop, "content": [block], "usage": usage}, typed(
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    )


def responses(reply: Reply, model: str) -> tuple[Json, Events]:
    item: Json = {"id": new_id("item"), "status": "completed"}
    at = {"item_id": item["id"], "output_index": 0}
    if reply.tool and reply.text:
        item |= {"type": "custom_tool_call", "call_id": new_id("call"), "name": reply.tool}
        empty, item = {**item, "input": ""}, {**item, "input": reply.text}
        deltas = [{"type": "response.custom_tool_call_input.delta", **at, "delta": reply.text}]
    elif reply.tool:
        arguments = json.dumps(reply.arguments)
        item |= {"type": "function_call", "call_id": new_id("call"), "name": reply.tool}
        empty, item = {**item, "arguments": ""}, {**item, "arguments": arguments}
        deltas = [{"type": "response.function_call_arguments.delta", **at, "delta": arguments}]
    else:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item |= {"type": "message", "role": "assistant"}
        empty, item = {**item, "content": []}, {**item, "content": [part]}
        at["content_index"] = 0
        deltas = [
            {"type": "response.content_part.added", **at, "part": {**part, "text": ""}},
            {"type": "response.output_text.delta", **at, "delta": reply.text},
        ]
    usage = {
        "input_tokens": PROMPT,
        "input_tokens_details": {"cached_tokens": CACHE_READ},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": PROMPT + OUTPUT,
    }
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": model}
    whole = {**head, "status": "completed", "output": [item], "usage": usage}
    return whole, typed(
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    )


def chat(reply: Reply, model: str) -> tuple[Json, Events]:
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        message["tool_calls"] = [call]
    usage = {
        "prompt_tokens": PROMPT,
        "prompt_tokens_details": {"cached_tokens": CACHE_READ},
        "completion_tokens": OUTPUT,
        "total_tokens": PROMPT + OUTPUT,
    }
    finish = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    head = {"id": new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": model}
    chunk = {**head, "object": "chat.completion.chunk"}
    return {**head, "choices": [{**finish, "message": message}], "usage": usage}, [
        (None, {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}),
        (None, {**chunk, "choices": [{**finish, "delta": {}}]}),
        (None, {**chunk, "choices": [], "usage": usage}),
        (None, "[DONE]"),
    ]


def gemini(reply: Reply, model: str) -> tuple[Json, Events]:
    call = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    content = {"role": "model", "parts": [call if reply.tool else {"text": reply.text}]}
    whole = {
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": PROMPT,
            "cachedContentTokenCount": CACHE_READ,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": PROMPT + OUTPUT,
        },
    }
    return whole, [(None, whole)]


PROTOCOLS = {  # by how the request path ends
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


def error_body(status: int, protocol: object) -> Json:
    kind, code, google, message = ERRORS[status]
    if protocol is anthropic:
        return {"type": "error", "error": {"type": kind, "message": message}}
    if protocol is gemini:
        return {"error": {"code": status, "status": google, "message": message}}
    return {"error": {"type": kind, "code": code, "param": None, "message": message}}
