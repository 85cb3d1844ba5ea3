apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: quota
spec:
  rules:
    - name: pods
      match:
        any:
          - resources:
              kinds: [Namespace]
              selector:
                matchLabels:
                  stage: dev
      generate:
        apiVersion: v1
        kind: ResourceQuota
        name: pods
        namespace: "{{ request.object.metadata.name }}"
        synchronize: true
        data:
          spec:
            hard:
              pods: "20"
