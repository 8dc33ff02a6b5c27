# The search that set the methods' defaults: cefi tune --configfile config/tuning.yaml
# It scores dev splits of the training rows, and reads no test row.
suite: defaults
tune: 8

settings:
  local: {refit: true}
  # The defaults of these are for images. On unscaled tables, SGD at their rate diverges.
  fed_et: {rounds: 20, score_every: 20, server: mlp, optimiser: adam, server_steps: 30}

experiments:
  heart:
    dataset: heart
    partition: natural
    seed: 100
    methods: &all
      [cefi_auto, cefi_strict, cefi_plus, cefi_moments, cefi_deep, fed_aux, selective_fd, analytic,
       ds_fl, fed_md, fed_proto, fed_tgp, fed_gh, self_training, fed_et, fed_avg, fed_avg_ft]

  digits:
    dataset: digits
    encoders: mlp
    partition: [disjoint, dirichlet_0.5]
    seed: 100
    methods: *all
