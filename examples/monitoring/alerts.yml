# Alert rules for Prometheus. They expect Shunter to be scraped under the job name `shunter`.
groups:
  - name: shunter
    rules:
      - alert: ShunterDown
        expr: up{job="shunter"} == 0 or absent(up{job="shunter"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The router does not answer. See JOB_ROUTER_LOG, or run `shunter doctor`.
      - alert: ShunterStalled
        expr: time() - shunter_snapshot_time_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: The router answers, but has done nothing for ten minutes. A schedd may be hanging.
      - alert: ShunterQueueDown
        expr: shunter_queue_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The router cannot reach a schedd. Run `shunter doctor`.
      - alert: ShunterNoConfiguration
        expr: shunter_config_state{state="none"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The configuration is refused, and no new job is routed. Run `shunter check`.
      - alert: ShunterConfigurationStale
        expr: shunter_config_state{state="stale"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The configuration is refused, and an earlier one is in force. Run `shunter check`.
      - alert: ShunterJobsUnroutable
        expr: shunter_waiting_jobs_by_kind{kind!~"route_full|share_full|router_full|throttled"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait for something other than room ({{ $labels.kind }}). Run `shunter status`."
      - alert: ShunterLongWait
        expr: shunter_oldest_wait_seconds > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: A job has waited over six hours for a route. Run `shunter status`.
      - alert: ShunterRouteThrottled
        expr: shunter_route_throttle > 0 and shunter_route_full == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} is throttled, because its jobs fail."
      - alert: ShunterRouteHeld
        expr: >
          shunter_route_held_jobs >= 10
          and shunter_route_held_jobs > 0.2 * sum without (state) (shunter_route_jobs)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the jobs on route {{ $labels.route }} are held. Run `shunter why` on one."
