apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: isolate-namespaces
spec:
  steps:
    - name: a new namespace is isolated
      try:
        - apply:
            file: ../policies/isolate-namespaces.yaml
        - apply:
            file: ../manifests/namespace.yaml
    - name: and stays so
      try:
        - delete:
            ref: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, namespace: shop, name: default-deny}
        - assert:
            resource:
              apiVersion: networking.k8s.io/v1
              kind: NetworkPolicy
              metadata: {namespace: shop, name: default-deny}
              spec:
                policyTypes: [Ingress]
