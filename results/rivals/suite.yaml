# Our rivals on a split on which HtFLlib's own code was run. docs/rivals.md has both results,
# and says how to make the clients' files.
suite: rivals

datasets:
  fashion_clients: {path: data/fashion_clients}

setups:
  two_kinds: [cnn, mlp]

settings:
  model: {cnn_channels: [4, 8, 16], mlp_width: 128, tail_width: 128, dropout: 0}
  local: {refit: true}
  # The clients give up next to none of their rows. The shared set is 600 other images.
  split: {shared_fraction: 0.01}

experiments:
  clients:
    title: A seventh of Fashion-MNIST on 20 clients, as PFLlib deals it
    dataset: fashion_clients
    shared_set: fashion_mnist
    partition: natural
    devices: 20
    encoders: two_kinds
    methods: [solo, cefi_auto, fed_proto, fed_gh, fed_tgp]
    # HtFLlib's networks, rounds and lambda. Six steps are one pass over an average client's rows.
    variants:
      matched_proto:
        method: fed_proto
        settings:
          fed_proto: &pulled {width: 128, dropout: 0, rounds: 20, round_steps: 6, weight: 10}
      matched_gh:
        method: fed_gh
        settings:
          fed_gh: {width: 128, dropout: 0, rounds: 20, round_steps: 6}
      matched_tgp: {method: fed_tgp, settings: {fed_tgp: *pulled}}
