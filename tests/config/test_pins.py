"""Which versions a project asks for, and what the file may say of tools and services."""

import pytest

from jobs.config import versions
from jobs.environment.choose_version import ranges_to_try
from jobs.environment.detect.pins import find_pins
from tests.config.projects import files, load, problems


def workflow(given, run="npm test", **job):
    return {".github/workflows/ci.yml": {"jobs": {"ci": {"steps": [{"with": given}, {"run": run}], **job}}}}


MATRIX = workflow({"node-version": "${{ matrix.node }}"}, strategy={"matrix": {"node": ["18.x", "22"]}})
ACTION = {
    "inputs": {"node": {"default": "22"}},
    "runs": {"steps": [{"uses": "actions/setup-node@v4", "with": {"node-version": "${{ inputs.node }}"}}]},
}


def with_step(step):
    steps = [step, {"run": "make test"}]
    return {".github/workflows/ci.yml": {"jobs": {"ci": {"steps": steps}}}, "ci/setup/action.yml": ACTION}


# language, files, a version that will do, one that will not
PINS = [
    ("python", {".python-version": "# ours\n3.13\n3.9\n"}, "3.13.2", "3.9.1"),
    ("python", {"pyproject.toml": '[project]\nrequires-python = "~=3.12.1"'}, "3.12.4", "3.13.0"),
    ("python", {"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.12"'}, "3.13.0", "3.11.7"),
    ("python", {".tool-versions": "nodejs 20\npython 3.10.4\n"}, "3.10.4", "3.10.40"),
    ("python", workflow({"python-version": "3.10"}, "pytest"), "3.10.1", "3.1.0"),
    ("nodejs", {".nvmrc": "lts/iron", **MATRIX}, "20.1.0", "22.0.0"),
    ("nodejs", {"mise.toml": '[tools]\nnode = {version = "24"}'}, "24.1.0", "22.0.0"),
    ("nodejs", {"package.json": {"engines": {"node": "^18.19 || >= 22"}}}, "23.0.0", "20.0.0"),
    ("nodejs", {"package.json": {"engines": {"node": "18 - 20"}}}, "20.9.0", "21.0.0"),
    ("nodejs", {"package.json": {"engines": {"node": ">20 <25"}}}, "21.0.0", "20.9.0"),
    ("nodejs", MATRIX, "22.1.0", "20.0.0"),
    ("go", {"go.mod": "module a\n\ngo 1.22\n\ntoolchain go1.23.4\n"}, "1.25.0", "1.23.3"),
    ("rust", {"rust-toolchain.toml": '[toolchain]\nchannel = "1.80"'}, "1.80.1", "1.81.0"),
    ("rust", {"rust-toolchain": 'toolchain.channel = "1.80"'}, "1.80.1", "1.81.0"),
    ("rust", with_step({"uses": "dtolnay/rust-toolchain@1.80"}), "1.80.1", "1.81.0"),
    ("go", {"go.mod": "module a\r\n\r\ngo\t1.22\r\n"}, "1.25.0", "1.21.3"),
    ("python", {".python-version": "3.12.1/envs/shop"}, "3.12.1", "3.11.7"),
    ("python", {".python-version": "cpython-3.12.4-linux-x86_64-gnu"}, "3.12.4", "3.11.7"),
    ("python", {".tool-versions": "  python 3.13.1 3.12\r\n"}, "3.13.1", "3.12.0"),
    ("python", {".config/mise.toml": '[tools]\n"core:python" = [{version = "prefix:3.13"}]'}, "3.13.1", "3.12.0"),
    ("python", {"setup.cfg": "[options]\npython_requires = >=3.12\n"}, "3.12.0", "3.11.7"),
    ("python", {"setup.py": "setup(python_requires='>=3.12')"}, "3.12.0", "3.11.7"),
    ("python", {"Pipfile": '[requires]\npython_full_version = "3.12.1"'}, "3.12.4", "3.11.7"),
    ("python", with_step({"run": "uv python install 3.13"}), "3.13.1", "3.11.7"),
    ("nodejs", {"package.json": {"devEngines": {"runtime": {"name": "node", "version": "^22"}}}}, "22.1.0", "20.0.0"),
    ("nodejs", workflow({"node-version": "lts/jod"}), "22.1.0", "20.0.0"),
    ("nodejs", workflow({"node-version-file": "./ci/node"}) | {"ci/node": "v22\n"}, "22.1.0", "20.0.0"),
    ("nodejs", with_step({"uses": "./ci/setup"}), "22.1.0", "20.0.0"),
    ("nodejs", with_step({"uses": "./ci/setup/", "with": {"node": "24"}}), "24.1.0", "22.0.0"),
    ("nodejs", workflow({}, container="node:22-alpine"), "22.1.0", "20.0.0"),
    ("python", workflow({}, container={"image": "docker.io/library/python:3.13"}), "3.13.1", "3.11.0"),
    ("nodejs", workflow({"node-version": "24"}, container="node:22"), "24.1.0", "22.0.0"),
]


@pytest.mark.parametrize(("package", "contents", "good", "bad"), PINS)
def test_the_deciding_pin(package, contents, good, bad):
    wanted = find_pins(files(contents), package, ["."])[0].versions
    assert versions.fits(good, wanted) and not versions.fits(bad, wanted)


@pytest.mark.parametrize("written", ["lts/*", "${{ vars.NODE }}"])
def test_a_workflows_pin_that_is_no_version_decides_nothing_and_is_kept_for_the_report(written):
    contents = workflow({"node-version": written}) | {"package.json": {"engines": {"node": ">=22"}}}
    assert [pin.written for pin in find_pins(files(contents), "nodejs", ["."])] == [">=22", written]


def test_a_job_that_runs_no_test_pins_nothing():
    assert find_pins(files(workflow({"node-version": "16"}, "npm publish")), "nodejs", ["."]) == []


@pytest.mark.parametrize(
    ("package", "wanted", "own", "first"),
    [
        ("python", ">=3.12,<4", "3.11.7", "==3.12.*"),
        ("python", ">=3.7,<3.11", "3.11.7", ">=3.7,<3.11"),
        ("nodejs", ">=12", None, "==22.*"),
        ("nodejs", "==18.*|==22.*|==24.*", "20.1.0", "==22.*"),
        ("go", ">=1.30", "1.22.0", ">=1.30"),
    ],
)
def test_a_range_is_narrowed_to_the_series_nearest_the_workers(package, wanted, own, first):
    assert ranges_to_try(package, wanted, own)[0] == first


@pytest.mark.parametrize(
    ("config", "pinned_in"),
    [
        ("checks: {t: cd web && node --test}", "web/.nvmrc"),
        ("checks: {t: npm --prefix web test}", "web/.nvmrc"),
        ("checks: {t: (cd api && pytest) && (cd web && npm test)}", "web/.nvmrc"),
        ("checks: {t: {run: npm test, cwd: apps/web}}", "apps/.nvmrc"),
        ("setup: cd web && npm ci\nchecks: {t: pytest}", "web/.nvmrc"),
        ("checks: {t: make test}", ".nvmrc"),
        ("checks: {t: ./scripts/test}", ".nvmrc"),
    ],
)
def test_a_pin_counts_wherever_a_command_works_and_behind_a_script(config, pinned_in):
    setup = load(config, **{pinned_in: "22"}).setup
    assert "nodejs" in setup.languages
    assert find_pins(files({pinned_in: "22"}), "nodejs", setup.folders)[0].source == pinned_in


def test_only_the_languages_that_checks_use_are_pinned():
    assert load("checks: {t: pytest}", **{".nvmrc": "16"}).setup.languages == ("python",)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("tools: ['bioconda::samtools']", "is not a conda-forge package"),
        ("tools: ['https://example.com/a.conda']", "is not a conda-forge package"),
        ("tools: [--channel=other]", "is not a conda-forge package"),
        ("tools: [python=latest]", "must be such as `=3.13`"),
        ("services: [mongodb]", "`postgres`, `mysql` or `redis`"),
        ("services: [redis, redis=7]", "listed once"),
        ("services: [{name: mysql, database: 'a`b'}]", "a name of letters"),
        ("services: [{name: postgres, pasword: a}]", "Did you mean `password`"),
        ("setup: {env: {KEY: '${{ secrets.KEY }}'}}", "gets no secret"),
    ],
)
def test_what_the_file_may_not_say(text, complaint):
    ((_, message),) = problems(text)
    assert complaint in message
