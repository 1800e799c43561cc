# The four services apart, to try on one computer:
#
#   docker compose up --build --wait
#
#   http://127.0.0.1:5220           the Todo application
#   http://127.0.0.1:5219           the gateway, for pages and agents
#   http://127.0.0.1:5221/console/  the gateway, for back ends and operators
#
# The secrets below are known to everyone, so every port is published on 127.0.0.1 alone. See docs/deploying.md.
name: postern

x-environment: &environment
  POSTERN_CONFIG: /etc/postern/tenants.yaml
  POSTERN_HOST: 0.0.0.0
  POSTERN_PORT: "5219"
  POSTERN_PRIVATE_ADDR: 0.0.0.0:5221
  POSTERN_OPS_ADDR: 0.0.0.0:9464
  POSTERN_ADMIN_TOKEN: loopback-only-admin-token-0123456789
  POSTERN_SERVICE_KEY: loopback-only-service-key-0123456789
  POSTERN_DATABASE_URL: postgres://postern:loopback-only-postgres@postgres:5432/postern?sslmode=disable
  POSTERN_NATS_URL: nats://postern:loopback-only-nats@nats:4222
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: # taken from your shell

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-postern: &postern
  <<: *confined
  build: {context: ., target: postern}
  volumes: ["./deploy/compose/postern:/etc/postern:ro"]
  stop_grace_period: 35s
  depends_on:
    postgres: {condition: service_healthy}
    nats: {condition: service_started}

services:
  surface:
    <<: *postern
    command: [serve, surface]
    environment:
      <<: *environment
      POSTERN_PUBLIC_BASE_URL: http://127.0.0.1:5219
      POSTERN_DELEGATION_URL: http://delegation:5221
      POSTERN_TRUST_PROXY: "true" # the proxy replaces any X-Forwarded-For that a client sends
    deploy:
      replicas: 2

  delegation:
    <<: *postern
    command: [serve, delegation]
    environment: *environment

  continuity:
    <<: *postern
    command: [serve, continuity]
    environment: *environment

  audit:
    <<: *postern
    command: [serve, audit]
    environment: *environment

  postgres:
    image: docker.io/library/postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: postern
      POSTGRES_PASSWORD: loopback-only-postgres
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that initialises the database listens on a socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postern]
      interval: 2s
      retries: 30

  nats:
    <<: *confined
    image: docker.io/library/nats:2.15.3-alpine
    command: [--jetstream, --store_dir=/data, --user=postern, --pass=loopback-only-nats]
    volumes: ["nats:/data"]

  proxy:
    <<: *confined
    image: docker.io/library/traefik:v3.7.1
    user: "65532:65532"
    command:
      - --entryPoints.public.address=0.0.0.0:5219
      - --entryPoints.private.address=0.0.0.0:5221
      - --providers.file.filename=/etc/proxy/routes.yml
      - --global.checkNewVersion=false
    volumes: ["./deploy/compose/proxy:/etc/proxy:ro"]
    ports: ["127.0.0.1:5219:5219", "127.0.0.1:5221:5221"]
    depends_on: [surface, delegation, continuity, audit]

  todo:
    <<: *confined
    build: {context: ., target: todo}
    environment:
      TODO_ADDR: 0.0.0.0:5220
      TODO_DATABASE: /data/todo.db
      TODO_GATEWAY_URL: http://proxy:5221
      TODO_PUBLIC_GATEWAY_URL: http://127.0.0.1:5219
      TODO_KEY: loopback-only-todo-key-0123456789
    volumes: ["todo:/data"]
    ports: ["127.0.0.1:5220:5220"]
    depends_on: [proxy]

  # OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://jaeger:4318/v1/traces docker compose --profile telemetry up --build --wait
  prometheus:
    profiles: [telemetry]
    image: docker.io/prom/prometheus:v3.5.0
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/postern/files/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    profiles: [telemetry]
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/postern.json
    volumes:
      - ./deploy/compose/grafana.yml:/etc/grafana/provisioning/datasources/postern.yml:ro
      - ./deploy/helm/postern/files/dashboard.json:/etc/dashboards/postern.json:ro
    ports: ["127.0.0.1:3000:3000"]

  jaeger:
    profiles: [telemetry]
    image: docker.io/jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

volumes:
  postgres:
  nats:
  todo:
