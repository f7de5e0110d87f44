# HAProxy, three replicas, PostgreSQL and an S3 server. Set TENSORD_TOKEN, POSTGRES_PASSWORD and
# S3_SECRET_KEY, then:
#   docker compose --file deploy/compose.yaml up --build
name: tensord

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: tensord
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?choose a secret key for the S3 server}

x-replica: &replica
  build: ..
  environment:
    <<: *s3-credentials
    AWS_ENDPOINT_URL_S3: http://s3:8333
    TENSORD_BLOBS: s3://tensord/blobs
    TENSORD_STORE: postgresql://tensord@postgres/tensord
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    TENSORD_TOKEN: ${TENSORD_TOKEN:?choose the token that clients must send}
    TENSORD_DRAIN_DELAY: "5"
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}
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

  s3:
    image: chrislusf/seaweedfs:4.09
    # Only the S3 gateway asks for credentials, so the other parts listen on loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-credentials
    volumes: ["objects:/data"]
    networks: [store]
    healthcheck:
      # It makes the bucket if that is missing, so no replica starts without one.
      test:
        - CMD-SHELL
        - >-
          wget -qO /dev/null http://127.0.0.1:8333/healthz &&
          { wget -qO /dev/null http://127.0.0.1:8888/buckets/tensord/ ||
          { echo s3.bucket.create -name tensord | weed shell -master 127.0.0.1:9333; false; }; }
      interval: 2s
      retries: 30
    stop_grace_period: 30s
    restart: unless-stopped

networks:
  front:
  store: {internal: true}

volumes:
  database:
  objects:
