"""Joins the queues in `jobs` to the conversation in `bot`."""

import os
import threading
import time
from datetime import timedelta
from functools import partial

import structlog
from githubkit.exception import GitHubException

from bot.conversation.attend import attend
from bot.github.access import Access
from bot.github.client import Rejected
from bot.publish import render
from bot.settings import BotSettings
from jobs.dispatch import workers
from jobs.dispatch.attempt import attempt_next
from jobs.dispatch.caches import Caches
from jobs.dispatch.desk import Desk
from jobs.dispatch.driver import Driver
from jobs.dispatch.store import connect
from jobs.dispatch.tasks import RUN, TIDY, Job, Lane
from jobs.dispatch.tidy import tidy
from jobs.engines.choose import preload
from jobs.errors import Trouble
from jobs.ledger.ledger import dumps, dumps_input, loads, loads_input
from jobs.loop.events import Heard
from jobs.loop.inputs import Stop
from jobs.phases import perform
from jobs.record import Record
from jobs.sandbox.open import open_sandbox
from jobs.sandbox.sandbox import Sandbox

log = structlog.get_logger()

HOUSEKEEPING_SECONDS = 600


def prepare(settings: BotSettings) -> Sandbox | None:
    """Do once, before the forks, whatever is slow. Raises Trouble if there is no working sandbox."""
    if settings.event_workers:
        render.preload()
    if settings.run_workers:
        perform.preload()
    _build_validators()
    if not settings.run_workers:
        return None
    if not (sandbox := open_sandbox(settings)).isolated:
        log.warning("the sandbox is off: repositories' code runs with all of this user's rights")
    for engine in {settings.engine, *settings.engine_for.values()}:
        try:
            preload(engine)
        except Trouble as trouble:
            log.error("runs will fail, and say why, until the engine is put right", why=str(trouble))
    return sandbox


def _build_validators() -> None:
    """Records put this off for the command line's sake. Here every fork would pay for it again."""
    kinds = [Record]
    while kinds:
        (kind := kinds.pop()).model_rebuild(raise_errors=False)
        kinds += kind.__subclasses__()
    loads_input(dumps_input(stop := Stop(id="")))
    loads(dumps(Heard(input=stop)))


def work(settings: BotSettings, sandbox: Sandbox | None, lane: Lane, machine: str) -> None:
    redis = connect(settings.store_url)  # not RQ's connection, which waits much longer for an answer
    desk = Desk(redis, settings, access := Access(settings, redis))

    def do(job: Job, cancel: threading.Event) -> None:
        if job.task.kind == RUN:
            Driver(desk, job, cancel, settings.share_seconds, sandbox).drive()
        elif job.task.kind == TIDY and job.task.repository:
            tidy(desk.remote(job.task.repository, cancel), timedelta(days=settings.keep_days))
        else:
            try:
                attend(job, desk, access)
            except (GitHubException, Rejected) as error:  # not a fault of ours, so not worth a traceback
                raise Trouble(f"A call to GitHub failed: {error}") from None

    attempt = partial(attempt_next, desk, lane, do, settings.lease_seconds)
    workers.work(lane, f"{machine}-{os.getpid()}", connect(settings.store_url), attempt, desk.caches.clear_up)


def keep_house(settings: BotSettings) -> None:
    os.nice(10)
    caches = Caches(settings.data_dir)
    while True:
        caches.clear_up()
        caches.repack()
        for folder in caches.trim(settings.cache_gigabytes * 1e9):
            log.info("evicted a repository's cache", folder=str(folder))
        time.sleep(HOUSEKEEPING_SECONDS)
