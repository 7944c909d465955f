"""The operator's choices for doing the work. A repository can change none of them."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from jobs.errors import Trouble


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRUELOOP_", env_nested_delimiter="__", env_ignore_empty=True)

    data_dir: Path = Field(
        default_factory=lambda: Path.home() / ".local/share/trueloop",
        description="Mirrors, caches, workspaces and stored credentials.",
    )
    engine: str = Field("", description="The coding agent, such as `api:anthropic:MODEL`.")
    engine_for: dict[str, str] = Field({}, description="Another engine for one phase: `TRUELOOP_ENGINE_FOR__WEED`.")
    sandbox: bool = Field(True, description="Set to false to run repository code with no isolation at all.")
    run_budget: float = Field(10, gt=0, description="Dollars that one run may spend.")
    daily_budget: float = Field(50, gt=0, description="Dollars that one installation may spend in a day (UTC).")
    run_tokens: int = Field(5_000_000, gt=0, description="Tokens for one run, on models with no known price.")
    daily_tokens: int = Field(25_000_000, gt=0, description="Such tokens for one installation in a day.")
    run_turns: int = Field(60, gt=0, description="Engine turns between one person's input and the next.")
    run_minutes: int = Field(240, gt=0, description="Minutes of work between one person's input and the next.")
    turn_minutes: float = Field(30, gt=0, description="Minutes that one engine turn may take.")
    sandbox_mounts: str = Field("", description="More folders that commands may read, separated by commas.")
    sandbox_memory_mb: int = Field(8192, gt=0, description="Memory for one command and all that it starts.")
    sandbox_processes: int = Field(1024, gt=0, description="Processes that one command may have at a time.")
    sandbox_file_mb: int = Field(4096, gt=0, description="The largest file that a command may write.")
    registries: str = Field("", description="More hosts that setup may reach: `host`, `host:port` or `*.domain`.")
    registry_networks: str = Field("", description="Private networks in which those hosts may be, as `10.1.0.0/16`.")
    ca_bundle: Path | None = Field(None, description="A PEM file of more certificate authorities for setup to trust.")
    setup_env: dict[str, str] = Field({}, description='Variables for setup, as JSON: `{"PIP_INDEX_URL": "..."}`.')

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Raises Trouble for a value that will not do."""
        try:
            return cls(**given)
        except ValidationError as invalid:
            faults = (f"TRUELOOP_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in invalid.errors())
            raise Trouble("\n".join(faults)) from None
        except SettingsError as error:
            raise Trouble(f"A setting cannot be read: {error}") from None
