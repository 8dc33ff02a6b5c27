# Two things that the paper leaves open, tried on dev splits: whether features have unit length,
# and whether Disjoint deals the classes in turn. README.md has the outcome.
suite: readings
evaluate_on: dev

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

partitions:
  # As Skewed, but for the last device, which has class 6 in place of 4. So no class is on all three.
  skewed_ring: [[0, 1, 2, 3, 4], [3, 4, 5, 6, 7], [0, 6, 7, 8, 9]]

experiments:
  cifar10:
    title: Readings of Table II(a)
    dataset: cifar10
    encoders: stand_in_unified_light
    <<: &readings
      partition: [mild, moderate, skewed, disjoint]
      seed: 10
      methods: cefi
      settings:
        model: {unit_features: [false, true]}
        partition: {in_turn: [false, true]}

  unlike:
    title: Readings of Table II(b)
    dataset: cifar10
    encoders: stand_in_light
    <<: *readings

  ring:
    title: Another layout for Skewed
    dataset: cifar10
    encoders: stand_in_unified_light
    partition: skewed_ring
    seed: 10
    methods: cefi
    settings:
      model: {unit_features: true}

  uci_har:
    title: Readings of Table II(c)
    dataset: uci_har
    <<: *readings
