# As train.yaml, but always with CUDA builds: for a login node that has no GPU.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.13.0=cuda*
  - torchvision=0.28.0=cuda*
  - huggingface_hub=1.32.0
  - chardet=7.4.3
  - filelock=4.2.0
  - imagecodecs=2026.8.16
  - liac-arff=2.5.0
  - numpy=2.5.4
  - open-clip-torch=3.3.0
  - pandas=3.0.6
  - pillow=12.3.0
  - pooch=1.9.0
  - pyarrow=25.0.0
  - pydantic=2.14.1
  - python-calamine=0.6.1
  - pyyaml=6.0.3
  - safetensors=0.8.0
  - scikit-learn=1.9.1
  - scipy=1.18.1
  - threadpoolctl=3.7.0
  - timm=1.0.27
  - tqdm=4.70.1
  - transformers=5.17.0
