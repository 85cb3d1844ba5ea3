# Violations that kpol counts as skip. Rewrite with --write-baseline.
version: 1
violations:
- {root: "manifests/shop.yaml", object: "Pod shop/web", policy: "shop", rule: "owner"}
