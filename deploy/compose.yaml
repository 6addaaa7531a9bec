# A cluster on one machine, for trying it out. See docs/reference/cluster.md.
#
#   ANTHROPIC_API_KEY=... docker compose -f deploy/compose.yaml up --build
#
# Neither Temporal's development server nor git's daemon asks who is calling, so both listen on loopback alone.
name: bernstein

x-image: &image
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped

services:
  temporal:
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    restart: unless-stopped
    ports: ["127.0.0.1:7233:7233"]
    volumes: ["temporal:/home/temporal"]
    healthcheck:
      test: [CMD, temporal, operator, cluster, health, --address, "127.0.0.1:7233"]
      interval: 5s
      retries: 12

  git:
    <<: *image
    command:
      - sh
      - -ec
      - git init -q --bare code.git; exec git daemon --base-path=/data --export-all --enable=receive-pack --reuseaddr
    ports: ["127.0.0.1:9418:9418"]
    volumes: ["git:/data"]

  worker:
    <<: *image
    command: [bernstein, worker, --slots, "${SLOTS:-2}", --drain, "20"]
    stop_grace_period: 30s
    deploy: {replicas: 2}
    depends_on:
      temporal: {condition: service_healthy}
      git: {condition: service_started}
    environment:
      BERNSTEIN_CLUSTER_ADDRESS: temporal:7233
      BERNSTEIN_CLUSTER_GIT_REMOTE: git://git/code.git
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:

volumes:
  temporal:
  git:
