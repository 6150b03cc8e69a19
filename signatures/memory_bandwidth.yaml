# Streaming benchmarks reach 80 to 85% of the data-sheet bandwidth (1,389 of 1,638 GB/s on gfx90a,
# in rocprof-compute's roofline), so 60% of the data sheet is three quarters of what can be had.
name: memory_bandwidth
description: The kernel moves data to and from device memory at close to the highest rate possible.
advice: >-
  Move fewer bytes: reuse data through LDS or registers, tile so that it stays in cache, fuse with
  the kernels that produce or consume it, or use a narrower data type.
priority_hint: high
tie_rank: 2
signatures:
  - { metric: hbm_bw_utilization, op: ">", threshold: 0.60, required: true }
  - { metric: hbm_bw_utilization, op: ">", threshold: 0.80 }
  - { metric: arithmetic_intensity_below_ridge, op: "==", threshold: 1 }
sufficient:
  - { metric: hbm_bw_utilization, op: ">", threshold: 0.60 }
