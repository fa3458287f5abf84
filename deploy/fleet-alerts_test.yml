# promtool test rules deploy/fleet-alerts_test.yml
rule_files:
  - fleet-alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'edged_fleet_connected{instance="head"}', values: "1x4 0x10"}
    alert_rule_test:
      - {eval_time: 6m, alertname: EdgedBrokerUnreachable, exp_alerts: []}
      - eval_time: 8m
        alertname: EdgedBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, instance: head}
            exp_annotations:
              summary: "head cannot reach the broker, so changes do not reach the doors."

  - interval: 1m
    input_series:
      - {series: 'edged_fleet_troubled{instance="head"}', values: "1 1 0 0 0 1x10"}
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedFleetTroubled, exp_alerts: []}
      - eval_time: 11m
        alertname: EdgedFleetTroubled
        exp_alerts:
          - exp_labels: {severity: critical, instance: head}
            exp_annotations:
              summary: "The fleet is not working on head. `edged fleet list` there says why."

  - interval: 1m
    input_series:
      - {series: 'edged_fleet_ready{instance="head"}', values: "0 0 1 1 1 0x10"}
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedNotDeciding, exp_alerts: []}
      - eval_time: 11m
        alertname: EdgedNotDeciding
        exp_alerts:
          - exp_labels: {severity: critical, instance: head}
            exp_annotations:
              summary: "head refuses to decide. `edged fleet list` there says why."

  - interval: 1m
    input_series:
      - {series: 'edged_fleet_door_ready{instance="head", door="lab"}', values: "0 0 1 1 1 0x20"}
    alert_rule_test:
      - {eval_time: 19m, alertname: EdgedDoorNotReady, exp_alerts: []}
      - eval_time: 21m
        alertname: EdgedDoorNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: head, door: lab}
            exp_annotations:
              summary: "lab admits nobody: it has not loaded, or has been cut off for too long."

  - interval: 1m
    input_series:
      - {series: 'edged_fleet_door_silence_seconds{instance="head", door="lab"}', values: "3+60x10"}
    alert_rule_test:
      - {eval_time: 4m, alertname: EdgedDoorSilent, exp_alerts: []}
      - eval_time: 6m
        alertname: EdgedDoorSilent
        exp_alerts:
          - exp_labels: {severity: warning, instance: head, door: lab}
            exp_annotations:
              summary: "lab has been out of touch for five minutes. Revoke it if it is gone."

  - interval: 1m
    input_series:
      - {series: 'edged_fleet_door_lag_seconds{instance="head", door="lab"}', values: "0 1 90 0 0 30+60x10"}
    alert_rule_test:
      - {eval_time: 7m, alertname: EdgedDoorBehind, exp_alerts: []}
      - eval_time: 9m
        alertname: EdgedDoorBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: head, door: lab}
            exp_annotations:
              summary: "lab lacks changes, and may admit people who were removed."

  - interval: 1m
    input_series:
      - {series: 'edged_fleet_door_troubled{instance="head", door="lab"}', values: "1 0x3 1x10"}
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedDoorTroubled, exp_alerts: []}
      - eval_time: 11m
        alertname: EdgedDoorTroubled
        exp_alerts:
          - exp_labels: {severity: warning, instance: head, door: lab}
            exp_annotations:
              summary: "lab has a problem, which `edged fleet list` names."
