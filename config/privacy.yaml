# What each method leaks, and what defences cost. docs/privacy.md has the results.
suite: privacy

encoders:
  dinov2_112:
    library: transformers
    model: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 112
    stand_in: true
  resnet50_112:
    library: timm
    model: timm/resnet50.a1_in1k
    revision: 767268603ca0cb0bfe326fa87277f19c419566ef
    image_size: 112
  resnet18_112:
    library: timm
    model: timm/resnet18.a1_in1k
    revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
    image_size: 112
    stand_in: true

setups:
  light_112: [dinov2_112, resnet50_112, resnet18_112]

experiments:
  fashion:
    title: Fashion-MNIST, what embeddings give away
    <<: &fashion {dataset: fashion_mnist, partition: moderate}
    methods: [solo, cefi, cefi_strict]
    attacks: &with_decoder
      reconstruction: [nearest, ridge, kernel, decoder]
      extraction: copy
    analyses: [reconstruction]
    settings:
      attack: {epochs: 8, channels: 16}

  fashion_others:
    title: Fashion-MNIST, the methods that send no embedding
    <<: *fashion
    methods: [input_sharing, cefi_plus, cefi_moments]
    attacks: {reconstruction: ridge, extraction: copy}

  fashion_defences:
    title: Fashion-MNIST, defences
    <<: *fashion
    methods: [solo, cefi_strict]
    defences: &of_queries
      - {bits: [8, 2, 1], covers: embeddings}
      - {width: [64, 16, 8, 4], bits: 8, covers: embeddings}
      - {clip: 1, noise: [0.25, 1, 2], covers: embeddings, in_fit: false}
    attacks: {reconstruction: [ridge, kernel]}
    settings:
      attack: &informed {known_queries: true}

  fashion_membership:
    title: Fashion-MNIST, membership
    <<: *fashion
    methods: [input_sharing, cefi_strict, cefi_moments]
    attacks: {membership: lira}
    settings:
      attack: {shadows: 4}

  har:
    title: UCI-HAR, what each method gives away
    <<: &har {dataset: uci_har_subjects, partition: moderate}
    methods: [solo, input_sharing, cefi, cefi_auto, cefi_strict, cefi_plus, cefi_moments]
    attacks:
      reconstruction: [nearest, least_squares, ridge, kernel]
      attribute: forest
      extraction: copy

  har_defences:
    title: UCI-HAR, defences
    <<: *har
    methods: [solo, cefi_strict]
    defences: *of_queries
    attacks: {reconstruction: [ridge, kernel], attribute: forest}
    settings:
      attack: *informed

  har_membership:
    title: UCI-HAR, membership
    <<: *har
    methods: [input_sharing, cefi_strict, cefi_plus, cefi_moments]
    attacks: {membership: lira}
    settings:
      attack: {shadows: 4}

  cifar10:
    title: CIFAR-10, what each method gives away
    <<: &cifar {dataset: cifar10, encoders: light_112, partition: moderate}
    methods: [solo, input_sharing, cefi, cefi_strict, cefi_plus, cefi_moments]
    attacks: *with_decoder
    analyses: [reconstruction]
    settings: &subset
      data: {train_limit: 5000, test_limit: 1000}

  cifar10_defences:
    title: CIFAR-10, defences
    <<: *cifar
    methods: [solo, cefi_strict]
    defences: *of_queries
    attacks: {reconstruction: [ridge, kernel]}
    settings:
      <<: *subset
      attack: *informed

  cifar10_membership:
    title: CIFAR-10, membership
    <<: *cifar
    methods: [input_sharing, cefi, cefi_auto, cefi_strict, cefi_plus, cefi_moments]
    attacks: {membership: lira}
    settings: *subset

  cifar10_answers:
    title: CIFAR-10, shorter answers
    <<: *cifar
    methods: [solo, cefi_strict]
    defences:
      - {top_k: [3, 1]}
      - {hard_labels: true}
      - {bits: 16}
    attacks: {membership: lira, extraction: copy}
    settings: *subset

  planted:
    title: An audit of cefi_moments' epsilon, with planted records
    <<: *cifar
    methods: [cefi_moments]
    attacks: {membership: lira}
    settings:
      <<: *subset
      privacy: {epsilon: [1, 4, 16, null]}
      attack: {planted: 200, shadows: 16}

  # Each message of the default, as the library sends it, beside the same message without its noise.
  default_means:
    title: The default's class means
    <<: &digits {dataset: digits, partition: moderate, encoders: logistic_regression}
    methods: &default [solo, cefi_auto]
    variants: &no_noise
      no_noise: {method: cefi_auto, settings: {auto: {noise: 0}}}
    attacks: &on_records {membership: [lira, nearest_record]}
    settings: &half_shared
      split: {shared_fraction: 0.5}
      attack: {shadows: 16}

  default_without_data:
    title: The default, among members without data
    <<: *digits
    encoders: [logistic_regression_without_data, random_forest_without_data]
    methods: *default
    variants: *no_noise
    attacks: *on_records
    settings: *half_shared

  default_made_up:
    title: The default's made-up rows
    <<: *digits
    shared_set: made_up
    methods: *default
    variants: *no_noise
    attacks: *on_records
    settings:
      attack: {shadows: 12}

  default_made_up_heart:
    title: The default's made-up rows, at four hospitals
    <<: &heart
      {dataset: heart, partition: natural, encoders: logistic_regression, shared_set: made_up}
    methods: *default
    variants: *no_noise
    attacks: *on_records
    settings:
      attack: {shadows: 24}

  default_text:
    title: The default, on sparse text
    <<: &text {dataset: imdb, partition: dirichlet_0.5, encoders: logistic_regression}
    methods: *default
    variants: *no_noise
    attacks: *on_records
    settings: &texts
      data: {train_limit: 2000, test_limit: 1000}
      split: {shared_fraction: 0.35}

  # What the noise costs in accuracy, on more seeds than can be attacked.
  cost_means:
    title: The cost of the noise on class means, with data and without
    <<: *digits
    encoders: [logistic_regression, logistic_regression_without_data, random_forest_without_data]
    seed: &seeds [0, 1, 2, 3, 4]
    methods: *default
    variants: *no_noise
    settings: *half_shared

  cost_made_up:
    title: The cost of the noise on made-up rows
    <<: *digits
    shared_set: made_up
    seed: *seeds
    methods: *default
    variants: *no_noise

  cost_made_up_heart:
    title: The cost of the noise on made-up rows, at four hospitals
    <<: *heart
    seed: *seeds
    methods: *default
    variants: *no_noise

  cost_text:
    title: The cost of the noise on sparse text
    <<: *text
    seed: [0, 1, 2]
    methods: *default
    variants: *no_noise
    settings: *texts
