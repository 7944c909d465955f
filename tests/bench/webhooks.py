"""Signed webhooks over loopback, to the web process and to a bare receiver in its place."""

import asyncio
import hmac
import json
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from statistics import quantiles

from bot.playground.playground import Playground
from tests.bench.measure import Figure, expect
from tests.support.story import BODY, PROJECT, TITLE

DELIVERIES, CONNECTIONS = 3_000, 16


def webhooks(bench):
    """Labelled issues, each a new one, over 16 connections; no worker is running"""
    with Playground(settings={"run_workers": 0, "event_workers": 0}) as app, ExitStack() as stack:
        repo = app.add_repository(files=PROJECT)
        app.github.person("maintainer", repo).open_issue(TITLE, BODY, labels=["trueloop"])
        app.github.wait_for_deliveries()
        payload = next(sent.payload for sent in app.github.deliveries if sent.action == "labeled")
        secret, numbers = app.app.webhook_secret, count(2)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        argv = [sys.executable, Path(__file__).with_name("bare.py"), str(port), app.redis_url, secret]
        stack.callback(stack.enter_context(subprocess.Popen(argv)).terminate)
        app.until(lambda: _listens(port), "the bare receiver")

        def flood(port):
            requests = [_request(payload, next(numbers), secret) for _ in range(DELIVERIES)]
            before = app.redis.info("memory")["used_memory"]
            found = asyncio.run(_flood(port, requests))
            expect(app.redis.info("memory")["used_memory"] > before + 100 * DELIVERIES, "Redis did not get them.")
            return found

        ours, bare = zip(*[(flood(app.web_port), flood(port)) for _ in range(bench.repeats)], strict=True)
    rate = Figure.of("Trueloop, stored", (rate for rate, _ in ours), "a sec", at_least=1000)
    floor = Figure.of("the bare receiver, stored", (rate for rate, _ in bare), "a sec")
    yield from (rate, floor, Figure("Trueloop's rate over the bare one", rate.value / floor.value, "x", at_least=0.8))
    yield Figure.of("Trueloop, 99th percentile", (slow * 1000 for _, slow in ours), "ms", at_most=50)


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def _request(payload, number, secret):
    body = json.dumps(payload | {"issue": payload["issue"] | {"number": number}}).encode()
    head = (
        f"POST /webhook HTTP/1.1\r\nHost: 127.0.0.1\r\nX-GitHub-Event: issues\r\nContent-Length: {len(body)}\r\n"
        f"X-Hub-Signature-256: sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}\r\n\r\n"
    )
    return head.encode() + body


async def _flood(port, requests):
    """An HTTP library would be slower than either receiver."""
    waits, began = [], time.perf_counter()

    async def deliver():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while requests:
            sent = time.perf_counter()
            writer.write(requests.pop())
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            expect(head.startswith(b"HTTP/1.1 202"), head)
            waits.append(time.perf_counter() - sent)
        writer.close()

    await asyncio.gather(*(deliver() for _ in range(CONNECTIONS)))
    return len(waits) / (time.perf_counter() - began), quantiles(waits, n=100)[-1]
