# The usual cell of papers on federated learning among unlike models. It needs a GPU.
suite: standard

setups:
  five_networks: [cnn, resnet8, resnet18, vgg_small, vgg19]

experiments:
  cifar100:
    title: CIFAR-100's 100 classes, on 20 members with unlike networks
    dataset: cifar100_fine
    encoders: five_networks
    devices: 20
    partition: [dirichlet_0.1, classes_10]
    seed: [0, 1, 2]
    rules: [min_energy, soft_vote]
    methods:
      [solo, cefi, cefi_auto, cefi_strict, cefi_plus, analytic, fed_md, fed_proto, fed_tgp, fed_gh]
    variants:
      alone: {method: cefi_auto, settings: {auto: {alone: true}}}
    settings:
      local: {refit: true, precision: bf16}
      partition: {permute_classes: true}
