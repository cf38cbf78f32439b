# The distributed set-up, with Triton on an NVIDIA GPU. docs/deploying.md explains it.
name: screening

x-screening: &screening
  # Each service gets a tag of its own, since Compose can fail when several build one. They share their layers.
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 2m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - {path: .env, required: false}
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?copy .env.example to .env and fill it in}
    SCREENING_ALLOWED_SENDERS: ${SCREENING_ALLOWED_SENDERS:?name the cameras or PACS that may send, in .env}
    TZ: ${TZ:-UTC}
    SCREENING_DATA_DIR: /srv/screening
    SCREENING_DATABASE_URL: postgresql://screening@postgres:5432/screening
    SCREENING_BROKER_URL: redis://redis:6379/0
    SCREENING_TRITON_URL: triton:8001
    # Inside the container. The `ports` below decide who can connect.
    SCREENING_DICOM_HOST: 0.0.0.0
    SCREENING_WEB_HOST: 0.0.0.0
    # The HL7 listener starts only once .env names its senders.
    SCREENING_ADT_HOST: 0.0.0.0
    SCREENING_ADT_PORT: ${SCREENING_ADT_PORT:-${SCREENING_ADT_SENDERS:+2576}}
    # Published beyond loopback, the web starts only once this is an https:// address.
    SCREENING_WEB_URL: ${SCREENING_WEB_URL:-http://${PUBLISH_WEB:-127.0.0.1:8080}}
  volumes: ["data:/srv/screening"]
  depends_on: &stores
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-healthcheck: &healthcheck
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 2m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: screening
      POSTGRES_DB: screening
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?copy .env.example to .env and fill it in}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, pg_isready, --host=127.0.0.1, --username=screening]

  # It only wakes workers, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, redis-cli, ping]

  migrate:
    <<: *screening
    command: [screening, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  export:
    <<: *screening
    build: {context: ., args: {EXTRAS: training}}
    command: [screening, export, /srv/models, --target, gpu]
    restart: "no"
    volumes: ["data:/srv/screening", "models:/srv/models"]
    depends_on: {}

  triton:
    image: ${TRITON_IMAGE:-nvcr.io/nvidia/tritonserver:25.10-py3}
    restart: unless-stopped
    command: [tritonserver, --model-repository=/srv/models]
    volumes: ["models:/srv/models:ro"]
    depends_on:
      export: {condition: service_completed_successfully}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
    healthcheck:
      <<: *healthcheck
      test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/v2/health/ready')"]

  listener:
    <<: *screening
    command: [screening, listen]
    ports: ["${PUBLISH_DICOM:-127.0.0.1:11112}:11112", "${PUBLISH_HL7:-127.0.0.1:2576}:${SCREENING_ADT_PORT:-2576}"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, screening, health, listen]

  # It waits for Triton by itself, and reports and delivers meanwhile.
  worker:
    <<: *screening
    command: [screening, worker]
    depends_on:
      <<: *stores
      triton: {condition: service_started}
    healthcheck:
      <<: *healthcheck
      test: [CMD, screening, health, worker]

  web:
    <<: *screening
    command: [screening, web]
    ports: ["${PUBLISH_WEB:-127.0.0.1:8080}:8080"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, screening, health, web]

  # A PACS to try the service with. It has no password, so it publishes no port.
  orthanc:
    image: orthancteam/orthanc:25.2.0
    profiles: [orthanc]
    environment:
      ORTHANC_JSON: |
        {"DicomAet": "ORTHANC", "DicomPort": 4242, "RemoteAccessAllowed": true, "AuthenticationEnabled": false,
         "DicomModalities": {"screening": ["SCREENING", "listener", 11112]}}

volumes:
  data:
  database:
  models:
