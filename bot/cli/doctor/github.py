"""Test the App's registration on GitHub. Every request here is a GET."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx
import jwt
from githubkit import AppAuthStrategy, GitHub
from githubkit.cache import MemCacheStrategy
from githubkit.exception import GitHubException, RequestFailed

from bot.cli.doctor.diagnosis import Diagnosis, failed, ok, warning
from bot.github.app import EVENTS, PERMISSIONS
from bot.github.client import API_VERSION, TIMEOUT
from bot.settings import BotSettings
from bot.web.app import WEBHOOK_PATH
from bot.web.registration import NO_WEBHOOK
from jobs.errors import UserError
from jobs.text import first_few

MAX_ACCOUNTS_NAMED = 5
_HEADERS = {"X-GitHub-Api-Version": API_VERSION}
_LEVELS = ("none", "read", "write", "admin")
_UNEXPECTED_JSON = (AttributeError, KeyError, TypeError, ValueError)
_CHECK_ADDRESS = "Check TRUELOOP_GITHUB_URL, and this machine's network, proxy and certificates."


def examine_app(settings: BotSettings) -> Iterator[Diagnosis]:
    """Test the credentials and, if they work, the App's permissions, events, webhook and installations."""
    app = _AppTests(settings)
    credentials = app.attempt("credentials", app.credentials)
    yield credentials
    tests = {
        "permissions": app.permissions,
        "events": app.events,
        "webhook": app.webhook,
        "installations": app.installations,
    }
    for name, test in tests.items():
        if credentials.status == "failed":
            yield Diagnosis(name, "skipped", "Not tested without working credentials.")
        else:
            yield app.attempt(name, test)


