# For `promtool test rules`. In each case, instance "a" must fire the alert and "b" must not.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="tensord",instance="a"}', values: 1 0 0 0 0}
      - {series: 'up{job="tensord",instance="b"}', values: 1 1 1 0 0}
    alert_rule_test:
      - eval_time: 4m
        alertname: TensordDown
        exp_alerts:
          - exp_labels: {job: tensord, instance: a, severity: critical}
            exp_annotations: {summary: tensord cannot be scraped.}

  - name: probes do not dilute errors, and clients that leave are not errors
    interval: 1m
    input_series:
      - {series: 'tensord_requests_total{instance="a",route="/healthz",status="200"}', values: 0+900x20}
      - {series: 'tensord_requests_total{instance="a",route="/v1/run",status="200"}', values: 0+90x20}
      - {series: 'tensord_requests_total{instance="a",route="/v1/run",status="503"}', values: 0+10x20}
      - {series: 'tensord_errors_total{instance="a",code="cancelled"}', values: 0+0x20}
      - {series: 'tensord_requests_total{instance="b",route="/v1/run",status="200"}', values: 0+90x20}
      - {series: 'tensord_requests_total{instance="b",route="/v1/run",status="503"}', values: 0+10x20}
      - {series: 'tensord_errors_total{instance="b",code="cancelled"}', values: 0+9x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: TensordServerErrors
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: Over 5% of requests get a 5xx. tensord_errors_total has their codes.

  - name: slow requests
    interval: 1m
    input_series:
      - {series: 'tensord_request_duration_seconds_bucket{instance="a",le="2.5"}', values: 0+980x20}
      - {series: 'tensord_request_duration_seconds_bucket{instance="a",le="10"}', values: 0+1000x20}
      - {series: 'tensord_request_duration_seconds_bucket{instance="a",le="+Inf"}', values: 0+1000x20}
      - {series: 'tensord_request_duration_seconds_bucket{instance="b",le="2.5"}', values: 0+995x20}
      - {series: 'tensord_request_duration_seconds_bucket{instance="b",le="10"}', values: 0+1000x20}
      - {series: 'tensord_request_duration_seconds_bucket{instance="b",le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: TensordSlow
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: Over 1% of requests take more than 2.5 seconds.}

  - name: full memory matters only if requests are refused
    interval: 1m
    input_series:
      - {series: 'tensord_memory_used_bytes{instance="a"}', values: 95+0x10}
      - {series: 'tensord_memory_limit_bytes{instance="a"}', values: 100+0x10}
      - {series: 'tensord_errors_total{instance="a",code="out_of_memory"}', values: 0+1x10}
      - {series: 'tensord_memory_used_bytes{instance="b"}', values: 95+0x10}
      - {series: 'tensord_memory_limit_bytes{instance="b"}', values: 100+0x10}
      - {series: 'tensord_errors_total{instance="b",code="out_of_memory"}', values: 3+0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: TensordMemoryShort
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Over 90% of --max-memory is in use, and requests are refused for lack of memory.

  - name: one failed commit
    interval: 1m
    input_series:
      - series: tensord_store_operations_total{instance="a",operation="commit",result="failed"}
        values: 0 0 1 1
      - series: tensord_store_operations_total{instance="b",operation="commit",result="ok"}
        values: 0 0 1 1
    alert_rule_test:
      - eval_time: 3m
        alertname: TensordStoreFailing
        exp_alerts:
          - exp_labels: {instance: a, operation: commit, result: failed, severity: critical}
            exp_annotations: {summary: A commit has failed. Check the disk and the database.}
