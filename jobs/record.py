"""The base of everything that is written to a ledger."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Validators are built on first use, which keeps the command line quick to start.
    model_config = ConfigDict(frozen=True, defer_build=True)
