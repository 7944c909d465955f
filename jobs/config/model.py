"""The keys of `.github/trueloop.yml`, as pydantic models.

The JSON Schema is made from these, docstrings included, and the docs are tested against it.
"""

import posixpath
import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from jobs.config.patterns import compile_patterns
from jobs.config.problems import quoted
from jobs.config.run_config import ITEM, Direction, ReportFormat
from jobs.config.services import Service, ServiceName
from jobs.config.tools import parse_tool

VERSION = 1

_MAX_NAME_CHARS = 255
_MAX_TOOLS = 100


def _validate_path(path: str) -> str:
    if not path.strip():
        raise ValueError("it is empty")
    if re.match(r"!?([/~]|[A-Za-z]:[/\\])", path) or ".." in path.lstrip("!").split("/"):
        raise ValueError(f"{quoted(path)} must stay inside the repository: no leading `/`, and no `..`")
    if re.search(r"\\[\w]|[^\\]\\\*\*|\\$", path):
        raise ValueError(f"{quoted(path)} must separate folders with `/`")
    return path


def _validate_pattern(pattern: str) -> str:
    # To git, `./src` and `{a,b}` match nothing. The first is clear enough; the second must not pass in silence.
    pattern = re.sub(r"^(!?)\./", r"\1/", _validate_path(pattern.strip()))
    if re.search(r"\{.*,.*\}|^#", pattern) or pattern in ("/", "."):
        raise ValueError(f"{quoted(pattern)} would match nothing: write gitignore-style patterns, one for each item")
    compile_patterns((pattern,))
    return pattern


def _validate_spec_folder(folder: str) -> str:
    if folder.split("/")[0].lower() in (".", ".git", ".github"):
        raise ValueError(f"it must be a folder that a run may write, not {quoted(folder)}")
    return folder


def _validate_name(name: str) -> str:
    if not 0 < len(name) <= _MAX_NAME_CHARS or name != name.strip() or re.search(r"^-|[`\x00-\x1f\x7f]", name):
        raise ValueError(
            f"a name is one line of up to {_MAX_NAME_CHARS} characters, with no backtick and no leading `-`"
        )
    return name


def _validate_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("this is not the name of an environment variable")
    if name in ("PATH", "HOME"):
        raise ValueError("Trueloop sets this variable; `setup.path` adds folders to PATH")
    return name


def _validate_branch(name: str) -> str:
    if not name or re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock$", name):
        raise ValueError(f"{quoted(name)} is not a branch name")
    return name.removeprefix("refs/heads/")


def _validate_tool(spec: str) -> str:
    parse_tool(spec)
    return spec


def _shaped_like(pattern: str, description: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"it must be {description}, not {quoted(text)}")
        return text

    return AfterValidator(validate)


def _expand_service(value: Any) -> Any:
    """Read `postgres=17` as `{name: postgres, version: 17}`."""
    if not isinstance(value, str):
        return value
    name, _, version = value.partition("=")
    return {"name": name.strip(), "version": version.strip() or None}


def _validate_services(sections: "tuple[ServiceSection, ...]") -> "tuple[ServiceSection, ...]":
    services = [section.service for section in sections]
    if len({service.name for service in services}) < len(services):
        raise ValueError("each service may be listed once")
    if len({service.port for service in services}) < len(services):
        raise ValueError("two services have the same port")
    return sections


def _read_command(value: Any) -> str | tuple[str, ...]:
    if isinstance(value, str) and value.strip():
        return value.lower() if value.lower() in ("true", "false") else value.strip()
    if isinstance(value, list) and value and value[0] and all(isinstance(word, str) for word in value):
        return tuple(value)
    raise ValueError("expected a command: a string for the shell, or a list of words. Quote one that holds `: `")


def _read_commands(value: Any) -> tuple[str, ...]:
    """Read one command or several. A list such as `[npm, ci]` can only mean the words of one."""
    if value == []:
        return ()
    items = _read_command(value)
    if isinstance(items, str):
        return (items,)
    are_words = not any(" " in item for item in items) or any(item.startswith("-") for item in items)
    return (shlex.join(items),) if are_words and len(items) > 1 else items


