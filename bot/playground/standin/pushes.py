"""What follows when a ref moves, by a push, a call or a merge."""

import re

from bot.playground.standin import threads
from bot.playground.standin.rules import Update, merge_blockers, merge_state
from bot.playground.standin.shapes import checks, commits
from bot.playground.standin.state import App, CheckSuite, Pull, Repository, User
from bot.playground.standin.store import HEADS, ZERO
from bot.playground.standin.wire import Refusal
from bot.playground.standin.world import World

CLOSING = r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:(?:{name})?#|{url}/issues/)(\d+)\b"
CODE = re.compile(r"(?s)(`+).*?\1")


def move(world: World, repo: Repository, sender: User, update: Update) -> None:
    repo.store.run("update-ref", update.ref, update.new, update.old)
    moved(world, repo, sender, update)


def moved(world: World, repo: Repository, sender: User, update: Update) -> None:
    repo.updated_at = world.clock.now()
    if update.ref.startswith((HEADS, "refs/tags/")):  # GitHub says nothing of other refs
        _announce_push(world, repo, sender, update)
    for pull in repo.open_pulls:
        if update.branch in (pull.head, pull.base):
            _follow(world, pull, sender, update)
    if update.branch is None or update.new == ZERO:
        return
    for installation in world.installations_on(repo):
        app = installation.app
        if installation.permissions.get("checks") == "write" and (app, update.new) not in repo.suites:
            suite = suite_for(world, repo, app, update.new, update.branch)
            world.emit("check_suite", "requested", repo, sender, only=app, check_suite=checks.suite(suite))
    if update.branch == repo.default_branch and update.old != ZERO:
        for commit in repo.store.commits(update.new, without=update.old):
            _close_issues(world, repo, sender, commit.message)


def suite_for(world: World, repo: Repository, app: App, sha: str, branch: str | None = None) -> CheckSuite:
    return repo.suites.setdefault((app, sha), CheckSuite(repo, app, sha, branch, created_at=world.clock.now()))


def set_head(pull: Pull, sha: str) -> None:
    pull.head_sha = sha
    pull.repo.store.run("update-ref", f"refs/pull/{pull.number}/head", sha)


def merge(world: World, pull: Pull, user: User, method: str, title: str | None = None, body: str | None = None) -> str:
    repo, store = pull.repo, pull.repo.store
    if pull.draft:
        raise Refusal(405, "Pull Request is still a draft")
    if pull.state != "open" or (tree := store.merged_tree(pull.base_sha, pull.head_sha)) is None:
        raise Refusal(405, "Pull Request is not mergeable")
    if blockers := merge_blockers(pull):
        raise Refusal(405, "\n\n".join(["Repository rule violations found", *blockers]))
    linear = any(rule.type == "required_linear_history" for rule in repo.rules_for(pull.base))
    if method == "squash":
        parents, title = [pull.base_sha], title or f"{pull.title} (#{pull.number})"
        body = body or "\n\n".join(f"* {commit.message}" for commit in pull.commits())
    elif method == "merge" and not linear:
        parents, body = [pull.base_sha, pull.head_sha], body or pull.title
        title = title or f"Merge pull request #{pull.number} from {repo.owner.login}/{pull.head}"
    else:
        raise Refusal(405, f"{method.title()} commits are not allowed on this repository.")
    sha = store.write_commit(tree, parents, f"{title}\n\n{body}", user.signature(world.clock.now()))
    store.run("update-ref", HEADS + pull.base, sha, pull.base_sha)
    _mark_merged(world, pull, user, sha)
    moved(world, repo, user, Update(pull.base_sha, sha, HEADS + pull.base))
    return sha


def merge_what_is_ready(world: World, repo: Repository) -> None:
    for pull in repo.open_pulls:
        if pull.auto_merge and merge_state(pull) in ("clean", "unstable"):
            try:
                merge(world, pull, pull.auto_merge.user, pull.auto_merge.method)
            except Refusal:
                pull.auto_merge = None


def form_merge_group(world: World, pull: Pull, user: User) -> str:
    repo, store = pull.repo, pull.repo.store
    if (tree := store.merged_tree(pull.base_sha, pull.head_sha)) is None:
        raise Refusal(405, "Pull Request is not mergeable")
    message, ref = (
        f"Merge pull request #{pull.number}",
        f"{HEADS}gh-readonly-queue/{pull.base}/pr-{pull.number}-{pull.base_sha}",
    )
    sha = store.write_commit(tree, [pull.base_sha, pull.head_sha], message, user.signature(world.clock.now()))
    move(world, repo, user, Update(store.resolve(ref) or ZERO, sha, ref))
    group = {
        "head_sha": sha,
        "head_ref": ref,
        "base_sha": pull.base_sha,
        "base_ref": HEADS + pull.base,
        "head_commit": commits.pushed_commit(repo, store.commit(sha)),
    }
    world.emit("merge_group", "checks_requested", repo, user, merge_group=group)
    return sha


def _announce_push(world: World, repo: Repository, sender: User, update: Update) -> None:
    old, new, ref = update
    pushed = (
        []
        if new == ZERO
        else repo.store.commits(new, limit=1 if old == ZERO else 20, without=None if old == ZERO else old)
    )
    world.emit(
        "push",
        None,
        repo,
        sender,
        ref=ref,
        before=old,
        after=new,
        created=old == ZERO,
        deleted=new == ZERO,
        forced=update.is_forced(repo.store),
        base_ref=None,
        compare=f"{repo.html_url}/compare/{old[:12]}...{new[:12]}",
        commits=[commits.pushed_commit(repo, commit) for commit in reversed(pushed)],
        head_commit=commits.pushed_commit(repo, pushed[0]) if pushed else None,
        pusher={"name": sender.login},
    )


def _follow(world: World, pull: Pull, sender: User, update: Update) -> None:
    store = pull.repo.store
    if update.new == ZERO:
        threads.set_state(world, pull, sender, "closed")
    elif update.branch == pull.head:
        set_head(pull, update.new)
        pull.updated_at = world.clock.now()
        if update.is_forced(store):
            threads.record(world, pull, "head_ref_force_pushed", sender, commit_id=update.new)
        threads.announce(world, pull, "synchronize", sender, before=update.old, after=update.new)
    elif store.merge_base(update.new, pull.head_sha) == pull.head_sha:
        _mark_merged(world, pull, sender, update.new)
    else:
        pull.base_sha = update.new


def _mark_merged(world: World, pull: Pull, user: User, sha: str) -> None:
    pull.merged_by, pull.merge_commit_sha = user, sha
    threads.record(world, pull, "merged", user, commit_id=sha)
    threads.set_state(world, pull, user, "closed")
    if pull.base == pull.repo.default_branch:
        _close_issues(world, pull.repo, user, CODE.sub("", pull.body or ""))


def _close_issues(world: World, repo: Repository, actor: User, text: str) -> None:
    for number in re.findall(CLOSING.format(name=re.escape(repo.full_name), url=re.escape(repo.html_url)), text):
        if issue := repo.issues.get(int(number)):
            threads.set_state(world, issue, actor, "closed")
