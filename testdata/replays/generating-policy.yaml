# A synchronized GeneratingPolicy keeps its copies in step without UpdateRequests.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: copies-follow-source-and-trigger}
spec:
  namespace: shop
  steps:
  - name: each listed source is copied
    try:
    - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}, data: {k: one}}}
    - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: default}, data: {k: one}}}
    - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}, data: {k: one}}}
    - apply:
        resource:
          apiVersion: policies.kyverno.io/v1
          kind: GeneratingPolicy
          metadata: {name: copy}
          spec:
            evaluation: {synchronize: {enabled: true}}
            matchConstraints:
              resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE]}]
            generate:
            - expression: >-
                generator.Apply('shop', object.metadata.annotations.wants.split(',').map(name, resource.Get('v1', 'configmaps', 'default', name)))
    - assert:
        resource:
          apiVersion: policies.kyverno.io/v1
          kind: GeneratingPolicy
          metadata: {name: copy}
          status: {conditionStatus: {ready: true, (length(conditions)): 2}}
    - apply: {resource: {apiVersion: v1, kind: Service, metadata: {name: web, annotations: {wants: "a,b,c"}}}}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {generate.kyverno.io/trigger-name: web}}}}
  - name: a source's edit and deletion reach its own copy alone
    try:
    - patch: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default, annotations: {why: test}}, data: {k: two}}}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {why: test}}, data: {k: two}}}
    - delete: {ref: {apiVersion: v1, kind: ConfigMap, name: a, namespace: default}}
    - error: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {k: one}}}
  - name: what the trigger no longer asks for goes
    try:
    - patch: {resource: {apiVersion: v1, kind: Service, metadata: {name: web, annotations: {wants: c}}}}
    - error: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}
  - name: a copy outlives its policy
    try:
    - delete: {ref: {apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, name: copy}}
    - assert: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}
