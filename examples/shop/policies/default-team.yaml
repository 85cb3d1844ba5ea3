apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: default-team
spec:
  rules:
    - name: from-namespace
      match:
        any:
          - resources:
              kinds: [Deployment]
      context:
        - name: team
          apiCall:
            urlPath: /api/v1/namespaces/{{ request.namespace }}
            jmesPath: metadata.labels.team || 'unowned'
      mutate:
        patchStrategicMerge:
          metadata:
            labels:
              +(team): "{{ team }}"
