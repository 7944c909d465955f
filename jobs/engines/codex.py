"""`codex[:MODEL]`: OpenAI's agent, from its PyPI package."""

import json
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from jobs.engines.program import PLACEHOLDER_KEY, Event, Launch, Program
from jobs.engines.protocol import EngineError, Turn
from jobs.engines.providers import cause
from jobs.engines.proxy import relay
from jobs.sandbox.toolchains import PYTHON
from jobs.sandbox.workspace import Mount

SETTINGS = (
    'model_provider="proxy"',
    'model_providers.proxy.name="proxy"',
    'model_providers.proxy.base_url="http://127.0.0.1:{port}"',
    'model_providers.proxy.env_key="TRUELOOP_MODEL"',
    'model_providers.proxy.wire_api="responses"',
    'web_search="disabled"',
    "analytics.enabled=false",
    "feedback.enabled=false",
    "check_for_update_on_startup=false",
    "agents.enabled=false",
    "allow_login_shell=false",  # it would lose the PATH that setup gave
    # The repository's AGENTS.md and skills stay out of the prompt.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
)
FEATURES_OFF = (
    "hooks",
    "plugins",
    "apps",
    "goals",
    "image_generation",
    "shell_snapshot",
    "unbounded_connection_retries",
)


class Codex(Program):
    kind = "codex"
    provider_name = "openai"
    package = "codex_cli_bin"
    executable = "bin/codex"

    def warm_up(self) -> None:
        super().warm_up()
        import_module("pydantic_ai.profiles.openai")

    def launch(self, turn: Turn, folder: Path, socket: Path) -> Launch:
        (schema := folder / "schema.json").write_text(json.dumps(strict_schema(turn.result)))
        pictures = {folder / f"{n}.{image.media_type.partition('/')[2]}": image for n, image in enumerate(turn.images)}
        for path, image in pictures.items():
            path.write_bytes(image.content)
        script = Path(relay.__file__).resolve()
        argv = [
            *("sh", "-c", 'CODEX_HOME=$(mktemp -d "$HOME/.codex.XXXXXX") exec "$@"', "sh"),
            *(*PYTHON, str(script), str(socket)),
            *(str(self.home / self.executable), "exec", "--json", "--ephemeral", f"--output-schema={schema}"),
            *("--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"),
            "--dangerously-bypass-approvals-and-sandbox",  # ours is around it
            *(f"--config={setting}" for setting in SETTINGS),
            *(f"--disable={feature}" for feature in FEATURES_OFF),
            *(f"--image={path}" for path in pictures),
            *([f"--model={self.model}"] if self.model else []),
            *("--", "-"),
        ]
        return Launch(argv, {"TRUELOOP_MODEL": PLACEHOLDER_KEY}, turn.prompt, [Mount(script)])

    def conclude(self, last: Mapping[str, Event]) -> str | None:
        if "turn.failed" in last:
            raise EngineError("fatal", f"Codex failed: {cause(None, str(last['turn.failed']['error']['message']))}.")
        if "turn.completed" not in last:
            raise LookupError
        text = str(last["agent_message"]["item"]["text"]).strip() if "agent_message" in last else ""
        return text if text.startswith("{") else None  # Codex does not check its answer against the schema


def strict_schema(result: type[BaseModel]) -> dict[str, object]:
    """Codex asks for strict output, in which every field is required and none has a default."""
    from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer

    return OpenAIJsonSchemaTransformer(result.model_json_schema(), strict=True).walk()
