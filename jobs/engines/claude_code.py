"""`claude-code[:MODEL]`: Anthropic's agent, from its PyPI package."""

import json
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from jobs.engines.program import PLACEHOLDER_KEY, Event, Launch, Program
from jobs.engines.protocol import EngineError, Turn
from jobs.engines.providers import LONGEST_ANSWER, MAX_REQUESTS, cause

TOOLS = "Read,Edit,Write,Glob,Grep,Bash"


class ClaudeCode(Program):
    kind = "claude-code"
    provider_name = "anthropic"
    package = "claude_agent_sdk"
    executable = "_bundled/claude"

    def launch(self, turn: Turn, folder: Path, socket: Path) -> Launch:
        argv = [
            *("sh", "-c", 'CLAUDE_CONFIG_DIR=$(mktemp -d "$HOME/.claude.XXXXXX") exec "$@"', "sh"),
            str(self.home / self.executable),
            *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
            # The repository's hooks, settings, skills and MCP servers stay off.
            *("--setting-sources=", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"),
            # Its own rules refuse to touch files such as .npmrc. Within our sandbox they protect nothing.
            f"--permission-mode={'bypassPermissions' if turn.workspace.isolated else 'dontAsk'}",
            *(f"--tools={TOOLS}", f"--allowedTools={TOOLS}", f"--max-turns={MAX_REQUESTS}"),
            f"--json-schema={json.dumps(turn.result.model_json_schema())}",
            *([f"--model={self.model}"] if self.model else []),
        ]
        env = {
            "ANTHROPIC_UNIX_SOCKET": str(socket),
            "ANTHROPIC_BASE_URL": "http://localhost",
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
            "API_TIMEOUT_MS": str(int(turn.allowance.seconds * 1000) + 1000),  # the proxy may be waiting out an outage
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(LONGEST_ANSWER),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }
        sources = [
            {"type": "base64", "media_type": image.media_type, "data": b64encode(image.content).decode()}
            for image in turn.images
        ]
        text = f"Your task:\n\n{turn.prompt}"  # a leading slash would be taken for a command
        content = [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": text}]
        message = {"type": "user", "message": {"role": "user", "content": content}}
        return Launch(argv, env, json.dumps(message, ensure_ascii=False) + "\n")

    def conclude(self, last: Mapping[str, Event]) -> str | None:
        end = last["result"]
        if end["subtype"] == "error_max_turns":
            raise EngineError("limit", f"Claude Code stopped at its limit of {MAX_REQUESTS} requests in one turn.")
        if end["subtype"] == "error_max_structured_output_retries":
            raise EngineError("malformed", f"Claude Code gave no valid result: {cause(None, str(end.get('errors')))}.")
        if end["is_error"] or end["subtype"] != "success":  # an API error comes with the subtype `success`
            said = end.get("result") or end.get("errors") or end["subtype"]
            raise EngineError("fatal", f"Claude Code failed: {cause(None, str(said))}.")
        return None if (result := end.get("structured_output")) is None else json.dumps(result)
