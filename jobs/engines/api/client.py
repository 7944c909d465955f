"""One request to the model: metered, retried, and dropped as soon as the turn must end."""

import asyncio
import warnings
from itertools import count
from typing import Self

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from jobs.engines.api.conversation import Conversation, characters
from jobs.engines.meter import Meter
from jobs.engines.protocol import EngineError
from jobs.engines.providers import LONGEST_ANSWER, Provider, cause, error_message
from jobs.errors import Cancelled

_PASSING = (
    errors.ModelRateLimitError,
    errors.ModelUnavailableError,
    errors.ModelServerError,
    errors.ModelConnectionError,
)


class Client:
    def __init__(self, model: str, dialect: str, meter: Meter) -> None:
        self._name, self._meter = model, meter
        # It would be printed with a source line at every turn. A retired model fails in the provider's words.
        warnings.filterwarnings("ignore", category=errors.DeprecatedModelWarning)
        self._model = _connect(model, dialect, meter.provider)
        self._settings = ModelSettings(cache=True, max_retries=0)
        if dialect != "chat":  # a small server would refuse a limit beyond its window
            self._settings["max_tokens"] = LONGEST_ANSWER
        if meter.provider.name == "local":  # it may well need more than the usual ten minutes
            self._settings["timeout"] = meter.seconds_left + 1
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        self._runner.run(self._model.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._model.__aexit__(None, None, None))

    @property
    def window(self) -> int | None:
        return self._model.context_window

    def ask(self, conversation: Conversation, tools: list[ToolDefinition]) -> ModelResponse:
        failures = count(1)
        while True:
            self._meter.check_time()
            self._meter.check_budget(self._name)
            try:
                return self._runner.run(self._request(conversation, tools))
            except errors.ModelContextWindowExceededError:
                if not conversation.make_room():
                    raise EngineError("limit", f"The turn does not fit in {self._name}'s context window.") from None
            except errors.ModelAPIError as error:
                if _may_be_the_images(error) and conversation.drop_images():
                    continue
                if isinstance(error, errors.ModelConnectionError) and error.phase == "read":  # it may be billed
                    self._meter.estimate(self._name, characters(conversation.messages))
                self._meter.turn.workspace.cancel.wait(self._pause_after(error, next(failures)))
            except (errors.AgentRunError, errors.UserError) as error:
                raise self._meter.provider.refusal(None, error.message) from None
            except (TypeError, AttributeError, LookupError, ValueError) as error:  # the libraries trust the server
                raise EngineError("fatal", cause(None, f"The model server's answer is unreadable: {error}")) from error

    async def _request(self, conversation: Conversation, tools: list[ToolDefinition]) -> ModelResponse:
        request = asyncio.ensure_future(
            model_request(
                self._model,
                conversation.messages,
                model_settings=self._settings,
                model_request_parameters=ModelRequestParameters(function_tools=tools),
                instrument=False,
            )
        )
        try:
            while (await asyncio.wait([request], timeout=0.05))[1]:
                self._meter.check_time()
        except (EngineError, Cancelled):
            request.cancel()
            await asyncio.wait([request])
            self._meter.estimate(self._name, characters(conversation.messages))
            raise
        response = request.result()
        if response.usage.input_tokens:
            self._meter.count(self._name, response.usage)
        else:
            self._meter.estimate(self._name, characters(conversation.messages), characters([response]))
        return response

    def _pause_after(self, error: errors.ModelAPIError, failures: int) -> float:
        status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
        said = error_message(error.body or error.message)
        if isinstance(error, errors.ModelRequestRejectedError | errors.ModelQuotaExceededError):
            raise self._meter.provider.refusal(status, said) from None
        if isinstance(error, errors.ModelConnectionError) and error.phase == "connect":
            return self._meter.pause_for_silence(failures, "cannot connect")
        if status is None and not isinstance(error, _PASSING):
            return self._meter.pause_for_silence(failures, said)
        return self._meter.pause(failures, cause(status, said), error.retry_after)


def _may_be_the_images(error: errors.ModelAPIError) -> bool:
    return isinstance(error, errors.ModelRequestRejectedError) and "image" in error.message.lower()


def _connect(model: str, dialect: str, provider: Provider) -> Model:
    """Each maker's library takes a second or more to import, so only one is."""
    if dialect == "messages":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(model, provider=AnthropicProvider(api_key=provider.key, base_url=provider.url))

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = OpenAIProvider(api_key=provider.key, base_url=provider.url)
    return (OpenAIResponsesModel if dialect == "responses" else OpenAIChatModel)(model, provider=openai)
