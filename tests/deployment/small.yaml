# It asks the scheduler for a GPU and computes on the CPU, so that any machine can run it.
suite: small
device: cpu
request_gpus: 1
settings:
  local: {epochs: 5}
  ce: {epochs: 5}
experiments:
  small:
    dataset: digits
    partition: moderate
    methods: [cefi, cefi_strict]
