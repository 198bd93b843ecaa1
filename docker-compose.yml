# docker compose up --detach --scale worker=4
# docker compose logs api      (the first start prints an admin key, unless SVMD_API_KEY is set)
name: svmd

x-svmd: &svmd
  build: .
  init: true
  restart: unless-stopped # Dask workers end when they lose their scheduler
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [backend]

services:
  # Makes the database's password at the first start.
  password:
    <<: *svmd
    restart: "no"
    command:
      - sh
      - -c
      - umask 077; test -s /data/password || python -c 'import secrets; print(secrets.token_hex())' > /data/password
    volumes: ["secrets:/data"]
    healthcheck: { disable: true }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: svmd
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes: ["database:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    networks: [backend]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, svmd]
      interval: 2s
      start_period: 60s
    depends_on:
      password: { condition: service_completed_successfully }

  api:
    <<: *svmd
    command:
      - sh
      - -c
      - >-
        SVMD_DATABASE_URL="postgresql://svmd:$$(cat /secrets/password)@postgres:5432/svmd"
        exec svmd serve --host 0.0.0.0 --port 8000
    environment:
      SVMD_DASK_SCHEDULER: tcp://scheduler:8786
      SVMD_API_KEY: ${SVMD_API_KEY:-}
    ports: ["${SVMD_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["secrets:/secrets:ro"]
    networks: [backend, default]
    stop_grace_period: 35s
    depends_on:
      postgres: { condition: service_healthy }
      scheduler: { condition: service_started }

  # Whoever reaches a Dask port can run code, so none is published.
  scheduler:
    <<: *svmd
    command: dask scheduler --host scheduler:8786 --no-dashboard --dashboard-address scheduler:8787
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://scheduler:8787/health')"]

  worker:
    <<: *svmd
    command: dask worker tcp://scheduler:8786 --no-dashboard --memory-limit ${SVMD_WORKER_MEMORY:-auto}
    deploy: { replicas: 2 }
    healthcheck: { disable: true }
    depends_on:
      scheduler: { condition: service_started }

networks:
  backend: { internal: true }

volumes:
  database:
  secrets:
