# A member of a federation, on a CPU and without the benchmark. Then: pip install --no-deps .
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.13.0=cpu_generic*
  - numpy=2.5.4
  - pip
  - pip:
      - -r member.txt
