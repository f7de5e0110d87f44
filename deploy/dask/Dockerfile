# A Dask scheduler or worker with tensord's client. The context is the client's folder:
#   docker build --tag tensord-dask --file deploy/dask/Dockerfile clients/python
#
# Tasks are pickled, so Python and Dask should be the releases that the users' processes have.
ARG PYTHON_VERSION=3.11

FROM python:${PYTHON_VERSION}-slim
# More arguments for pip: pins, and packages that tasks import.
ARG PACKAGES=
COPY pyproject.toml /tmp/client/
COPY src /tmp/client/src
RUN pip install --no-cache-dir '/tmp/client[dask]' ${PACKAGES} && rm -r /tmp/client
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["dask"]
