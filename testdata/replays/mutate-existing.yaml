# A mutate-existing rule patches its targets when the policy arrives and when a trigger changes, and undoes nothing.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: targets}
spec:
  namespace: shop
  steps:
  - try:
    - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: release}, data: {number: "1"}}}
    - apply: {resource: {apiVersion: v1, kind: Service, metadata: {name: web}}}
    - apply:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: release}
          spec:
            rules:
            - name: label
              match: {any: [{resources: {kinds: [ConfigMap], names: [release]}}]}
              mutate:
                mutateExistingOnPolicyUpdate: true
                targets: [{apiVersion: v1, kind: Service, namespace: shop}]
                patchStrategicMerge: {metadata: {labels: {release: "r{{ request.object.data.number }}"}}}
    - assert: {resource: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {release: r1}}}}
    - patch: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: release}, data: {number: "2"}}}
    - assert: {resource: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {release: r2}}}}
    - delete: {ref: {apiVersion: v1, kind: ConfigMap, name: release}}
    - delete: {ref: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, name: release}}
    - assert: {resource: {apiVersion: v1, kind: Service, metadata: {name: web, labels: {release: r2}}}}
