# Thresholds of the three scored rules are those of AMD's perfxpert. The vetoes are the saturation
# thresholds of compute and memory_bandwidth: tuned GEMMs run at under 20% occupancy by design.
name: latency
description: Too few waves are in flight to hide the time spent waiting, and no unit is saturated.
advice: >-
  Put more work in flight: several independent loads per work-item before the first is used, and,
  if one of them limits occupancy, a larger grid, fewer registers or less LDS per workgroup.
priority_hint: medium
tie_rank: 4
signatures:
  - { metric: avg_waves_per_cu, op: "<", threshold: 16 }
  - { metric: gpu_util_pct, op: "<", threshold: 0.50 }
  - { metric: occupancy_pct, op: "<", threshold: 0.50 }
vetoes:
  - { metric: mfma_util_pct, op: ">", threshold: 0.50 }
  - { metric: valu_util_pct, op: ">", threshold: 0.70 }
  - { metric: hbm_bw_utilization, op: ">", threshold: 0.60 }
