"""Users, Apps, installations and repositories."""

from urllib.parse import quote

from bot.playground.standin.state import API, App, Installation, Record, Repository, User
from bot.playground.standin.wire import Json

USER_LINKS = "followers following gists starred subscriptions organizations repos events received_events"
REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
    languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams
    trees"""
REPOSITORY_COUNTS = "forks forks_count stargazers_count watchers watchers_count size subscribers_count network_count"
REPOSITORY_UNSET = "description homepage language license mirror_url"
REPOSITORY_OFF = "fork archived disabled has_projects has_wiki has_pages has_discussions allow_rebase_merge"


def identity(record: Record) -> Json:
    return {"id": record.id, "node_id": record.node_id}


def dated(record: Record) -> Json:
    return {**identity(record), "created_at": record.created_at, "updated_at": record.updated_at}


def _links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def user(account: User) -> Json:
    login = "ghost" if account.ghost else account.login
    url = f"{account.site}{API}/users/{quote(login)}"
    return {
        "login": login,
        **identity(account),
        "type": account.type,
        "site_admin": False,
        "url": url,
        "html_url": f"{account.site}/{quote(login)}",
        "avatar_url": f"{account.site}/static/icon.svg",
        "gravatar_id": "",
        **_links(url, USER_LINKS),
    }


def user_or_null(account: User | None) -> Json | None:
    return None if account is None or account.ghost else user(account)


def app(it: App) -> Json:
    url = f"{it.site}/apps/{it.slug}"
    return {
        **dated(it),
        "slug": it.slug,
        "name": it.name,
        "client_id": it.client_id,
        "owner": user(it.owner),
        "description": "",
        "external_url": url,
        "html_url": url,
        "permissions": it.permissions,
        "events": it.events,
    }


def installation(it: Installation) -> Json:
    return {
        **dated(it),
        "account": user(it.account),
        "app_id": it.app.id,
        "app_slug": it.app.slug,
        "target_id": it.account.id,
        "target_type": it.account.type,
        "repository_selection": "selected",
        "access_tokens_url": f"{it.site}{API}/app/installations/{it.id}/access_tokens",
        "repositories_url": f"{it.site}{API}/installation/repositories",
        "html_url": f"{it.site}/apps/{it.app.slug}",
        "permissions": it.permissions,
        "events": it.app.events,
        "single_file_name": None,
        "suspended_at": it.suspended_at,
        "suspended_by": user(it.account) if it.suspended_at else None,
    }


def repository_name(repo: Repository) -> Json:
    return {**identity(repo), "name": repo.name, "full_name": repo.full_name, "private": repo.private}


def repository(repo: Repository) -> Json:
    open_issues = sum(issue.state == "open" for issue in repo.issues.values())
    return {
        **repository_name(repo),
        **dated(repo),
        "owner": user(repo.owner),
        "default_branch": repo.default_branch,
        "visibility": "private" if repo.private else "public",
        "url": repo.url,
        "html_url": repo.html_url,
        **dict.fromkeys(["clone_url", "git_url", "ssh_url", "svn_url"], repo.clone_url),
        "pushed_at": repo.updated_at,
        "open_issues": open_issues,
        "open_issues_count": open_issues,
        "allow_auto_merge": repo.allow_auto_merge,
        **dict.fromkeys(["has_issues", "allow_merge_commit", "allow_squash_merge"], True),
        "topics": [],
        **dict.fromkeys(REPOSITORY_OFF.split(), False),
        **dict.fromkeys(REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(REPOSITORY_UNSET.split()),
        **_links(repo.url, REPOSITORY_LINKS),
    }
