# The paper's experiments with frozen encoders on all of CIFAR-10, in about five hours of one core.
# docs/results.md has the results.
suite: cifar10

# The paper does not say this. We chose it on dev data, by how close it brings Table II(a).
settings:
  model: {unit_features: true}

# Each takes about a quarter of the time of a ViT-B/16, which config/paper.yaml has.
encoders:
  vit_b32:
    library: transformers
    model: google/vit-base-patch32-224-in21k
    revision: 98cb6f7099d372694c8547bf7002289b36857dc7
    stand_in: true
  clip_b32:
    library: open_clip
    model: timm/vit_base_patch32_clip_224.openai
    revision: a6f597a30f7b82c51704746581f9a4e41421e878
    stand_in: true
  dinov2_168:
    library: transformers
    model: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 168
    precision: float32
    stand_in: true

setups:
  stand_in_unified_light: [vit_b32, clip_b32, dinov2_168]
  stand_in_light: [vit_b32, resnet50, dinov2_168]

experiments:
  rules:
    title: CIFAR-10, three ViTs and unlike encoders (Table II)
    <<: &both {dataset: cifar10, encoders: [stand_in_unified_light, stand_in_light]}
    partition: &manual [mild, moderate, skewed, disjoint]
    seed: [0, 1, 2]
    methods: [solo, input_sharing, cefi, cefi_auto, cefi_strict, cefi_plus]

  references:
    title: CIFAR-10, beside Edge Ensemble and centralised training (Fig. 5)
    <<: *both
    partition: *manual
    seed: 1
    methods: [solo, input_sharing, edge_ensemble, centralised, cefi, cefi_strict, cefi_plus]

  dirichlet:
    title: Dirichlet partitions of CIFAR-10 (Fig. 8, Table III)
    <<: &three_vits {dataset: cifar10, encoders: stand_in_unified_light}
    partition: [dirichlet_0.1, dirichlet_0.5]
    seed: [0, 1, 2, 3, 4]
    methods: [solo, cefi, cefi_auto, cefi_strict, cefi_plus]

  costs:
    title: The consensus space, its cost and what it reveals (Fig. 15, Table V)
    <<: *three_vits
    partition: moderate
    methods: [solo, cefi, cefi_strict, cefi_plus]
    analyses: [bound, traffic, reconstruction]
