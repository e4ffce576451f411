# Prometheus alerting rules for pg_trickle. They expect a scrape job named pg_trickle.
groups:
  - name: pg_trickle
    rules:
      - alert: PgTrickleWorkerDown
        expr: up{job="pg_trickle"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The pg_trickle worker at {{ $labels.instance }} does not answer"

      - alert: PgTrickleDatabaseUnreachable
        expr: pg_trickle_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The pg_trickle worker cannot read database {{ $labels.database }}"

      - alert: PgTrickleRefreshFailing
        expr: pg_trickle_refresh_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Refreshes of {{ $labels.schema }}.{{ $labels.table }} fail"

      - alert: PgTrickleTargetBreached
        expr: pg_trickle_status{status="BREACHING"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.schema }}.{{ $labels.table }} misses its freshness target"

      - alert: PgTrickleTargetInfeasible
        expr: pg_trickle_status{status="INFEASIBLE"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A refresh of {{ $labels.schema }}.{{ $labels.table }} costs more than its target allows"

      - alert: PgTricklePoolSaturated
        expr: pg_trickle_pool_queue_depth > 0 and pg_trickle_pool_busy_workers >= pg_trickle_pool_ceiling_workers
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Refreshes at {{ $labels.instance }} are queueing with the pool at its ceiling"
