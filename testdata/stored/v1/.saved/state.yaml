---
apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: "2026-01-15T12:00:00Z"
  generation: 1
  labels:
    kubernetes.io/metadata.name: shop
  name: shop
  resourceVersion: "1"
  uid: ec34cd13-36ff-5480-b56d-7919ec09e738
spec: {}
status:
  phase: Active
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-01-15T12:00:00Z"
  generation: 1
  name: web
  namespace: shop
  resourceVersion: "1"
  uid: 0fb92e8d-21f8-5e91-9ee5-b44ec2070a3c
spec:
  containers:
  - image: example.com/app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status: {}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  creationTimestamp: "2026-01-15T12:00:00Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: kyverno
    generate.kyverno.io/policy-name: shop
    generate.kyverno.io/policy-namespace: ""
    generate.kyverno.io/rule-name: quota
    generate.kyverno.io/trigger-group: ""
    generate.kyverno.io/trigger-kind: Namespace
    generate.kyverno.io/trigger-namespace: ""
    generate.kyverno.io/trigger-uid: ec34cd13-36ff-5480-b56d-7919ec09e738
    generate.kyverno.io/trigger-version: v1
  name: pods
  namespace: shop
  resourceVersion: "1"
  uid: 2f54ecb1-460a-5ca1-8c7b-cbb6e9f5a61a
spec:
  hard:
    pods: "9"
status: {}
