apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: shop}
spec:
  rules:
  - name: owner
    match: {any: [{resources: {kinds: [Pod]}}]}
    validate: {pattern: {metadata: {labels: {owner: "?*"}}}}
  - name: quota
    match: {any: [{resources: {kinds: [Namespace]}}]}
    generate: {apiVersion: v1, kind: ResourceQuota, name: pods, namespace: shop, synchronize: true, data: {spec: {hard: {pods: "9"}}}}
