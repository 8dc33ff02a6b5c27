# Splitting, scoring and reporting: no torch.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - jinja2=3.1.6
  - matplotlib-base=3.11.2
  - chardet=7.4.3
  - filelock=4.2.0
  - numpy=2.5.4
  - pandas=3.0.6
  - pillow=12.3.0
  - pydantic=2.14.1
  - pyyaml=6.0.3
  - scikit-learn=1.9.1
  - scipy=1.18.1
  - seaborn-base=0.13.2
