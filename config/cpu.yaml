# The part of the paper that two CPU cores can run, at the paper's hyperparameters.
# Run a shard with `--config only=[uci_har,mnist]`. docs/results.md has the results and the cost.
suite: cpu

# This leaves out CIFAR subsets at 224 px, which config/gpu.yaml runs on whole data, and the two
# experiments that complete Table IV, which take about 40 minutes for each seed on two cores.
# Name one to run it all the same: `--config only=[cifar10]`.
only:
  [uci_har, uci_har_layouts, fashion_mnist, fashion_mnist_mild, mnist, ten_devices,
   parts_pretrained, parts_scratch, shared_size, mnist_dirichlet, tsne_scratch, mnist_devices,
   imdb, fed_et, fed_et_tuned, fed_et_cifar10,
   disjoint_layouts, disjoint_tails, disjoint_decay, disjoint_stopping,
   rivals, rivals_other_domain, rivals_half_the_classes,
   deep, deep_augmented, imdb_pretrained, subjects]

# The `stand_in` encoders at half their resolution, which is four times faster and less accurate.
# To use them, put `stand_in_112` in place of `stand_in` in the experiments.
encoders:
  vit_112:
    library: transformers
    model: google/vit-base-patch16-224
    revision: 3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3
    image_size: 112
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
  stand_in_112: [vit_112, resnet50_112, dinov2_112]
  small_clients: [cnn, mlp]

