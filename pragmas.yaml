# Loop pragmas for HIP kernels. docs/contributing.md describes the fields.
#
# Trigger thresholds are those of AMD's perfxpert. Register counts are from small test loops
# compiled for gfx942 at -O3 with LLVM 22; no kernel was timed, so no speed-up is claimed.

- pragma: clang_loop_unroll_full
  syntax: "#pragma clang loop unroll(full)"
  description: >-
    Unrolls a loop whose trip count is a compile-time constant. Constant indices let a local array
    live in registers, and neighbouring loads can merge.
  gpu_applicable: true
  allowlist: true
  unrolling: more
  trigger_signal: literal_trip_count_on_hotspot
  trigger_all:
    - { metric: loop_trip_count, op: ">", threshold: 0 }
    - { metric: loop_trip_count, op: "<=", threshold: 32 }
    - { metric: hotspot_pct, op: ">=", threshold: 10 }
  expected_impact: >-
    Can move an array out of scratch, at the price of registers. Often changes nothing, because the
    compiler already unrolls small constant loops. Check registers and spills afterwards.
  risk: low
  source_citation: &source Clang's loop hints, compiled for gfx942 with LLVM 22
  applies_to_gfx: &cdna [gfx90a, gfx942, gfx950]

- pragma: clang_loop_unroll_count
  syntax: "#pragma clang loop unroll_count(N)"
  description: >-
    Unrolls a loop N times, also when its trip count is known only at run time. The same as
    `#pragma unroll N`.
  gpu_applicable: true
  allowlist: true
  unrolling: more
  trigger_signal: valu_stalled_small_body
  trigger_all:
    - { metric: valu_util_pct, op: ">", threshold: 0.50 }
    - { metric: vgpr_per_thread, op: "<", threshold: 64 }
    - { metric: loop_body_size, op: "<", threshold: 20 }
  factor_sweep: [2, 4, 8]
  expected_impact: >-
    Fewer loop instructions and more independent work per iteration, for more registers: N = 4 took
    one test loop from 10 to 24 VGPRs. Measure each factor.
  risk: medium
  source_citation: *source
  applies_to_gfx: *cdna

- pragma: clang_loop_unroll_disable
  syntax: "#pragma clang loop unroll(disable)"
  description: >-
    Keeps a loop rolled, to free registers in a kernel that spills or whose occupancy they limit.
    Try `__launch_bounds__` first, which can raise the register limit itself.
  gpu_applicable: true
  allowlist: true
  unrolling: less
  trigger_signal: high_vgpr_pressure
  trigger_all:
    - { metric: vgpr_share, op: ">=", threshold: 0.80 }
  trigger_any:
    - { metric: scratch_size, op: ">", threshold: 0 }
    - { metric: waves_per_eu, op: "<=", threshold: 2 }
  expected_impact: >-
    Fewer registers: one test loop went from 78 to 38 VGPRs. An array that the loop indexes can end
    up in scratch.
  risk: low
  source_citation: *source
  applies_to_gfx: *cdna

- pragma: clang_loop_vectorize
  syntax: "#pragma clang loop vectorize(enable)"
  description: Asks the loop vectoriser to process several iterations at once.
  gpu_applicable: false
  allowlist: false
  rejection_reason: >-
    Each work-item is already one SIMD lane. The vectoriser does run for AMD GPUs, but this hint
    left the test loops unchanged.
  expected_impact: None seen.
  risk: low
  source_citation: *source

- pragma: clang_loop_vectorize_width
  syntax: "#pragma clang loop vectorize_width(N)"
  description: Sets how many iterations the loop vectoriser combines.
  gpu_applicable: false
  allowlist: false
  rejection_reason: >-
    It has an effect only where one work-item walks contiguous data, which a profile cannot show.
    A vector type such as float4 asks for the same wide loads more plainly.
  expected_impact: More 128-bit loads and packed FP32 in such loops, for more registers (10 to 14 VGPRs at N = 4).
  risk: low
  source_citation: *source

- pragma: clang_loop_interleave
  syntax: "#pragma clang loop interleave(enable)"
  description: Allows the loop vectoriser to interleave iterations.
  gpu_applicable: false
  allowlist: false
  rejection_reason: >-
    It leaves the count to the compiler's cost model, so there is nothing to tune. unroll_count
    gives the same independent work with direct control.
  expected_impact: Depends on the cost model.
  risk: low
  source_citation: Clang's loop hints

- pragma: clang_loop_interleave_count
  syntax: "#pragma clang loop interleave_count(N)"
  description: Sets how many iterations the loop vectoriser interleaves.
  gpu_applicable: false
  allowlist: false
  rejection_reason: >-
    It helps only where one work-item walks contiguous data, and costs about as many registers as
    unroll_count, which works on any loop.
  expected_impact: Wider loads in such loops, for more registers (10 to 22 VGPRs at N = 4).
  risk: low
  source_citation: *source

- pragma: clang_loop_distribute
  syntax: "#pragma clang loop distribute(enable)"
  description: Asks the compiler to split a loop so that part of it can be vectorised.
  gpu_applicable: false
  allowlist: false
  rejection_reason: >-
    Its purpose is to enable CPU-style vectorisation. It left the test loops unchanged, and gave a
    warning on one.
  expected_impact: None seen.
  risk: low
  source_citation: *source

- pragma: clang_loop_pipeline
  syntax: "#pragma clang loop pipeline(disable)"
  description: Turns off software pipelining for a loop.
  gpu_applicable: false
  allowlist: false
  rejection_reason: The hint can only turn pipelining off, and it left the test loops unchanged.
  expected_impact: None seen.
  risk: low
  source_citation: *source

- pragma: clang_loop_vectorize_predicate
  syntax: "#pragma clang loop vectorize_predicate(enable)"
  description: Has a vectorised loop mask its last iterations in place of a scalar remainder loop.
  gpu_applicable: false
  allowlist: false
  rejection_reason: >-
    It concerns only the remainder of a loop that is vectorised within one work-item. The hardware
    already masks lanes across work-items.
  expected_impact: None unless the loop is vectorised.
  risk: low
  source_citation: Clang's loop hints
