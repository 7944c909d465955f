"""Load a repository's configuration, detecting the setup and checks that its file leaves out."""

from collections.abc import Sequence
from dataclasses import replace

from jobs.config.blueprints import DEFAULT_BLUEPRINT
from jobs.config.files import Files
from jobs.config.lint import ConfigFile, misplaced_files
from jobs.config.model import Configuration, SetupSection
from jobs.config.parse import parse
from jobs.config.problems import ConfigError, Problem
from jobs.config.resolve import resolve
from jobs.config.run_config import CONFIG_PATH, RunConfig
from jobs.config.setup import Setup
from jobs.config.tools import parse_tool
from jobs.environment.detect.pins import languages_used, working_folders
from jobs.environment.detect.stacks import detect
from jobs.environment.setup_plan import plan_setup
from jobs.git.repo import Repo
from jobs.object_ids import CommitId, TreeId


def load_config(repo: Repo, tree: TreeId | CommitId, blueprint: str = DEFAULT_BLUEPRINT) -> RunConfig:
    """Load the configuration of a git tree, for one blueprint. Raises ConfigError, with every error."""
    return config_from_files(Files.of_tree(repo, tree), blueprint)


def config_from_files(files: Files, blueprint: str = DEFAULT_BLUEPRINT) -> RunConfig:
    """Load the configuration among some files, for one blueprint. Raises ConfigError, with every error."""
    file = _read_and_detect(files)
    setup = plan_setup(file.config.setup, files) if file.config.setup else None
    return resolve(file, blueprint, _with_tools_and_services(setup, file.config, files), files)


def lint_files(files: Files) -> Sequence[Problem]:
    """List the errors and warnings of a repository's configuration, as it stands once its checks are detected."""
    try:
        return _read_and_detect(files).problems()
    except ConfigError as error:
        return error.problems


def _read_and_detect(files: Files) -> ConfigFile:
    written, document = parse(files.text(CONFIG_PATH))
    file = ConfigFile(written, document, misplaced_files(files))
    if written.checks is not None:
        return file
    detection = detect(files, with_services=written.services is None)
    detected = Configuration.model_validate(detection.settings)
    filled_in = {
        "setup": _merge_setup(written.setup, detected.setup),
        "tools": (*written.tools, *detected.tools),
        "services": written.services or detected.services,
        "checks": detected.checks or {},
    }
    config = written.model_copy(update=filled_in)
    return replace(file, config=config, detected=detection.sentences, unenforced=detection.unenforced)


def _with_tools_and_services(setup: Setup | None, config: Configuration, files: Files) -> Setup | None:
    checks = (config.checks or {}).values()
    commands = [check.command if isinstance(check.command, str) else " ".join(check.command) for check in checks]
    starts = [check.cwd for check in checks]
    if config.setup:
        commands += config.setup.run
        starts += ["."] * len(config.setup.run)
    worked_in = (folder for each in zip(commands, starts, strict=True) for folder in working_folders(*each))
    folders = tuple(dict.fromkeys([*worked_in, "."]))
    languages = languages_used(files, folders, [*commands, *(setup.commands if setup else ())])
    if not (languages or config.tools or config.services):
        return setup
    return replace(
        setup or Setup(commands=(), manifests=()),
        tools=tuple(map(parse_tool, config.tools)),
        languages=languages,
        folders=folders,
        services=tuple(section.service for section in config.services or ()),
    )


def _merge_setup(written: SetupSection | None, detected: SetupSection | None) -> SetupSection | None:
    """Prefer the file's `setup`. One with no commands, say with only `env`, adjusts the detected one."""
    if not (written and detected):
        return written or detected
    run = written.run if "run" in written.model_fields_set else detected.run
    return written.model_copy(update={"run": run, "env": detected.env | written.env})
