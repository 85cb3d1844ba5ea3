# One policy on a running cluster: its status, its reports and events, and its denials.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: from-audit-to-enforce}
spec:
  namespaceTemplate: {metadata: {labels: {tier: gold}}}
  steps:
  - name: a namespace is furnished, and a Pod gets its token
    try:
    - assert: {resource: {apiVersion: v1, kind: Namespace, metadata: {name: ($namespace), labels: {tier: gold}}}}
    - assert: {resource: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}}
    - create: {resource: &early {apiVersion: v1, kind: Pod, metadata: {name: early}, spec: {containers: [{name: app, image: app}]}}}
    - assert:
        resource:
          apiVersion: v1
          kind: Pod
          metadata: {name: early}
          spec:
            containers: [{volumeMounts: [{mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]}]
            (length(volumes)): 1
  - name: a new policy scans what exists
    try:
    - apply:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: owned}
          spec:
            rules:
            - name: owner
              match: {any: [{resources: {kinds: [Pod]}}]}
              validate: {message: Name an owner., pattern: {metadata: {labels: {owner: "?*"}}}}
    - assert:
        resource:
          apiVersion: kyverno.io/v1
          kind: ClusterPolicy
          metadata: {name: owned}
          spec: {background: true, validationFailureAction: Audit}
          status:
            conditions: [{type: Ready, status: "True"}]
            rulecount: {validate: 1, mutate: 0}
            autogen: {rules: [{name: autogen-owner}, {name: autogen-cronjob-owner}]}
    - assert:
        resource:
          apiVersion: wgpolicyk8s.io/v1alpha2
          kind: PolicyReport
          scope: {name: early}
          summary: {pass: 0, fail: 1}
          results: [{policy: owned, properties: {process: background scan}}]
    - assert: {resource: {apiVersion: v1, kind: Event, reason: PolicyViolation, reportingComponent: kyverno-scan, involvedObject: {name: early}}}
  - name: admission hands its results on
    try:
    - create: {resource: {<<: *early, metadata: {name: good, labels: {owner: ann}}}}
    - assert:
        resource:
          apiVersion: reports.kyverno.io/v1
          kind: EphemeralReport
          metadata: {labels: {audit.kyverno.io/source: admission}, annotations: {audit.kyverno.io/resource.name: good}}
          spec: {summary: {pass: 1}}
  - name: Enforce denies what is new, and lets an old violation be edited
    try:
    - patch: {resource: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: owned}, spec: {validationFailureAction: Enforce}}}
    - create:
        resource: {<<: *early, metadata: {name: late}}
        expect: [{check: {"(contains($error, 'Name an owner.'))": true}}]
    - error: {resource: {apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, scope: {name: late}}}
    - patch: {resource: {apiVersion: v1, kind: Pod, metadata: {name: early, labels: {edited: "yes"}}}}
    - update:
        resource: {<<: *early, metadata: {name: good}}
        expect: [{check: {($error != null): true}}]
  - name: a dry run stores nothing, and Kyverno does not see its own namespace
    try:
    - create: {dryRun: true, resource: {<<: *early, metadata: {name: dry, labels: {owner: ann}}}}
    - error: {resource: {apiVersion: v1, kind: Pod, metadata: {name: dry}}}
    - create: {resource: {<<: *early, metadata: {name: exempt, namespace: kyverno}}}
  - name: a policy that does not compile is refused, and a deleted one loses its results
    try:
    - apply:
        resource: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: bad}, spec: {rules: [{name: r, validate: {patern: {}}}]}}
        expect: [{check: {($error != null): true}}]
    - error: {resource: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: bad}}}
    - delete: {ref: {apiVersion: kyverno.io/v1, kind: ClusterPolicy, name: owned}}
    - error: {resource: {apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport}}
