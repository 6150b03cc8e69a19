# Thresholds of the three scored rules are those of AMD's perfxpert. Many short kernels cost
# nothing when they are queued ahead or replayed from a graph, hence the veto.
name: api_overhead
description: Kernels are so short and so many that launching them takes longer than running them.
advice: Fuse neighbouring kernels, give each launch more work, or capture the sequence in a graph.
priority_hint: medium
tie_rank: 5
signatures:
  - { metric: api_overhead_pct, op: ">", threshold: 0.15 }
  - { metric: avg_kernel_duration_us, op: "<", threshold: 10 }
  - { metric: total_kernel_calls, op: ">", threshold: 1000 }
vetoes:
  - { metric: api_overhead_pct, op: "<", threshold: 0.05 }
