# Kyverno writes across namespaces here, and judges what it writes.
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: quota-elsewhere}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]}
  generate:
    - expression: >-
        generator.Apply(string(base64.decode(object.data.team)), [{
          "apiVersion": dyn("v1"), "kind": dyn("ResourceQuota"),
          "metadata": dyn({"name": "for-" + object.metadata.name}), "spec": dyn({"hard": {"pods": "1"}})}])
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: writes}
spec:
  rules:
    - name: pull-secret
      match: {any: [resources: {kinds: [Service]}]}
      mutate:
        targets: [{apiVersion: v1, kind: ServiceAccount, namespace: "{{request.object.metadata.namespace}}"}]
        patchStrategicMerge: {imagePullSecrets: [name: patched]}
    - name: settings
      match: {any: [resources: {kinds: [Ingress]}]}
      generate: {apiVersion: v1, kind: ConfigMap, name: "{{request.object.metadata.name}}", namespace: team-0, data: {data: {a: b}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: judges
  annotations: {pod-policies.kyverno.io/autogen-controllers: none}
spec:
  rules:
    - name: show
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        message: "{{ to_string(request.object.spec.[containers[0].resources.limits, imagePullSecrets, priority]) }}"
        deny: {}
    - name: no-settings-in-production
      match: {any: [resources: {kinds: [ConfigMap], namespaceSelector: {matchLabels: {tier: prod}}}]}
      validate: {failureAction: Enforce, deny: {}}
