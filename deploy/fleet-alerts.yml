# For a site with a fleet. Scraping the head is enough: it reports on every door.
groups:
  - name: edged-fleet
    rules:
      - alert: EdgedBrokerUnreachable
        expr: edged_fleet_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the broker, so changes do not reach the doors."

      - alert: EdgedFleetTroubled
        expr: edged_fleet_troubled == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The fleet is not working on {{ $labels.instance }}. `edged fleet list` there says why."

      - alert: EdgedNotDeciding
        expr: edged_fleet_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses to decide. `edged fleet list` there says why."

      - alert: EdgedDoorNotReady
        expr: edged_fleet_door_ready == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.door }} admits nobody: it has not loaded, or has been cut off for too long."

      - alert: EdgedDoorSilent
        expr: edged_fleet_door_silence_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.door }} has been out of touch for five minutes. Revoke it if it is gone."

      - alert: EdgedDoorBehind
        expr: edged_fleet_door_lag_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.door }} lacks changes, and may admit people who were removed."

      - alert: EdgedDoorTroubled
        expr: edged_fleet_door_troubled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.door }} has a problem, which `edged fleet list` names."
