# Thresholds of the three scored rules are those of AMD's perfxpert. A matrix unit that is busy
# for two cycles in three is the limit whatever else is known: tuned GEMMs on MI300 reach 70 to 80%.
name: compute
description: The vector or matrix units are busy for most cycles, so arithmetic sets the pace.
advice: >-
  Do less arithmetic or do it on faster units: a narrower data type, matrix instructions in place
  of vector ones, or a better algorithm. Tuning memory access will gain little.
priority_hint: high
tie_rank: 1
signatures:
  - { metric: valu_util_pct, op: ">", threshold: 0.70 }
  - { metric: mfma_util_pct, op: ">", threshold: 0.50 }
  - { metric: arithmetic_intensity_above_ridge, op: "==", threshold: 1 }
sufficient:
  - { metric: mfma_util_pct, op: ">", threshold: 0.65 }
  - { metric: valu_util_pct, op: ">", threshold: 0.90 }
