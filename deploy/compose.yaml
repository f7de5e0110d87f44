# HAProxy, three replicas and PostgreSQL. Set TENSORD_TOKEN and POSTGRES_PASSWORD, then:
#   docker compose --file deploy/compose.yaml up --build
name: tensord

x-replica: &replica
  build: ..
  environment:
    TENSORD_STORE: postgresql://tensord@postgres/tensord
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    TENSORD_TOKEN: ${TENSORD_TOKEN:?choose the token that clients must send}
    TENSORD_DRAIN_DELAY: "5"
  depends_on:
    postgres: {condition: service_healthy}
  networks: [front, store]
  mem_limit: ${REPLICA_MEMORY:-4g}
  stop_grace_period: 70s # the drain's delay and its time-out
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  balancer:
    image: haproxy:2.8
    volumes: ["./haproxy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    depends_on: [tensord-1, tensord-2, tensord-3]
    networks: [front]
    # HAProxy sizes its tables by the limit on open files, which may otherwise be a billion.
    ulimits:
      nofile: 65536
    stop_grace_period: 75s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  tensord-1: *replica
  tensord-2: *replica
  tensord-3: *replica

  postgres:
    image: postgres:15
    command: [postgres, -c, max_wal_size=4GB] # uploads pass through the write-ahead log
    environment:
      POSTGRES_USER: tensord
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [store]
    healthcheck:
      # Over TCP, since the temporary server that makes the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tensord]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  front:
  store: {internal: true}

volumes:
  database:
