# For Prometheus's `rule_files`. The scrape job must be named `souveraine`.
groups:
  - name: souveraine
    rules:
      - alert: SouveraineServiceDown
        expr: up{job="souveraine"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Run `souveraine doctor`."
      - alert: SouveraineRestarting
        expr: changes(process_start_time_seconds{job="souveraine"}[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} keeps restarting. Its log says why."
      - alert: SouveraineTurnsWaiting
        expr: max(souveraine_queue_lag_seconds{queue="turn"}) > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Messages wait for a turn worker. Add one, or raise consciousness.max_turns.
      - alert: SouveraineTurnsFailing
        expr: >-
          sum(rate(souveraine_turn_seconds_count{stop_reason=~"error|llm_api_error|invalid_llm_response"}[10m]))
          / sum(rate(souveraine_turn_seconds_count[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than a tenth of the turns fail. Each run's error gives the reason.
      - alert: SouverainePassBehind
        expr: max by (queue) (souveraine_queue_lag_seconds{queue!~"turn|outbox|callbacks"}) > 1800
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The pass {{ $labels.queue }} is half an hour behind. An agent's /passes route gives its last error."
      - alert: SouveraineDeliveriesLate
        expr: max by (queue) (souveraine_queue_lag_seconds{queue=~"outbox|callbacks"}) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries wait in the queue {{ $labels.queue }}. `souveraine doctor` says why."
      - alert: SouveraineDeliveriesFailed
        expr: max by (queue) (souveraine_failed_deliveries) > 0
        labels: { severity: warning }
        annotations:
          summary: "Deliveries in the queue {{ $labels.queue }} were given up. `souveraine doctor` says why."
      - alert: SouveraineProviderFailing
        expr: >-
          sum by (provider) (rate(souveraine_model_calls_total{outcome="failed"}[10m]))
          / sum by (provider) (rate(souveraine_model_calls_total[10m])) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Most calls to the provider {{ $labels.provider }} fail. Run `souveraine doctor`."
      - alert: SouveraineLoggingErrors
        expr: sum by (service) (increase(souveraine_log_lines_total{level="error"}[10m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} logs errors."
      - alert: SouveraineDiskNearlyFull
        expr: souveraine_disk_free_bytes < 1e9
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Under 1 GB is left for agents' memory. On a full disk, writes are refused.