class _AppTests:
    """One method for each test. `credentials` runs first, and fetches the App's record for the others."""

    def __init__(self, settings: BotSettings) -> None:
        self._settings = settings
        # Not the workers' client: that one needs Redis, which may be the very thing that is broken.
        self._github = GitHub(
            AppAuthStrategy(settings.app_id, settings.private_key.get_secret_value()),
            base_url=settings.api_url,
            timeout=TIMEOUT,
            auto_retry=False,
            http_cache=False,
            cache_strategy=MemCacheStrategy(),
        )
        self._app: Any = {}  # as JSON

    def attempt(self, name: str, test: Callable[[], Diagnosis]) -> Diagnosis:
        """Run a test, and report any failure to talk to GitHub as its result."""
        api = self._settings.api_url
        try:
            return test()
        except RequestFailed as failure:
            reply = failure.response.raw_response
            transient = reply.is_server_error or reply.status_code in (403, 429)
            return failed(
                name, f"{api} answered {_describe_reply(reply)}", "Try again later." if transient else _CHECK_ADDRESS
            )
        except (GitHubException, httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            return failed(name, f"{api} cannot be reached: {error.__cause__ or error}", _CHECK_ADDRESS)
        except _UNEXPECTED_JSON:
            return failed(name, f"{api} does not answer as GitHub's API does.", _CHECK_ADDRESS)

    def credentials(self) -> Diagnosis:
        """Test that GitHub accepts the App's id and private key."""
        settings = self._settings
        new_key = "Generate a private key in the App's settings on GitHub, and set TRUELOOP_PRIVATE_KEY_FILE to it."
        try:
            settings.require("app_id", "private_key")
        except UserError as error:
            return failed("credentials", str(error), "See docs/quickstart.md.")
        try:
            jwt.encode({}, settings.private_key.get_secret_value(), "RS256")
        except (jwt.PyJWTError, *_UNEXPECTED_JSON):
            return failed("credentials", "The private key is not an RSA private key in PEM form.", new_key)
        try:
            self._app = self._github.rest.apps.get_authenticated(headers=_HEADERS).json()
        except RequestFailed as failure:
            if failure.response.status_code not in (401, 404):
                raise
            reply = _describe_reply(failure.response.raw_response)
            detail = f"{settings.api_url} does not accept App {settings.app_id}. It answered {reply}"
            check = "Check TRUELOOP_APP_ID, TRUELOOP_GITHUB_URL and this machine's clock."
            return failed("credentials", detail, f"{check} If they are right: {new_key}")
        slug = self._app["slug"]
        if settings.app_slug not in ("", slug):
            fix = f"Set TRUELOOP_APP_SLUG={slug}, or correct app_slug in app.json."
            return warning("credentials", f"The App is now called {slug}, not {settings.app_slug}.", fix)
        return ok("credentials", f"{slug} (App {self._app['id']}) on {settings.github_url}.")

    def permissions(self) -> Diagnosis:
        """Compare the App's permissions with app.yml."""
        held = self._app["permissions"]
        page = f"{self._settings_url}/permissions"
        lacking = _not_covered(PERMISSIONS, held)
        if lacking and not _not_covered(PERMISSIONS | {"statuses": "read"}, held):
            detail = f"Without {lacking}, a ruleset cannot name the App as the source of its check."
            return warning("permissions", detail, f"Grant that at {page}")
        if lacking:
            return failed("permissions", f"The App lacks {lacking}.", f"Grant that at {page}")
        if spare := _not_covered(held, PERMISSIONS):
            return warning("permissions", f"The App does not need {spare}.", f"Take that away at {page}")
        return ok("permissions", "Those in app.yml, and no more.")

    def events(self) -> Diagnosis:
        """Compare the events that the App receives with app.yml."""
        if lacking := ", ".join(event for event in EVENTS if event not in self._app["events"]):
            return failed(
                "events", f"The App does not hear of {lacking}.", f"Subscribe at {self._settings_url}/permissions"
            )
        return ok("events", "All those in app.yml.")

    def webhook(self) -> Diagnosis:
        """Test that there is an address and a secret, and that the last delivery arrived."""
        try:
            url = self._github.rest.apps.get_webhook_config_for_app(headers=_HEADERS).json().get("url")
        except RequestFailed as failure:
            if failure.response.status_code != 404:
                raise
            url = None
        if not url or url == NO_WEBHOOK["url"]:
            fix = f"Start it with `trueloop serve --poll`, or give it a webhook at {self._settings_url}"
            return warning("webhook", "The App has none.", fix)
        same_secret = f"Set one secret both at {self._settings_url} and in TRUELOOP_WEBHOOK_SECRET."
        if not self._settings.webhook_secret:
            return failed("webhook", f"GitHub sends to {url}, but there is no secret here to verify it.", same_secret)
        deliveries = self._github.rest.apps.list_webhook_deliveries(per_page=1, headers=_HEADERS).json()
        last = deliveries[0] if deliveries else None
        if last and 200 <= last["status_code"] < 300:
            return ok("webhook", f"The last delivery reached {url}.")
        if last and last["status_code"] == 401:
            return failed("webhook", f"{url} refused the signature of the last delivery.", same_secret)
        if not urlsplit(url).path.endswith(WEBHOOK_PATH):
            return warning("webhook", f"{url} does not end in {WEBHOOK_PATH}.", f"Correct it at {self._settings_url}")
        if last:
            fix = "Start `trueloop serve`, and see that this address leads to it. It catches up on what it missed."
            return warning("webhook", f"The last delivery to {url} failed: {last['status']}.", fix)
        return ok("webhook", f"{url}. Nothing has been sent there lately.")

    def installations(self) -> Diagnosis:
        """Test that an account which is served has installed the App and accepted its permissions."""
        listed = self._github.rest.paginate(
            self._github.rest.apps.list_installations, map_func=lambda page: page.json(), per_page=100, headers=_HEADERS
        )
        found = {_account(each): each for each in listed}
        if not found:
            fix = f"Install it at {self._app['html_url']}/installations/new"
            return failed("installations", "The App is not installed anywhere.", fix)
        served = {account: each for account, each in found.items() if self._settings.serves(account)}
        if not served:
            detail = f"It is installed only for {_name_accounts(found)}, which TRUELOOP_ACCOUNTS leaves out."
            return failed("installations", detail, "Add the account to TRUELOOP_ACCOUNTS.")
        return self._served_installations(served)

    def _served_installations(self, served: Mapping[str, Any]) -> Diagnosis:
        suspended = {account: each for account, each in served.items() if each.get("suspended_at")}
        working = {account: each for account, each in served.items() if account not in suspended}
        for account, each in working.items():
            # What the App itself lacks is not the installation's fault.
            if lacking := _not_covered(self._app["permissions"], each["permissions"]):
                fix = f"An owner of {account} must accept the new permissions at {each['html_url']}"
                return failed("installations", f"{account} has not granted {lacking}.", fix)
        if suspended:
            fix = f"Unsuspend it at {next(iter(suspended.values()))['html_url']}"
            status = warning if working else failed
            return status("installations", f"Suspended for {_name_accounts(suspended)}.", fix)
        return ok("installations", f"Installed for {_name_accounts(working)}.")

    @property
    def _settings_url(self) -> str:
        """The App's settings on GitHub."""
        owner = self._app.get("owner") or {}
        under = f"/organizations/{owner['login']}" if owner.get("type") == "Organization" else ""
        return f"{self._settings.github_url}{under}/settings/apps/{self._app['slug']}"


def _not_covered(these: Mapping[str, str], those: Mapping[str, str]) -> str:
    """List the permissions among `these` that `those` do not cover."""
    rank = _LEVELS.index
    return ", ".join(f"{name}: {level}" for name, level in these.items() if rank(level) > rank(those.get(name, "none")))


def _account(installation: Mapping[str, Any]) -> str:
    account = installation.get("account") or {}
    return str(account.get("login") or account.get("slug"))  # an enterprise has no login


def _name_accounts(accounts: Mapping[str, object]) -> str:
    return first_few(accounts, MAX_ACCOUNTS_NAMED)


def _describe_reply(reply: httpx.Response) -> str:
    message = reply.json().get("message") if "json" in reply.headers.get("content-type", "") else None
    return f"{reply.status_code}: {(message or reply.reason_phrase).rstrip('.')}."
