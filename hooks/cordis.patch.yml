# For `dsh plugin add`. The id differs from that of the home's row, so that both can be present.
- insert:
    - id: memory-sidecar-bundle
      name: dsh-memory-sidecar
