"""The least that a webhook receiver on Starlette and RQ can do. Run with a port, a Redis URL and the secret."""

import hmac
import json
import sys

import uvicorn
from redis import Redis
from rq import Queue
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

port, redis_url, secret = sys.argv[1:]
queue = Queue("bare", connection=Redis.from_url(redis_url))


async def receive(request):
    body = await request.body()
    expected = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    if not hmac.compare_digest(request.headers["x-hub-signature-256"], expected):
        return Response(status_code=401)
    queue.enqueue("bare.look", json.loads(body)["issue"]["number"])
    return Response(status_code=202)


app = Starlette(routes=[Route("/webhook", receive, methods=["POST"])])
uvicorn.run(app, host="127.0.0.1", port=int(port), access_log=False, log_level="error")
