# Every method on equal terms, scored on each member's own rows and on everybody's.
# docs/comparison.md has the results. config/tuning.yaml chose the settings, on dev splits.
suite: comparison

settings:
  local: {refit: true}
  fed_et: {rounds: 20, score_every: 20, server: mlp, optimiser: adam, server_steps: 30}

# At half their resolution, which is four times faster and less accurate.
encoders:
  resnet50_112:
    library: timm
    model: timm/resnet50.a1_in1k
    revision: 767268603ca0cb0bfe326fa87277f19c419566ef
    image_size: 112
  dinov2_112:
    library: transformers
    model: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 112
    stand_in: true
  resnet18_112:
    library: timm
    model: timm/resnet18.a1_in1k
    revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
    image_size: 112
    stand_in: true

setups:
  light_112: [dinov2_112, resnet50_112, resnet18_112]

experiments:
  heart:
    title: Heart disease at four hospitals
    dataset: heart
    <<: &sites
      partition: natural
      seed: [0, 1, 2, 3, 4]
      rules: [min_energy, soft_vote]
      methods:
        [solo, centralised, cefi, cefi_auto, cefi_strict, cefi_plus, cefi_moments, cefi_deep,
         fed_aux, selective_fd, analytic, ds_fl, fed_md, fed_proto, fed_tgp, fed_gh, self_training,
         fed_et, fed_avg, fed_avg_ft]
      method_settings:
        fed_avg: &averaging {fed_et: {lr: 0.01}}
        fed_avg_ft: *averaging
      variants:
        adapted: &adapted {method: cefi_auto, settings: {auto: {adapt: true}}}
        alone: &alone {method: cefi_auto, settings: {auto: {alone: true}}}
        lifted: {method: analytic, settings: {analytic: {lift: 1024, shrinkage: 0.01}}}

  gas:
    title: Gas sensors that drift, by batch
    <<: *sites
    dataset: gas_drift
    devices: 8  # We had eight of the ten batches. With all, leave this line out.

  landmine:
    title: Radar readings of 29 minefields
    <<: *sites
    dataset: landmine

  scratch:
    title: Digits, with models trained from scratch
    <<: *sites
    dataset: digits
    encoders: mlp
    partition: &partitions [mild, dirichlet_0.5, disjoint]

  # Federated learning of one model needs real public rows here, and trains no frozen encoder.
  heart_unshared:
    title: The hospitals, with no shared set
    <<: &unshared
      <<: *sites
      shared_set: made_up
      methods: &among_unlike_models
        [solo, centralised, cefi, cefi_auto, cefi_strict, cefi_plus, cefi_moments, cefi_deep,
         fed_aux, selective_fd, analytic, ds_fl, fed_md, fed_proto, fed_tgp, fed_gh, self_training]
      variants: {adapted: *adapted, alone: *alone}
    dataset: heart

  gas_unshared:
    title: The gas sensors, with no shared set
    <<: *unshared
    dataset: gas_drift
    devices: 8

  frozen:
    title: CIFAR-10, with frozen encoders
    <<: *sites
    dataset: cifar10
    encoders: light_112
    partition: *partitions
    methods: *among_unlike_models
    settings:
      data: {train_limit: 5000, test_limit: 1000}

  pacs:
    title: Pictures in four styles, with frozen encoders
    <<: *sites
    dataset: pacs
    encoders: light_112
    methods: *among_unlike_models
    settings:
      data: {train_limit: 3000, test_limit: 1000}

  bad_peers:
    title: Digits, where one of four devices is faulty
    <<: *sites
    dataset: digits
    encoders: mlp
    partition: dirichlet_0.5
    devices: 4
    variants: {adapted: *adapted, alone: *alone}
    settings:
      partition: {bad_peers: 1, fault: [shifted_labels, wrong_units, inflated_counts]}
