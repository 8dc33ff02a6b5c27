# The default suite: one of each kind of table and figure, on scikit-learn's 8x8 digits.
# It checks that everything runs. Its data and encoders are stand-ins, so it reproduces nothing.
suite: quick

settings:
  ce: {epochs: 50}
  geometry: {samples: 150}
  attack: {epochs: 10, channels: 16, shadows: 4}

experiments:
  scratch:
    title: Models trained from scratch (Fig. 9, Table II)
    dataset: digits
    partition: [moderate, disjoint]
    methods: [solo, input_sharing, centralised, cefi, cefi_auto, cefi_strict, cefi_plus]

  frozen:
    title: Frozen encoders, ablations and analyses (Figs. 5, 6, 8, 14 and 15, Tables III and V)
    dataset: digits
    encoders: random
    partition: dirichlet_0.1
    methods:
      [solo, input_sharing, edge_ensemble, centralised, cefi, cefi_auto, cefi_strict, cefi_plus,
       ds_fl]
    variants:
      unified: {parts: {unify: true}}
      ood_excluded: {parts: {exclude_ood: true}}
      per_device: {method: cefi_plus, parts: {alignment: gcca, output: per_device}}
    analyses: [geometry, bound, traffic, reconstruction]

  shift:
    title: A shared set from another domain (Fig. 13)
    dataset: digits
    shared_set: turned_digits
    encoders: random
    partition: dirichlet_0.1
    methods:
      [solo, cefi, cefi_auto, cefi_strict, cefi_plus, cefi_moments, fed_aux, selective_fd, analytic]

  shared_size:
    title: The size of the shared set
    dataset: digits
    encoders: random
    partition: dirichlet_0.1
    methods: [solo, cefi, cefi_strict, cefi_plus]
    settings:
      split: {shared_limit: [64, null]}

  privacy:
    title: Attacks, and defences with their price
    dataset: digits
    partition: moderate
    methods: [solo, cefi_strict]
    defences:
      - {bits: [4, 1], covers: embeddings, in_fit: false}
    attacks: {reconstruction: [nearest, least_squares, ridge], extraction: copy}

  membership:
    title: Membership of training records
    dataset: digits
    encoders: random
    partition: dirichlet_0.1
    methods: [solo, cefi_moments]
    attacks: {membership: lira}

  federated:
    title: Federated learning beside federated inference
    dataset: digits
    partition: moderate
    methods: [solo, centralised, cefi, cefi_strict, cefi_plus, fed_et, fed_avg]
    settings:
      fed_et: {rounds: 4, server: vgg_small, client_steps: 12, server_steps: 12, batch_size: 32}
