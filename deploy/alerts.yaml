# Prometheus alert rules, for a scrape job named "tensord". See docs/operations.md.
groups:
  - name: tensord
    rules:
      - alert: TensordDown
        expr: up{job="tensord"} == 0 or absent(up{job="tensord"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: tensord cannot be scraped.

      # A request whose client has gone ends as a 503 "cancelled", which is no fault of the server.
      - alert: TensordServerErrors
        expr: |
          (
            sum by (job, instance) (rate(tensord_requests_total{status=~"5.."}[5m]))
            - sum by (job, instance) (rate(tensord_errors_total{code="cancelled"}[5m]))
          )
          / sum by (job, instance) (
            rate(tensord_requests_total{route!~"/healthz|/readyz|/metrics"}[5m])
          ) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests get a 5xx. tensord_errors_total has their codes.

      # Durations include transfers, so raise the bound where tensors are large.
      - alert: TensordSlow
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(tensord_request_duration_seconds_bucket{route!~"/healthz|/readyz|/metrics"}[5m])
          )) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests take more than 2.5 seconds.

      # One session is refused at a quarter of the limit.
      - alert: TensordQueueLong
        expr: tensord_queue_length / tensord_queue_limit > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The queue is over a fifth of --max-queue.

      # Durable sessions stay in memory until room is needed, so full memory alone is no fault.
      - alert: TensordMemoryShort
        expr: |
          tensord_memory_used_bytes / tensord_memory_limit_bytes > 0.9
          and ignoring (code) increase(tensord_errors_total{code="out_of_memory"}[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of --max-memory is in use, and requests are refused for lack of memory.

      - alert: TensordStoreFailing
        expr: |
          increase(
            tensord_store_operations_total{operation=~"commit|checkpoint",result="failed"}[10m]
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.operation }} has failed. Check the disk and the database.

      - alert: TensordStoreUnreachable
        expr: tensord_store_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database does not answer.

      - alert: TensordDeviceFailed
        expr: tensord_device_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: The device {{ $labels.device }} has failed, and the server needs a restart.

      - alert: TensordTokensReloadFailed
        expr: tensord_tokens_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: --tokens-file has a fault, so the old tokens are in force. The log names the line.

      - alert: TensordConnectionsNearLimit
        expr: tensord_connections / tensord_connections_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 80% of --max-connections are open.
