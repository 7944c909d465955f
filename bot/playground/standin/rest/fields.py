"""GitHub's limits on text. Some count characters and some count bytes, whatever their messages say."""

from typing import Annotated

from pydantic import AfterValidator, Field


def at_most_bytes(most: int, message: str) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode()) > most:
            raise ValueError(message)
        return text

    return AfterValidator(check)


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("cannot be blank")
    return text


Filled = Annotated[str, AfterValidator(_filled)]
Title = Annotated[str, Field(max_length=256), AfterValidator(_filled)]
LabelName = Annotated[str, Field(max_length=50), AfterValidator(_filled)]
Description = Annotated[str, Field(max_length=65_536)]
CommentBody = Annotated[Filled, at_most_bytes(262_144, "Body is too long (maximum is 65536 characters)")]
CheckText = Annotated[str, at_most_bytes(65_535, "Only 65535 bytes are allowed")]
