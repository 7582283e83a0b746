# Redis, the hub and scoring workers.
#
#   echo "REDIS_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --build --detach --scale worker=4
#   docker compose exec hub adaptms results
name: adaptms

x-guarded: &guarded
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s # to finish the batches in hand
  logging:
    driver: local # rotates, unlike the default

x-adaptms: &adaptms
  <<: *guarded
  build: .
  environment:
    ADAPTMS_REDIS: redis://:${REDIS_PASSWORD:?put REDIS_PASSWORD in .env, letters and digits only}@redis:6379
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    <<: *guarded
    image: redis:7.2-alpine
    user: redis
    # The password goes in on standard input, so that `ps` does not show it.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        appendonly yes
        appendfsync always
        save ""
        maxmemory ${REDIS_MAXMEMORY:-2gb}
        maxmemory-policy noeviction
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put REDIS_PASSWORD in .env, letters and digits only}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 60s
    volumes: ["redis:/data"]
    networks: [streams]

  hub:
    <<: *adaptms
    command: [serve, --host, 0.0.0.0, --port, "8000", --scorers, "0", --allow-host, hub]
    ports: ["127.0.0.1:${ADAPTMS_PORT:-8000}:8000"]
    volumes: ["home:/data"]
    networks: [streams, default]

  worker:
    <<: *adaptms
    command: [worker]
    deploy:
      replicas: 2
    networks: [streams]

networks:
  streams:
    internal: true

volumes:
  home:
  redis:
