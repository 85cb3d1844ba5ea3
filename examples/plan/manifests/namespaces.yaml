apiVersion: v1
kind: Namespace
metadata:
  name: lab
  labels:
    stage: dev
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    stage: prod
    team: checkout
