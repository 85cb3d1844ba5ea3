apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned
spec:
  rules:
    - name: tag
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: Pin the tag.
        pattern:
          spec:
            containers:
              - image: "!*:latest"
