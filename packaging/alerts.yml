# Prometheus alert rules for a Kibar node. docs/running.md shows how to scrape it.
groups:
  - name: kibar
    rules:
      - alert: KibarDown
        expr: up{job="kibar"} == 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "The node does not answer." }

      - alert: KibarOffline
        expr: kibar_offline == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "The node can reach no host." }

      - alert: KibarStopped
        expr: kibar_stopped == 1 unless kibar_offline == 1 unless kibar_database_away == 1 unless kibar_write_wait_seconds > 5
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "A fault on the node keeps it from sending. /healthz names it." }

      - alert: KibarDatabaseAway
        expr: kibar_database_away == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The node cannot use its database. /healthz says why." }

      # A write gives up after a minute, and is tried again.
      - alert: KibarWritesBlocked
        expr: max_over_time(kibar_write_wait_seconds[2m]) > 20
        for: 3m
        labels: { severity: critical }
        annotations: { summary: "The store keeps writes waiting. A table may be locked." }

      - alert: KibarDiskLow
        expr: kibar_disk_free_bytes < 2 * kibar_disk_min_free_bytes
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Free disk is below twice storage.min_free." }

      # Prometheus 3 writes a bucket's bound as 900.0.
      - alert: KibarLagging
        expr: |
          sum without (le) (rate(kibar_schedule_lag_seconds_bucket{le=~"900(\\.0)?"}[30m]))
            / rate(kibar_schedule_lag_seconds_count[30m]) < 0.9
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Over a tenth of polls start more than 15 minutes late." }

      - alert: KibarSourcesFailing
        expr: sum without (state) (kibar_sources{state="failing"}) / sum without (state) (kibar_sources) > 0.2
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Over a fifth of the sources are failing." }

      - alert: KibarSourcesStale
        expr: sum without (warning) (kibar_source_warnings{warning="stale"}) / sum without (state) (kibar_sources) > 0.2
        for: 1h
        labels: { severity: info }
        annotations: { summary: "Over a fifth of the sources have stopped publishing." }

      - alert: KibarWebhookFailing
        expr: kibar_webhook_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The webhook's endpoint is failing. `kibar status` says how." }

      - alert: KibarShardsUnheld
        expr: kibar_cluster_shards < 256
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "No live node holds some of the hosts." }

      - alert: KibarPoliciesDiffer
        expr: kibar_cluster_policies > 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "The nodes of a cluster crawl by different policies." }
