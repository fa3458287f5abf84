# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart is quiet, an outage is not
    interval: 1m
    input_series:
      - series: 'up{instance="door", job="edged"}'
        values: 1 0 1 1 0x5
    alert_rule_test:
      - {eval_time: 2m, alertname: EdgedDown}
      - eval_time: 7m
        alertname: EdgedDown
        exp_alerts:
          - exp_labels: {instance: door, job: edged, severity: critical}
            exp_annotations: {summary: "edged on door does not answer."}

  - name: one storage error is enough, and bad requests are not
    interval: 1m
    input_series:
      - series: 'edged_requests_total{instance="door", op="enroll", outcome="storage"}'
        values: 0x10 1x5
      - series: 'edged_requests_total{instance="door", op="enroll", outcome="bad_request"}'
        values: 0+5x16
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedFailing}
      - eval_time: 13m
        alertname: EdgedFailing
        exp_alerts:
          - exp_labels: {instance: door, outcome: storage, severity: critical}
            exp_annotations: {summary: "Requests fail with storage. See journalctl -u edged."}

  - name: one press of a duress finger is enough
    interval: 1m
    input_series:
      - series: 'edged_duress_presses{instance="door"}'
        values: 0x10 1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedDuress}
      - eval_time: 11m
        alertname: EdgedDuress
        exp_alerts:
          - exp_labels: {instance: door, severity: critical}
            exp_annotations: {summary: "Somebody pressed their duress finger. `edged events` on door says who and where."}
      - {eval_time: 35m, alertname: EdgedDuress}

  - name: 1% busy is quiet, 20% is not
    interval: 1m
    input_series:
      - series: 'edged_requests_total{instance="door", op="identify", outcome="match"}'
        values: 0+100x50
      - series: 'edged_requests_total{instance="door", op="identify", outcome="busy"}'
        values: 0+1x20 45+25x29
    alert_rule_test:
      - {eval_time: 20m, alertname: EdgedOverloaded}
      - eval_time: 45m
        alertname: EdgedOverloaded
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "Over 5% of requests are turned away as busy."}

  - name: answers slow down after twenty minutes
    interval: 1m
    input_series:
      - series: 'edged_request_duration_seconds_bucket{instance="door", op="identify", le="0.1"}'
        values: 0+100x20 2000x29
      - series: 'edged_request_duration_seconds_bucket{instance="door", op="identify", le="1.0"}'
        values: 0+100x20 2000x29
      - series: 'edged_request_duration_seconds_bucket{instance="door", op="identify", le="2.5"}'
        values: 0+100x50
      - series: 'edged_request_duration_seconds_bucket{instance="door", op="identify", le="+Inf"}'
        values: 0+100x50
    alert_rule_test:
      - {eval_time: 20m, alertname: EdgedSlow}
      - eval_time: 45m
        alertname: EdgedSlow
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "One identification in twenty takes over a second."}

  - name: three poor prints on a quiet night are quiet, a dirty sensor is not
    interval: 1m
    input_series:
      - series: 'edged_requests_total{instance="door", op="identify", outcome="match"}'
        values: 0x60 0+1x60
      - series: 'edged_requests_total{instance="door", op="identify", outcome="poor_quality"}'
        values: 0x10 3x49 3+2x60
    alert_rule_test:
      - {eval_time: 55m, alertname: EdgedPoorPrints}
      - eval_time: 110m
        alertname: EdgedPoorPrints
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "Many prints are too poor to use. A sensor may be dirty; the log names the device."}

  - name: one refused key is enough
    interval: 1m
    input_series:
      - series: 'edged_refused_keys_total{instance="door"}'
        values: 0x10 1x5
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedRefusedKeys}
      - eval_time: 13m
        alertname: EdgedRefusedKeys
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "A device with a revoked or unknown key is connecting."}

  - name: the disk fills
    interval: 1m
    input_series:
      - series: 'edged_disk_free_bytes{instance="door"}'
        values: 9000000000x10 400000000x10
    alert_rule_test:
      - {eval_time: 10m, alertname: EdgedDiskLow}
      - eval_time: 18m
        alertname: EdgedDiskLow
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "Under 500 MB is free for the gallery. Enrolment stops when the disk is full."}

  - name: erasure may take minutes, not an hour
    interval: 1m
    input_series:
      - series: 'edged_gallery_unerased_prints{instance="door"}'
        values: 2x10 0x5 1x70
    alert_rule_test:
      - {eval_time: 30m, alertname: EdgedErasureStuck}
      - eval_time: 80m
        alertname: EdgedErasureStuck
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "Removed prints have been waiting for erasure for an hour."}

  - name: a moment's failure of the journal is quiet
    interval: 1m
    input_series:
      - series: 'edged_journal_failing{instance="door"}'
        values: 0x5 1 0x5 1x10
    alert_rule_test:
      - {eval_time: 7m, alertname: EdgedJournalFailing}
      - eval_time: 16m
        alertname: EdgedJournalFailing
        exp_alerts:
          - exp_labels: {instance: door, severity: critical}
            exp_annotations: {summary: "The journal cannot be written. Doors still open, and their events may be lost."}

  - name: a print is found damaged
    interval: 1m
    input_series:
      - series: 'edged_gallery_quarantined_records{instance="door"}'
        values: 0x5 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: EdgedRecordsQuarantined}
      - eval_time: 8m
        alertname: EdgedRecordsQuarantined
        exp_alerts:
          - exp_labels: {instance: door, severity: critical}
            exp_annotations: {summary: "Stored prints are damaged. Run edged check --repair."}

  - name: a file is mended
    interval: 1m
    input_series:
      - series: 'edged_gallery_mended_files{instance="door"}'
        values: 0x5 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: EdgedFilesMended}
      - eval_time: 8m
        alertname: EdgedFilesMended
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "A damaged file was mended with no loss. The disk may be failing."}

  - name: a key spends its allowance of misses
    interval: 1m
    input_series:
      - series: 'edged_tightened_keys{instance="door"}'
        values: 0x5 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: EdgedKeyTightened}
      - eval_time: 8m
        alertname: EdgedKeyTightened
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "A scanner misses so often that its threshold is raised. It may be stolen; edged events names it."}

  - name: the log's reader stops
    interval: 1m
    input_series:
      - series: 'edged_log_dropped_lines{instance="door"}'
        values: 0x5 9+9x5
    alert_rule_test:
      - {eval_time: 4m, alertname: EdgedLogUnread}
      - eval_time: 8m
        alertname: EdgedLogUnread
        exp_alerts:
          - exp_labels: {instance: door, severity: warning}
            exp_annotations: {summary: "Nothing reads the daemon's log, so lines are being dropped."}

  - name: a journal is set aside, and the clock jumps until it is put right
    interval: 1m
    input_series:
      - series: 'edged_set_aside_files{instance="door"}'
        values: 0x5 1x10
      - series: 'edged_clock_jumped{instance="door"}'
        values: 0x5 1x3 0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: EdgedFileSetAside}
      - eval_time: 7m
        alertname: EdgedFileSetAside
        exp_alerts:
          - exp_labels: {instance: door, severity: critical}
            exp_annotations: {summary: "The journal or the file of withdrawals was damaged or missing. Run edged check."}
      - eval_time: 7m
        alertname: EdgedClockJumped
        exp_alerts:
          - exp_labels: {instance: door, severity: critical}
            exp_annotations: {summary: "The clock has jumped, and people may be locked out. Run edged clock."}
      - {eval_time: 12m, alertname: EdgedClockJumped}

  - name: a thread that has begun again is still told of
    interval: 1m
    input_series:
      - series: 'edged_dead_threads{instance="door"}'
        values: 0x15
      - series: 'edged_thread_deaths{instance="door"}'
        values: 0x10 1x5
    alert_rule_test:
      - {eval_time: 9m, alertname: EdgedThreadDied}
      - eval_time: 13m
        alertname: EdgedThreadDied
        exp_alerts:
          - exp_labels: {instance: door, severity: critical}
            exp_annotations: {summary: "A thread of the daemon has died, which is a bug. Its log says where."}