def _expand_shorthand(value: Any) -> Any:
    """Read `name: command` as `name: {run: command}`."""
    return value if isinstance(value, dict) else {"run": value}


def _without_unit(sign: str) -> BeforeValidator:
    """Let a number be written with its unit, as in `2%` or `$5`."""
    return BeforeValidator(lambda value: value.strip(f"{sign} ") if isinstance(value, str) else value)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Scalar = str | bool | float  # for the schema: an editor gives scalars types, though we read them all as text
_any_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_one_or_many = BeforeValidator(_as_list, json_schema_input_type=str | list[str])

Name = Annotated[str, AfterValidator(_validate_name)]
Names = Annotated[tuple[str, ...], _one_or_many]
Patterns = Annotated[tuple[Annotated[str, AfterValidator(_validate_pattern)], ...], _one_or_many]
RelativePath = Annotated[str, AfterValidator(_validate_path), AfterValidator(posixpath.normpath)]
Command = Annotated[
    str | tuple[str, ...], BeforeValidator(_read_command, json_schema_input_type=_Scalar | list[_Scalar])
]
Steps = Annotated[tuple[str, ...], BeforeValidator(_read_commands, json_schema_input_type=_Scalar | list[str])]
EnvValue = Annotated[str, BeforeValidator(lambda value: value or "", json_schema_input_type=_Scalar)]
Env = dict[Annotated[str, AfterValidator(_validate_variable)], EnvValue]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Tools = Annotated[
    tuple[Annotated[str, AfterValidator(_validate_tool)], ...], Field(max_length=_MAX_TOOLS), _one_or_many
]
DatabaseName = Annotated[str, _shaped_like(r"\w[\w.-]{0,62}", "a name of letters, digits, `_`, `.` and `-`")]
Password = Annotated[str, _shaped_like(r"[ -~]{0,200}", "one line of ASCII")]
ServiceVersion = Annotated[
    str,
    _shaped_like(r"\d+(\.\d+){0,2}", "a version such as `17` or `8.4`"),
    BeforeValidator(lambda value: value, json_schema_input_type=str | float),
]


