"""The `lock-origin` guard: ask a person about a lock file's new entry from outside the allowed registries."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from jobs.environment.locks import LOCK_FILES, REQUIREMENTS_FILE, UnreadableLock, read_lock, read_requirements
from jobs.loop.verdict import Violation
from jobs.sandbox.registries import Registries
from jobs.verify.guards.context import GuardContext

GUARD = "lock-origin"

_CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"  # Cargo's name for it, however it is reached
_PORTS = {"https": 443, "http": 80}
_MAX_NAMED = 3
_MAX_ADDRESS_CHARS = 200


def find_foreign_entries(context: GuardContext) -> Iterator[Violation]:
    """Object to each lock file that gains such an entry, or whose entries cannot be read."""
    diff = context.diff
    for file in diff.files:
        if not (file.new and (file.name in (*LOCK_FILES, "bun.lockb") or REQUIREMENTS_FILE.search(file.path))):
            continue
        try:
            after = _origins(file.name, diff.repo.text(diff.after, file.path))
            before = _origins(file.name, diff.repo.text(diff.before, file.path))
        except UnreadableLock:
            yield file.violation(GUARD, f"{file.path} cannot be read, to see where its packages come from.", asks=True)
            continue
        foreign = sorted(origin for origin in after - before if not _is_allowed(origin[1], context.registries))
        if foreign:
            named = ", ".join(f"{name} from {address[:_MAX_ADDRESS_CHARS]}" for name, address in foreign[:_MAX_NAMED])
            yield file.violation(GUARD, f"{file.path} takes {named}, outside the allowed registries.", asks=True)


def _origins(name: str, text: str | None) -> set[tuple[str, str]]:
    if name == "bun.lockb":
        raise UnreadableLock(name)
    packages = read_lock(name, text or "") if name in LOCK_FILES else read_requirements(text or "")
    return {(package.name, address) for package in packages for address in package.addresses}


def _is_allowed(address: str, registries: Registries) -> bool:
    if address == _CRATES_IO:
        return True
    try:
        url = urlsplit(address.removeprefix("sparse+"))
        port = url.port
    except ValueError:
        return False
    # Parsers disagree on which host an address with a login or a backslash means.
    is_plain = url.scheme in _PORTS and not {"@", "\\"} & set(url.netloc)
    return is_plain and registries.allows(url.hostname or "", port or _PORTS[url.scheme])
