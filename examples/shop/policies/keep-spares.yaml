apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: keep-spares
spec:
  validationActions: [Audit]
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  validations:
    - expression: object.spec.replicas >= 2
      message: Run at least two replicas.
