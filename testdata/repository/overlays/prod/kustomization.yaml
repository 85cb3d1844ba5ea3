namespace: prod
resources: [../../base]
patches:
  - path: image.yaml
