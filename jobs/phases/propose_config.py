"""Have an engine propose a repository's configuration, and prove it by running it. A person then reviews it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jobs.config.document import MAX_CHARS
from jobs.config.files import Files
from jobs.config.parse import parse
from jobs.config.problems import ConfigError, quoted
from jobs.config.run_config import CONFIG_PATH
from jobs.engines.protocol import Allowance, Engine, Turn
from jobs.environment.detect.stacks import detect
from jobs.environment.detect.starter import starter
from jobs.environment.load_config import load_config
from jobs.environment.workspaces import Workspaces
from jobs.git.repo import Repo, Treeish
from jobs.loop.kinds import ConfigProposal
from jobs.loop.policy.limits import MAX_CONFIG_REPAIRS
from jobs.loop.usage import Usage
from jobs.loop.verdict import Verdict
from jobs.object_ids import CommitId, TreeId
from jobs.phases.render_prompt import render_plain_prompt
from jobs.phases.results import Result
from jobs.verify.rules import OFFER_INIT
from jobs.verify.verifier import Verifier

_ENGINES_KEYS = {"version", "setup", "tools", "services", "checks"}  # the rest is policy, which is a person's


def starting_text(repo: Repo, tree: Treeish) -> str:
    """Write what is detected in a tree as a file, for an engine to start from."""
    return starter(detect(Files.of_tree(repo, tree)))


def with_config(repo: Repo, tree: Treeish, text: str) -> TreeId:
    """Return the tree with this text as its configuration."""
    return repo.edit(tree, {CONFIG_PATH: repo.store(text.encode())})


def prompt_values(
    text: str, tried: Verdict, goal: str | None = None, requests: Sequence[str] = ()
) -> dict[str, object]:
    """Gather what the prompt `init` shows: the file so far, and what came of trying it."""
    return {"path": CONFIG_PATH, "text": text, "problem": why_it_fails(tried), "goal": goal, "requests": requests}


def why_it_fails(verdict: Verdict) -> str | None:
    """Say what is wrong with a proposal, or return None if it is proven."""
    failures = (f"The check {quoted(check.name)} fails:\n{check.output}" for check in verdict.checks if check.blocks)
    return verdict.reason or "\n\n".join(failures) or None


def try_config(workspaces: Workspaces, tree: TreeId, base: CommitId, cache: Path, policy_of: str = "") -> Verdict:
    """Run a tree's own setup and checks afresh. Its policy must be that of the file `policy_of`."""
    repo = workspaces.repo
    try:
        config = load_config(repo, tree, ConfigProposal.blueprint)
        refusal = _refusal(repo.text(tree, CONFIG_PATH) or "", policy_of)
    except ConfigError as error:
        refusal = str(error)
    if refusal:
        return Verdict(tree=tree, status="failed", reason=refusal)
    found = Verifier(repo, workspaces, config, parent=base, cache=cache).preflight(tree, fresh=True)
    reason = (found.problem or found.unverifiable or "").replace(f" {OFFER_INIT}", "") or None
    has_failed = reason or any(check.blocks for check in found.checks)
    return Verdict(
        tree=tree,
        status="failed" if has_failed else "passed",
        reason=reason,
        # A merged verdict's measurements become the accepted ones, and these were compared with nothing.
        checks=tuple(check.model_copy(update={"value": None}) for check in found.checks),
        setup=config.setup.commands if config.setup else (),
        notes=(*found.notes, *workspaces.notes(tree, config.setup)),
    )


def _refusal(text: str, policy_of: str) -> str | None:
    """Say why a well-formed file is not worth running."""
    if not text.strip():
        return f"{CONFIG_PATH} is missing or empty."
    proposed, kept = (
        parse(each)[0].model_dump(exclude=_ENGINES_KEYS, exclude_unset=True) for each in (text, policy_of)
    )
    changed = sorted(key for key in {*proposed, *kept} if proposed.get(key) != kept.get(key))
    return f"Only a person may set {', '.join(map(quoted, changed))}, or change or remove it." if changed else None


@dataclass(frozen=True)
class Proposal:
    """A configuration, what came of trying it, and what all the proposals so far have cost."""

    text: str
    verdict: Verdict
    usage: Usage

    @property
    def problem(self) -> str | None:
        """What is wrong with it, or None if it is proven."""
        return why_it_fails(self.verdict)


@dataclass(frozen=True)
class ConfigProposer:
    """Proposes at the command line, with no ledger: on one commit, within one allowance for all of its turns."""

    engine: Engine
    workspaces: Workspaces
    base: CommitId
    cache: Path
    allowance: Allowance
    on_attempt: Callable[[int, Proposal], None]

    def propose(self) -> Proposal:
        """Return the first proposal that is proven, or else the last. Raises EngineError."""
        detected = starting_text(self.workspaces.repo, self.base)
        proposal = self._attempt(1, detected, self._try(detected), Usage())
        for repair in range(MAX_CONFIG_REPAIRS):
            left = self._left_after(proposal.usage)
            if proposal.problem is None or min(left.dollars, left.tokens) <= 0:
                break
            proposal = self._attempt(repair + 2, proposal.text, proposal.verdict, proposal.usage)
        return proposal

    def _left_after(self, spent: Usage) -> Allowance:
        whole = self.allowance
        return replace(whole, dollars=whole.dollars - spent.dollars, tokens=whole.tokens - spent.unpriced_tokens)

    def _attempt(self, number: int, text: str, last: Verdict, spent: Usage) -> Proposal:
        repo = self.workspaces.repo
        prompt = render_plain_prompt("init", **prompt_values(text, last))
        with self.workspaces.open(with_config(repo, self.base, text), parent=self.base, setup=None) as workspace:
            turn = Turn("init", number, None, number, prompt, Result, workspace, self._left_after(spent))
            usage = self.engine.take(turn).usage
            written = (workspace.read(CONFIG_PATH, MAX_CHARS + 1) or b"").decode(errors="replace")
        proposal = Proposal(written, self._try(written), spent + usage)
        self.on_attempt(number, proposal)
        return proposal

    def _try(self, text: str) -> Verdict:
        return try_config(self.workspaces, with_config(self.workspaces.repo, self.base, text), self.base, self.cache)