class Section(BaseModel):
    """A mapping of the file. Unknown keys are refused, and a key with no value counts as absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
        return {} if data is None else data


class SetupSection(Section):
    """Installs dependencies, with package registries reachable."""

    run: Steps = Field((), description="A shell command, or a list of them, run in order at the root.")
    manifests: Patterns = Field((), description="More files whose change makes setup run again.")
    path: Names = Field((), description="More folders to put before PATH, from the root or from `~/`.")
    env: Env = Field({}, description="Environment variables for setup and every later command.")
    timeout: Seconds = Field(1200, description="Seconds that setup may take.")


class ServiceSection(Section):
    """A server that each check and turn gets afresh, on its own loopback."""

    name: Annotated[ServiceName, _any_case] = Field(description="Which server.")
    version: ServiceVersion | None = Field(None, description="Its version. Default: the newest.")
    user: DatabaseName | None = Field(None, description="A user with every right.")
    password: Password | None = Field(None, description="That user's password. It is no secret.")
    root_password: Password | None = Field(None, description="MySQL's root's password. Default: `password`.")
    database: DatabaseName | None = Field(None, description="An empty database; for Redis, its number.")
    port: int | None = Field(None, ge=1024, le=65535, description="Its port. Default: the usual one.")
    extensions: Annotated[tuple[Literal["pgvector", "postgis"], ...], _one_or_many] = Field(
        (), description="Postgres extensions to install, beyond those that come with it."
    )

    @model_validator(mode="after")
    def _suits_its_server(self) -> Self:
        if self.extensions and self.name != "postgres":
            raise ValueError("only `postgres` has `extensions`")
        if self.root_password is not None and self.name != "mysql":
            raise ValueError("only `mysql` has a `root_password`")
        if self.user in (None, "root") and self.password and self.root_password not in (None, self.password):
            raise ValueError("`password` and `root_password` differ, so `user` must name someone other than root")
        if self.name == "redis" and (self.user or not (self.database or "0").isdecimal()):
            raise ValueError("`redis` has no `user`, and its `database` is a number")
        return self

    @property
    def service(self) -> Service:
        """The service, with its defaults filled in."""
        return Service.with_defaults(**dict(self))


class CheckSection(Section):
    """A command that is judged by its exit code, or a metric that is judged by the number that it prints."""

    run: Command | None = Field(None, description="The command. A string goes to the shell; a list is an argv.")
    metric: Command | None = Field(None, description="Instead of `run`: a command that prints one number.")
    direction: Annotated[Direction, _any_case] | None = Field(None, description="Which way a metric improves.")
    tolerance_pct: Annotated[float, Field(ge=0), _without_unit("%")] = Field(
        0, description="How much worse a metric may get, in percent of its accepted value."
    )
    junit: RelativePath | None = Field(
        None, description="The JUnit XML that the command writes, from `cwd`. May be a glob."
    )
    report: Annotated[ReportFormat, _any_case] | None = Field(
        None, description="Instead of `junit`: the format of the results that it prints."
    )
    runs_tests: bool | None = Field(
        None, description="Whether it runs tests. By default, told from its command or name."
    )
    cwd: RelativePath = Field(".", description="The folder in which it runs.")
    paths: Patterns = Field((), description="It runs only if the change touches one of these, from the root.")
    env: Env = Field({}, description="Environment variables for this check.")
    needs: Names = Field((), description="Checks that run before it, in the same copy of the tree.")
    timeout: Seconds = Field(600, description="Seconds that it may take.")
    flaky: int = Field(0, ge=0, le=20, description="How many more times to run it after a failure.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.run is None) == (self.metric is None):
            raise ValueError("a check has either `run` or `metric`")
        if self.metric and not self.direction:
            raise ValueError("a metric needs a `direction`: `lower_is_better` or `higher_is_better`")
        if self.run and {"direction", "tolerance_pct"} & self.model_fields_set:
            raise ValueError("`direction` and `tolerance_pct` belong to a `metric`, and this check has `run`")
        if self.metric and (self.junit or self.report or self.runs_tests):
            raise ValueError("a metric has no test results")
        if (self.junit and self.report) or self.report == "junit":
            raise ValueError("give either `junit` with the report's path, or `report` with a printed format")
        return self

    @property
    def command(self) -> str | tuple[str, ...]:
        """The command, whether it was given as `run` or as `metric`."""
        command = self.run or self.metric
        assert command is not None
        return command


class DeriveSection(Section):
    """Makes one check of each string that an earlier stage returns."""

    source: str = Field(description="The earlier stage.")
    template: str = Field(description="A shell command, in which `{item}` stands for the string, quoted.")

    @model_validator(mode="after")
    def _has_a_bare_item(self) -> Self:
        if ITEM not in self.template:
            raise ValueError(f"the template must hold `{ITEM}`")
        # Within quotes, the item's own quotes would be undone and an engine's words would run as a command.
        unquoted = re.sub(r"""(?s)\\.|'[^']*'|"(\\.|[^"\\])*"|`[^`]*`|<<.*""", "", self.template)
        if unquoted.count(ITEM) != self.template.count(ITEM):
            raise ValueError(f"`{ITEM}` is quoted for you, so it must stand outside any quotes")
        return self


class StageSection(Section):
    """One step of a blueprint that has no spec."""

    name: Name = Field(description="The stage's name.")
    instructions: str = Field("", description="What the engine is told, beside the goal.")
    verify_only: bool = Field(False, description="Run the checks, with no engine turn.")
    require_real_checks: bool = Field(False, description="Be inconclusive unless a real check ran.")
    derive: DeriveSection | None = Field(None, description="Checks made from what an earlier stage returned.")


