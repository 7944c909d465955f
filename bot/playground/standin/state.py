"""The things that GitHub remembers."""

from __future__ import annotations

import itertools
import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase

from bot.playground.standin.store import Change, Commit, Signature, Store
from bot.playground.standin.wire import Json

ROLES = ("none", "read", "triage", "write", "maintain", "admin")
API = "/api/v3"

_small_ids = itertools.count(1001)
_large_ids = itertools.count(2**32)  # as on GitHub, these do not fit in 32 bits


@dataclass(eq=False, kw_only=True)
class Record:
    id: int = field(default_factory=_large_ids.__next__)
    created_at: datetime

    def __post_init__(self) -> None:
        self.updated_at = self.created_at

    @property
    def node_id(self) -> str:
        return f"{type(self).__name__}_{self.id:x}"


@dataclass(eq=False, kw_only=True)
class Addressed(Record):
    """Something with URLs of its own under the stand-in's `site`."""

    id: int = field(default_factory=_small_ids.__next__)
    site: str


@dataclass(eq=False)
class User(Addressed):
    login: str
    type: str = "User"
    role: str = "none"  # in every repository that gives this user no role of its own
    ghost: bool = False
    token: str = field(default_factory=lambda: f"ghp_{secrets.token_hex(18)}", repr=False)

    def signature(self, at: datetime) -> Signature:
        return Signature(self.login, f"{self.id}+{self.login}@users.noreply.github.com", at)


@dataclass(eq=False)
class App(Addressed):
    slug: str
    name: str
    owner: User
    bot: User
    permissions: dict[str, str]
    events: list[str]
    webhook_url: str | None
    private_key: str = field(repr=False)
    webhook_secret: str = field(default_factory=lambda: secrets.token_hex(20), repr=False)

    @property
    def client_id(self) -> str:
        return f"Iv23li{self.id:014d}"


@dataclass(eq=False)
class Installation(Addressed):
    app: App
    account: User
    permissions: dict[str, str]
    repositories: list[Repository] = field(default_factory=list, repr=False)
    suspended_at: datetime | None = None


@dataclass
class Grant:
    """What an installation token allows. With no repositories named, it covers all of the installation's."""

    installation: Installation
    permissions: dict[str, str]
    repositories: list[Repository]
    expires_at: datetime

    @property
    def reach(self) -> list[Repository]:
        return [repo for repo in self.installation.repositories if not self.repositories or repo in self.repositories]


@dataclass(eq=False)
class Rule(Record):
    type: str
    branches: str
    parameters: Json
    bypass: tuple[User, ...] = ()


@dataclass(eq=False, repr=False)
class Repository(Addressed):
    owner: User
    name: str
    store: Store
    default_branch: str
    private: bool
    allow_auto_merge: bool = False
    allow_drafts: bool = True
    max_refs_per_push: int | None = None
    roles: dict[str, str] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    issues: dict[int, Issue] = field(default_factory=dict)
    comments: dict[int, Comment] = field(default_factory=dict)
    suites: dict[tuple[App, str], CheckSuite] = field(default_factory=dict)
    check_runs: dict[int, CheckRun] = field(default_factory=dict)
    statuses: list[Status] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.site}{API}/repos/{self.full_name}"

    @property
    def html_url(self) -> str:
        return f"{self.site}/{self.full_name}"

    @property
    def clone_url(self) -> str:
        return f"{self.html_url}.git"

    @property
    def pulls(self) -> list[Pull]:
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    @property
    def open_pulls(self) -> list[Pull]:
        return [pull for pull in self.pulls if pull.state == "open"]

    def role_of(self, user: User | None) -> str:
        role = self.roles.get(user.login, user.role) if user else "none"
        return "read" if role == "none" and not self.private else role

    def allows(self, user: User | None, role: str) -> bool:
        return ROLES.index(self.role_of(user)) >= ROLES.index(role)

    def rules_for(self, branch: str, binding: User | None = None) -> list[Rule]:
        return [rule for rule in self.rules if fnmatchcase(branch, rule.branches) and binding not in rule.bypass]

    def label(self, name: str) -> Label | None:
        return next((label for label in self.labels if label.name.lower() == name.lower()), None)

    def runs_on(self, sha: str, latest: bool = True) -> list[CheckRun]:
        runs = [run for run in self.check_runs.values() if run.suite.head_sha == sha]
        return list({(run.suite.app, run.name): run for run in runs}.values()) if latest else runs

    def statuses_on(self, sha: str) -> list[Status]:
        return list({status.context: status for status in self.statuses if status.sha == sha}.values())


