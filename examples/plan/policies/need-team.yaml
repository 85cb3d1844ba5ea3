apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: need-team
spec:
  rules:
    - name: label
      match:
        any:
          - resources:
              kinds: [Namespace]
      validate:
        failureAction: Audit
        message: Name the team that owns the namespace.
        pattern:
          metadata:
            labels:
              team: "?*"
