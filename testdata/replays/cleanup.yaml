# Deletion by schedule, by TTL and by cascade.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: cleanup-policies}
spec:
  steps:
  - try:
    - apply: {resource: {apiVersion: v1, kind: Secret, metadata: {name: old, labels: {state: stale}}}}
    - apply: {resource: {apiVersion: v1, kind: Secret, metadata: {name: fresh}}}
    - apply: {resource: {apiVersion: v1, kind: Service, metadata: {name: idle}}}
    - apply:
        resource:
          apiVersion: kyverno.io/v2
          kind: CleanupPolicy
          metadata: {name: stale-secrets}
          spec:
            schedule: "* * * * *"
            match: {any: [{resources: {kinds: [Secret]}}]}
            conditions: {all: [{key: "{{ target.metadata.labels.state || '' }}", operator: Equals, value: stale}]}
    - apply:
        resource:
          apiVersion: policies.kyverno.io/v1
          kind: DeletingPolicy
          metadata: {name: idle-services}
          spec:
            schedule: "0 0 1 1 *"
            matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [services]}]}
            conditions: [{name: idle, expression: "object.metadata.name == 'idle'"}]
  - name: only what is due has run
    try:
    - error: {timeout: 0s, resource: {apiVersion: v1, kind: Secret, metadata: {name: old}}}
    - assert: {resource: {apiVersion: v1, kind: Secret, metadata: {name: fresh}}}
    - assert: {resource: {apiVersion: v1, kind: Service, metadata: {name: idle}}}
    - sleep: {duration: 8784h}
    - error: {resource: {apiVersion: v1, kind: Service, metadata: {name: idle}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: owners}
spec:
  steps:
  - try:
    - create: {resource: {apiVersion: v1, kind: Service, metadata: {name: a, uid: a, labels: {cleanup.kyverno.io/ttl: 10m}}}}
    - create: {resource: {apiVersion: v1, kind: Service, metadata: {name: b, uid: b}}}
    - create: {resource: {apiVersion: v1, kind: Secret, metadata: {name: of-a, ownerReferences: [{uid: a}]}}}
    - create: {resource: {apiVersion: v1, kind: Secret, metadata: {name: of-both, ownerReferences: [{uid: a}, {uid: b}]}}}
    - sleep: {duration: 9m}
    - assert: {timeout: 0s, resource: {apiVersion: v1, kind: Secret, metadata: {name: of-a}}}
    - sleep: {duration: 1m}
    - error: {timeout: 0s, resource: {apiVersion: v1, kind: Secret, metadata: {name: of-a}}}
    - assert: {resource: {apiVersion: v1, kind: Secret, metadata: {name: of-both, ownerReferences: [{uid: b}]}}}
    - delete: {deletionPropagationPolicy: Orphan, ref: {apiVersion: v1, kind: Service, name: b}}
    - assert: {resource: {apiVersion: v1, kind: Secret, metadata: {name: of-both, (ownerReferences): null}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: a-definition-takes-its-objects}
spec:
  steps:
  - try:
    - apply:
        resource:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: kites.example.com}
          spec:
            group: example.com
            scope: Cluster
            names: {kind: Kite, plural: kites}
            versions: [{name: v1, served: true, storage: true}]
    - assert:
        resource:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: kites.example.com}
          status: {acceptedNames: {listKind: KiteList}, storedVersions: [v1]}
    - apply: {resource: {apiVersion: example.com/v1, kind: Kite, metadata: {name: red}}}
    - assert: {resource: {apiVersion: example.com/v1, kind: Kite, metadata: {name: red, (namespace): null}}}
    - delete: {ref: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: kites.example.com}}
    - error: {resource: {apiVersion: example.com/v1, kind: Kite}}