@dataclass(eq=False)
class Label(Record):
    name: str
    color: str = "ededed"
    description: str | None = None


@dataclass(eq=False)
class Reaction(Record):
    user: User
    content: str


@dataclass(eq=False)
class Event(Record):
    kind: str
    actor: User
    details: Json


@dataclass(eq=False)
class Edit(Record):
    editor: User
    body: str | None


@dataclass(eq=False, kw_only=True)
class Post(Record):
    """Something that a person or an App wrote."""

    repo: Repository
    user: User
    body: str | None
    app: App | None = None
    reactions: list[Reaction] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)

    def rewrite(self, body: str | None, editor: User, now: datetime) -> None:
        # GitHub's history is empty until the first edit, and then starts with the original.
        self.edits = self.edits or [Edit(self.user, self.body, created_at=self.created_at)]
        self.edits.append(Edit(editor, body, created_at=now))
        self.body, self.updated_at = body, now


@dataclass(eq=False, repr=False, kw_only=True)
class Issue(Post):
    number: int
    title: str
    state: str = "open"
    state_reason: str | None = None
    closed_at: datetime | None = None
    labels: list[Label] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"{self.repo.url}/issues/{self.number}"

    @property
    def html_url(self) -> str:
        return f"{self.repo.html_url}/{'pull' if isinstance(self, Pull) else 'issues'}/{self.number}"

    def timeline(self) -> list[Event | Comment | Review]:
        items: list[Event | Comment | Review] = [*self.events, *self.comments]
        return sorted([*items, *self.reviews] if isinstance(self, Pull) else items, key=lambda item: item.id)


@dataclass(eq=False, repr=False, kw_only=True)
class Pull(Issue):
    head: str
    head_sha: str
    base: str
    base_sha: str
    draft: bool
    merged_by: User | None = None
    merge_commit_sha: str | None = None
    auto_merge: AutoMerge | None = None
    reviews: list[Review] = field(default_factory=list)
    review_comments: list[ReviewComment] = field(default_factory=list)

    @property
    def fork_point(self) -> str:
        return self.repo.store.merge_base(self.base_sha, self.head_sha) or self.base_sha

    def mentions(self, issue: Issue) -> bool:
        return bool(re.search(rf"#{issue.number}\b", self.body or ""))

    def commits(self) -> list[Commit]:
        return self.repo.store.commits(self.head_sha, without=self.base_sha)[::-1]

    def changes(self) -> list[Change]:
        return self.repo.store.changes(self.fork_point, self.head_sha)


@dataclass
class AutoMerge:
    user: User
    method: str
    enabled_at: datetime


@dataclass(eq=False, kw_only=True)
class Comment(Post):
    issue: Issue

    @property
    def html_url(self) -> str:
        return f"{self.issue.html_url}#issuecomment-{self.id}"


@dataclass(eq=False, kw_only=True)
class Review(Post):
    pull: Pull
    state: str
    commit_id: str


@dataclass(eq=False, kw_only=True)
class ReviewComment(Post):
    review: Review
    path: str
    line: int
    side: str
    position: int
    diff_hunk: str
    in_reply_to: ReviewComment | None = None


@dataclass(eq=False)
class CheckSuite(Record):
    repo: Repository
    app: App
    head_sha: str
    head_branch: str | None


@dataclass(eq=False)
class CheckRun(Record):
    suite: CheckSuite
    name: str
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    log: str | None = None  # only a job of GitHub Actions has one
    annotations: list[Json] = field(default_factory=list)
    actions: list[Json] = field(default_factory=list)

    @property
    def html_url(self) -> str:
        return f"{self.suite.repo.html_url}/runs/{self.id}"


@dataclass(eq=False)
class Status(Record):
    sha: str
    creator: User
    state: str
    context: str
    description: str | None
    target_url: str | None
