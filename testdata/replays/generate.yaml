# The life of what a ClusterPolicy generates, one test for each kind of event.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: data-follows-its-rule}
spec:
  namespace: shop
  steps:
  - name: generateExisting covers a trigger that was there before
    try:
    - apply: {resource: {apiVersion: v1, kind: Service, metadata: {name: web}}}
    - apply:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: notes}
          spec:
            rules:
            - &rule
              name: note
              match: {any: [{resources: {kinds: [Service]}}]}
              generate: &generate
                generateExisting: true
                synchronize: true
                apiVersion: v1
                kind: ConfigMap
                name: note
                namespace: shop
                data: {data: {text: one}}
    - assert:
        resource:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: note
            labels: {app.kubernetes.io/managed-by: kyverno, generate.kyverno.io/rule-name: note, generate.kyverno.io/trigger-kind: Service}
          data: {text: one}
  - name: edited data is rendered again
    try:
    - patch:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: notes}
          spec: {rules: [{<<: *rule, generate: {<<: *generate, data: {data: {text: two}}}}]}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, resourceVersion: "2"}, data: {text: two}}}
  - name: the match of a synchronized rule cannot be edited
    try:
    - patch:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: notes}
          spec: {rules: [{<<: *rule, match: {any: [{resources: {kinds: [Secret]}}]}}]}
        expect: [{check: {"(contains($error, 'validate-policy.kyverno.svc'))": true}}]
  - name: a new target leaves the old object behind, for good
    try:
    - patch:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: notes}
          spec: {rules: [{<<: *rule, generate: {<<: *generate, name: memo}}]}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: memo}}}
    - delete: {ref: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, name: notes}}
    - error: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: memo}}}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: two}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: a-deleted-source-takes-its-siblings}
spec:
  namespace: shop
  steps:
  - try:
    - apply: {resource: {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default, labels: {share: "yes"}}}}
    - apply: {resource: {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: default, labels: {share: "yes"}}}}
    - apply: {resource: {apiVersion: v1, kind: Secret, metadata: {name: private, namespace: default}}}
    - apply:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: share}
          spec:
            rules:
            - name: secrets
              match: {any: [{resources: {kinds: [Service]}}]}
              generate:
                synchronize: true
                namespace: shop
                cloneList: {namespace: default, kinds: [v1/Secret], selector: {matchLabels: {share: "yes"}}}
    - apply: {resource: {apiVersion: v1, kind: Service, metadata: {name: web}}}
    - error: {resource: {apiVersion: v1, kind: Secret, metadata: {name: private}}}
    - assert: {resource: {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default, labels: {generate.kyverno.io/clone-source: ""}}}}
    - patch: {resource: {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: default}, stringData: {k: v}}}
    - assert: {resource: {apiVersion: v1, kind: Secret, metadata: {name: b}, data: {k: dg==}}}
    - delete: {ref: {apiVersion: v1, kind: Secret, name: a, namespace: default}}
    - error: {resource: {apiVersion: v1, kind: Secret}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: a-rule-for-deletion-generates}
spec:
  namespace: shop
  steps:
  - try:
    - apply:
        resource:
          apiVersion: kyverno.io/v1
          kind: Policy
          metadata: {name: graves}
          spec:
            rules:
            - name: mark
              match: {any: [{resources: {kinds: [Service], operations: [DELETE]}}]}
              generate: {synchronize: true, apiVersion: v1, kind: ConfigMap, name: "was-{{ request.name }}", namespace: shop, data: {}}
    - create: {resource: {apiVersion: v1, kind: Service, metadata: {name: web}}}
    - error: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: was-web}}}
    - delete: {ref: {apiVersion: v1, kind: Service, name: web}}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: was-web, labels: {generate.kyverno.io/policy-namespace: shop}}}}
