# For `promtool test rules`. Each alert is shown silent on a healthy series or too early, and then firing.
rule_files: [../../examples/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="shunter"}', values: 1+0x60}
      - {series: shunter_snapshot_time_seconds, values: 0+60x60}
      - {series: shunter_queue_up, values: 1+0x20 0 0 1+0x40}
      - {series: 'shunter_config_state{state="current"}', values: 1+0x60}
      - {series: 'shunter_config_state{state="stale"}', values: 0+0x60}
      - {series: 'shunter_config_state{state="none"}', values: 0+0x60}
      - {series: 'shunter_waiting_jobs_by_kind{kind="route_full"}', values: 500+0x60}
      - {series: 'shunter_waiting_jobs_by_kind{kind="no_route"}', values: 0+0x60}
      - {series: shunter_oldest_wait_seconds, values: 0+60x60}
      - {series: 'shunter_route_full{route="Cpu"}', values: 1+0x60}
      - {series: 'shunter_route_throttle{route="Cpu"}', values: 0+0x60}
      - {series: 'shunter_route_held_jobs{route="Cpu"}', values: 15+0x60}
      - {series: 'shunter_route_jobs{route="Cpu",state="idle"}', values: 20+0x60}
      - {series: 'shunter_route_jobs{route="Cpu",state="running"}', values: 900+0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - interval: 1m
    input_series:
      - {series: 'up{job="shunter"}', values: 1+0x60}
      - {series: shunter_snapshot_time_seconds, values: 0+0x60}
      - {series: shunter_queue_up, values: 0+0x60}
      - {series: 'shunter_config_state{state="stale"}', values: 1+0x60}
      - {series: 'shunter_config_state{state="none"}', values: 1+0x60}
      - {series: 'shunter_waiting_jobs_by_kind{kind="no_route"}', values: 3+0x60}
      - {series: shunter_oldest_wait_seconds, values: 21000+60x60}
      - {series: 'shunter_route_full{route="Cpu"}', values: 1+0x60}
      - {series: 'shunter_route_throttle{route="Cpu"}', values: 18+0x60}
      - {series: 'shunter_route_held_jobs{route="Cpu"}', values: 15+0x60}
      - {series: 'shunter_route_jobs{route="Cpu",state="idle"}', values: 20+0x60}
      - {series: 'shunter_route_jobs{route="Cpu",state="running"}', values: 30+0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="ShunterQueueDown"}', value: 1}
          - {labels: '{alertname="ShunterNoConfiguration"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="ShunterQueueDown"}', value: 1}
          - {labels: '{alertname="ShunterNoConfiguration"}', value: 1}
          - {labels: '{alertname="ShunterStalled"}', value: 1}
          - {labels: '{alertname="ShunterConfigurationStale"}', value: 1}
          - {labels: '{alertname="ShunterJobsUnroutable"}', value: 1}
          - {labels: '{alertname="ShunterLongWait"}', value: 1}
          - {labels: '{alertname="ShunterRouteThrottled"}', value: 1}
          - {labels: '{alertname="ShunterRouteHeld"}', value: 1}
    alert_rule_test:
      - alertname: ShunterRouteThrottled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, route: Cpu}
            exp_annotations: {summary: "Route Cpu is throttled, because its jobs fail."}

  - interval: 1m
    input_series:
      - {series: 'up{job="shunter"}', values: 0+0x10}
    promql_expr_test: &down
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ShunterDown"}', value: 1}]

  - interval: 1m
    input_series: []
    promql_expr_test: *down
