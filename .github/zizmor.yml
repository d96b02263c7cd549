rules:
  unpinned-uses:
    config:
      policies:
        # A placeholder in the examples, for the reader to replace and pin.
        your-org/parrot: ref-pin
        "*": hash-pin
