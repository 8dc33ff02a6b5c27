# Whole CIFAR at the paper's hyperparameters. Two of the paper's three heterogeneous encoders are
# used; DINOv2-S stands in for ConvNeXtV2. docs/results.md has the results.
suite: gpu

experiments:
  cifar10:
    title: CIFAR-10, pretrained encoders (Fig. 5, Table II(b))
    dataset: cifar10
    encoders: stand_in
    partition: &manual [mild, moderate, skewed, disjoint]
    methods: &with_edge
      [solo, input_sharing, edge_ensemble, centralised, cefi, cefi_strict, cefi_plus, ds_fl]

  cifar100:
    title: CIFAR-100, pretrained encoders, and the bottleneck (Figs. 5 and 14, Table II(b))
    dataset: cifar100
    encoders: stand_in
    partition: [mild, moderate, disjoint]
    methods: *with_edge
    variants: &idealised
      unified: {parts: {unify: true}}
      ood_excluded: {parts: {exclude_ood: true}}
      both: {parts: {unify: true, exclude_ood: true}}

  cifar10_unified:
    title: CIFAR-10, three ViTs, of which DINOv2-B stands in for DINOv3 (Table II(a))
    dataset: cifar10
    encoders: stand_in_unified
    partition: *manual

  cifar100_unified:
    title: CIFAR-100, three ViTs, of which DINOv2-B stands in for DINOv3 (Fig. 6, Table II(a))
    dataset: cifar100
    encoders: stand_in_unified
    partition: [mild, moderate, disjoint]
    analyses: geometry

  domain_shift:
    title: CIFAR-100 as the shared set (Fig. 13)
    dataset: cifar10
    shared_set: cifar100
    encoders: stand_in
    partition: *manual

  costs_pretrained:
    title: The consensus space, its cost and what it reveals (Figs. 6 and 15, Table V)
    dataset: cifar10
    encoders: stand_in
    partition: moderate
    analyses: &analyses [geometry, bound, traffic, reconstruction]

  dirichlet_cifar10:
    title: Dirichlet partitions of CIFAR-10 (Fig. 8, Table III)
    dataset: cifar10
    encoders: stand_in
    partition: &dirichlet [dirichlet_0.1, dirichlet_0.5]
    seed: &trials [0, 1, 2, 3, 4]

  dirichlet_cifar100:
    title: Dirichlet partitions of CIFAR-100 (Fig. 8, Table III)
    dataset: cifar100
    encoders: stand_in
    partition: [dirichlet_0.1, dirichlet_0.5, dirichlet_fine_0.1, dirichlet_fine_0.5]
    seed: *trials

  scratch:
    title: ResNet-18 from scratch, and the bottleneck (Figs. 9 and 14)
    dataset: cifar10
    partition: *manual
    variants: *idealised
    settings: &bf16
      local: {precision: bf16}

  costs_scratch:
    title: The consensus space and what it reveals, from scratch (Figs. 12 and 15)
    dataset: cifar10
    partition: moderate
    analyses: *analyses
    settings: *bf16

  dirichlet_scratch:
    title: Dirichlet partitions, ResNet-18 from scratch (Fig. 11, Table IV)
    dataset: cifar10
    partition: *dirichlet
    seed: *trials
    settings: *bf16
