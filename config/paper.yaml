# The paper's whole evaluation at full size, with our presets and Fed-ET beside it.
# docs/reproduction.md maps each table and figure to its experiment. It needs GPUs.
suite: paper

# A GPU computes the trained heads' features again in moments, and they would fill 60 GB.
keep_features: false

# This reaches only the ResNets and VGG, on a GPU, and their results are marked.
settings:
  local: {precision: bf16}
  fed_et: {precision: bf16, score_every: 5}

setups:
  small_clients: [cnn, resnet8, resnet18]

experiments:
  cifar10:
    title: CIFAR-10, pretrained encoders (Fig. 5, Table II)
    dataset: cifar10
    encoders: [unified, heterogeneous]
    partition: &manual [mild, moderate, skewed, disjoint]
    methods: &with_edge
      [solo, input_sharing, edge_ensemble, centralised, cefi, cefi_strict, cefi_plus, cefi_moments,
       ds_fl, fed_aux, selective_fd, analytic]
    # The paper does not say this. We chose it on dev data, by how close it brings Table II(a).
    settings: &unit_length
      model: {unit_features: true}

  cifar100:
    title: CIFAR-100, pretrained encoders (Fig. 5, Table II)
    dataset: cifar100
    encoders: [unified, heterogeneous]
    partition: [mild, moderate, disjoint]
    methods: *with_edge
    settings: *unit_length

  tsne_pretrained:
    title: The consensus space, pretrained encoders (Fig. 6)
    dataset: cifar100
    encoders: unified
    partition: moderate
    analyses: [geometry, bound]
    settings: *unit_length

  imdb:
    title: Text (Fig. 7, Table II(c))
    dataset: imdb
    partition: [anchored_15, balanced, disjoint]
    methods: &from_scratch
      [solo, input_sharing, centralised, cefi, cefi_strict, cefi_plus, cefi_moments, cefi_deep,
       fed_aux, selective_fd, analytic]

  uci_har:
    title: Time series (Fig. 7, Table II(c))
    dataset: uci_har
    partition: *manual
    methods: *from_scratch

  dirichlet_cifar10:
    title: Dirichlet partitions of CIFAR-10 (Fig. 8, Table III)
    dataset: cifar10
    encoders: unified
    partition: &dirichlet [dirichlet_0.1, dirichlet_0.5]
    seed: &trials [0, 1, 2, 3, 4]
    methods: &frozen
      [solo, input_sharing, centralised, cefi, cefi_strict, cefi_plus, cefi_moments, fed_aux,
       selective_fd, analytic]
    settings: *unit_length

  dirichlet_cifar100:
    title: Dirichlet partitions of CIFAR-100 (Fig. 8, Table III)
    dataset: cifar100
    encoders: unified
    partition: [dirichlet_0.1, dirichlet_0.5, dirichlet_fine_0.1, dirichlet_fine_0.5]
    seed: *trials
    methods: *frozen
    settings: *unit_length

  scratch:
    title: Models trained from scratch (Fig. 9)
    dataset: &scratch_sets [mnist, fashion_mnist, cifar10]
    partition: *manual
    methods: *from_scratch

  more_devices:
    title: Five and ten devices (Fig. 10)
    dataset: *scratch_sets
    partition: *manual
    devices: [5, 10]
    methods: *from_scratch

  dirichlet_scratch:
    title: Dirichlet partitions, from scratch (Fig. 11, Table IV)
    dataset: *scratch_sets
    partition: *dirichlet
    devices: [3, 10]
    seed: *trials
    methods: *from_scratch

  tsne_scratch:
    title: The consensus space, from scratch (Fig. 12)
    dataset: [mnist, cifar10]
    partition: dirichlet_0.1
    analyses: [geometry, bound]

  domain_shift:
    title: CIFAR-100 as the shared set (Fig. 13)
    dataset: cifar10
    shared_set: cifar100
    encoders: unified
    partition: *manual
    methods: *frozen
    settings: *unit_length

  bottleneck_pretrained:
    title: The bottleneck, pretrained encoders (Fig. 14)
    dataset: cifar100
    encoders: heterogeneous
    partition: [mild, moderate, disjoint]
    variants: &idealised
      unified: {parts: {unify: true}}
      ood_excluded: {parts: {exclude_ood: true}}
      both: {parts: {unify: true, exclude_ood: true}}
    settings: *unit_length

  bottleneck_scratch:
    title: The bottleneck, from scratch (Fig. 14)
    dataset: cifar10
    partition: *manual
    variants: *idealised

  costs:
    title: Communication and reconstruction (Table V, Fig. 15)
    dataset: cifar10
    encoders: unified
    partition: moderate
    analyses: [traffic, reconstruction]
    settings: *unit_length

  costs_scratch:
    title: Communication and reconstruction, from scratch (Table V, Fig. 15)
    dataset: cifar10
    partition: moderate
    analyses: [traffic, reconstruction]

  # What follows is not in the paper.
  parts:
    title: Each of our parts, on and off
    dataset: cifar10
    encoders: [heterogeneous, scratch]
    partition: [mild, disjoint]
    methods: [solo, centralised, cefi, cefi_strict, cefi_plus, ds_fl]
    variants:
      closed_form: {parts: {alignment: gcca}}
      contrastive: {method: cefi_strict, parts: {alignment: contrastive}}
      uncalibrated: {method: cefi_strict, parts: {rule: soft_vote}}
      per_device: {method: cefi_plus, parts: {alignment: gcca, output: per_device}}
      no_ratios: {method: cefi_plus, parts: {teacher: local, rule: calibrated}}

  augmented:
    title: From scratch, with shifts and flips for every method
    dataset: cifar10
    partition: *manual
    methods: *from_scratch
    settings:
      augment: {shift: 4, flip: true}

  imdb_pretrained:
    title: Text, with pretrained encoders
    dataset: imdb
    encoders: text
    partition: [anchored_15, balanced, disjoint]
    methods: *frozen

  shared_size:
    title: The size of the shared set
    dataset: cifar10
    encoders: heterogeneous
    partition: [mild, disjoint]
    settings:
      split: {shared_limit: [100, 300, 1000, 3000, 10000]}

  fed_et:
    title: Fed-ET beside federated inference, 100 clients
    dataset: [cifar10, cifar100]
    encoders: small_clients
    partition: *dirichlet
    devices: 100
    methods:
      [solo, centralised, cefi, cefi_strict, cefi_plus, fed_et, fed_et_lambda0, fed_df, fed_avg]
    rules: [soft_vote, min_energy, variance_weighted]
