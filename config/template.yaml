# A suite. Run it with `cefi run suite.yaml`; `cefi list` shows every name that it can use.
# Results go to results/NAME and the report to reports/NAME/index.html.
suite: my_suite

# `dev` scores on data held out of the training set. Tune with it, then change it to `test`.
evaluate_on: dev

# Published data sets are read from here, and downloaded if they are missing.
data_dir: data

# Your own data: an image folder, a CSV, TSV or Parquet table, or an .npz.
# datasets:
#   mine: {path: my_table.csv, label: species}

# Frozen encoders of your own choice, and a set-up that deals them to the devices in turn.
# encoders:
#   small: {library: timm, model: timm/resnet18.a1_in1k}
# setups:
#   mixed: [small, resnet50, dinov2_small]

experiments:
  first:
    title: My first experiment
    # A list is an axis of the grid. Every combination runs.
    dataset: digits
    partition: [moderate, disjoint]
    encoders: scratch
    devices: 3
    seed: [0]
    methods: [solo, input_sharing, centralised, cefi, cefi_auto, cefi_strict, cefi_plus]
    # Any setting can be changed, or be an axis. The defaults are the paper's.
    # settings:
    #   co: {temperature: [1, 3]}
