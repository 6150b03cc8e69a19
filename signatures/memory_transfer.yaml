# Thresholds of the three scored rules are those of AMD's perfxpert. Low bandwidth and low
# intensity also describe a latency-bound kernel, so the copies themselves are required.
name: memory_transfer
description: Copies between host and device take a large part of the run.
advice: >-
  Keep data on the GPU between kernels, merge small copies, pin the host buffers, and overlap the
  remaining copies with compute on another stream.
priority_hint: high
tie_rank: 3
signatures:
  - { metric: memcpy_pct, op: ">", threshold: 0.20, required: true }
  - { metric: hbm_bw_utilization, op: "<", threshold: 0.30 }
  - { metric: arithmetic_intensity_below_ridge, op: "==", threshold: 1 }
sufficient:
  - { metric: memcpy_pct, op: ">", threshold: 0.50 }
