# Each rule rests on other objects in its own way.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: namespaces}
spec:
  rules:
    - name: mark
      match: {any: [resources: {kinds: [Namespace], selector: {matchLabels: {tier: prod}}}]}
      mutate: {patchStrategicMerge: {metadata: {labels: {strict: "yes"}}}}
    - name: limits
      match: {any: [resources: {kinds: [Namespace], selector: {matchLabels: {tier: dev}}}]}
      generate:
        apiVersion: v1
        kind: LimitRange
        name: memory
        namespace: "{{request.object.metadata.name}}"
        synchronize: true
        data: {spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: pods}
spec:
  rules:
    - name: tag
      match: {any: [resources: {kinds: [Pod], namespaceSelector: {matchLabels: {strict: "yes"}}}]}
      validate: {pattern: {spec: {containers: [image: "!*:latest"]}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: admitted-pods
  annotations: {pod-policies.kyverno.io/autogen-controllers: none}
spec:
  rules:
    - name: show
      match: {any: [resources: {kinds: [Pod]}]}
      validate:
        message: "{{ to_string(request.object.spec.[containers[0].resources.limits, imagePullSecrets, priority]) }}"
        deny: {}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: lookups}
spec:
  rules:
    - name: unique-host
      match: {any: [resources: {kinds: [Ingress]}]}
      context:
        - name: users
          apiCall:
            urlPath: /apis/networking.k8s.io/v1/ingresses
            jmesPath: "items[?spec.rules[0].host == '{{request.object.spec.rules[0].host}}'] | length(@)"
      validate:
        message: "{{users}} others have the host"
        deny: {conditions: {any: [{key: "{{users}}", operator: GreaterThan, value: 0}]}}
    - name: services
      match: {any: [resources: {kinds: [Service]}]}
      context:
        - {name: rules, configMap: {name: rules, namespace: ops}}
      validate:
        deny: {conditions: {any: [{key: "{{rules.data.services}}", operator: Equals, value: "no"}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: writes}
spec:
  rules:
    - name: one-host-in-production
      match: {any: [resources: {kinds: [Ingress], namespaceSelector: {matchLabels: {tier: prod}}}]}
      mutate: {patchesJson6902: '[{op: replace, path: /spec/rules/0/host, value: b.example}]'}
    - name: pull-secret
      match: {any: [resources: {kinds: [ServiceAccount], namespaceSelector: {matchLabels: {tier: dev}}}]}
      mutate: {patchStrategicMerge: {imagePullSecrets: [name: added]}}
    - name: limits-elsewhere
      match: {any: [resources: {kinds: [Secret]}]}
      generate:
        apiVersion: v1
        kind: LimitRange
        name: "for-{{request.object.metadata.name}}"
        namespace: "{{ base64_decode(request.object.data.team) }}"
        data: {spec: {limits: [{type: Container, default: {ephemeral-storage: 1Gi}}]}}
