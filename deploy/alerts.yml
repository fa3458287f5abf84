groups:
  - name: edged
    rules:
      - alert: EdgedDown
        expr: up{job="edged"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "edged on {{ $labels.instance }} does not answer."

      - alert: EdgedFailing
        expr: sum by (instance, outcome) (increase(edged_requests_total{outcome=~"storage|internal"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Requests fail with {{ $labels.outcome }}. See journalctl -u edged."

      - alert: EdgedDuress
        expr: increase(edged_duress_presses[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Somebody pressed their duress finger. `edged events` on {{ $labels.instance }} says who and where."

      - alert: EdgedOverloaded
        expr: >
          sum by (instance) (rate(edged_requests_total{outcome="busy"}[5m]))
          / sum by (instance) (rate(edged_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of requests are turned away as busy."

      - alert: EdgedSlow
        expr: >
          histogram_quantile(0.95, sum by (instance, le) (rate(edged_request_duration_seconds_bucket{op="identify"}[5m])))
          > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One identification in twenty takes over a second."

      - alert: EdgedPoorPrints
        expr: >
          sum by (instance) (increase(edged_requests_total{op=~"identify|verify", outcome="poor_quality"}[1h]))
          > 5 + 0.2 * sum by (instance) (increase(edged_requests_total{op=~"identify|verify"}[1h]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Many prints are too poor to use. A sensor may be dirty; the log names the device."

      - alert: EdgedRefusedKeys
        expr: increase(edged_refused_keys_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A device with a revoked or unknown key is connecting."

      - alert: EdgedDiskLow
        expr: edged_disk_free_bytes < 500e6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Under 500 MB is free for the gallery. Enrolment stops when the disk is full."

      - alert: EdgedErasureStuck
        expr: edged_gallery_unerased_prints > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Removed prints have been waiting for erasure for an hour."

      - alert: EdgedJournalFailing
        expr: edged_journal_failing > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The journal cannot be written. Doors still open, and their events may be lost."

      - alert: EdgedFileSetAside
        expr: edged_set_aside_files > 0
        labels: {severity: critical}
        annotations:
          summary: "The journal or the file of withdrawals was damaged or missing. Run edged check."

      - alert: EdgedThreadDied
        expr: edged_dead_threads > 0 or delta(edged_thread_deaths[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A thread of the daemon has died, which is a bug. Its log says where."

      - alert: EdgedClockJumped
        expr: edged_clock_jumped > 0
        labels: {severity: critical}
        annotations:
          summary: "The clock has jumped, and people may be locked out. Run edged clock."

      - alert: EdgedRecordsQuarantined
        expr: edged_gallery_quarantined_records > 0
        labels: {severity: critical}
        annotations:
          summary: "Stored prints are damaged. Run edged check --repair."

      - alert: EdgedFilesMended
        expr: delta(edged_gallery_mended_files[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A damaged file was mended with no loss. The disk may be failing."

      - alert: EdgedKeyTightened
        expr: edged_tightened_keys > 0
        labels: {severity: warning}
        annotations:
          summary: "A scanner misses so often that its threshold is raised. It may be stolen; edged events names it."

      - alert: EdgedLogUnread
        expr: delta(edged_log_dropped_lines[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Nothing reads the daemon's log, so lines are being dropped."
