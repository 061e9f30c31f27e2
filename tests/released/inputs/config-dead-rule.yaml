policies:
  - policy: closest
    rules:
      - {name: everything}
      - {name: never-reached, match: {namespace: ml}}
