"""What the model has been told and has said, kept small without spoiling the provider's cache."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from jobs.engines.protocol import Image

TRIMMED = "[Old output, removed to save room. Repeat the call if you need it.]"
UNSEEN = "The attached images could not be shown to you. Do not guess at them; say in your result that you lack them."
KEPT_OUTPUT = 240_000  # characters


class Conversation:
    def __init__(self, system: str, prompt: str, images: Sequence[Image] = (), room: int = KEPT_OUTPUT) -> None:
        text = prompt.encode(errors="replace").decode()  # a file name may have brought a lone surrogate
        pictures = [BinaryContent(image.content, media_type=image.media_type) for image in images]
        self.messages: list[ModelMessage] = [
            ModelRequest([SystemPromptPart(system), UserPromptPart([text, *pictures] if pictures else text)])
        ]
        self._room = room
        unseen = UserPromptPart(f"{text}\n\n{UNSEEN}")
        self._blind_opening = ModelRequest([SystemPromptPart(system), unseen]) if pictures else None

    def add(self, response: ModelResponse, answers: Sequence[ModelRequestPart]) -> None:
        """A cache holds only while the start of the request is unchanged, so trimming is rare and deep."""
        self.messages += [response, ModelRequest(answers)]
        if self._output_size() > self._room:
            self._trim(self._room // 3)

    def make_room(self) -> bool:
        """The model's window was smaller than we thought. False if nothing more can go."""
        before = self._room = self._output_size()
        self._trim(before // 3)
        return self._output_size() < before

    def drop_images(self) -> bool:
        """One image that the provider cannot take must not block the work for good. False if there are none."""
        opening, self._blind_opening = self._blind_opening, None
        if opening:
            self.messages[0] = opening
        return opening is not None

    def _output_size(self) -> int:
        return sum(_trimmable(message) for message in self.messages)

    def _trim(self, target: int) -> None:
        """Oldest first; never the last answers, which the model has yet to read."""
        size = self._output_size()
        for index, message in enumerate(self.messages[:-1]):
            if size > target and isinstance(message, ModelRequest) and (freed := _trimmable(message)):
                parts = [_without_output(part) for part in message.parts]
                self.messages[index] = replace(message, parts=parts)
                size -= freed


def characters(messages: Iterable[ModelMessage]) -> int:
    total = 0
    for part in (part for message in messages for part in message.parts):
        content = part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", "")
        total += sum(
            len(item) for item in (content if isinstance(content, list) else [content]) if isinstance(item, str)
        )
    return total


def _spare(part: object) -> int:
    return max(len(str(part.content)) - len(TRIMMED), 0) if isinstance(part, ToolReturnPart) else 0


def _trimmable(message: ModelMessage) -> int:
    return sum(map(_spare, message.parts))


def _without_output(part: ModelRequestPart) -> ModelRequestPart:
    if isinstance(part, ToolReturnPart) and _spare(part):
        return ToolReturnPart(part.tool_name, TRIMMED, part.tool_call_id)
    return part
