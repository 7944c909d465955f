"""What a sandboxed program may ask of the model's provider.

The agent's commands can reach the proxy as well as the agent can. So a request may make the model think and nothing
else: no tool that the provider runs, no address that it fetches, nothing stored in the operator's account.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Endpoint:
    path: str  # after the provider's base URL
    flavour: str  # genai-prices' name for the layout of its usage
    fields: re.Pattern[str]  # any other is dropped
    forced: Mapping[str, object]
    headers: re.Pattern[str]  # any other is dropped
    key_header: str
    key_prefix: str = ""


ENDPOINTS = {
    "anthropic": Endpoint(
        path="/v1/messages",
        flavour="default",
        fields=re.compile(
            "model|messages|system|tools|tool_choice|max_tokens|stream|thinking|temperature|top_p|top_k"
            "|stop_sequences|metadata|output_config|cache_control|context_management"
        ),
        forced={},
        headers=re.compile("accept|user-agent|anthropic-version|anthropic-beta|x-app|x-claude-code-session-id"),
        key_header="x-api-key",
    ),
    "openai": Endpoint(
        path="/responses",
        flavour="responses",
        fields=re.compile(
            "model|input|instructions|tools|tool_choice|parallel_tool_calls|max_output_tokens|stream|reasoning"
            "|temperature|top_p|text|include|prompt_cache_key|client_metadata"
        ),
        forced={"store": False},
        headers=re.compile("accept|user-agent|originator|session-id|thread-id|x-(openai-internal-)?codex-[a-z-]+"),
        key_header="authorization",
        key_prefix="Bearer ",
    ),
}

_OWN_TOOLS = ("custom", "function", "namespace")
_REMOTE = ("url", "file_url", "image_url", "server_url", "file_id")
_STORED = ("item_reference", "container_upload")


def screen(endpoint: Endpoint, request: object) -> dict[str, Any]:
    """The request as it may be passed on."""
    if not isinstance(request, dict) or not isinstance(request.get("model"), str):
        raise Refused("the request names no model")
    kept = {name: value for name, value in request.items() if endpoint.fields.fullmatch(name)}
    for node in _nodes(kept):
        listed = node.get("tools")
        for tool in [*(listed if isinstance(listed, list) else ()), node.get("definition")]:
            if isinstance(tool, dict) and not _runs_in_the_sandbox(tool):
                raise Refused(f"tools that the provider runs are not allowed ({tool['type']})")
        if node.get("type") in _STORED:
            raise Refused("what the provider has stored may not be used")
        for name in _REMOTE:
            if isinstance(address := node.get(name), str) and not address.startswith("data:"):
                raise Refused(f"the provider may not fetch anything ({name})")
    return kept | dict(endpoint.forced)


def _runs_in_the_sandbox(tool: dict[str, Any]) -> bool:
    kind = tool.get("type", "custom")
    return kind in _OWN_TOOLS or (kind == "tool_search" and tool.get("execution") == "client")


def _nodes(value: object) -> Iterator[dict[str, Any]]:
    """Every object that the provider acts on. Schemas, and the arguments of a call, are only text to it."""
    pending = [value]
    while pending:
        if isinstance(node := pending.pop(), list):
            pending += node
        elif isinstance(node, dict):
            yield node
            opaque = ("input_schema", "parameters", "schema", *(["input"] if node.get("type") == "tool_use" else ()))
            pending += [child for name, child in node.items() if name not in opaque]
