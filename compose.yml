# Put the App's credentials, TRUELOOP_ENGINE and the model's key in .env: see docs/self-hosting.md.
x-trueloop: &trueloop
  build: .
  env_file: .env
  environment:
    REDIS_URL: redis://redis:6379
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped

services:
  web:
    <<: *trueloop
    command: trueloop web
    ports: ["127.0.0.1:3000:3000"]  # for a proxy that adds TLS
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:3000/healthz')"]

  worker:
    <<: *trueloop
    command: trueloop worker
    volumes: ["data:/data"]
    stop_grace_period: 15s
    # Bubblewrap makes user namespaces and mounts /proc, which Docker's default profiles forbid.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

  redis:
    image: valkey/valkey:8
    command: valkey-server --appendonly yes
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
    restart: unless-stopped

volumes:
  data:
  redis:
