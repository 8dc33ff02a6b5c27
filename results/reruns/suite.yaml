# One cell of each of the papers' experiments in results/cpu, to see whether later code agrees.
# README.md has the outcome.
suite: reruns

setups:
  small_clients: [cnn, mlp]

experiments:
  uci_har:
    dataset: uci_har
    partition: moderate
    methods: &with_ours [solo, input_sharing, cefi, cefi_strict, cefi_plus]

  uci_har_layouts:
    dataset: uci_har
    partition: skewed
    methods: *with_ours
    settings:
      partition: {permute_classes: true}

  imdb:
    dataset: imdb
    partition: anchored_15
    methods: &papers [solo, input_sharing, cefi]
    settings:
      data: {train_limit: 2110, test_limit: 3670}

  mnist: {dataset: mnist, partition: disjoint, methods: *with_ours}
  mnist_devices: {dataset: mnist, partition: disjoint, devices: 5, methods: *papers}
  mnist_dirichlet: {dataset: mnist, partition: dirichlet_0.1, methods: *papers}
  tsne_scratch: {dataset: mnist, partition: dirichlet_0.1, methods: *papers, analyses: geometry}
  mnist_dirichlet_ten: {dataset: mnist, partition: dirichlet_0.5, devices: 10, methods: [solo, cefi]}
  fashion_mnist: {dataset: fashion_mnist, partition: moderate, methods: *papers}
  fashion_mnist_mild: {dataset: fashion_mnist, partition: mild, methods: *papers}
  fashion_mnist_dirichlet: {dataset: fashion_mnist, partition: dirichlet_0.5, methods: [solo, cefi]}

  cifar100_unified: &three_vits
    dataset: cifar100
    encoders: stand_in_unified
    partition: moderate
    methods: *with_ours
    settings:
      data: {train_limit: 3000, test_limit: 1000}

  tsne_pretrained: {<<: *three_vits, analyses: geometry}

  fed_et:
    <<: &clients {dataset: fashion_mnist, encoders: small_clients, partition: dirichlet_0.1, devices: 20}
    methods: fed_et
    settings:
      split: {shared_limit: 5120}
      fed_et: {rounds: 20, server: vgg_small, client_steps: 20, server_steps: 30, score_every: 2}

  fed_et_tuned:
    <<: *clients
    methods: fed_et
    settings:
      split: {shared_limit: 5120}
      fed_et: &tuned
        {rounds: 20, server: vgg_small, client_steps: 20, server_steps: 30, score_every: 10,
         optimiser: sgd, lr: 0.05, server_lr: 0.0003, balanced_clients: true, weigh_by_size: true}

  fed_et_cifar10:
    <<: *clients
    dataset: cifar10
    encoders: cnn
    methods: fed_et
    settings:
      fed_et: {<<: *tuned, rounds: 48, client_steps: 15, score_every: 8}

  # The cell that changed most, with other seeds. They show how far chance alone moves it.
  other_seeds: {dataset: fashion_mnist, partition: moderate, seed: [1, 2, 3, 4], methods: input_sharing}
