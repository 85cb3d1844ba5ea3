apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: pin-images
policies:
  - ../policies/pin-images.yaml
resources:
  - ../manifests/cart.yaml
  - ../manifests/web.yaml
results:
  - {policy: pin-images, rule: no-latest, kind: Deployment, resources: [cart], result: pass}
  - {policy: pin-images, rule: no-latest, kind: Deployment, resources: [web], result: fail}
