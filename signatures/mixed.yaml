# The fallback. It is never scored.
name: mixed
description: The metrics given point to no single limit.
advice: Collect the metrics of the rules that lacked data, and look at the hottest kernel alone.
priority_hint: low
signatures:
  - { metric: no_dominant_bottleneck, op: "==", threshold: 1 }