class BlueprintOptions(Section):
    """What may be said for all blueprints, or for one."""

    mode: Annotated[Literal["normal", "spike"], _any_case] = Field(
        "normal", description="A spike has one turn and is never delivered."
    )
    max_repairs: int = Field(3, ge=0, le=100, description="Repair turns after the first attempt.")
    check_output_chars: int = Field(
        4096, gt=0, le=1_000_000, description="How much of a failing check's output a repair turn sees."
    )
    protect: Patterns = Field((), description="Files that an engine may not change. A blueprint's add to the rest.")
    protect_tests: bool = Field(False, description="Protect every test file.")
    allow_check_config: bool = Field(False, description="Let an engine edit the configuration of the checks' tools.")
    verify_only: bool = Field(False, description="Run the checks, with no engine turn.")
    require_real_checks: bool = Field(False, description="Be inconclusive unless a real check ran.")
    ratify: bool = Field(False, description="Wait for a person to approve the spec before any test is written.")
    auto_merge: bool = Field(False, description="Merge a converged run that has no open question.")
    max_ticks: int = Field(6, gt=0, le=100, description="Rounds of the loop between one person's input and the next.")
    budget: Annotated[float, Field(gt=0), _without_unit("$")] | None = Field(
        None, description="Dollars that one run may spend, within the operator's cap."
    )
    max_turns: int | None = Field(None, gt=0, description="Engine turns, within the operator's cap.")
    max_minutes: int | None = Field(None, gt=0, description="Minutes of work, within the operator's cap.")


class BlueprintSection(BlueprintOptions):
    """A way of working. A built-in name overrides that blueprint."""

    extends: str | None = Field(None, description="The blueprint that it starts from. A new one starts from `fix`.")
    spec: bool = Field(False, description="Run the whole loop: spec, generated tests, code and weeding.")
    checks: Names | None = Field(None, description="The checks that it runs, with those that they need. Default: all.")
    instructions: str = Field("", description="What the engine is told in every stage, beside the goal.")
    stages: tuple[StageSection, ...] = Field((), description="Steps to take in order, instead of one Act and Verify.")


_SetupOrSteps = Annotated[
    SetupSection, BeforeValidator(_expand_shorthand, json_schema_input_type=SetupSection | _Scalar | list[str])
]
_ServiceOrName = Annotated[
    ServiceSection, BeforeValidator(_expand_service, json_schema_input_type=ServiceSection | str)
]
_Services = Annotated[tuple[_ServiceOrName, ...], AfterValidator(_validate_services), BeforeValidator(_as_list)]
_CheckOrCommand = Annotated[
    CheckSection, BeforeValidator(_expand_shorthand, json_schema_input_type=CheckSection | _Scalar | list[_Scalar])
]


class Configuration(BlueprintOptions):
    """Trueloop's configuration for one repository."""

    version: int = Field(VERSION, ge=1, le=VERSION, description="The version of this file's format.")
    setup: _SetupOrSteps | None = Field(None, description="How to install dependencies.")
    tools: Tools = Field((), description="conda-forge packages, beyond or in place of the versions that are detected.")
    services: _Services | None = Field(None, description="Servers for each check and turn. Default: detected.")
    checks: dict[Name, _CheckOrCommand] | None = Field(None, description="The checks, by name. Default: detected.")
    quarantined_checks: Names = Field((), description="Checks that run and are shown, but never fail a run.")
    tests: Patterns = Field((), description="More files that are tests or their data; `!` for those that are not.")
    base_branch: Annotated[str, AfterValidator(_validate_branch)] | None = Field(
        None, description="Where runs start and pull requests go. Default: the default branch."
    )
    spec_folder: Annotated[RelativePath, AfterValidator(_validate_spec_folder)] = Field(
        "specs", description="Where new specs and the decisions file go."
    )
    specs_on_ref: bool = Field(False, description="Keep specs and decisions on a Trueloop ref, out of the tree.")
    blueprints: dict[Name, BlueprintSection] = Field(
        {}, description="Your own blueprints, and changes to built-in ones."
    )


def json_schema() -> dict[str, Any]:
    """Build the JSON Schema of the file, for editors."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Configuration.model_json_schema()}
