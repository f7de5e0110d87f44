# Adds a Dask scheduler and workers to compose.yaml:
#   docker compose --file deploy/compose.yaml --file deploy/compose.dask.yaml up --build
#
# A scheduler runs any code that it is sent, with no authentication. So it is published only on
# loopback, and shares a network only with its workers and the balancer.

x-dask: &dask
  build:
    context: ../clients/python
    dockerfile: ../../deploy/dask/Dockerfile
    args: [PYTHON_VERSION, PACKAGES]
  environment:
    DASK_TENSORD__URL: http://balancer:8080 # tasks carry the published URL, which is the host's
  networks: [dask]
  mem_limit: 1g
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  balancer:
    networks: [front, dask]

  dask-scheduler:
    <<: *dask
    command: [scheduler, --port=8786, --no-dashboard]
    ports: ["127.0.0.1:${SCHEDULER_PORT:-8786}:8786"]

  dask-worker:
    <<: *dask
    # Workers send requests and merge small results, so they need threads more than CPU or memory.
    command:
      - worker
      - tcp://dask-scheduler:8786
      - --nthreads=8
      - --memory-limit=1GiB # by default it would shrink as the host's cores grow
      - --no-nanny # Compose restarts it
      - --no-dashboard
    depends_on: [balancer, dask-scheduler]
    deploy: {replicas: 2}

networks:
  dask:
