# Records a baseline for each new node, and judges it after every upgrade.
schedules:
  - name: on-change
    on_change: true