experiments:
  uci_har:
    title: UCI-HAR (Fig. 7, Table II(c))
    dataset: uci_har
    partition: &manual [mild, moderate, skewed, disjoint]
    seed: [0, 1, 2]
    methods: &with_ours [solo, input_sharing, cefi, cefi_strict, cefi_plus]

  uci_har_layouts:
    title: UCI-HAR, with other activities on each device
    dataset: uci_har
    partition: [moderate, skewed]
    seed: [0, 1, 2]
    methods: *with_ours
    settings:
      partition: {permute_classes: true}

  fashion_mnist:
    title: Fashion-MNIST, from scratch (Fig. 9)
    dataset: fashion_mnist
    partition: [moderate, skewed, disjoint]
    methods: *with_ours
    variants:
      closed_form: &closed_form {parts: {alignment: gcca}}
      frozen_head: &frozen_head {method: cefi_plus, settings: {pooled: {head_steps: 0}}}

  fashion_mnist_mild:
    title: Fashion-MNIST, from scratch, Mild (Fig. 9)
    dataset: fashion_mnist
    partition: mild
    methods: *with_ours

  mnist:
    title: MNIST, from scratch (Fig. 9)
    dataset: mnist
    partition: *manual
    methods: *with_ours

  cifar10:
    title: CIFAR-10, pretrained encoders (Fig. 5, Table II(b))
    dataset: cifar10
    encoders: stand_in
    partition: *manual
    methods: &with_edge
      [solo, input_sharing, edge_ensemble, centralised, cefi, cefi_strict, cefi_plus, ds_fl]
    settings: &subset
      data: {train_limit: 5000, test_limit: 1000}

  cifar100:
    title: CIFAR-100, pretrained encoders, and the bottleneck (Figs. 5 and 14, Table II(b))
    dataset: cifar100
    encoders: stand_in
    partition: [mild, moderate, disjoint]
    methods: *with_edge
    variants:
      unified: {parts: {unify: true}}
      ood_excluded: {parts: {exclude_ood: true}}
      both: {parts: {unify: true, exclude_ood: true}}
    settings: *subset

  cifar100_unified:
    title: CIFAR-100, three ViTs, of which DINOv2-B stands in for DINOv3 (Table II(a))
    dataset: cifar100
    encoders: stand_in_unified
    partition: [mild, moderate, disjoint]
    seed: [0, 1, 2]
    methods: *with_ours
    settings: &smaller_subset
      data: {train_limit: 3000, test_limit: 1000}

  tsne_pretrained:
    title: The consensus space of CIFAR-100, with those three ViTs (Fig. 6)
    dataset: cifar100
    encoders: stand_in_unified
    partition: moderate
    methods: *with_ours
    analyses: geometry
    settings: *smaller_subset

  ten_devices:
    title: CIFAR-10 with ten one-class devices
    dataset: cifar10
    encoders: light_112
    partition: disjoint
    devices: 10
    methods: *with_ours
    settings: *subset

  dirichlet:
    title: Dirichlet partitions, pretrained encoders (Fig. 8, Table III)
    dataset: cifar10
    encoders: stand_in
    partition: &dirichlet [dirichlet_0.1, dirichlet_0.5]
    seed: &trials [0, 1, 2, 3, 4]
    settings: *subset

  dirichlet_cifar100:
    title: Dirichlet partitions of CIFAR-100 (Fig. 8, Table III)
    dataset: cifar100
    encoders: stand_in
    partition: [dirichlet_0.1, dirichlet_0.5, dirichlet_fine_0.1, dirichlet_fine_0.5]
    seed: *trials
    settings: *subset

  domain_shift:
    title: CIFAR-100 as the shared set (Fig. 13)
    dataset: cifar10
    shared_set: cifar100
    encoders: stand_in
    partition: *manual
    settings: *subset

  analyses:
    title: The consensus space, its bound, its cost and what it reveals (Figs. 6 and 15, Table V)
    dataset: cifar10
    encoders: stand_in
    partition: moderate
    analyses: [geometry, bound, traffic, reconstruction]
    settings:
      <<: *subset
      geometry: {samples: 400}

  parts_pretrained:
    title: Each of our parts on and off, pretrained encoders
    dataset: cifar10
    encoders: light_112
    partition: [mild, disjoint]
    methods: *with_ours
    variants: &parts
      closed_form: *closed_form
      contrastive: {method: cefi_strict, parts: {alignment: contrastive}}
      uncalibrated: {method: cefi_strict, parts: {rule: soft_vote}}
      per_device: {method: cefi_plus, parts: {alignment: gcca, output: per_device}}
      no_ratios: {method: cefi_plus, parts: {teacher: local, rule: calibrated}}
    settings: *subset

  parts_scratch:
    title: Each of our parts on and off, from scratch
    dataset: uci_har
    partition: disjoint
    seed: [0, 1, 2]
    methods: *with_ours
    variants:
      <<: *parts
      frozen_head: *frozen_head

  shared_size:
    title: The size of the shared set
    dataset: cifar10
    encoders: light_112
    partition: [mild, disjoint]
    methods: [solo, cefi, cefi_strict, cefi_plus]
    settings:
      <<: *subset
      split: {shared_limit: [100, 300, null]}

  cifar10_scratch:
    title: ResNet-18 from scratch (Fig. 9)
    dataset: cifar10
    partition: moderate
    settings:
      <<: *subset
      pooled: {head_steps: 0}  # Tuning three ResNets would add about a core-hour.

  mnist_dirichlet:
    title: Dirichlet partitions of MNIST (Fig. 11, Table IV)
    dataset: mnist
    partition: *dirichlet
    seed: *trials
    methods: *with_ours

  mnist_dirichlet_ten:
    title: Dirichlet partitions of MNIST, ten devices (Fig. 11, Table IV)
    dataset: mnist
    partition: *dirichlet
    devices: 10
    seed: *trials
    methods: [solo, cefi]

  fashion_mnist_dirichlet:
    title: Dirichlet partitions of Fashion-MNIST (Fig. 11, Table IV)
    dataset: fashion_mnist
    partition: *dirichlet
    devices: [3, 10]
    seed: *trials
    methods: [solo, cefi]

  tsne_scratch:
    title: The consensus space of MNIST, from scratch (Fig. 12)
    dataset: mnist
    partition: dirichlet_0.1
    methods: *with_ours
    analyses: geometry

  mnist_devices:
    title: MNIST with five and ten devices (Fig. 10)
    dataset: mnist
    partition: [moderate, disjoint]
    devices: [5, 10]
    methods: *with_ours

  imdb:
    title: IMDB genres (Fig. 7, Table II(c))
    dataset: imdb
    partition: [anchored_15, balanced, disjoint]
    methods: *with_ours
    settings:
      data: {train_limit: 2110, test_limit: 3670}

  fed_et:
    title: Fed-ET beside federated inference, with 20 clients, for 20 rounds and not to convergence
    dataset: fashion_mnist
    encoders: small_clients
    partition: dirichlet_0.1
    devices: 20
    methods: [solo, cefi, cefi_strict, cefi_plus, fed_et]
    settings:
      split: {shared_limit: 5120}
      fed_et: {rounds: 20, server: vgg_small, client_steps: 20, server_steps: 30, score_every: 2}

  fed_et_tuned:
    title: Fed-ET and FedAvg with SGD and balanced clients
    dataset: fashion_mnist
    encoders: small_clients
    partition: dirichlet_0.1
    devices: 20
    seed: [0, 1, 2]
    methods: [fed_et, fed_avg]
    settings:
      split: {shared_limit: 5120}
      fed_et: &tuned
        {rounds: 20, server: vgg_small, client_steps: 20, server_steps: 30, score_every: 10,
         optimiser: sgd, lr: 0.05, server_lr: 0.0003, balanced_clients: true, weigh_by_size: true}

  fed_et_cifar10:
    title: Fed-ET on whole CIFAR-10, with small CNNs as clients
    dataset: cifar10
    encoders: cnn
    partition: dirichlet_0.1
    devices: 20
    methods: fed_et
    settings:
      fed_et: {<<: *tuned, rounds: 48, client_steps: 15, score_every: 8}

  # Disjoint CIFAR-10 is our one large miss. These try what the paper leaves open.
  disjoint_layouts:
    title: Disjoint CIFAR-10, with other classes on each device
    <<: &disjoint {dataset: cifar10, encoders: light_112, partition: disjoint}
    seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
    methods: &with_inputs [solo, input_sharing, cefi]
    settings:
      <<: *subset
      partition: {permute_classes: true}

  disjoint_tails:
    title: Tails that score only their own classes
    <<: *disjoint
    partition: [mild, disjoint]
    seed: [0, 1, 2]
    methods: *with_inputs
    settings:
      <<: *subset
      model: {tail_classes: [all, own]}

  disjoint_decay:
    title: Disjoint CIFAR-10, by the tails' weight decay
    <<: *disjoint
    seed: [0, 1, 2]
    methods: *with_inputs
    settings:
      <<: *subset
      local: {weight_decay: [0, 0.005, 0.05]}

  disjoint_stopping:
    title: Disjoint CIFAR-10, with no early stopping
    <<: *disjoint
    seed: [0, 1, 2]
    methods: *with_inputs
    settings:
      <<: *subset
      local: {validation_fraction: 0, epochs: [1, 20]}

  # What follows tries our methods where they are weak, in cells that config/comparison.yaml lacks.
  rivals:
    title: Class means and the rivals, with frozen encoders
    dataset: [cifar10, cifar100]
    encoders: light_112
    partition: disjoint
    seed: [0, 1, 2]
    methods: &with_rivals [solo, cefi_plus, cefi_moments, fed_aux, selective_fd, analytic]
    variants:
      private: {method: cefi_moments, settings: {privacy: {epsilon: 1}}}
    settings: *subset

  rivals_other_domain:
    title: CIFAR-100 as the shared set
    dataset: cifar10
    shared_set: cifar100
    encoders: light_112
    partition: disjoint
    seed: [0, 1, 2]
    methods: *with_rivals
    settings: *subset

  rivals_half_the_classes:
    title: A shared set that lacks five of the ten classes
    dataset: cifar10
    encoders: light_112
    partition: disjoint
    seed: [0, 1, 2]
    methods: *with_rivals
    settings:
      <<: *subset
      split: {shared_without: [0, 2, 4, 6, 8]}

  deep:
    title: Whole CIFAR-10 with the small CNN
    dataset: cifar10
    encoders: cnn
    partition: disjoint
    methods: [solo, cefi_plus, cefi_moments, cefi_deep]
    settings:
      local: {epochs: 6}

  deep_augmented:
    title: Whole CIFAR-10 with the small CNN, shifts and flips
    dataset: cifar10
    encoders: cnn
    partition: disjoint
    methods: [solo, cefi_deep]
    settings:
      local: {epochs: 8}
      augment: {shift: 2, flip: true}

  imdb_pretrained:
    title: IMDB genres with pretrained text encoders
    dataset: imdb
    encoders: text
    partition: disjoint
    methods: [solo, cefi, cefi_strict, cefi_plus, cefi_moments, fed_aux, selective_fd, analytic]
    settings:
      data: {train_limit: 1500, test_limit: 500}

  subjects:
    title: UCI-HAR, with a device for each of 30 subjects
    dataset: uci_har_subjects
    partition: natural
    seed: [0, 1, 2]
    methods: [solo, cefi_strict, cefi_plus, cefi_moments, analytic]
